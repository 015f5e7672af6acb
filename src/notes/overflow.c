/* The layers where the reference's 32-bit arithmetic can overflow, for some input.
 *
 * Each operator states the range of its accumulators, from the types of its inputs and the values
 * of its constants, and the multiplier that requantizes them. One function then judges all of
 * those. Sections are those of docs/arithmetic.md. */
#include "notes/notes.h"
#include "ops/known.h"
#include "ops/linear/rounding.h"
#include "ops/state/lstm_node.h"

/* What can go wrong, as bits of a set. A layer gets the note of only the highest. */
enum { ACCUMULATOR = 1, SCALED_ACCUMULATOR = 2, RESULT = 4, HUGE_MULTIPLIER = 8 };

typedef enum { BY_M2, BY_M64, BY_BINARY64 } rounding;

typedef struct {
    double low, high; /* of the accumulators */
    double ratio;
    int32_t zero_point; /* of the output */
    rounding rounding;
    bool has_64_bits;
} requantization;

static bool outside_int32(double low, double high)
{
    return low < INT32_MIN || high > INT32_MAX;
}

static unsigned judge(requantization r)
{
    double ratio = fmin(fabs(r.ratio), 0x1p31);
    qx_multiplier m = qx_quantize_multiplier(ratio);
    if (m.shift > (r.rounding == BY_M64 ? QX_MOST_M64_SHIFT : QX_MOST_STAGE_SHIFT))
        return HUGE_MULTIPLIER;
    unsigned found = !r.has_64_bits && outside_int32(r.low, r.high) ? ACCUMULATOR : 0;
    double low = found ? INT32_MIN : r.low, high = found ? INT32_MAX : r.high;
    switch (r.rounding) {
    case BY_M2:
        if (m.shift > 0 && outside_int32(ldexp(low, m.shift), ldexp(high, m.shift))) {
            found |= SCALED_ACCUMULATOR;
            low = ldexp(INT32_MIN, -m.shift);
            high = ldexp(INT32_MAX, -m.shift);
        }
        break;
    case BY_M64:
        return outside_int32(low * ratio, high * ratio) ? SCALED_ACCUMULATOR : 0;
    case BY_BINARY64:
        break;
    }
    return found |
           (outside_int32(low * ratio + r.zero_point, high * ratio + r.zero_point) ? RESULT : 0);
}

/* For accumulators of either sign, up to `largest` in size. */
static unsigned judge_m2(const qx_node *node, double largest, double ratio)
{
    return judge((requantization){.low = -largest,
                                  .high = largest,
                                  .ratio = ratio,
                                  .zero_point = qx_output(node)->zero_point});
}

/* A convolution or a GEMM. Weight k of channel j is element j * channel_stride + k * stride. */
typedef struct {
    const qx_tensor *in, *weights;
    const void *weight_data, *bias_data; /* NULL if they are not known, or not to be read */
    qx_type bias_type;
    int32_t weight_zero;
    size_t channels, depth, channel_stride, stride;
    double out_scale;
    requantization stage;
} weighted_layer;

static unsigned judge_channel(const weighted_layer *layer, size_t j)
{
    const qx_tensor *in = layer->in, *weights = layer->weights;
    double bias = layer->bias_data ? (double)qx_get_wide(layer->bias_data, j, layer->bias_type) : 0;
    double largest = (double)layer->depth * qx_largest_in(in) *
                     qx_largest_offset(weights->type, layer->weight_zero);
    requantization r = layer->stage;
    r.ratio = (double)in->scale *
              (weights->channel_scales ? weights->channel_scales[j] : weights->scale) /
              layer->out_scale;
    r.low = bias - largest;
    r.high = bias + largest;
    unsigned found = judge(r);
    if (!found || !layer->weight_data)
        return found;

    /* The types alone leave doubt, so look at the weights. */
    double least = qx_type_min(in->type) - in->zero_point,
           most = qx_type_max(in->type) - in->zero_point;
    r.low = r.high = bias;
    for (size_t k = 0; k < layer->depth; k++) {
        double w = qx_load(layer->weight_data, j * layer->channel_stride + k * layer->stride,
                           weights->type) -
                   layer->weight_zero;
        r.low += fmin(w * least, w * most);
        r.high += fmax(w * least, w * most);
    }
    return judge(r);
}

