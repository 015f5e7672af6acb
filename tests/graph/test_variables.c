/* State in sessions: variable tensors, resource variables and CALL_ONCE. */
#include "support/builder.h"

#include <string.h>

static const qx_tensor opaque = {.type = QX_OPAQUE};

static void add_node(builder b, qx_node_def def)
{
    def.struct_size = sizeof def;
    CHECK_OK(b.context, qx_graph_add_node(b.graph, &def));
}

static qx_tensor_id add_handle(builder b, const char *name)
{
    qx_tensor_id id = build_tensor(b, opaque, NULL);
    add_node(b, (qx_node_def){.op = "VAR_HANDLE", .outputs = &id, 1, .variable = name});
    return id;
}

static void add_assign(builder b, qx_tensor_id handle, qx_tensor_id value)
{
    add_node(b, (qx_node_def){.op = "ASSIGN_VARIABLE", INPUTS(handle, value)});
}

/* CALL_ONCE of a subgraph that fills a variable with 10. */
static void add_start(builder b, const char *name, qx_tensor tensor)
{
    builder first = build_graph(b.context);
    qx_tensor_id ten = build_tensor(first, int8_result(1, 0), &(int8_t){10});
    qx_tensor_id shape = build_tensor(first, (qx_tensor){QX_INT32, .shape = SHAPE(1)},
                                      &(int32_t){(int32_t)tensor.shape.dims[0]});
    add_assign(first, add_handle(first, name),
               build_node(first, "FILL", INPUTS(shape, ten), tensor, NULL));
    add_node(b, (qx_node_def){.op = "CALL_ONCE", .subgraphs = &first.graph, 1});
    qx_graph_destroy(first.graph);
}

/* Gives the total so far, which starts at 10, and then adds its input to it. */
static qx_model *make_totals(qx_context *context, size_t length)
{
    builder b = build_graph(context);
    qx_tensor units = int8_tensor(SHAPE(length), 1, 0);
    qx_tensor_id x = build_input(b, units);
    add_start(b, "total", units);
    qx_tensor_id handle = add_handle(b, "total");
    qx_tensor_id old = build_node(b, "READ_VARIABLE", INPUTS(handle), units, NULL);
    add_assign(b, handle, build_node(b, "ADD", INPUTS(old, x), units, NULL));
    return build_model(b, old);
}

/* Whether each sample n holds `base + n * step` throughout. */
static bool holds(const int8_t *data, size_t batch, size_t length, int base, int step)
{
    for (size_t i = 0; i < batch * length; i++)
        if (data[i] != base + (int)(i / length) * step)
            return false;
    return true;
}

static void check_totals(qx_context *context, size_t batch, size_t length)
{
    size_t bytes = batch * length;
    guarded in = guarded_make(bytes, GUARD_AFTER), out = guarded_make(bytes, GUARD_AFTER);
    const int8_t *got = (int8_t *)out.data;
    for (size_t n = 0; n < batch; n++)
        memset(in.data + n * length, (int)n + 1, length);
    qx_model *model = make_totals(context, length);
    qx_session *session = make_session(context, model, (qx_session_options){.batch = batch});
    qx_session *other = make_session(context, model, (qx_session_options){.batch = batch});
    for (int run = 0; run < 3; run++) {
        CHECK_OK(context, run_one(session, in.data, out.data));
        CHECK(holds(got, batch, length, 10 + run, run));
    }
    CHECK_OK(context, qx_session_read_variable(other, 0, out.data, bytes));
    CHECK(holds(got, batch, length, 10, 0));

    CHECK_OK(context, qx_session_read_variable(session, 0, out.data, bytes));
    CHECK_OK(context, qx_session_write_variable(other, 0, out.data, bytes));
    CHECK_OK(context, qx_session_reset(session));
    CHECK_OK(context, run_one(other, in.data, out.data));
    CHECK(holds(got, batch, length, 13, 3));
    CHECK_OK(context, run_one(session, in.data, out.data));
    CHECK(holds(got, batch, length, 10, 0));
    qx_session_destroy(session);
    qx_session_destroy(other);
    qx_model_destroy(model);
    guarded_free(in);
    guarded_free(out);
}

static void each_sample_of_each_session_has_its_own_state(qx_context *context)
{
    check_totals(context, 1, 5);
    check_totals(context, 9, 5);
    if (qx_opencl_context_queue(context)) /* two chunks, which both compute the middle sample */
        check_totals(context, 3, 700001);
}

static void state_is_not_in_the_arena_and_kept_tensors_outlast_it(void)
{
    qx_context *context = make_context(1);
    qx_model *model = make_totals(context, 2);
    const qx_graph *graph = qx_model_graph(model);
    CHECK(qx_graph_has_state(graph) && !qx_graph_computes_in_float(graph));
    uint8_t arena[4096];
    qx_session_options options = {.arena = arena, sizeof arena, QX_SESSION_KEEP_TENSORS};
    qx_session *session = make_session(context, model, options);
    int8_t in[] = {1, 1}, out[2];
    for (int run = 0; run < 2; run++) {
        memset(arena, 0x55, sizeof arena);
        CHECK_OK(context, run_one(session, in, out));
    }
    CHECK_OK(context, qx_session_read_tensor(session, qx_graph_output(graph, 0), out, 2));
    CHECK(holds(out, 1, 2, 11, 0));

    const qx_variable *variable = qx_session_variable(session, 0);
    CHECK(qx_session_variable_count(session) == 1 && !qx_session_variable(session, 1));
    CHECK(!strcmp(variable->name, "total") && variable->id == QX_NO_TENSOR);
    CHECK_EQ(qx_tensor_bytes(&variable->tensor), 2);
    CHECK_FAILS(context, qx_session_read_variable(session, 1, out, 2), QX_INVALID,
                "variable 1 does not exist");
    CHECK_FAILS(context, qx_session_write_variable(session, 0, in, 1), QX_INVALID,
                "has 2 bytes, but the buffer has 1");
    CHECK_EQ(qx_session_reset(NULL), QX_INVALID);
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_context_destroy(context);
}

