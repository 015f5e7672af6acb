/* IF and WHILE in sessions: batches, faults, cancelling, and what cannot be planned. The stored
 * cases of the group `control` compare their results with the references'. */
#include "runtime/session.h"
#include "support/builder.h"
#include "support/heap.h"

#include <string.h>

static const qx_tensor integer = {.type = QX_INT32}, flag = {.type = QX_BOOL};

static void add_node(builder b, qx_node_def def)
{
    def.struct_size = sizeof def;
    CHECK_OK(b.context, qx_graph_add_node(b.graph, &def));
}

static qx_tensor_id number(builder b, int32_t value)
{
    return build_tensor(b, integer, &value);
}

static qx_tensor_id with_number(builder b, const char *op, qx_tensor_id x, int32_t value)
{
    bool compares = !strcmp(op, "LESS") || !strcmp(op, "EQUAL") || !strcmp(op, "NOT_EQUAL");
    return build_node(b, op, INPUTS(x, number(b, value)), compares ? flag : integer, NULL);
}

/* A graph of int32 inputs, which are tensors 0, 1 and so on. */
static builder taking(qx_context *context, size_t inputs)
{
    builder b = build_graph(context);
    for (size_t i = 0; i < inputs; i++)
        build_input(b, integer);
    return b;
}

static builder giving(builder b, const qx_tensor_id *outputs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        build_output(b, outputs[i]);
    return b;
}

/* Adds an IF or a WHILE, destroys its subgraphs, and gives its last output. */
static qx_tensor_id add_call(builder b, const char *op, const qx_tensor_id *inputs,
                             size_t input_count, builder first, builder second)
{
    qx_tensor_id outputs[4];
    size_t count = qx_graph_output_count(second.graph);
    for (size_t i = 0; i < count; i++)
        outputs[i] = build_tensor(
            b, qx_graph_tensor(second.graph, qx_graph_output(second.graph, i))->tensor, NULL);
    add_node(b, (qx_node_def){.op = op,
                              .inputs = inputs,
                              .input_count = input_count,
                              .outputs = outputs,
                              .output_count = count,
                              .subgraphs = (qx_graph *[]){first.graph, second.graph},
                              .subgraph_count = 2});
    qx_graph_destroy(first.graph);
    qx_graph_destroy(second.graph);
    return (qx_tensor_id)qx_graph_tensor_count(b.graph) - 1;
}

static builder testing(qx_context *context, size_t inputs, const char *op, int32_t value)
{
    builder b = taking(context, inputs);
    build_output(b, with_number(b, op, 0, value));
    return b;
}

/* Counts the steps from n to 1, which halve an even n and take an odd one to 3n + 1. From 0 it
 * never ends. */
static qx_model *make_collatz(qx_context *context)
{
    builder even = taking(context, 1), odd = taking(context, 1), body = taking(context, 2);
    build_output(even, with_number(even, "FLOOR_DIV", 0, 2));
    build_output(odd, with_number(odd, "ADD", with_number(odd, "MUL", 0, 3), 1));
    qx_tensor_id is_even = with_number(body, "EQUAL", with_number(body, "FLOOR_MOD", 0, 2), 0);
    build_output(body, add_call(body, "IF", INPUTS(is_even, 0), even, odd));
    build_output(body, with_number(body, "ADD", 1, 1));
    builder b = taking(context, 1);
    return build_model(b, add_call(b, "WHILE", INPUTS(0, number(b, 0)),
                                   testing(context, 2, "NOT_EQUAL", 1), body));
}

static void each_sample_goes_its_own_way(qx_context *context)
{
    static const int32_t starts[] = {1, 2, 3, 6, 7, 27}, steps[] = {0, 1, 7, 8, 16, 111};
    qx_model *model = make_collatz(context);
    for (uint64_t keeps = 0; keeps < 2; keeps++) {
        qx_session *session = make_session(
            context, model,
            (qx_session_options){.batch = COUNT(starts), .flags = keeps * QX_SESSION_KEEP_TENSORS});
        int32_t out[COUNT(starts)];
        double seconds = 0;
        CHECK_OK(context, run_one(session, starts, out));
        CHECK(!memcmp(out, steps, sizeof out));
        CHECK_OK(context,
                 qx_session_profile(session, (const void *[]){starts}, (void *[]){out}, &seconds));
        CHECK(seconds > 0 && qx_session_node_kernel(session, 0));
        if (keeps) {
            CHECK_OK(context, qx_session_read_tensor(session, 3, out, sizeof *out));
            CHECK_EQ(out[0], 111);
        }
        qx_session_destroy(session);
    }
    qx_model_destroy(model);
}

static bool always(void *user)
{
    (void)user;
    return true;
}

