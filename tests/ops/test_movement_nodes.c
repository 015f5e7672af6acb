/* What the references' answers cannot show about the movement operators: refusals, indices that are
 * out of range in a run, and the Rules. */
#include "support/builder.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* An input of a node: a constant if it has `data`, and otherwise an input of the graph. */
typedef struct {
    qx_type type;
    qx_shape shape;
    const void *data;
} operand;

typedef struct {
    const char *op;
    operand inputs[4];
    qx_option options[9];
    size_t outputs; /* 0 means 1 */
} node;

/* clang-format off */
#define TYPED(type, ...) {type, {COUNT(((size_t[]){__VA_ARGS__})), {__VA_ARGS__}}, NULL}
#define BYTES(...) TYPED(QX_INT8, __VA_ARGS__)
#define REALS(...) TYPED(QX_FLOAT32, __VA_ARGS__)
#define LIST(...) {QX_INT32, {1, {COUNT(((int32_t[]){__VA_ARGS__}))}}, (int32_t[]){__VA_ARGS__}}
#define DETECTION "TFLite_Detection_PostProcess"
#define DECODING \
    {"y_scale", 1}, {"x_scale", 1}, {"h_scale", 1}, {"w_scale", 1}, {"nms_iou_threshold", 0.5}
/* clang-format on */

/* Makes a session of one node. Its outputs have the type of its first input that is no index. */
static qx_status try_node(qx_context *context, const node *n, qx_session **session)
{
    builder b = build_graph(context);
    qx_tensor_id inputs[COUNT(n->inputs)], outputs[4];
    qx_node_def def = {sizeof def, n->op, inputs, .outputs = outputs, .options = n->options};
    qx_type type = QX_INT32;
    for (const operand *in = n->inputs; def.input_count < COUNT(inputs) && in->type; in++) {
        bool index = in->type == QX_INT32 || in->type == QX_INT64;
        qx_tensor tensor = {in->type, in->shape, .scale = index ? 0 : 1};
        inputs[def.input_count++] =
            in->data ? build_tensor(b, tensor, in->data) : build_input(b, tensor);
        type = type == QX_INT32 && !index ? in->type : type;
    }
    while (def.option_count < COUNT(n->options) && n->options[def.option_count].name)
        def.option_count++;
    while (def.output_count < n->outputs + !n->outputs) {
        outputs[def.output_count] = build_tensor(b, (qx_tensor){type, .scale = 1}, NULL);
        build_output(b, type == QX_INT4 ? inputs[1] : outputs[def.output_count]); /* never int4 */
        def.output_count++;
    }
    CHECK_OK(context, qx_graph_add_node(b.graph, &def));
    return try_session(b, QX_REFERENCE_TFLITE, session);
}

