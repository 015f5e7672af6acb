/* Graphs that call graphs: composites, and the limits on calls. */
#include "support/builder.h"

#include <string.h>

static const qx_tensor pair = {.type = QX_INT8, .shape = {1, {2}}, .scale = 1};

static qx_status try_call(builder b, builder called, qx_tensor_id in, qx_tensor_id *out)
{
    *out = build_tensor(b, pair, NULL);
    qx_node_def def = {.struct_size = sizeof def,
                       .op = "STABLEHLO_COMPOSITE",
                       .inputs = &in,
                       .input_count = 1,
                       .outputs = out,
                       .output_count = 1,
                       .subgraphs = &called.graph,
                       .subgraph_count = 1,
                       .composite = "test.twice"};
    return qx_graph_add_node(b.graph, &def);
}

/* Gives a graph that calls `called` so many times in a row, and destroys that. */
static builder wrap(builder called, size_t calls, qx_status *status)
{
    builder b = build_graph(called.context);
    qx_tensor_id x = build_input(b, pair);
    *status = QX_OK;
    for (size_t i = 0; i < calls && *status == QX_OK; i++)
        *status = try_call(b, called, x, &x);
    if (*status == QX_OK)
        build_output(b, x);
    qx_graph_destroy(called.graph);
    return b;
}

static builder doubling(qx_context *context, qx_tensor tensor)
{
    builder b = build_graph(context);
    qx_tensor_id x = build_input(b, tensor);
    build_output(b, build_node(b, "ADD", INPUTS(x, x), tensor, NULL));
    return b;
}

static void a_composite_is_its_decomposition(qx_context *context)
{
    qx_status status;
    builder b = wrap(wrap(doubling(context, pair), 2, &status), 2, &status);
    CHECK(!strcmp(qx_graph_node(b.graph, 0)->composite, "test.twice"));
    qx_model *model = NULL;
    CHECK_OK(context, qx_model_create(b.graph, &model));
    qx_graph_destroy(b.graph);
    qx_session *session = make_session(
        context, model,
        (qx_session_options){.input_shapes = &SHAPE(3), .flags = QX_SESSION_KEEP_TENSORS});
    int8_t out[3];
    CHECK_OK(context, run_one(session, (int8_t[]){1, -2, 3}, out));
    CHECK(!memcmp(out, (int8_t[]){16, -32, 48}, sizeof out));
    CHECK_OK(context, qx_session_read_tensor(session, 1, out, sizeof out));
    CHECK(!memcmp(out, (int8_t[]){4, -8, 12}, sizeof out));
    CHECK(qx_session_node_kernel(session, 1) != NULL);
    qx_session_destroy(session);
    qx_model_destroy(model);
}

static void an_error_names_the_composite(void)
{
    qx_context *context = make_context(1);
    qx_status status;
    builder b = wrap(doubling(context, (qx_tensor){.type = QX_INT32}), 1, &status);
    CHECK_FAILS(context, try_model(b), QX_INVALID,
                "STABLEHLO_COMPOSITE test.twice (int8 -> int8): its decomposition: input 0 is "
                "int32, expected int8");

    b = build_graph(context);
    qx_tensor_id three = build_tensor(b, int8_tensor(SHAPE(3), 1, 0), "abc");
    build_output(b, build_node(b, "ADD", INPUTS(build_input(b, pair), three), pair, NULL));
    qx_session *session = NULL;
    CHECK_FAILS(context, try_session(wrap(b, 1, &status), QX_REFERENCE_TFLITE, &session),
                QX_INVALID,
                "operator 0, STABLEHLO_COMPOSITE test.twice: its decomposition: operator 0, ADD: ");
    qx_context_destroy(context);
}

static void check_limit(size_t calls, size_t levels, const char *words)
{
    qx_context *context = make_context(1);
    builder b = doubling(context, pair);
    qx_status status = QX_OK;
    size_t level = 0;
    for (; status == QX_OK; level++)
        b = wrap(b, calls, &status);
    CHECK_EQ(level - 1, levels);
    CHECK_FAILS(context, status, QX_UNSUPPORTED, words);
    qx_graph_destroy(b.graph);
    qx_context_destroy(context);
}

static void deep_and_exponential_calls_are_refused(void)
{
    check_limit(1, 16, "the limit of 16 levels of subgraphs");
    check_limit(10, 5, "in subgraphs, counting each call");
}

int main(void)
{
    RUN_EVERYWHERE(a_composite_is_its_decomposition);
    RUN(an_error_names_the_composite);
    RUN(deep_and_exponential_calls_are_refused);
    return check_finish();
}
