/* SVDF: features of the input join a memory, over which each unit is a weighted sum. */
#include "primitives/routines/svdf.h"
#include "ops/constant.h"
#include "ops/linear/linear.h"
#include "ops/linear/matrix.h"
#include "ops/quantization.h"
#include "ops/routine.h"
#include "ops/state/recurrent.h"

enum { INPUT, FEATURE_WEIGHTS, TIME_WEIGHTS, BIAS, STATE, INPUTS };

typedef struct {
    size_t batch, filters, memory, units;
    qx_view features, out;
    qx_operand state;
} svdf;

static qx_status check(const qx_node *node)
{
    qx_message *why = node->why;
    const qx_tensor *in = qx_input(node, INPUT), *time = qx_input(node, TIME_WEIGHTS);
    const qx_tensor *bias = qx_input(node, BIAS), *state = qx_input(node, STATE);
    QX_TRY(qx_expect_input(node, STATE));
    QX_TRY(qx_expect_one_type(node, QX_INT8_BIT | QX_FLOAT32_BIT));
    if (bias)
        QX_TRY(qx_expect_type(bias, QX_TYPE_BIT(in->type == QX_INT8 ? QX_INT32 : QX_FLOAT32),
                              "bias", why));
    if (in->type == QX_FLOAT32) {
        QX_TRY(qx_expect_float_weights(node, FEATURE_WEIGHTS));
        QX_TRY(qx_expect_float_weights(node, TIME_WEIGHTS));
        return qx_expect_type(state, QX_FLOAT32_BIT, "state", why);
    }
    QX_TRY(qx_expect_quantized_node(node, QX_INT8_BIT));
    QX_TRY(
        qx_expect_quantized(qx_input(node, FEATURE_WEIGHTS), QX_INT8_BIT, "feature weights", why));
    QX_TRY(qx_expect_quantized(time, QX_INT8_BIT | QX_INT16_BIT, "time weights", why));
    QX_TRY(qx_expect_symmetric(node, qx_input(node, FEATURE_WEIGHTS), "feature weights"));
    QX_TRY(qx_expect_symmetric(node, time, "time weights"));
    return qx_expect_quantized(state, QX_TYPE_BIT(time->type), "state", why);
}

/* a * b / c, in binary32 or else in binary64. */
static qx_status ratio(const qx_node *node, bool in_f32, float a, float b, float c,
                       qx_multiplier *multiplier)
{
    float product = a * b, quotient = product / c;
    return qx_derive_multiplier(in_f32 ? quotient : (double)a * b / c, multiplier, node->why);
}

/* TFLite Micro has no hybrid form, so that is computed as TensorFlow Lite does. */
static bool has_partial_sums(const qx_node *node)
{
    return node->arithmetic->svdf_has_partial_sums ||
           qx_input(node, FEATURE_WEIGHTS)->type != QX_FLOAT32;
}

/* Adds the features to the memories, and adds those up into `accumulators`. */
static qx_status emit_memory(const qx_node *node, const svdf *s, int32_t zero, qx_operand weights,
                             qx_operand accumulators)
{
    size_t size = qx_type_size(s->features.type), length = s->filters / s->units * s->memory;
    qx_svdf_append_args append = {.memory_bytes = (uint32_t)(s->memory * size),
                                  .feature_bytes = (uint32_t)size,
                                  .offset = (uint32_t)zero};
    qx_routine routine = {QX_ROUTINE(svdf_append, &append), .rows = 1,
                          .cols = s->batch * s->filters, .cycles = 2};
    QX_TRY(qx_emit_routine(node, routine, QX_OPERANDS(s->state, s->features.place)));

    qx_operand bias = qx_input_place(node, BIAS);
    qx_svdf_sum_args sum = {.units = (uint32_t)s->units,
                            .length = (uint32_t)length,
                            .type = s->features.type,
                            .has_bias = bias.buffer != 0,
                            .zero = zero,
                            .memory = (uint32_t)s->memory,
                            .partial_sums = has_partial_sums(node)};
    routine = (qx_routine){QX_ROUTINE(svdf_sum, &sum), .rows = s->batch, .cols = s->units,
                           .cycles = 4 + length / 8};
    return qx_emit_routine(node, routine, QX_OPERANDS(accumulators, s->state, weights, bias));
}

/* No reference applies the activation here. Only TFLite Micro has an int8 state, or heeds the
 * state's zero point, which it adds after the clamp. */
