/* A long leading axis runs in slices only where that changes nothing. A session that keeps its
 * tensors is never sliced, so it gives the answers of the one large tensor. */
#include "support/builder.h"
#include "support/replay.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Enough samples for several slices, and a prime number of them, so that some are left over. */
enum { SAMPLES = 1031, SIDE = 8, CHANNELS = 16, SAMPLE_BYTES = SIDE * SIDE * CHANNELS };

#define LIST(b, ...) list(b, (int32_t[]){__VA_ARGS__}, COUNT(((int32_t[]){__VA_ARGS__})))
#define NODE(b, op, options, ...) build_node(b, op, INPUTS(__VA_ARGS__), int8_result(1, 0), options)
#define SIZES(b, op, options, ...)                                                                 \
    build_node(b, op, INPUTS(__VA_ARGS__), (qx_tensor){.type = QX_INT32}, options)
#define FLOATS(b, op, options, ...)                                                                \
    build_node(b, op, INPUTS(__VA_ARGS__), (qx_tensor){.type = QX_FLOAT32}, options)

static qx_tensor_id list(builder b, const int32_t *values, size_t count)
{
    return build_tensor(b, (qx_tensor){.type = QX_INT32, .shape = SHAPE(count)}, values);
}

static qx_tensor_id weights(builder b, qx_shape shape)
{
    static int8_t values[2 << 16];
    for (size_t i = 0; i < COUNT(values); i++)
        values[i] = (int8_t)(i * 37 % 23) - 11;
    return build_tensor(b, int8_tensor(shape, 0x1p-6F, 0), values);
}

static qx_tensor_id convolve(builder b, qx_tensor_id x)
{
    return NODE(b, "CONV_2D", OPTIONS({"padding", QX_PADDING_SAME}), x,
                weights(b, SHAPE(CHANNELS, 3, 3, CHANNELS)));
}

/* What converters write for x.shape[0]. */
static qx_tensor_id leading_size(builder b, qx_tensor_id x)
{
    return SIZES(b, "STRIDED_SLICE", OPTIONS({"shrink_axis_mask", 1}), SIZES(b, "SHAPE", NULL, x),
                 LIST(b, 0), LIST(b, 1), LIST(b, 1));
}

static qx_tensor_id scalar(builder b, int32_t value)
{
    return build_tensor(b, (qx_tensor){.type = QX_INT32}, &value);
}

/* Each of these gives the output for x, of shape [N, SIDE, SIDE, CHANNELS]. */

static qx_tensor_id classifier(builder b, qx_tensor_id x)
{
    x = NODE(b, "ADD", NULL, x, convolve(b, x));
    x = NODE(b, "MAX_POOL_2D", OPTIONS({"filter_h", 2}, {"stride_h", 2}), x);
    x = NODE(b, "RESHAPE", NULL, x, LIST(b, -1, SAMPLE_BYTES / 2));
    x = NODE(b, "FULLY_CONNECTED", NULL, x, weights(b, SHAPE(10, SAMPLE_BYTES / 2)));
    return build_node(b, "SOFTMAX", INPUTS(x), int8_result(0x1p-8F, -128), NULL);
}

static qx_tensor_id computed_shapes(builder b, qx_tensor_id x)
{
    qx_tensor_id n = leading_size(b, x), side = scalar(b, 2 * SIDE);
    qx_tensor_id larger = SIZES(b, "PACK", NULL, n, side, side, scalar(b, 2));
    x = NODE(b, "TRANSPOSE_CONV",
             OPTIONS({"padding", QX_PADDING_SAME}, {"stride_h", 2}, {"stride_w", 2}), larger,
             weights(b, SHAPE(2, 2, 2, CHANNELS)), x);
    qx_tensor_id outer = SIZES(b, "GATHER", NULL, SIZES(b, "SHAPE", NULL, x), LIST(b, 0, 1));
    qx_tensor_id rows = SIZES(b, "REDUCE_PROD", OPTIONS({"keep_dims", 1}), outer, LIST(b, 0));
    return NODE(b, "RESHAPE", NULL, x, SIZES(b, "CONCATENATION", NULL, rows, LIST(b, -1)));
}

