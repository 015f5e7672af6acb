/* Building graphs, and what their models compute. Expected values are worked out by hand. */
#include "support/builder.h"

#include <string.h>

static void a_graph_reads_back_as_it_was_built(void)
{
    qx_context *context = make_context(1);
    builder b = build_graph(context);
    struct {
        char name[8], op[16], option[16];
        int8_t values[6];
        float scales[2];
        int32_t zeros[2];
        qx_tensor_id inputs[3], output;
        qx_option options[1];
    } given = {"weights",
               "FULLY_CONNECTED",
               "activation",
               {1, 2, 3, -4, -5, -6},
               {0.5F, 0.25F},
               {0, 0},
               {0, 1, QX_NO_TENSOR},
               2,
               {{0}}};
    given.options[0] = (qx_option){given.option, QX_ACTIVATION_RELU};

    qx_tensor_def x = {sizeof x, .tensor = int8_tensor(SHAPE(1, 3), 1, -1), .free_axes = 1};
    qx_tensor_def w = {sizeof w, given.name, int8_tensor(SHAPE(2, 3), 0, 0), .data = given.values,
                       .data_bytes = 6};
    w.tensor.channel_scales = given.scales;
    w.tensor.channel_zero_points = given.zeros;
    qx_node_def node = {
        sizeof node,      given.op, given.inputs, 3, &given.output, 1, .options = given.options,
        .option_count = 1};
    qx_tensor_id id = QX_NO_TENSOR;
    CHECK_OK(context, qx_graph_add_tensor(b.graph, &x, NULL));
    CHECK_OK(context, qx_graph_add_tensor(b.graph, &w, &id));
    CHECK_EQ(id, 1);
    CHECK_EQ(build_tensor(b, int8_result(1, 10), NULL), 2);
    CHECK_OK(context, qx_graph_add_node(b.graph, &node));
    CHECK_OK(context, qx_graph_add_input(b.graph, 0));
    const qx_tensor_def *kept = qx_graph_tensor(b.graph, 1);
    for (int i = 0; i < 1000; i++) /* what was read back must survive the graph's growth */
        build_tensor(b, int8_result(1, 0), NULL);
    memset(&given, 0x55, sizeof given); /* and the graph must have its own copies */

    qx_model *model = build_model(b, 2);
    const qx_graph *graph = qx_model_graph(model);
    CHECK_EQ(qx_graph_tensor_count(graph), 1003);
    CHECK(qx_graph_input_count(graph) == 1 && qx_graph_input(graph, 0) == 0);
    CHECK(qx_graph_output_count(graph) == 1 && qx_graph_output(graph, 0) == 2);
    CHECK(!strcmp(kept->name, "weights") && kept->tensor.type == QX_INT8);
    CHECK(kept->tensor.shape.rank == 2 && kept->tensor.shape.dims[1] == 3);
    CHECK(kept->tensor.channel_scales[1] == 0.25F && kept->tensor.channel_zero_points[1] == 0);
    CHECK(kept->data_bytes == 6 && !memcmp(kept->data, (int8_t[]){1, 2, 3, -4, -5, -6}, 6));
    kept = qx_graph_tensor(graph, 0);
    CHECK(kept->free_axes == 1 && kept->tensor.zero_point == -1 && !kept->data);

    const qx_node_def *read = qx_graph_node(graph, 0);
    CHECK(qx_graph_node_count(graph) == 1 && !strcmp(read->op, "FULLY_CONNECTED"));
    CHECK(read->input_count == 3 && read->inputs[1] == 1 && read->inputs[2] == QX_NO_TENSOR);
    CHECK(read->output_count == 1 && read->outputs[0] == 2 && read->option_count == 1);
    CHECK(!strcmp(read->options[0].name, "activation") && read->options[0].value == 1);
    CHECK_EQ(qx_graph_check_node(graph, 0, NULL), QX_OK);

    CHECK(!qx_graph_tensor(graph, -1) && !qx_graph_tensor(graph, 1003) && !qx_graph_node(graph, 1));
    CHECK(qx_graph_input(graph, 1) == QX_NO_TENSOR && qx_graph_output(graph, 1) == QX_NO_TENSOR);

    /* The input means 2, 4, 6, so the sums are 28 and -64: 14, and a negative that RELU stops. */
    int8_t y[2] = {0};
    qx_session *session = make_session(context, model, (qx_session_options){0});
    CHECK_OK(context, run_one(session, (int8_t[]){1, 3, 5}, y));
    CHECK_EQ(y[0], 10 + 14);
    CHECK_EQ(y[1], 10);
    CHECK_EQ(qx_session_node_macs(session, 0), 6);
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_context_destroy(context);
}