/* The output is the memory from before the step, which a RESHAPE would rather not copy. */
static void a_variable_tensor_is_read_as_it_was_at_the_time(void)
{
    qx_context *context = make_context(1);
    builder b = build_graph(context);
    qx_tensor one = int8_tensor(SHAPE(1, 1), 1, 0);
    qx_tensor_id x = build_input(b, one),
                 memory = build_variable(b, int8_tensor(SHAPE(1, 2), 1, 3));
    qx_tensor_id old =
        build_node(b, "RESHAPE", INPUTS(memory), int8_result(1, 3), OPTIONS({"new_shape", 2}));
    qx_tensor_id time = build_tensor(b, int8_tensor(SHAPE(1, 2), 1, 0), (int8_t[]){1, 1});
    build_node(b, "SVDF", INPUTS(x, build_tensor(b, one, &(int8_t){2}), time, QX_NO_TENSOR, memory),
               one, NULL);
    qx_model *model = build_model(b, old);
    for (uint64_t flags = 0; flags <= QX_SESSION_KEEP_TENSORS; flags++) {
        qx_session *session = make_session(context, model, (qx_session_options){.flags = flags});
        int8_t out[2];
        CHECK_OK(context, run_one(session, &(int8_t){5}, out));
        CHECK(out[0] == 3 && out[1] == 3);
        CHECK_OK(context, run_one(session, &(int8_t){6}, out));
        CHECK(out[0] == 3 && out[1] == 13);
        CHECK_EQ(qx_session_variable(session, 0)->id, memory);
        CHECK_OK(context, flags ? qx_session_read_tensor(session, memory, out, 2)
                                : qx_session_read_variable(session, 0, out, 2));
        CHECK(out[0] == 13 && out[1] == 15);
        qx_session_destroy(session);
    }
    qx_model_destroy(model);
    qx_context_destroy(context);
}

static void bad_resource_variables(void)
{
    qx_context *context = make_context(1);
    qx_tensor pair = int8_tensor(SHAPE(2), 1, 0);
    static const struct {
        qx_status status;
        const char *part;
    } cases[] = {
        {QX_UNSUPPORTED, "variable \"v\" would change shape from [2] to [3]"},
        {QX_INVALID, "the value is int32, but variable \"v\" is int8"},
        {QX_UNSUPPORTED,
         "CALL_ONCE: its subgraph: operator 2, ASSIGN_VARIABLE: variable \"v\" is used"},
        {QX_UNSUPPORTED, "the handle does not come from VAR_HANDLE"},
        {QX_INVALID, "it names no variable"},
        {QX_INVALID, "it has 0 subgraphs"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        builder b = build_graph(context);
        qx_tensor_id handle = add_handle(b, "v");
        qx_tensor_id value = build_node(b, "READ_VARIABLE", INPUTS(handle), pair, NULL);
        if (i == 0)
            add_assign(b, handle, build_input(b, int8_tensor(SHAPE(3), 1, 0)));
        else if (i == 1)
            add_assign(b, handle, build_input(b, (qx_tensor){QX_INT32, .shape = SHAPE(2)}));
        else if (i == 2)
            add_start(b, "v", pair);
        else if (i == 3)
            add_assign(b, build_input(b, opaque), value);
        else if (i == 4)
            add_handle(b, NULL);
        else
            add_node(b, (qx_node_def){.op = "CALL_ONCE"});
        check_refused(b, value, cases[i].status, cases[i].part);
    }

    builder b = build_graph(context), caller = build_graph(context);
    qx_node_def call = {sizeof call, "CALL_ONCE", .subgraphs = &b.graph, 1};
    CHECK_FAILS(context, qx_graph_add_node(b.graph, &call), QX_INVALID, "must be another graph");
    add_start(b, "v", pair);
    qx_tensor_def def = {.struct_size = sizeof def,
                         .tensor = pair,
                         .data = "ab",
                         .data_bytes = 2,
                         .flags = QX_TENSOR_VARIABLE};
    CHECK_FAILS(context, qx_graph_add_tensor(b.graph, &def, NULL), QX_INVALID, "cannot have data");
    add_node(caller, call);
    CHECK_FAILS(context, try_model(caller), QX_UNSUPPORTED, "only be in a model's main graph");
    qx_graph_destroy(b.graph);
    qx_context_destroy(context);
}

int main(void)
{
    RUN_EVERYWHERE(each_sample_of_each_session_has_its_own_state);
    RUN(state_is_not_in_the_arena_and_kept_tensors_outlast_it);
    RUN(a_variable_tensor_is_read_as_it_was_at_the_time);
    RUN(bad_resource_variables);
    return check_finish();
}