static qx_tensor_id dilated(builder b, qx_tensor_id x)
{
    x = NODE(b, "SPACE_TO_BATCH_ND", NULL, x, LIST(b, 2, 2), LIST(b, 0, 0, 0, 0));
    return NODE(b, "BATCH_TO_SPACE_ND", NULL, convolve(b, x), LIST(b, 2, 2), LIST(b, 0, 0, 0, 0));
}

static qx_tensor_id attention(builder b, qx_tensor_id x)
{
    qx_tensor_id keys = NODE(b, "TRANSPOSE", NULL, x, LIST(b, 0, 1, 3, 2));
    x = build_node(b, "BATCH_MATMUL", INPUTS(x, keys), int8_result(512, 0), NULL);
    return build_node(b, "MEAN", INPUTS(x, LIST(b, 1, -1)), int8_result(64, 0), NULL);
}

static qx_tensor_id movements(builder b, qx_tensor_id x)
{
    x = NODE(b, "STRIDED_SLICE", OPTIONS({"begin_mask", 1}, {"end_mask", 1}), x, LIST(b, 0, 1),
             LIST(b, 0, 7), LIST(b, 1, 2));
    x = NODE(b, "SLICE", NULL, x, LIST(b, 0, 0, 1, 0), LIST(b, -1, 2, -1, -1));
    x = NODE(b, "CONCATENATION", OPTIONS({"axis", 1}), x, x);
    x = NODE(b, "GATHER", OPTIONS({"axis", 2}), x, LIST(b, 3, 0));
    return NODE(b, "EXPAND_DIMS", NULL, NODE(b, "TILE", NULL, x, LIST(b, 1, 1, 2, 1)), LIST(b, 1));
}

static qx_tensor_id dynamic_range(builder b, qx_tensor_id x)
{
    x = FLOATS(b, "CONV_2D", NULL, FLOATS(b, "DEQUANTIZE", NULL, x),
               weights(b, SHAPE(4, 3, 3, CHANNELS)));
    x = FLOATS(b, "DEPTHWISE_CONV_2D", NULL, x, weights(b, SHAPE(1, 3, 3, 4)));
    return FLOATS(b, "FULLY_CONNECTED", NULL, x, weights(b, SHAPE(5, 32)));
}

static qx_tensor_id shared_input(builder b, qx_tensor_id x)
{
    return convolve(b, NODE(b, "SUB", NULL, x, build_input(b, int8_tensor(SHAPE(CHANNELS), 1, 0))));
}

static qx_tensor_id centred(builder b, qx_tensor_id x)
{
    return NODE(b, "SUB", NULL, x, NODE(b, "MEAN", OPTIONS({"keep_dims", 1}), x, LIST(b, -4)));
}

static qx_tensor_id softmax_across(builder b, qx_tensor_id x)
{
    return build_node(b, "SOFTMAX", INPUTS(x), int8_result(0x1p-8F, -128), OPTIONS({"axis", 0}));
}

static qx_tensor_id transposed(builder b, qx_tensor_id x)
{
    return NODE(b, "TRANSPOSE", NULL, x, LIST(b, 1, 0, 2, 3));
}

static qx_tensor_id reshaped_across(builder b, qx_tensor_id x)
{
    x = NODE(b, "RESHAPE", NULL, x, LIST(b, SIDE, -1, CHANNELS));
    return NODE(b, "RESHAPE", NULL, NODE(b, "REVERSE_V2", NULL, x, LIST(b, 1)), LIST(b, -1, SIDE));
}

static qx_tensor_id size_in_second_place(builder b, qx_tensor_id x)
{
    return NODE(b, "RESHAPE", NULL, x, SIZES(b, "PACK", NULL, scalar(b, -1), leading_size(b, x)));
}

static qx_tensor_id reversed(builder b, qx_tensor_id x)
{
    return NODE(b, "STRIDED_SLICE", OPTIONS({"begin_mask", 1}, {"end_mask", 1}), x, LIST(b, 0),
                LIST(b, 0), LIST(b, -1));
}

static qx_tensor_id first_sample(builder b, qx_tensor_id x)
{
    return NODE(b, "SLICE", NULL, x, LIST(b, 0, 0, 0, 0), LIST(b, 1, -1, -1, -1));
}

