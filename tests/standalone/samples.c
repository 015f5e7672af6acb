#include "standalone/samples.h"

#include <string.h>

#define FIELD(type, name) ((field){#name, offsetof(type, name), 0})
#define CONSTANT_FIELD(type, name)                                                                 \
    ((field){#name, offsetof(type, name), offsetof(type, name##_data)})

#define BYTES(...) quantized(QX_INT8, SHAPE(__VA_ARGS__), 0.5f, 0)
#define SHORTS(...) quantized(QX_INT16, SHAPE(__VA_ARGS__), 0x1p-12f, 0)
#define SUMS(...) plain(QX_INT32, SHAPE(__VA_ARGS__))

const void *zeros(void)
{
    static const int32_t block[1024];
    return block;
}

static const qx_output_stage *per_channel_stage(void)
{
    static const qx_multiplier halves[8] = {{1 << 30, 0}};
    static const qx_output_stage stage = {.struct_size = sizeof stage,
                                          .channel_multipliers = halves};
    return &stage;
}

static sample gemm_sample(void)
{
    qx_gemm_desc desc = {.a = BYTES(2, 3, 4),
                         .b = BYTES(2, 4, 5),
                         .bias = SUMS(5),
                         .stage = per_channel_stage(),
                         .output = BYTES(2, 3, 5)};
    return (sample){.desc.gemm = desc,
                    .fields = {FIELD(qx_gemm_desc, a), CONSTANT_FIELD(qx_gemm_desc, b),
                               CONSTANT_FIELD(qx_gemm_desc, bias), FIELD(qx_gemm_desc, output)}};
}

static sample sum_sample(void)
{
    return (sample){.desc.sum = {.input = BYTES(2, 3, 4), .output = SUMS(2, 3)},
                    .fields = {FIELD(qx_sum_desc, input), FIELD(qx_sum_desc, output)}};
}

static sample offsets_sample(void)
{
    qx_offsets_desc desc = {.product = SUMS(2, 3, 5),
                            .a_row_sums = SUMS(2, 3),
                            .b_column_sums = SUMS(5),
                            .depth = 4,
                            .a_zero_point = 1,
                            .b_zero_point = 2,
                            .bias = SUMS(5),
                            .stage = per_channel_stage(),
                            .output = BYTES(2, 3, 5)};
    return (sample){.desc.offsets = desc,
                    .fields = {FIELD(qx_offsets_desc, product), FIELD(qx_offsets_desc, a_row_sums),
                               FIELD(qx_offsets_desc, b_column_sums),
                               CONSTANT_FIELD(qx_offsets_desc, bias),
                               FIELD(qx_offsets_desc, output)}};
}

static sample stage_sample(void)
{
    qx_stage_desc desc = {
        .input = SUMS(3, 5), .bias = SUMS(5), .stage = per_channel_stage(), .output = BYTES(3, 5)};
    return (sample){.desc.stage = desc,
                    .fields = {FIELD(qx_stage_desc, input), CONSTANT_FIELD(qx_stage_desc, bias),
                               FIELD(qx_stage_desc, output)}};
}

static sample binary_sample(void)
{
    return (sample){.desc.binary = {.a = BYTES(3, 1), .b = BYTES(5), .output = BYTES(3, 5)},
                    .fields = {FIELD(qx_binary_desc, a), FIELD(qx_binary_desc, b),
                               FIELD(qx_binary_desc, output)}};
}

static sample softmax_sample(void)
{
    qx_softmax_desc desc = {.input = BYTES(3, 5),
                            .output = quantized(QX_INT8, SHAPE(3, 5), 0x1p-8f, -128),
                            .axis_from_last = 1};
    return (sample){.desc.softmax = desc,
                    .fields = {FIELD(qx_softmax_desc, input), FIELD(qx_softmax_desc, output)}};
}

static sample convolution_sample(qx_tensor weights)
{
    qx_conv2d_desc desc = {.input = BYTES(2, 6, 7, 4),
                           .weights = weights,
                           .bias = SUMS(8),
                           .output = BYTES(2, 4, 5, 8)};
    return (sample){
        .desc.conv = desc,
        .fields = {FIELD(qx_conv2d_desc, input), CONSTANT_FIELD(qx_conv2d_desc, weights),
                   CONSTANT_FIELD(qx_conv2d_desc, bias), FIELD(qx_conv2d_desc, output)}};
}

static sample conv2d_sample(void)
{
    return convolution_sample(BYTES(8, 3, 3, 4));
}

static sample depthwise_sample(void)
{
    return convolution_sample(BYTES(1, 3, 3, 8));
}

static sample dense_sample(void)
{
    qx_fully_connected_desc desc = {
        .input = BYTES(3, 4), .weights = BYTES(5, 4), .bias = SUMS(5), .output = BYTES(3, 5)};
    return (sample){.desc.dense = desc,
                    .fields = {FIELD(qx_fully_connected_desc, input),
                               CONSTANT_FIELD(qx_fully_connected_desc, weights),
                               CONSTANT_FIELD(qx_fully_connected_desc, bias),
                               FIELD(qx_fully_connected_desc, output)}};
}

static sample pool_sample(void)
{
    qx_pool2d_desc desc = {
        .input = BYTES(2, 6, 7, 4), .output = BYTES(2, 5, 5, 4), .filter_h = 2, .filter_w = 3};
    return (sample){.desc.pool = desc,
                    .fields = {FIELD(qx_pool2d_desc, input), FIELD(qx_pool2d_desc, output)}};
}

static sample conversion_sample(qx_tensor from, qx_tensor to)
{
    return (sample){.desc.convert = {.input = from, .output = to},
                    .fields = {FIELD(qx_convert_desc, input), FIELD(qx_convert_desc, output)}};
}

static sample quantize_sample(void)
{
    return conversion_sample(plain(QX_FLOAT32, SHAPE(3, 5)), BYTES(3, 5));
}

static sample dequantize_sample(void)
{
    return conversion_sample(BYTES(3, 5), plain(QX_FLOAT32, SHAPE(3, 5)));
}

static sample norm_sample(void)
{
    qx_layer_norm_desc desc = {
        .input = SHORTS(3, 5), .weights = SHORTS(5), .bias = SUMS(5), .output = SHORTS(3, 5)};
    return (sample){
        .desc.norm = desc,
        .fields = {FIELD(qx_layer_norm_desc, input), CONSTANT_FIELD(qx_layer_norm_desc, weights),
                   CONSTANT_FIELD(qx_layer_norm_desc, bias), FIELD(qx_layer_norm_desc, output)}};
}

static sample lstm_sample(void)
{
    qx_lstm_gate gate = {zeros(), zeros(), zeros(), zeros(), zeros(), 0.1f, 0.1f, 0.1f, 0.1f, 0.1f};
    qx_lstm_desc desc = {.input = BYTES(2, 3),
                         .output_state = BYTES(2, 4),
                         .cell_state = SHORTS(2, 5),
                         .input_gate = gate,
                         .forget_gate = gate,
                         .update_gate = gate,
                         .output_gate = gate,
                         .hidden_scale = 0.01f,
                         .projection_weights = zeros(),
                         .projection_bias = zeros(),
                         .projection_scale = 0.1f};
    desc.update_gate.peephole_weights = NULL;
    return (sample){.desc.lstm = desc,
                    .fields = {FIELD(qx_lstm_desc, input), FIELD(qx_lstm_desc, output_state),
                               FIELD(qx_lstm_desc, cell_state), FIELD(qx_lstm_desc, output_state),
                               FIELD(qx_lstm_desc, cell_state)}};
}

static const struct {
    const operation *kind;
    sample (*make)(void);
} makers[] = {
    {&op_gemm, gemm_sample},
    {&op_sum, sum_sample},
    {&op_offsets, offsets_sample},
    {&op_stage, stage_sample},
    {&op_add, binary_sample},
    {&op_sub, binary_sample},
    {&op_mul, binary_sample},
    {&op_softmax, softmax_sample},
    {&op_conv2d, conv2d_sample},
    {&op_depthwise, depthwise_sample},
    {&op_fully_connected, dense_sample},
    {&op_average_pool, pool_sample},
    {&op_max_pool, pool_sample},
    {&op_quantize, quantize_sample},
    {&op_dequantize, dequantize_sample},
    {&op_layer_norm, norm_sample},
    {&op_lstm, lstm_sample},
};

sample sample_of(const operation *kind)
{
    size_t i = 0;
    while (i + 1 < COUNT(makers) && makers[i].kind != kind)
        i++;
    sample made = makers[i].make();
    made.kind = makers[i].kind;
    made.desc.struct_size = kind->desc_size;
    made.inputs = field_count(&made) - (kind == &op_lstm ? 2 : 1);
    return made;
}

void for_each_sample(qx_context *context, void (*test)(qx_context *context, sample of))
{
    for (size_t i = 0; i < COUNT(makers); i++) {
        test(context, sample_of(makers[i].kind));
        arrays_free();
    }
}

size_t field_count(const sample *of)
{
    size_t count = 0;
    while (count < MOST_FIELDS && of->fields[count].name)
        count++;
    return count;
}

qx_tensor *field_tensor(sample *of, size_t index)
{
    return (qx_tensor *)((char *)&of->desc + of->fields[index].tensor);
}

sample with_constants(sample of)
{
    const void *data = zeros();
    for (size_t i = 0; i < of.inputs; i++)
        if (of.fields[i].data)
            memcpy((char *)&of.desc + of.fields[i].data, (const void *)&data, sizeof data);
    return of;
}