static qx_status lower_integer(const qx_node *node, const svdf *s)
{
    const qx_tensor *in = qx_input(node, INPUT), *state = qx_input(node, STATE),
                    *out = qx_output(node);
    const qx_arithmetic *arithmetic =
        state->type == QX_INT8 ? &qx_tflm_arithmetic : node->arithmetic;
    qx_stage first = qx_stage_into(state, QX_ACTIVATION_NONE),
             second = qx_stage_into(out, QX_ACTIVATION_NONE);
    first.offset = 0;
    QX_TRY(ratio(node, arithmetic->svdf_in_f32, in->scale, qx_input(node, FEATURE_WEIGHTS)->scale,
                 state->scale, &first.multiplier));
    QX_TRY(ratio(node, arithmetic->svdf_in_f32, state->scale, qx_input(node, TIME_WEIGHTS)->scale,
                 out->scale, &second.multiplier));

    qx_view weights = qx_input_view(node, FEATURE_WEIGHTS);
    qx_emit_integer_gemm(node->program, s->features, qx_input_view(node, INPUT), in->zero_point,
                         qx_view_axis_last(&weights, 0), 0, (qx_operand){0}, &first);
    qx_view accumulators = qx_temporary_view(node->program, QX_INT32, &s->out.shape);
    QX_TRY(emit_memory(node, s, arithmetic->svdf_heeds_state_zero_point ? state->zero_point : 0,
                       qx_input_place(node, TIME_WEIGHTS), accumulators.place));
    qx_emit_finish(node->program, s->out, accumulators, &(qx_terms){0}, &second);
    return QX_OK;
}

static qx_status lower_float(const qx_node *node, const svdf *s)
{
    qx_operand weights = qx_input_place(node, TIME_WEIGHTS);
    if (qx_input(node, TIME_WEIGHTS)->type != QX_FLOAT32) {
        if (!qx_input_data(node, TIME_WEIGHTS))
            return QX_FAIL(node->why, QX_UNSUPPORTED,
                           "the time weights are not known until the model runs");
        float *floats =
            qx_new_table(node->program, s->filters * s->memory, sizeof *floats, &weights);
        if (!floats)
            return QX_FAIL_MEMORY(node->why);
        qx_input_floats(node, TIME_WEIGHTS, floats);
    }
    QX_TRY(qx_emit_float_dense(
        node, &(qx_float_dense){.out = s->features.place,
                                .in = qx_input_place(node, INPUT),
                                .weights = qx_input_value(node, FEATURE_WEIGHTS),
                                .rows = s->batch,
                                .partial_sums = has_partial_sums(node),
                                .asymmetric = qx_option_size(node, "asymmetric_inputs")}));
    qx_view accumulators = qx_temporary_view(node->program, QX_FLOAT32, &s->out.shape);
    QX_TRY(emit_memory(node, s, 0, weights, accumulators.place));
    qx_gate_args gate = {.cols = (uint32_t)s->units,
                         .stride = (uint32_t)s->units,
                         .activation = (uint32_t)qx_option_size(node, "activation")};
    return qx_emit_gate(node, gate, s->batch, QX_OPERANDS(s->out.place, accumulators.place));
}

static qx_status lower(const qx_node *node)
{
    const qx_tensor *in = qx_input(node, INPUT), *time = qx_input(node, TIME_WEIGHTS);
    QX_TRY(qx_expect_rank(in, 2, "input", node->why));
    QX_TRY(qx_expect_rank(time, 2, "time weights", node->why));
    size_t rank = qx_option_size(node, "rank"), depth = in->shape.dims[1];
    svdf s = {
        .batch = in->shape.dims[0], .filters = time->shape.dims[0], .memory = time->shape.dims[1]};
    s.units = s.filters / rank;
    if (!s.units || !s.memory || s.filters % rank)
        return QX_FAIL(node->why, QX_INVALID, "time weights of shape %s do not suit rank %zu",
                       qx_shape_text(&time->shape).text, rank);
    QX_TRY(qx_expect_input_shape(node, FEATURE_WEIGHTS, &(qx_shape){2, {s.filters, depth}}));
    QX_TRY(qx_expect_input_shape(node, BIAS, &(qx_shape){1, {s.units}}));
    QX_TRY(
        qx_input_state(node, STATE, "state", qx_size_mul(s.batch, s.filters * s.memory), &s.state));
    QX_TRY(qx_place_output(node, &(qx_shape){2, {s.batch, s.units}}, &s.out));
    s.features = qx_temporary_view(node->program, qx_input(node, STATE)->type,
                                   &(qx_shape){2, {s.batch, s.filters}});
    *node->macs = (uint64_t)s.batch * s.filters * (depth + s.memory);
    return in->type == QX_INT8 ? lower_integer(node, &s) : lower_float(node, &s);
}

static const qx_option_spec options[] = {QX_SIZE_OPTION("rank"),
                                         QX_RECURRENT_ACTIVATION_OPTION,
                                         QX_FLAG_OPTION("asymmetric_inputs"),
                                         {0}};

const qx_op_def qx_op_svdf = {
    .name = "SVDF",
    .required_inputs = BIAS,
    .most_inputs = INPUTS,
    .options = options,
    .check = check,
    .lower = lower,
};