static qx_tensor_id doubled(builder b, qx_tensor_id x)
{
    return NODE(b, "CONCATENATION", NULL, x, x);
}

static qx_tensor_id left_in_blocks(builder b, qx_tensor_id x)
{
    return NODE(b, "SPACE_TO_BATCH_ND", NULL, x, LIST(b, 2, 2), LIST(b, 0, 0, 0, 0));
}

static qx_tensor_id bias_for_each_place(builder b, qx_tensor_id x)
{
    return NODE(b, "ADD", NULL, x, weights(b, SHAPE(SAMPLES, 1, 1, CHANNELS)));
}

static qx_tensor_id all_pairs(builder b, qx_tensor_id x)
{
    x = NODE(b, "MEAN", NULL, x, LIST(b, 1, 2));
    return build_node(b, "BATCH_MATMUL", INPUTS(x, x), int8_result(8, 0), OPTIONS({"adj_y", 1}));
}

static qx_tensor_id outer_sum(builder b, qx_tensor_id x)
{
    x = NODE(b, "REDUCE_MAX", NULL, NODE(b, "MEAN", NULL, x, LIST(b, 1, 2)), LIST(b, 1));
    return NODE(b, "ADD", NULL, x, NODE(b, "EXPAND_DIMS", NULL, x, LIST(b, 1)));
}

static qx_tensor_id times_count(builder b, qx_tensor_id x)
{
    return FLOATS(b, "MUL", NULL, FLOATS(b, "DEQUANTIZE", NULL, x),
                  FLOATS(b, "CAST", NULL, leading_size(b, x)));
}

static qx_tensor_id squeezed(builder b, qx_tensor_id x)
{
    return NODE(b, "SQUEEZE", NULL, x);
}

typedef qx_tensor_id network(builder b, qx_tensor_id x);

static qx_model *model_of(qx_context *context, network *make)
{
    builder b = build_graph(context);
    qx_tensor_id x = build_input(b, int8_tensor(SHAPE(1, SIDE, SIDE, CHANNELS), 1, 0));
    return build_model(b, make(b, x));
}

static qx_session_options options_for(size_t samples, qx_shape shapes[2], uint64_t flags)
{
    shapes[0] = SHAPE(samples, SIDE, SIDE, CHANNELS);
    shapes[1] = SHAPE(CHANNELS);
    return (qx_session_options){
        .struct_size = sizeof(qx_session_options), .input_shapes = shapes, .flags = flags};
}

static uint8_t *run_on(qx_context *context, qx_session *session, const uint8_t *input)
{
    uint8_t *output = malloc(qx_tensor_bytes(qx_session_output(session, 0)));
    CHECK_OK(context, qx_session_run(session, (const void *[]){input, input}, (void *[]){output}));
    return output;
}

static void check_like_one_tensor(qx_context *context, qx_model *model)
{
    static uint8_t input[SAMPLES * SAMPLE_BYTES];
    rng random = {1};
    for (size_t i = 0; i < COUNT(input); i++) /* the samples' ranges differ */
        input[i] = (uint8_t)(rng_range(&random, -128, 127) / (int32_t)(1 + i / SAMPLE_BYTES % 5));
    qx_shape shapes[2];
    qx_session *sliced = make_session(context, model, options_for(SAMPLES, shapes, 0));
    qx_session *whole =
        make_session(context, model, options_for(SAMPLES, shapes, QX_SESSION_KEEP_TENSORS));
    const qx_graph *graph = qx_model_graph(model);
    for (qx_tensor_id id = 0; (size_t)id < qx_graph_tensor_count(graph); id++) {
        const qx_shape *got = &qx_session_tensor(sliced, id)->shape;
        const qx_shape *want = &qx_session_tensor(whole, id)->shape;
        CHECK(got->rank == want->rank &&
              !memcmp(got->dims, want->dims, got->rank * sizeof(size_t)));
    }
    for (size_t node = 0; node < qx_graph_node_count(graph); node++)
        CHECK_EQ(qx_session_node_macs(sliced, node), qx_session_node_macs(whole, node));
    uint8_t *got = run_on(context, sliced, input), *want = run_on(context, whole, input);
    size_t bytes = qx_tensor_bytes(qx_session_output(whole, 0));
    CHECK(memcmp(want, want + 1, bytes - 1) != 0);
    CHECK(!memcmp(got, want, bytes));
    free(got);
    free(want);
    qx_session_destroy(sliced);
    qx_session_destroy(whole);
}