static unsigned judge_channels(const weighted_layer *layer)
{
    unsigned found = 0;
    for (size_t j = 0; j < layer->channels; j++)
        found |= judge_channel(layer, j);
    return found;
}

/* A layer whose weights have their channels along the first axis. */
static weighted_layer layer_of(const qx_node *node, size_t in, size_t weights, double out_scale)
{
    const qx_tensor *tensor = qx_input(node, weights);
    size_t depth = qx_axes_elements(&tensor->shape, 1, tensor->shape.rank);
    return (weighted_layer){.in = qx_input(node, in),
                            .weights = tensor,
                            .weight_data = qx_type_in(tensor->type, QX_PACKED_TYPES)
                                               ? NULL
                                               : qx_constant_input(node, weights),
                            .channels = tensor->shape.dims[0],
                            .depth = depth,
                            .channel_stride = depth,
                            .stride = 1,
                            .out_scale = out_scale};
}

static unsigned judge_weighted(const qx_node *node)
{
    const qx_tensor *out = qx_output(node), *weights = qx_input(node, 1);
    bool dense = qx_op_is(node, "FULLY_CONNECTED"), matmul = qx_op_is(node, "BATCH_MATMUL");
    size_t bias = qx_bias_index(node);
    weighted_layer layer = layer_of(node, qx_data_index(node), 1, out->scale);
    if (qx_op_is(node, "DEPTHWISE_CONV_2D")) {
        layer.channels = layer.stride = qx_dim_from_last(weights, 0);
        layer.depth /= layer.channels;
        layer.channel_stride = 1;
    } else if (matmul) { /* with one scale and no bias, one channel stands for all */
        layer.channels = 1;
        layer.depth = qx_dim_from_last(weights, qx_option_size(node, "adj_y") ? 0 : 1);
    }
    if (matmul || qx_option_size(node, "weights_format"))
        layer.weight_data = NULL;
    if (weights->type == QX_UINT8 || ((dense || matmul) && !weights->channel_scales))
        layer.weight_zero = weights->zero_point;
    layer.bias_data = qx_constant_input(node, bias);
    layer.bias_type = qx_input_type(node, bias);
    layer.stage.zero_point = out->zero_point;
    layer.stage.has_64_bits = layer.in->type == QX_INT16 && qx_has_64_bit_accumulator(node, bias);
    layer.stage.rounding = dense && qx_dense_ratio(node) == QX_RATIO_BINARY64 ? BY_BINARY64
                           : layer.stage.has_64_bits                          ? BY_M64
                                                                              : BY_M2;
    if (out->type != QX_INT32)
        return judge_channels(&layer);
    double largest =
        (double)layer.depth * qx_largest_offset(QX_INT8, 0) * qx_largest_offset(QX_INT8, 0);
    return outside_int32(-largest, largest) ? ACCUMULATOR : 0;
}

/* Only the gates' two GEMMs and their normalization. */
static unsigned judge_lstm(const qx_node *node)
{
    unsigned found = 0;
    for (size_t g = 0; g < QX_LSTM_GATES && !qx_option_size(node, "kernel_type"); g++) {
        if (!qx_input(node, QX_LSTM_INPUT_WEIGHTS + g))
            continue;
        double scale = qx_input(node, QX_LSTM_NORMS + g)
                           ? node->values[node->def->intermediates[g]].tensor.scale
                           : 0x1p-12;
        weighted_layer layers[] = {
            layer_of(node, 0, QX_LSTM_INPUT_WEIGHTS + g, scale),
            layer_of(node, QX_LSTM_OUTPUT_STATE, QX_LSTM_RECURRENT_WEIGHTS + g, scale)};
        for (size_t i = 0; i < QX_COUNT(layers); i++) {
            layers[i].stage.has_64_bits = layers[i].in->type == QX_INT16;
            layers[i].stage.rounding = layers[i].stage.has_64_bits ? BY_M64 : BY_M2;
            found |= judge_channels(&layers[i]);
        }
        if (qx_input(node, QX_LSTM_NORMS + g)) /* the last step of section 5.1 */
            found |= judge_m2(node, 0x1p21, 4096.0 * qx_input(node, QX_LSTM_NORMS + g)->scale);
    }
    return found;
}