static void an_endless_loop_can_be_cancelled(qx_context *context)
{
    qx_model *model = make_collatz(context);
    qx_session *session =
        make_session(context, model, (qx_session_options){.batch = 3, .should_cancel = always});
    int32_t out[3];
    CHECK_FAILS(context, run_one(session, (int32_t[]){1, 1, 0}, out), QX_CANCELLED, "cancelled");
    qx_session_destroy(session);
    qx_model_destroy(model);
}

static void a_loop_allocates_nothing(void)
{
    heap counted = {0};
    qx_context *context = context_with(heap_options(&counted, 1));
    qx_model *model = make_collatz(context);
    qx_session *session = make_session(context, model, (qx_session_options){0});
    size_t calls = counted.calls;
    int32_t steps = 0;
    CHECK_OK(context, run_one(session, &(int32_t){27}, &steps));
    CHECK(steps == 111 && counted.calls == calls);
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_context_destroy(context);
}

/* From its input up to 3, adds the element of {10, 20, 30} at that index to a variable. */
static qx_model *make_totals(qx_context *context)
{
    builder body = taking(context, 1), b = taking(context, 1);
    qx_tensor_id handle = build_tensor(body, (qx_tensor){.type = QX_OPAQUE}, NULL);
    add_node(body, (qx_node_def){.op = "VAR_HANDLE", .outputs = &handle, 1, .variable = "total"});
    qx_tensor_id table =
        build_tensor(body, (qx_tensor){QX_INT32, .shape = SHAPE(3)}, (int32_t[]){10, 20, 30});
    qx_tensor_id term = build_node(body, "GATHER", INPUTS(table, 0), integer, NULL);
    qx_tensor_id old = build_node(body, "READ_VARIABLE", INPUTS(handle), integer, NULL);
    qx_tensor_id total = build_node(body, "ADD", INPUTS(old, term), integer, NULL);
    add_node(body, (qx_node_def){.op = "ASSIGN_VARIABLE", INPUTS(handle, total)});
    build_output(body, with_number(body, "ADD", 0, 1));
    return build_model(b, add_call(b, "WHILE", INPUTS(0), testing(context, 1, "LESS", 3), body));
}

static void a_fault_in_any_iteration_leaves_the_state(qx_context *context)
{
    qx_model *model = make_totals(context);
    qx_session *session = make_session(context, model, (qx_session_options){.batch = 2});
    int32_t out[2], totals[2];
    CHECK_OK(context, run_one(session, (int32_t[]){0, 5}, out)); /* 5 is never used as an index */
    CHECK_FAILS(context, run_one(session, (int32_t[]){1, -1}, out), QX_INVALID,
                "sample 1: operator 0, WHILE: an index is out of range");
    CHECK_OK(context, run_one(session, (int32_t[]){2, 1}, out));
    CHECK_OK(context, qx_session_read_variable(session, 0, totals, sizeof totals));
    CHECK(totals[0] == 90 && totals[1] == 50);
    qx_session_destroy(session);
    qx_model_destroy(model);
}

/* A list of running totals of the rows of an input, as Keras would have it written. */
static qx_model *make_scan(qx_context *context, int32_t length)
{
    enum { INDEX, ROWS, TOTAL, LIST };
    qx_tensor one = {QX_INT32, .shape = SHAPE(1)},
              rows = {QX_INT32, .shape = SHAPE((size_t)length)};
    builder body = taking(context, 4), b = build_graph(context);
    qx_tensor_id row = build_node(body, "GATHER", INPUTS(ROWS, INDEX), integer, NULL);
    qx_tensor_id total = build_node(body, "ADD", INPUTS(TOTAL, row), integer, NULL);
    qx_tensor_id next = with_number(body, "ADD", INDEX, 1), scalars[] = {INDEX, total, next},
                 lists[3];
    for (size_t i = 0; i < COUNT(lists); i++)
        lists[i] = build_node(body, "EXPAND_DIMS", INPUTS(scalars[i], number(body, 0)), one, NULL);
    qx_tensor_id zero = build_tensor(body, one, &(int32_t){0});
    qx_tensor_id rest = build_tensor(body, one, &(int32_t){-1});
    qx_tensor_id before = build_node(body, "SLICE", INPUTS(LIST, zero, lists[0]), integer, NULL);
    qx_tensor_id after = build_node(body, "SLICE", INPUTS(LIST, lists[2], rest), integer, NULL);
    qx_tensor_id list =
        build_node(body, "CONCATENATION", INPUTS(before, lists[1], after), integer, NULL);
    giving(body, INPUTS(next, ROWS, total, list));
    qx_tensor_id x = build_input(b, rows), start = number(b, 0);
    return build_model(b, add_call(b, "WHILE", INPUTS(start, x, start, x),
                                   testing(context, 4, "LESS", length), body));
}