static network *const independent[] = {classifier, computed_shapes, dilated,     attention,
                                       movements,  dynamic_range,   shared_input};

static void independent_samples_give_the_same_bytes(qx_context *context)
{
    for (size_t i = 0; i < COUNT(independent); i++) {
        qx_model *model = model_of(context, independent[i]);
        check_like_one_tensor(context, model);
        qx_model_destroy(model);
    }
}

/* So many samples would not even fit the limit on a tensor's size. */
static void their_arena_does_not_grow(void)
{
    qx_context *context = make_context(2);
    for (size_t i = 0; i < COUNT(independent); i++) {
        qx_model *model = model_of(context, independent[i]);
        qx_shape shapes[2];
        qx_session_options options = options_for(3000017, shapes, 0);
        size_t bytes = 0;
        CHECK_OK(context, qx_session_measure(model, &options, &bytes));
        CHECK(bytes < 4 << 20);
        qx_model_destroy(model);
    }
    qx_context_destroy(context);
}

static void dependent_samples_stay_one_tensor(void)
{
    static network *const dependent[] = {
        centred,   softmax_across, transposed,  reshaped_across, size_in_second_place,
        reversed,  first_sample,   doubled,     left_in_blocks,  bias_for_each_place,
        all_pairs, outer_sum,      times_count, squeezed};
    qx_context *context = make_context(2);
    for (size_t i = 0; i < COUNT(dependent); i++) {
        qx_model *model = model_of(context, dependent[i]);
        check_like_one_tensor(context, model);
        qx_model_destroy(model);
    }
    qx_context_destroy(context);
}

static qx_tensor_id one_sample_only(builder b, qx_tensor_id x)
{
    return NODE(b, "RESHAPE", NULL, convolve(b, x), LIST(b, 1, SAMPLE_BYTES));
}

/* That is what lets the caller try a batch instead. */
static void a_shape_that_is_fixed_at_one_is_invalid_at_any_size(void)
{
    qx_context *context = make_context(1);
    qx_model *model = model_of(context, one_sample_only);
    qx_shape shapes[2];
    qx_session_options options = options_for(3000000, shapes, 0);
    CHECK_FAILS(context, qx_session_measure(model, &options, &(size_t){0}), QX_INVALID,
                "RESHAPE: cannot reshape [3000000, 8, 8, 16] to [1, 1024]");
    qx_model_destroy(model);
    qx_context_destroy(context);
}

static void a_fault_names_its_samples(void)
{
    qx_context *context = make_context(2);
    builder b = build_graph(context);
    qx_tensor_id indices = build_input(b, (qx_tensor){.type = QX_INT32, .shape = SHAPE(1)});
    qx_model *model =
        build_model(b, build_node(b, "GATHER", INPUTS(weights(b, SHAPE(2, 1 << 16)), indices),
                                  int8_result(0x1p-6F, 0), NULL));
    qx_session *session =
        make_session(context, model, (qx_session_options){.input_shapes = &SHAPE(13)});
    int8_t *output = malloc(13 << 16);
    CHECK_FAILS(context, run_one(session, (int32_t[13]){[6] = 2}, output), QX_INVALID,
                "samples 4 to 7: ");
    CHECK_FAILS(context, run_one(session, (int32_t[13]){[12] = 2}, output), QX_INVALID,
                "sample 12: ");
    free(output);
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_context_destroy(context);
}

/* --- Every operator, through the stored cases --- */

enum { MORE_THAN_A_SLICE = 300 << 10 }; /* bytes */

static char *const *packs;
static size_t pack_count, compared_cases;

/* Each sample has the stored elements in a rotation of its own, so all are valid values. */
static void *repeat_input(const stored_case *stored, size_t index, const qx_tensor *tensor)
{
    span one = step_values(stored, &stored->inputs.at[index], 0);
    size_t bytes = qx_tensor_bytes(tensor), size = qx_type_size(tensor->type);
    uint8_t *all = malloc(bytes + 1);
    for (size_t at = 0; at < bytes; at++)
        all[at] = one.data[(at + at / one.bytes * size) % one.bytes];
    return all;
}

