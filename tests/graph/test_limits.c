/* The limits of docs/limits.md for graphs that are built.
 * tests/tflite/test_file_limits.py has those of files. */
#include "runtime/session.h"
#include "support/builder.h"

#include <string.h>

static qx_context *context;

static qx_tensor_id build_list(builder b, const int32_t *values, size_t count)
{
    return build_tensor(b, (qx_tensor){QX_INT32, .shape = SHAPE(count)}, values);
}

#define LIST(b, ...) build_list(b, (int32_t[]){__VA_ARGS__}, COUNT(((int32_t[]){__VA_ARGS__})))

static qx_tensor_id build_ones(builder b, qx_tensor_id shape)
{
    qx_tensor_id one = build_tensor(b, int8_result(1, 0), &(int8_t){1});
    return build_node(b, "FILL", INPUTS(shape, one), int8_result(1, 0), NULL);
}

static void a_graph_stops_growing_at_its_limits(void)
{
    builder b = build_graph(context);
    qx_tensor_id x = build_tensor(b, int8_result(1, 0), NULL);
    while (qx_graph_add_input(b.graph, x) == QX_OK && qx_graph_add_output(b.graph, x) == QX_OK)
        continue;
    CHECK_CONTAINS(qx_context_error(context), "the limit of 4096 inputs");
    CHECK_FAILS(context, qx_graph_add_output(b.graph, x), QX_UNSUPPORTED, "limit of 4096 outputs");
    CHECK_EQ(qx_graph_input_count(b.graph), 4096);

    while (qx_graph_add_node(b.graph, &(qx_node_def){sizeof(qx_node_def), .op = "RELU"}) == QX_OK)
        continue;
    CHECK_CONTAINS(qx_context_error(context), "the limit of 250000 operators");
    CHECK_EQ(qx_graph_node_count(b.graph), 250000);
    qx_graph_destroy(b.graph);
}

static void too_many_variables_are_refused(void)
{
    builder b = build_graph(context);
    for (size_t i = 0; i < 4097; i++)
        build_variable(b, int8_result(1, 0));
    check_refused(b, 0, QX_UNSUPPORTED, "the limit of 4096 variables");
}

static void a_plan_does_not_grow_with_a_sequence(void)
{
    static const float one = 1;
    builder b = build_graph(context);
    qx_tensor unit = {QX_FLOAT32, .shape = SHAPE(1, 1)};
    qx_tensor_id x = build_input(b, (qx_tensor){QX_FLOAT32, .shape = SHAPE(1, 400000, 1)});
    qx_tensor_id w = build_tensor(b, unit, &one), state = build_variable(b, unit);
    qx_tensor_id bias = build_tensor(b, (qx_tensor){QX_FLOAT32, .shape = SHAPE(1)}, &one);
    x = build_node(b, "UNIDIRECTIONAL_SEQUENCE_RNN", INPUTS(x, w, w, bias, state), unit, NULL);
    qx_model *model = build_model(b, x);
    qx_session *session = make_session(context, model, (qx_session_options){0});
    CHECK(session->plan->executable.program.step_count < 20);
    qx_session_destroy(session);
    qx_model_destroy(model);
}

static void a_tensor_of_2_gib_is_refused(void)
{
    builder b = build_graph(context);
    check_refused(b, build_input(b, int8_tensor(SHAPE(2, 1 << 30), 1, 0)), QX_UNSUPPORTED,
                  "input 0: int8 [2, 1073741824] exceeds the limit");
    b = build_graph(context);
    check_refused(b, build_ones(b, LIST(b, 2, 1 << 30)), QX_UNSUPPORTED,
                  "FILL: int8 [2, 1073741824] exceeds the limit");
}

/* Counts the ones under a window of `side` squared, at each place in an image twice as wide. */
static qx_tensor_id build_costly_constant(builder b, int32_t side)
{
    qx_tensor_id image = build_ones(b, LIST(b, 1, 2 * side, 2 * side, 1));
    qx_tensor_id window = build_ones(b, LIST(b, 1, side, side, 1));
    return build_node(b, "CONV_2D", INPUTS(image, window), int8_result((float)side, 0),
                      OPTIONS({"padding", QX_PADDING_VALID}));
}

static void costly_constants_are_left_for_the_run(void)
{
    enum { SIDE = 80 };
    static int8_t out[(SIDE + 1) * (SIDE + 1)];
    for (int32_t side = SIDE; side <= 2048; side += 2048 - SIDE) { /* the second takes hours */
        builder b = build_graph(context);
        qx_model *model = build_model(b, build_costly_constant(b, side));
        qx_session *session = make_session(context, model, (qx_session_options){0});
        if (side == SIDE) {
            CHECK_OK(context, run_one(session, NULL, out));
            CHECK(out[0] == SIDE && !memcmp(out, out + 1, sizeof out - 1));
        }
        qx_session_destroy(session);
        qx_model_destroy(model);
    }
}

static void a_costly_constant_cannot_be_a_shape(void)
{
    builder b = build_graph(context);
    qx_tensor_id x = build_costly_constant(b, 2048);
    x = build_node(b, "RESHAPE", INPUTS(x, LIST(b, 1, -1)), int8_result(2048, 0), NULL);
    x = build_node(b, "ARG_MAX", INPUTS(x, LIST(b, 1)), (qx_tensor){.type = QX_INT32}, NULL);
    check_refused(b, build_ones(b, x), QX_UNSUPPORTED,
                  "FILL: computing its constants exceeds the limit");
}

static void the_memory_limit_counts_what_is_held(void)
{
    qx_context_options options = {sizeof options, .threads = 1, .memory_limit = 1};
    qx_context *small = NULL;
    qx_message why;
    CHECK_EQ(qx_context_create(&options, &small, &why), QX_NO_MEMORY);
    CHECK_CONTAINS(why.text, "out of memory (the memory limit is 1 bytes)");

    options.memory_limit = 2500000;
    CHECK_OK(NULL, qx_context_create(&options, &small, NULL));
    builder b = build_graph(small);
    qx_model *model = build_model(b, build_input(b, int8_tensor(SHAPE(1000000), 1, 0)));
    qx_session_options keeping = {sizeof keeping, .flags = QX_SESSION_KEEP_TENSORS};
    for (int round = 0; round < 2; round++) {
        qx_session *first = make_session(small, model, keeping);
        qx_session *second = make_session(small, model, keeping), *third = NULL;
        CHECK_FAILS(small, qx_session_create(model, &keeping, &third), QX_NO_MEMORY,
                    "bytes (the memory limit is 2500000 bytes)");
        qx_session_destroy(first);
        qx_session_destroy(second);
    }
    qx_model_destroy(model);
    qx_context_destroy(small);
}

int main(void)
{
    context = make_context(1);
    RUN(a_graph_stops_growing_at_its_limits);
    RUN(too_many_variables_are_refused);
    if (sizeof(size_t) > 4) { /* or else these are too large to address */
        RUN(a_plan_does_not_grow_with_a_sequence);
        RUN(a_tensor_of_2_gib_is_refused);
    }
    RUN(costly_constants_are_left_for_the_run);
    RUN(a_costly_constant_cannot_be_a_shape);
    RUN(the_memory_limit_counts_what_is_held);
    qx_context_destroy(context);
    return check_finish();
}
