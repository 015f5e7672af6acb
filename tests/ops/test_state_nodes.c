/* State in sessions, faults in runs, and what the operators with state refuse. */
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

static qx_tensor_id add_variable(builder b, qx_tensor tensor)
{
    qx_tensor_def def = {sizeof def, "kept", tensor, .flags = QX_TENSOR_VARIABLE};
    qx_tensor_id id = 0;
    CHECK_OK(b.context, qx_graph_add_tensor(b.graph, &def, &id));
    return id;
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

static void totals_on(qx_context *context)
{
    check_totals(context, 1, 5);
    check_totals(context, 9, 5);
    if (qx_opencl_context_queue(context)) /* two passes, which both compute the middle sample */
        check_totals(context, 3, 1000001);
}

static void each_sample_of_each_session_has_its_own_state(void)
{
    for_each_context(totals_on);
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
    qx_tensor_id x = build_input(b, one), memory = add_variable(b, int8_tensor(SHAPE(1, 2), 1, 3));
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

static void faults_on(qx_context *context)
{
    builder b = build_graph(context);
    qx_tensor_id table = build_tensor(b, int8_tensor(SHAPE(3), 1, 0), (int8_t[]){7, 8, 9});
    qx_tensor_id index = build_input(b, (qx_tensor){QX_INT32, .shape = SHAPE(1)});
    qx_model *model =
        build_model(b, build_node(b, "GATHER", INPUTS(table, index), int8_result(1, 0), NULL));
    qx_session *single = make_session(context, model, (qx_session_options){0});
    qx_session *batch = make_session(context, model, (qx_session_options){.batch = 6});
    int8_t out[6];
    CHECK_FAILS(context, run_one(single, &(int32_t){3}, out), QX_INVALID, "operator 0, GATHER: ");
    CHECK_FAILS(context, run_one(batch, (int32_t[]){0, 1, 2, 9, 0, 9}, out), QX_INVALID,
                "sample 3: operator 0, GATHER: ");
    CHECK_OK(context, run_one(batch, (int32_t[]){0, 1, 2, 2, 1, 0}, out));
    CHECK(!memcmp(out, (int8_t[]){7, 8, 9, 9, 8, 7}, sizeof out));
    qx_session_destroy(single);
    qx_session_destroy(batch);
    qx_model_destroy(model);
}

static void bad_data_fails_one_run(void)
{
    for_each_context(faults_on);
}

/* Makes a model and a session of it, which must fail. Destroys the graph. */
static void check_refused(builder b, qx_tensor_id output, qx_status status, const char *part)
{
    qx_model *model = NULL;
    qx_session *session = NULL;
    build_output(b, output);
    qx_status got = qx_model_create(b.graph, &model);
    CHECK_FAILS(b.context, got == QX_OK ? qx_session_create(model, NULL, &session) : got, status,
                part);
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_graph_destroy(b.graph);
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
         "operator 2, CALL_ONCE: operator 2, ASSIGN_VARIABLE: variable \"v\" is used"},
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
    CHECK_FAILS(context, qx_graph_add_node(caller.graph, &call), QX_INVALID, "cannot call another");
    qx_tensor_def def = {sizeof def, "", pair, 0, "ab", 2, QX_TENSOR_VARIABLE};
    CHECK_FAILS(context, qx_graph_add_tensor(b.graph, &def, NULL), QX_INVALID, "cannot have data");
    qx_graph_destroy(b.graph);
    qx_graph_destroy(caller.graph);
    qx_context_destroy(context);
}

enum { ABSENT, CONSTANT, INPUT, VARIABLE };

typedef struct {
    int kind;
    qx_tensor tensor;
} operand;

typedef struct {
    size_t index;
    operand change;
    qx_status status;
    const char *part;
} refusal;

/* Each case changes one input of a sound node. */
static void check_refusals(const char *op, const operand *sound, size_t count, const refusal *cases,
                           size_t case_count)
{
    static const int32_t zeros[64];
    qx_context *context = make_context(1);
    for (const refusal *c = cases; c < cases + case_count; c++) {
        builder b = build_graph(context);
        qx_tensor_id ids[24];
        for (size_t i = 0; i < count; i++) {
            operand o = i == c->index ? c->change : sound[i];
            ids[i] = o.kind == CONSTANT   ? build_tensor(b, o.tensor, zeros)
                     : o.kind == INPUT    ? build_input(b, o.tensor)
                     : o.kind == VARIABLE ? add_variable(b, o.tensor)
                                          : QX_NO_TENSOR;
        }
        check_refused(b, build_node(b, op, ids, count, sound[0].tensor, NULL), c->status, c->part);
    }
    qx_context_destroy(context);
}

#define OPERAND(kind, type, ...) ((operand){kind, {type, SHAPE(__VA_ARGS__), .scale = 0x1p-11F}})

static void bad_lstms(void)
{
    operand sound[24] = {OPERAND(INPUT, QX_INT8, 1, 4, 3), [18] = OPERAND(VARIABLE, QX_INT8, 1, 2),
                         OPERAND(VARIABLE, QX_INT16, 1, 2)};
    for (size_t g = 0; g < 4; g++) {
        sound[1 + g] = OPERAND(CONSTANT, QX_INT8, 2, 3);
        sound[5 + g] = OPERAND(CONSTANT, QX_INT8, 2, 2);
        sound[12 + g] = OPERAND(CONSTANT, QX_INT32, 2);
    }
    const refusal cases[] = {
        {0, OPERAND(INPUT, QX_INT8, 3), QX_INVALID, "expected 2 or 3 axes"},
        {0, OPERAND(INPUT, QX_INT8, 2, 4, 3), QX_INVALID,
         "output_state has shape [1, 2], expected 4"},
        {1, {0}, QX_INVALID, "input 5 does not fit the others"},
        {2, OPERAND(CONSTANT, QX_INT8, 2, 4), QX_INVALID,
         "input 2 has shape [2, 4], expected [2, 3]"},
        {3, OPERAND(INPUT, QX_INT8, 2, 3), QX_UNSUPPORTED, "input 3 is not known until"},
        {7, {0}, QX_INVALID, "input 7 is missing"},
        {8, OPERAND(CONSTANT, QX_INT8, 2), QX_INVALID, "input 8 has shape [2], expected [2, 2]"},
        {10, OPERAND(CONSTANT, QX_INT16, 2), QX_INVALID, "input 10 does not fit the others"},
        {13, OPERAND(CONSTANT, QX_INT8, 2), QX_UNSUPPORTED, "input 13 is int8, expected int32"},
        {15, OPERAND(CONSTANT, QX_INT32, 1), QX_INVALID, "input 15 has shape [1], expected [2]"},
        {16, OPERAND(CONSTANT, QX_INT8, 2, 2), QX_UNSUPPORTED, "it has 0 intermediates"},
        {17, OPERAND(CONSTANT, QX_INT32, 2), QX_INVALID, "input 16 is missing"},
        {18, OPERAND(CONSTANT, QX_INT8, 1, 2), QX_INVALID, "output_state is not a variable tensor"},
        {19, OPERAND(VARIABLE, QX_INT16, 3), QX_INVALID, "cell_state has shape [3], expected 2"},
        {19,
         {VARIABLE, {QX_INT16, SHAPE(2), .scale = 1}},
         QX_UNSUPPORTED,
         "cell_state has scale 1"},
    };
    check_refusals("UNIDIRECTIONAL_SEQUENCE_LSTM", sound, COUNT(sound), cases, COUNT(cases));
}

static void bad_svdfs_and_rnns(void)
{
    const operand svdf[] = {OPERAND(INPUT, QX_INT8, 1, 3), OPERAND(CONSTANT, QX_INT8, 2, 3),
                            OPERAND(CONSTANT, QX_INT16, 2, 4), OPERAND(CONSTANT, QX_INT32, 2),
                            OPERAND(VARIABLE, QX_INT16, 1, 8)};
    const refusal svdf_cases[] = {
        {1, OPERAND(CONSTANT, QX_INT8, 3, 3), QX_INVALID,
         "input 1 has shape [3, 3], expected [2, 3]"},
        {2, OPERAND(CONSTANT, QX_INT16, 2, 0), QX_INVALID, "do not suit rank 1"},
        {3, OPERAND(CONSTANT, QX_INT32, 1), QX_INVALID, "input 3 has shape [1], expected [2]"},
        {4, OPERAND(VARIABLE, QX_INT16, 1, 7), QX_INVALID, "expected 8 elements"},
        {4, OPERAND(VARIABLE, QX_INT8, 1, 8), QX_UNSUPPORTED, "state is int8, expected int16"},
        {4, {0}, QX_INVALID, "input 4 is missing"},
    };
    check_refusals("SVDF", svdf, COUNT(svdf), svdf_cases, COUNT(svdf_cases));

    const operand rnn[] = {OPERAND(INPUT, QX_FLOAT32, 1, 3), OPERAND(CONSTANT, QX_INT8, 2, 3),
                           OPERAND(CONSTANT, QX_INT8, 2, 2), OPERAND(CONSTANT, QX_FLOAT32, 2),
                           OPERAND(VARIABLE, QX_FLOAT32, 1, 2)};
    const refusal rnn_cases[] = {
        {2, OPERAND(CONSTANT, QX_INT8, 2, 3), QX_INVALID,
         "input 2 has shape [2, 3], expected [2, 2]"},
        {4, OPERAND(INPUT, QX_FLOAT32, 1, 2), QX_INVALID, "state is not a variable tensor"},
    };
    check_refusals("RNN", rnn, COUNT(rnn), rnn_cases, COUNT(rnn_cases));
}

int main(void)
{
    RUN(each_sample_of_each_session_has_its_own_state);
    RUN(state_is_not_in_the_arena_and_kept_tensors_outlast_it);
    RUN(a_variable_tensor_is_read_as_it_was_at_the_time);
    RUN(bad_data_fails_one_run);
    RUN(bad_resource_variables);
    RUN(bad_lstms);
    RUN(bad_svdfs_and_rnns);
    return check_finish();
}