static bool give_the_same(const stored_case *stored, qx_session *sessions[2])
{
    void *inputs[CASE_MAX_TENSORS] = {0}, *outputs[2][CASE_MAX_TENSORS] = {{0}};
    for (size_t i = 0; i < stored->inputs.count; i++)
        inputs[i] = repeat_input(stored, i, qx_session_input(sessions[0], i));
    qx_status statuses[2];
    for (size_t k = 0; k < 2; k++) {
        for (size_t i = 0; qx_session_output(sessions[k], i); i++)
            outputs[k][i] = malloc(qx_tensor_bytes(qx_session_output(sessions[k], i)) + 1);
        statuses[k] = qx_session_run(sessions[k], (const void **)inputs, outputs[k]);
    }
    bool same = statuses[0] == statuses[1];
    for (size_t i = 0; same && statuses[0] == QX_OK && outputs[0][i]; i++) {
        const qx_tensor *got = qx_session_output(sessions[0], i);
        const qx_tensor *want = qx_session_output(sessions[1], i);
        same = got->shape.rank == want->shape.rank &&
               !memcmp(got->shape.dims, want->shape.dims, got->shape.rank * sizeof(size_t)) &&
               !memcmp(outputs[0][i], outputs[1][i], qx_tensor_bytes(got));
    }
    for (size_t i = 0; i < CASE_MAX_TENSORS; i++) {
        free(inputs[i]);
        free(outputs[0][i]);
        free(outputs[1][i]);
    }
    return same;
}

/* Lengthens the leading axis of each input that has the first one's size there. */
static bool lengthen(const stored_case *stored, qx_shape *shapes)
{
    const stored_tensor *first = &stored->inputs.at[0];
    size_t bytes = stored->inputs.count ? step_values(stored, first, 0).bytes : 0;
    if (!bytes || !first->shape.rank)
        return false;
    size_t samples = MORE_THAN_A_SLICE / bytes * first->shape.dims[0] + 3;
    for (size_t i = 0; i < stored->inputs.count; i++) {
        shapes[i] = stored->inputs.at[i].shape;
        if (shapes[i].rank && shapes[i].dims[0] == first->shape.dims[0])
            shapes[i].dims[0] = samples;
    }
    return true;
}

static void check_case(const stored_case *stored)
{
    qx_shape shapes[CASE_MAX_TENSORS];
    if (!lengthen(stored, shapes))
        return;
    qx_context *context =
        context_with((qx_context_options){.threads = 1, .memory_limit = 64 << 20});
    qx_model *model = NULL;
    CHECK_OK(context,
             qx_model_load_memory(context, stored->model.data, stored->model.bytes, &model));
    qx_session_options options = {.struct_size = sizeof options, .input_shapes = shapes};
    qx_session *sessions[2];
    qx_status sliced = qx_session_create(model, &options, &sessions[0]);
    options.flags = QX_SESSION_KEEP_TENSORS;
    qx_status whole = qx_session_create(model, &options, &sessions[1]);
    bool agree = whole != QX_INVALID || sliced == QX_INVALID;
    if (whole == QX_OK)
        agree = sliced == QX_OK && give_the_same(stored, sessions);
    compared_cases += whole == QX_OK;
    if (!CHECK(agree))
        printf("  in %s\n", stored->name);
    qx_session_destroy(sessions[0]);
    qx_session_destroy(sessions[1]);
    qx_model_destroy(model);
    qx_context_destroy(context);
}

static void stored_cases_with_a_long_leading_axis(void)
{
    for_sampled_cases(packs, pack_count, 7, check_case);
    CHECK(compared_cases > 50);
}

int main(int argc, char **argv)
{
    packs = argv + 1;
    pack_count = (size_t)argc - 1;
    RUN_EVERYWHERE(independent_samples_give_the_same_bytes);
    RUN(their_arena_does_not_grow);
    RUN(dependent_samples_stay_one_tensor);
    RUN(a_shape_that_is_fixed_at_one_is_invalid_at_any_size);
    RUN(a_fault_names_its_samples);
    RUN(stored_cases_with_a_long_leading_axis);
    return check_finish();
}