static void a_counted_loop_is_a_few_steps_and_takes_a_batch_at_once(qx_context *context)
{
    enum { LENGTH = 300, BATCH = 3 };
    static int32_t in[BATCH][LENGTH], out[BATCH][LENGTH];
    for (int32_t i = 0; i < BATCH * LENGTH; i++)
        in[i / LENGTH][i % LENGTH] = i / LENGTH + 1;
    qx_model *model = make_scan(context, LENGTH);
    qx_session *session = make_session(context, model, (qx_session_options){.batch = BATCH});
    const qx_executable *executable = &session->plan->executable;
    CHECK(executable->program.step_count <= 8 && !executable->reads_back);
    CHECK_OK(context, run_one(session, in, out));
    for (int32_t i = 0; i < BATCH * LENGTH; i++)
        CHECK_EQ(out[i / LENGTH][i % LENGTH], (i / LENGTH + 1) * (i % LENGTH + 1));
    qx_session_destroy(session);
    qx_model_destroy(model);
}

/* Counts up, and puts a 7 after its list. */
static builder appending(qx_context *context)
{
    builder b = taking(context, 2);
    qx_tensor_id seven = build_tensor(b, (qx_tensor){QX_INT32, .shape = SHAPE(1)}, &(int32_t){7});
    qx_tensor_id next = with_number(b, "ADD", 0, 1);
    return giving(b, INPUTS(next, build_node(b, "CONCATENATION", INPUTS(1, seven), integer, NULL)));
}

static void shapes_that_depend_on_a_run_are_refused(void)
{
    qx_context *context = make_context(1);
    qx_tensor pair = {QX_INT32, .shape = SHAPE(2)};
    builder b = taking(context, 1);
    qx_tensor_id list = build_input(b, pair);
    list =
        add_call(b, "WHILE", INPUTS(0, list), testing(context, 2, "LESS", 3), appending(context));
    check_refused(
        b, list, QX_UNSUPPORTED,
        "operator 0, WHILE: its body changes the shape of value 1 from [2] to [3]; shapes "
        "may change in a loop only if constants decide how often it runs");

    b = build_graph(context);
    list = build_input(b, pair);
    list = add_call(b, "WHILE", INPUTS(number(b, 0), list), testing(context, 2, "NOT_EQUAL", -1),
                    appending(context));
    check_refused(b, list, QX_UNSUPPORTED, "limit of 4096 iterations of a loop that is unrolled");

    b = taking(context, 1);
    list = build_input(b, pair);
    list = add_call(b, "IF", INPUTS(with_number(b, "LESS", 0, 1), 0, list), appending(context),
                    giving(taking(context, 2), INPUTS(0, 1)));
    check_refused(b, list, QX_UNSUPPORTED, "its branches give output 1 the shapes [3] and [2]");
    qx_context_destroy(context);
}

static void subgraphs_must_fit_their_node(void)
{
    qx_context *context = make_context(1);
    builder b = taking(context, 2);
    check_refused(b,
                  add_call(b, "WHILE", INPUTS(0, 1), giving(taking(context, 2), INPUTS(0)),
                           appending(context)),
                  QX_INVALID, "its condition: it must have one output, of type bool");
    b = taking(context, 1);
    check_refused(
        b, add_call(b, "WHILE", INPUTS(0), testing(context, 1, "LESS", 1), appending(context)),
        QX_INVALID, "its body: it has 2 inputs, expected 1");
    b = taking(context, 3);
    check_refused(b, add_call(b, "IF", INPUTS(0, 1, 2), appending(context), appending(context)),
                  QX_UNSUPPORTED, "the condition is int32, expected bool");
    b = taking(context, 2);
    qx_tensor_id flags = build_input(b, (qx_tensor){QX_BOOL, .shape = SHAPE(0)});
    check_refused(b, add_call(b, "IF", INPUTS(flags, 0, 1), appending(context), appending(context)),
                  QX_INVALID, "the condition has shape [0], expected one element");
    qx_context_destroy(context);
}

int main(void)
{
    RUN_EVERYWHERE(each_sample_goes_its_own_way);
    RUN_EVERYWHERE(an_endless_loop_can_be_cancelled);
    RUN(a_loop_allocates_nothing);
    RUN_EVERYWHERE(a_fault_in_any_iteration_leaves_the_state);
    RUN_EVERYWHERE(a_counted_loop_is_a_few_steps_and_takes_a_batch_at_once);
    RUN(shapes_that_depend_on_a_run_are_refused);
    RUN(subgraphs_must_fit_their_node);
    return check_finish();
}
