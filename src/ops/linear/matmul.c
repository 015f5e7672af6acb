/* The linear operators that the matmul primitive computes: most with float32 weights, and dense
 * hybrids whose weights are constant. */
#include "ops/linear/float.h"

bool qx_is_one_matmul(const qx_program *program, const qx_linear *linear)
{
    const qx_conv *conv = &linear->conv;
    if (linear->in_tensor->type != QX_FLOAT32)
        return false;
    if (linear->weight_tensor->type == QX_FLOAT32)
        return conv->groups == 1 && (conv->x.dilation == 1 || conv->x.taps == 1) &&
               linear->z.taps <= 1 && linear->z.in <= 1 && linear->z.out <= 1 && !linear->z.pad &&
               !linear->partial_sums;
    if (linear->quantized)
        return true;
    return linear->is_matrix && !program->prefers_conv &&
           qx_program_is_constant(program, linear->weights) &&
           (linear->scaling == QX_HYBRID_JOINT_SCALE || linear->scaling == QX_HYBRID_FLOAT_OFFSET);
}

static qx_matmul_arithmetic arithmetic_of(const qx_linear *linear)
{
    if (linear->weight_tensor->type == QX_FLOAT32)
        return QX_MATMUL_FLOATS;
    if (linear->scaling == QX_HYBRID_FLOAT_OFFSET)
        return QX_MATMUL_FLOAT_OFFSET;
    return linear->asymmetric ? QX_MATMUL_ASYMMETRIC : QX_MATMUL_SYMMETRIC;
}

/* The taps of a kernel's row are neighbours, so they make one piece of a window. */
static qx_matmul geometry_of(const qx_conv *conv)
{
    size_t line = conv->x.in * conv->depth, piece = conv->x.taps * conv->depth;
    qx_matmul matmul = {
        .rows = conv->y.out * conv->x.out,
        .depth = conv->y.taps * piece,
        .channels = conv->channels,
        .in = {.line_rows = conv->x.out,
               .line = conv->y.stride * line,
               .row = conv->x.stride * conv->depth,
               .piece = piece,
               .piece_stride = conv->y.dilation * line},
        .weights = {.channel = conv->weights.channel, .element = conv->weights.element}};
    if (matmul.in.line == matmul.in.line_rows * matmul.in.row)
        matmul.in.line_rows = matmul.rows;
    return matmul;
}

void qx_emit_matmul(qx_program *program, const qx_linear *linear, const qx_walk *batches,
                    size_t matrices)
{
    qx_step step = {
        .primitive = {.kind = QX_PRIMITIVE_MATMUL, .matmul = geometry_of(&linear->conv)},
        .operands = {linear->out, linear->in, linear->weights, linear->bias}};
    qx_matmul *matmul = &step.primitive.matmul;
    qx_float_stage stage = qx_float_stage_of(linear);
    matmul->batches = *batches;
    matmul->arithmetic = arithmetic_of(linear);
    matmul->weights.type = QX_FLOAT32;
    matmul->weights.matrices = matrices;
    matmul->has_addend = linear->bias_type != QX_NO_TYPE;
    matmul->addend_stride = matmul->has_addend ? linear->bias_stride : 0;
    matmul->low = stage.low;
    matmul->high = stage.high;

    if (linear->quantized) {
        qx_set_matmul_weights(program, linear->quantized, &step);
    } else if (linear->weight_tensor->type != QX_FLOAT32) {
        qx_quantized_weights weights = qx_symmetric_weights(linear->weight_tensor, linear->weights);
        qx_set_matmul_weights(program, &weights, &step);
    }
    qx_program_add(program, &step);
}

qx_status qx_emit_matmul_linear(const qx_node *node, qx_linear linear)
{
    qx_conv *conv = &linear.conv;
    if (!qx_output_pixels(&linear) || !conv->channels)
        return QX_OK;
    QX_TRY(qx_write_out_padding(node, &linear));

    /* Images whose windows are evenly spaced throughout are one tall image. */
    if (conv->y.in == conv->y.out * conv->y.stride) {
        conv->y.in *= conv->batch;
        conv->y.out *= conv->batch;
        conv->batch = 1;
    }
    qx_walk images = {.rank = 1,
                      .dims = {conv->batch},
                      .strides = {{(ptrdiff_t)(conv->y.out * conv->x.out * conv->channels)},
                                  {(ptrdiff_t)(conv->y.in * conv->x.in * conv->depth)}}};
    qx_emit_matmul(node->program, &linear, &images, 1);
    return QX_OK;
}