static unsigned judge_svdf(const qx_node *node)
{
    enum { INPUT, FEATURE_WEIGHTS, TIME_WEIGHTS, BIAS, STATE };
    weighted_layer features = layer_of(node, INPUT, FEATURE_WEIGHTS, qx_input(node, STATE)->scale);
    weighted_layer time = layer_of(node, STATE, TIME_WEIGHTS, qx_output(node)->scale);
    size_t rank = qx_option_size(node, "rank"); /* so many filters make a unit */
    time.channels /= rank;
    time.channel_stride = time.depth *= rank;
    time.bias_data = qx_constant_input(node, BIAS);
    time.bias_type = QX_INT32;
    time.stage.zero_point = qx_output(node)->zero_point;
    return judge_channels(&features) | judge_channels(&time);
}

static unsigned judge_reduction(const qx_node *node)
{
    const qx_tensor *in = qx_input(node, 0), *out = qx_output(node);
    size_t count = qx_shape_elements(&in->shape) / qx_max(1, qx_shape_elements(&out->shape));
    double largest = (double)count * qx_largest_in(in), ratio = (double)in->scale / out->scale;
    if (qx_op_is(node, "MEAN")) {
        unsigned huge = judge_m2(node, 0, ratio);
        return huge ? huge : judge_m2(node, largest, ratio / (double)qx_max(1, count));
    }
    if (in->type == QX_INT16 && ratio == 1 && node->arithmetic->int16_sum_wraps)
        return count > 1 ? ACCUMULATOR : 0;
    return judge_m2(node, largest, ratio);
}

static unsigned judge_running_sum(const qx_node *node)
{
    const qx_tensor *in = qx_input(node, 0);
    size_t axis = 0, terms = 0;
    if (qx_input_axis(node, 1, in->shape.rank, &axis) == QX_OK)
        terms = in->shape.dims[axis];
    return judge_m2(node, ldexp((double)terms * qx_largest_in(in), QX_ADD_N_HEADROOM),
                    in->scale / ldexp(qx_output(node)->scale, QX_ADD_N_HEADROOM));
}

static unsigned judge_binary(const qx_node *node)
{
    const qx_tensor *a = qx_input(node, 0), *b = qx_input(node, 1), *out = qx_output(node);
    double product = qx_largest_in(a) * qx_largest_in(b);
    double common = 2 * (double)fmaxf(a->scale, b->scale);
    double reach = (qx_largest_in(a) * a->scale + qx_largest_in(b) * b->scale) / common;
    int exponents[3];
    if (qx_op_is(node, "MUL")) { /* a product past 31 bits is exact, and saturates */
        double ratio = (double)a->scale * b->scale / out->scale;
        return out->type == a->type ? judge_m2(node, product > INT32_MAX ? 0 : product, ratio) : 0;
    }
    if (qx_op_is(node, "DIV"))
        return judge_m2(node, 0, a->scale / ((double)b->scale * out->scale));
    if (qx_op_is(node, "PRELU"))
        return judge_m2(node, qx_largest_in(a), (double)a->scale / out->scale) |
               judge_m2(node, product, (double)a->scale * b->scale / out->scale);
    if (qx_op_is(node, "SQUARED_DIFFERENCE")) {
        int bits = a->type == QX_INT16 ? 0 : 2 * QX_SQUARED_DIFFERENCE_HEADROOM;
        return judge_m2(node, ldexp(reach * reach, bits),
                        common * common / ldexp(out->scale, bits));
    }
    if (qx_op_is(node, "ADD_N"))
        return judge_m2(node,
                        ldexp((double)node->def->input_count * qx_largest_in(a), QX_ADD_N_HEADROOM),
                        a->scale / ldexp(out->scale, QX_ADD_N_HEADROOM));
    if (qx_adds_by_shifts(node, exponents) || qx_option_size(node, "float_formula"))
        return 0;
    return judge_m2(node, ldexp(reach, qx_add_headroom(a->type)), qx_add_output_ratio(node));
}

