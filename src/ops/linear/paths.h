/* The paths that qx_emit_linear() chooses among, and what they share. No output is empty. */
#ifndef QX_OPS_LINEAR_PATHS_H
#define QX_OPS_LINEAR_PATHS_H

#include "ops/linear/linear.h"

/* For qx_is_one_matmul(). */
qx_status qx_emit_matmul_linear(const qx_node *node, qx_linear linear);

/* For the rest: int16 data or QX_RATIO_BINARY64; float32 data and weights; and float32 data with
 * integer weights. */
qx_status qx_emit_wide_linear(const qx_node *node, qx_linear linear);
qx_status qx_emit_float_linear(const qx_node *node, qx_linear linear);
qx_status qx_emit_hybrid_linear(const qx_node *node, qx_linear linear);

static inline size_t qx_output_pixels(const qx_linear *linear)
{
    const qx_conv *conv = &linear->conv;
    return conv->batch * linear->z.out * conv->y.out * conv->x.out;
}

static inline size_t qx_image_elements(const qx_linear *linear)
{
    const qx_conv *conv = &linear->conv;
    return conv->batch * linear->z.in * conv->y.in * conv->x.in * conv->groups * conv->depth;
}

static inline size_t qx_weight_sets(const qx_conv *conv)
{
    return conv->weights.batch ? conv->batch : 1;
}

float qx_weight_scale(const qx_linear *linear, size_t channel);
double qx_linear_ratio(const qx_linear *linear, size_t channel);

/* Makes every window lie inside the image, by copying that into a border of zeros if need be. */
qx_status qx_write_out_padding(const qx_node *node, qx_linear *linear);

/* Adds a convolution of 8-bit operands that writes its int32 accumulators. */
void qx_emit_accumulators(qx_program *program, qx_conv conv, qx_operand accumulators, qx_operand in,
                          qx_operand weights);

#endif