static void constants_are_folded_and_can_still_be_read(qx_context *context)
{
    builder b = build_graph(context);
    qx_tensor units = int8_tensor(SHAPE(4), 1, 0);
    qx_tensor_id x = build_input(b, units);
    qx_tensor_id p = build_tensor(b, units, (int8_t[]){1, 2, 100, -100});
    qx_tensor_id q = build_tensor(b, units, (int8_t[]){10, -20, 100, -100});
    qx_tensor_id sum = build_node(b, "ADD", INPUTS(p, q), units, NULL);
    qx_tensor_id again = build_node(b, "ADD", INPUTS(sum, p), units, NULL);
    qx_model *model = build_model(b, build_node(b, "ADD", INPUTS(x, again), units, NULL));

    for (uint64_t flags = 0; flags <= QX_SESSION_KEEP_TENSORS; flags++) {
        enum { BATCH = 500 }; /* long enough for any clock to tick */
        qx_session *session =
            make_session(context, model, (qx_session_options){.batch = BATCH, .flags = flags});
        int8_t in[BATCH][4], out[BATCH][4], folded[4];
        double seconds[3] = {-1, -1, -1};
        memset(in, -2, sizeof in);
        CHECK_OK(context,
                 qx_session_profile(session, (const void *[]){in}, (void *[]){out}, seconds));
        CHECK(!memcmp(out[BATCH - 1], (int8_t[]){10, -18, 125, -128}, 4));
        CHECK(seconds[0] == 0 && seconds[1] == 0 && seconds[2] > 0);
        if (flags) {
            CHECK_OK(context, qx_session_read_tensor(session, sum, folded, 4));
            CHECK(!memcmp(folded, (int8_t[]){11, -18, 127, -128}, 4));
        }
        qx_session_destroy(session);
    }
    qx_model_destroy(model);
}

/* A 2x2 maximum, flattened and then given back the shape that SHAPE finds it had. */
static qx_model *pooling_model(qx_context *context)
{
    builder b = build_graph(context);
    qx_tensor units = int8_result(1, 0);
    qx_tensor_id x = build_input(b, int8_tensor(SHAPE(1, 2, 2, 1), 1, 0));
    qx_tensor_id pooled =
        build_node(b, "MAX_POOL_2D", INPUTS(x), units, OPTIONS({"filter_h", 2}, {"filter_w", 2}));
    qx_tensor_id shape =
        build_node(b, "SHAPE", INPUTS(pooled), (qx_tensor){.type = QX_INT32}, NULL);
    qx_tensor_id flat = build_node(b, "RESHAPE", INPUTS(pooled), units, OPTIONS({"new_shape", -1}));
    return build_model(b, build_node(b, "RESHAPE", INPUTS(flat, shape), units, NULL));
}

static bool has_shape(const qx_tensor *tensor, qx_shape shape)
{
    return tensor->shape.rank == shape.rank &&
           !memcmp(tensor->shape.dims, shape.dims, shape.rank * sizeof *shape.dims);
}

static void each_session_has_its_own_input_shapes(void)
{
    qx_context *context = make_context(1);
    qx_model *model = pooling_model(context);
    qx_shape larger = SHAPE(1, 3, 4, 1);
    qx_session *small = make_session(context, model, (qx_session_options){0});
    qx_session *large = make_session(context, model, (qx_session_options){.input_shapes = &larger});
    CHECK(has_shape(qx_session_input(small, 0), SHAPE(1, 2, 2, 1)));
    CHECK(has_shape(qx_session_output(small, 0), SHAPE(1, 1, 1, 1)));
    CHECK(has_shape(qx_session_input(large, 0), larger));
    CHECK(has_shape(qx_session_tensor(large, 3), SHAPE(6)));
    CHECK(has_shape(qx_session_output(large, 0), SHAPE(1, 2, 3, 1)));
    CHECK(has_shape(&qx_graph_tensor(qx_model_graph(model), 0)->tensor, SHAPE(1, 2, 2, 1)));
    CHECK(!qx_session_input(large, 1) && !qx_session_output(large, 1));
    CHECK(!qx_session_tensor(large, 5) && !qx_session_tensor(large, QX_NO_TENSOR));

    const int8_t image[3][4] = {{1, -2, 3, -4}, {-5, -6, -7, 8}, {9, -10, -11, -12}};
    int8_t out[6] = {0};
    CHECK_OK(context, run_one(large, image, out));
    CHECK(!memcmp(out, (int8_t[]){1, 3, 8, 9, -6, 8}, 6));
    CHECK_OK(context, run_one(small, image, out));
    CHECK_EQ(out[0], 3);
    qx_session_destroy(small);
    qx_session_destroy(large);
    qx_model_destroy(model);
    qx_context_destroy(context);
}

int main(void)
{
    RUN(a_graph_reads_back_as_it_was_built);
    RUN_EVERYWHERE(constants_are_folded_and_can_still_be_read);
    RUN(each_session_has_its_own_input_shapes);
    return check_finish();
}