static void bad_nodes_are_refused(void)
{
    const struct {
        const char *cause;
        node node;
    } cases[] = {
        {"input 1 has shape [3, 3], expected [2, 3]",
         {"CONCATENATION", {BYTES(2, 2), BYTES(3, 3)}, .options = {{"axis", 1}}}},
        {"activation is 1", {"CONCATENATION", {BYTES(2)}, .options = {{"activation", 1}}}},
        {"is too large", {"CONCATENATION", .inputs = {BYTES(0x7FFFFFFF), BYTES(1)}}},
        {"more than 8 axes", {"PACK", .inputs = {BYTES(1, 1, 1, 1, 1, 1, 1, 1)}}},
        {"has no 2 equal parts", {"SPLIT", {LIST(0), BYTES(5)}, .outputs = 2}},
        {"axis 1 is outside rank 1", {"SPLIT", {LIST(1), BYTES(4)}, .outputs = 2}},
        {"do not add up to 5", {"SPLIT_V", {BYTES(5), LIST(2, 2), LIST(0)}, .outputs = 2}},
        {"do not add up to 5", {"SPLIT_V", {BYTES(5), LIST(-1, -1), LIST(0)}, .outputs = 2}},
        {"do not add up to 5", {"SPLIT_V", {BYTES(5), LIST(-1, 6), LIST(0)}, .outputs = 2}},
        {"sizes has 1 elements", {"SPLIT_V", {BYTES(5), LIST(5), LIST(0)}, .outputs = 2}},
        {"size 3, but there are 2 outputs", {"UNPACK", {BYTES(3)}, .outputs = 2}},
        {"has no 3 elements from 2", {"SLICE", .inputs = {BYTES(4), LIST(2), LIST(3)}}},
        {"has no -1 elements from 5", {"SLICE", .inputs = {BYTES(4), LIST(5), LIST(-1)}}},
        {"element 0 of begin is -1", {"SLICE", .inputs = {BYTES(4), LIST(-1), LIST(1)}}},
        {"has no -2 elements", {"SLICE", .inputs = {BYTES(4), LIST(1), LIST(-2)}}},
        {"axis 0 has size 2, expected 1", {"SQUEEZE", {BYTES(2, 1)}, .options = {{"axes", 0}}}},
        {"axis 2 is outside rank 2", {"EXPAND_DIMS", .inputs = {BYTES(2), LIST(2)}}},
        {"element 1 of paddings is -1", {"PAD", .inputs = {BYTES(2), LIST(0, -1)}}},
        {"value has shape [2]", {"PADV2", .inputs = {BYTES(2), LIST(0, 1), BYTES(2)}}},
        {"cannot mirror 2", {"MIRROR_PAD", .inputs = {BYTES(2), LIST(2, 0)}}},
        {"axis 0 is named twice", {"REVERSE_V2", .inputs = {BYTES(2), LIST(0, -1)}}},
        {"not a multiple of 4",
         {"DEPTH_TO_SPACE", {BYTES(1, 1, 1, 6)}, .options = {{"block_size", 2}}}},
        {"expected rank 4", {"SPACE_TO_DEPTH", .inputs = {BYTES(2, 2)}}},
        {"block is 0", {"SPACE_TO_BATCH_ND", .inputs = {BYTES(1, 2, 1), LIST(0), LIST(0, 0)}}},
        {"multiple of 2", {"SPACE_TO_BATCH_ND", .inputs = {BYTES(1, 2, 1), LIST(2), LIST(0, 1)}}},
        {"cropped by 5", {"BATCH_TO_SPACE_ND", .inputs = {BYTES(2, 2, 1), LIST(2), LIST(2, 3)}}},
        {"is too large", {"TILE", .inputs = {BYTES(4), LIST(1 << 30)}}},
        {"does not fit in [2]", {"DYNAMIC_UPDATE_SLICE", .inputs = {BYTES(2), BYTES(3), LIST(0)}}},
        {"start has shape [2]",
         {"DYNAMIC_UPDATE_SLICE", .inputs = {BYTES(2), BYTES(1), LIST(0, 0)}}},
        {"index is out of range", {"SCATTER_ND", .inputs = {LIST(4), BYTES(2), LIST(4, 2)}}},
        {"updates has shape [3]", {"SCATTER_ND", .inputs = {LIST(0), BYTES(3), LIST(4, 2)}}},
        {"do not suit", {"SPARSE_TO_DENSE", .inputs = {LIST(0), LIST(2, 2), BYTES(1), BYTES(1)}}},
        {"out of order", {"SEGMENT_SUM", .inputs = {REALS(2), LIST(1, 0)}}},
        {"out of range", {"UNSORTED_SEGMENT_MAX", .inputs = {REALS(1), LIST(2), LIST(2)}}},
        {"are not two axes", {"REVERSE_SEQUENCE", .inputs = {BYTES(2, 2), LIST(1, 1)}}},
        {"a length is more",
         {"REVERSE_SEQUENCE", {BYTES(2, 2), LIST(1, 3)}, .options = {{"seq_dim", 1}}}},
        {"the diagonal has shape [3]", {"MATRIX_SET_DIAG", .inputs = {BYTES(2, 3), BYTES(3)}}},
        {"cannot broadcast [2] to [1]", {"BROADCAST_TO", .inputs = {BYTES(2), LIST(1)}}},
        {"do not broadcast", {"BROADCAST_ARGS", .inputs = {LIST(2), LIST(3)}}},
        {"element 0 of shape is -2", {"FILL", .inputs = {LIST(-2), BYTES(1)}}},
        {"delta does not lead", {"RANGE", .inputs = {LIST(0), LIST(4), LIST(0)}}},
        {"delta does not lead", {"RANGE", .inputs = {LIST(INT32_MIN), LIST(4), LIST(1)}}},
        {"index is out of range", {"GATHER", .inputs = {BYTES(3), LIST(0, 3)}}},
        {"has no elements", {"GATHER", .inputs = {BYTES(0), TYPED(QX_INT32, 1)}}},
        {"batch_dims 1",
         {"GATHER", {BYTES(3, 2), LIST(0)}, .options = {{"axis", 1}, {"batch_dims", 1}}}},
        {"not whole bytes", {"GATHER", .inputs = {{QX_INT4, {1, {2}}, "!"}, LIST(0)}}},
        {"an input of rank 1", {"GATHER_ND", .inputs = {BYTES(3), LIST(0, 0)}}},
        {"expected rank 2 or more", {"EMBEDDING_LOOKUP", .inputs = {LIST(0), BYTES(3)}}},
        {"depth is -1", {"ONE_HOT", .inputs = {LIST(0), LIST(-1), BYTES(1), BYTES(1)}}},
        {"element 1 of size is 0", {"RESIZE_BILINEAR", .inputs = {BYTES(1, 2, 2, 1), LIST(1, 0)}}},
        {"both set",
         {"RESIZE_BILINEAR",
          {BYTES(1, 2, 2, 1), LIST(1, 1)},
          .options = {{"align_corners", 1}, {"half_pixel_centers", 1}}}},
        {"no pixels", {"RESIZE_NEAREST_NEIGHBOR", .inputs = {BYTES(1, 0, 2, 1), LIST(1, 1)}}},
        {"is too large",
         {"RESIZE_BILINEAR", .inputs = {BYTES(1, 2, 2, 1), LIST(1 << 16, 1 << 16)}}},
        {"y_scale is 0", {DETECTION, {REALS(1, 2, 4), REALS(1, 2, 1), REALS(2, 4)}, .outputs = 4}},
        {"scores has shape [1, 2, 3], expected [1, 2, 2]",
         {DETECTION, {REALS(1, 2, 4), REALS(1, 2, 3), REALS(2, 4)}, {DECODING}, 4}},
        {"anchors has shape [1, 4], expected [2, 4]",
         {DETECTION, {REALS(1, 2, 4), REALS(1, 2, 1), REALS(1, 4)}, {DECODING}, 4}},
        {"2 GiB",
         {DETECTION,
          {REALS(1, 2, 4), REALS(1, 2, 1), REALS(2, 4)},
          {DECODING, {"max_detections", 1 << 30}},
          4}},
    };
    qx_context *context = make_context(1);
    for (size_t i = 0; i < COUNT(cases); i++) {
        qx_session *session = NULL;
        qx_status status = try_node(context, &cases[i].node, &session);
        if (!CHECK(status == QX_INVALID || status == QX_UNSUPPORTED))
            printf("  expected \"%s\"\n", cases[i].cause);
        CHECK_CONTAINS(qx_context_error(context), cases[i].cause);
        CHECK_CONTAINS(qx_context_error(context), cases[i].node.op);
        qx_session_destroy(session);
    }
    qx_context_destroy(context);
}