static unsigned judge_unary(const qx_node *node)
{
    const qx_tensor *in = qx_input(node, 0), *out = qx_output(node);
    double largest = qx_largest_in(in), ratio = (double)in->scale / out->scale;
    bool wide = in->type == QX_INT16;
    if (qx_op_in(node, QX_OPS("QUANTIZE", "ABS", "RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")))
        return judge((requantization){.low = (double)qx_type_min(in->type) - in->zero_point,
                                      .high = (double)qx_type_max(in->type) - in->zero_point,
                                      .ratio = ratio,
                                      .zero_point = out->zero_point});
    if (qx_op_is(node, "LEAKY_RELU"))
        return judge_m2(node, largest, ratio * fmax(1, fabs(qx_option_value(node, "alpha"))));
    if (qx_op_is(node, "RSQRT") && (!wide || node->arithmetic->int16_rsqrt_as_int8))
        return judge_m2(node, 0, 1 / (sqrt((double)in->scale) * out->scale));
    if (qx_op_is(node, "HARD_SWISH")) /* the multiplier of its ramp */
        return judge_m2(node, 0, in->scale * (256 / 3.0));
    if (qx_op_is(node, "L2_NORMALIZATION"))
        return judge_m2(node, largest * largest * (double)qx_dim_from_last(in, 0), 0);
    if (qx_op_is(node, "SOFTMAX") && wide) /* section 4.3 */
        return judge_m2(node, UINT16_MAX,
                        in->scale * qx_option_value(node, "beta") * (65535 / 10.0));
    if (qx_op_in(node, QX_OPS("LOGISTIC", "TANH")) && wide) /* which multiply with no shift */
        return judge_m2(node, largest / 2, 12288.0 * in->scale);
    return 0;
}

static unsigned overflows_of(const qx_node *node)
{
    /* With nothing to compute, lowering may not have checked the shapes of the weights. */
    if (!node->def->output_count || !qx_shape_elements(&qx_output(node)->shape))
        return 0;
    if (qx_op_in(node, QX_OPS(QX_WEIGHTED_OPS)))
        return qx_input_type(node, qx_data_index(node)) == QX_FLOAT32 ? 0 : judge_weighted(node);
    bool requantizes_int32 = qx_op_is(node, "QUANTIZE") && qx_input_type(node, 0) == QX_INT32;
    if (!qx_has_quantized_input(node) && !requantizes_int32)
        return 0;
    if (qx_op_in(node, QX_OPS(QX_LSTM_OPS)))
        return judge_lstm(node);
    if (qx_op_is(node, "SVDF"))
        return judge_svdf(node);
    if (qx_op_is(node, "CUMSUM"))
        return judge_running_sum(node);
    if (qx_op_in(node, QX_OPS("SUM", "MEAN")))
        return judge_reduction(node);
    if (qx_op_in(node, QX_OPS("ADD", "SUB", "MUL", "DIV", "PRELU", "SQUARED_DIFFERENCE", "ADD_N")))
        return judge_binary(node);
    return judge_unary(node);
}

static bool is_highest(const qx_node *node, unsigned bit)
{
    unsigned found = overflows_of(node);
    return found >= bit && found < 2 * bit;
}

static bool has_huge_multiplier(const qx_node *node)
{
    return is_highest(node, HUGE_MULTIPLIER);
}

static bool accumulator_overflows(const qx_node *node)
{
    return is_highest(node, ACCUMULATOR);
}

static bool scaled_accumulator_overflows(const qx_node *node)
{
    return is_highest(node, SCALED_ACCUMULATOR);
}

static bool result_overflows(const qx_node *node)
{
    return is_highest(node, RESULT);
}

const qx_rule qx_overflow_rules[] = {
    {.note = {"huge_multiplier", "The scales give a multiplier too large for the reference, whose "
                                 "result is undefined. Qexact saturates, as real arithmetic does."},
     .references = QX_ALL_REFERENCES,
     .is_met = has_huge_multiplier},
    {.note = {"accumulator_overflow",
              "For some inputs the accumulator overflows. It then wraps, in "
              "the reference and in Qexact."},
     .references = QX_ALL_REFERENCES,
     .is_met = accumulator_overflows},
    {.note =
         {"multiplier_overflow",
          "For some inputs the multiplier takes the accumulator past 32 bits. It then wraps, in "
          "the reference and in Qexact."},
     .references = QX_ALL_REFERENCES,
     .is_met = scaled_accumulator_overflows},
    {.note =
         {"offset_overflow",
          "For some inputs the result overflows when the reference adds the output's zero point. "
          "Qexact saturates there, though it wraps with the reference in any earlier step."},
     .references = QX_ALL_REFERENCES,
     .is_met = result_overflows},
    {.is_met = NULL}};