static qx_session *session_of(qx_context *context, node n)
{
    qx_session *session = NULL;
    CHECK_OK(context, try_node(context, &n, &session));
    return session;
}

/* Each node picks the byte at [1][2] of a matrix when its index is 2. */
static void an_index_out_of_range_fails_only_its_run(qx_context *context)
{
    const node nodes[] = {
        {"GATHER", {BYTES(2, 3), TYPED(QX_INT64, 2)}, .options = {{"axis", 1}}},
        {"GATHER_ND", .inputs = {BYTES(2, 3), TYPED(QX_INT64, 2)}},
        {"SLICE", .inputs = {BYTES(2, 3), TYPED(QX_INT64, 2), LIST(1, 1)}},
    };
    const size_t places[] = {3, 0, 0};
    const int64_t bad[] = {3, -1, INT32_MAX, (int64_t)1 << 32, INT64_MIN};
    guarded data = guarded_copy((int8_t[]){1, 2, 3, 4, 5, 6}, 6, GUARD_AFTER);
    for (size_t i = 0; i < COUNT(nodes); i++) {
        qx_session *session = session_of(context, nodes[i]);
        int64_t indices[] = {1, 2};
        int8_t out[4] = {0};
        const void *inputs[] = {data.data, indices};
        for (size_t k = 0; k < COUNT(bad); k++) {
            indices[1] = bad[k];
            CHECK_FAILS(context, qx_session_run(session, inputs, (void *[]){out}), QX_INVALID,
                        nodes[i].op);
        }
        indices[1] = 2;
        CHECK_OK(context, qx_session_run(session, inputs, (void *[]){out}));
        CHECK_EQ(out[places[i]], 6);
        qx_session_destroy(session);
    }
    guarded_free(data);
}

/* A step of 1/600 is rounded to 2/1024, which ends past the input. */
static void resizing_stops_at_the_last_pixel(qx_context *context)
{
    qx_session *session =
        session_of(context, (node){"RESIZE_BILINEAR", .inputs = {BYTES(1, 1, 1, 1), LIST(1, 600)}});
    guarded in = guarded_copy(&(int8_t){-77}, 1, GUARD_AFTER);
    int8_t out[600];
    CHECK_OK(context, run_one(session, in.data, out));
    size_t same = 0;
    for (size_t i = 0; i < COUNT(out); i++)
        same += out[i] == -77;
    CHECK_EQ(same, COUNT(out));
    guarded_free(in);
    qx_session_destroy(session);
}

/* One box has a NaN for its score, and the other has one class where there is room for two. */
static void unused_detections_are_zero(qx_context *context)
{
    qx_session *session = session_of(
        context, (node){DETECTION,
                        {REALS(1, 2, 4), REALS(1, 2, 1), REALS(2, 4)},
                        {DECODING, {"max_detections", 2}, {"max_classes_per_detection", 2}},
                        4});
    const float encodings[8] = {0}, scores[] = {NAN, 0.5F}, anchors[] = {9, 9, 1, 1, 2, 3, 2, 4};
    const float expected[25] = {1, 1, 3, 5, [20] = 0.5F, [24] = 1};
    float out[25];
    memset(out, 0x55, sizeof out);
    CHECK_OK(context, qx_session_run(session, (const void *[]){encodings, scores, anchors},
                                     (void *[]){out, out + 16, out + 20, out + 24}));
    for (size_t i = 0; i < COUNT(out); i++)
        CHECK(out[i] == expected[i] && !signbit(out[i]));
    qx_session_destroy(session);
}

int main(void)
{
    RUN(bad_nodes_are_refused);
    RUN_EVERYWHERE(an_index_out_of_range_fails_only_its_run);
    RUN_EVERYWHERE(resizing_stops_at_the_last_pixel);
    RUN_EVERYWHERE(unused_detections_are_zero);
    return check_finish();
}
