/* The forms that qx_emit_product() chooses among, and what they share. No output is empty. */
#ifndef QX_OPS_PRODUCTS_FORMS_H
#define QX_OPS_PRODUCTS_FORMS_H

#include "ops/products/product.h"

/* With an int16 image or QX_RATIO_BINARY64; with float32 weights; and with only the image so. */
qx_status qx_emit_wide_product(const qx_node *node, qx_product_def product);
qx_status qx_emit_float_product(const qx_node *node, qx_product_def product);
qx_status qx_emit_hybrid_product(const qx_node *node, qx_product_def product);

static inline size_t qx_output_pixels(const qx_product_def *product)
{
    const qx_conv *conv = &product->conv;
    return conv->batch * product->z.out * conv->y.out * conv->x.out;
}

static inline size_t qx_image_elements(const qx_product_def *product)
{
    const qx_conv *conv = &product->conv;
    return conv->batch * product->z.in * conv->y.in * conv->x.in * conv->groups * conv->depth;
}

static inline size_t qx_weight_sets(const qx_conv *conv)
{
    return conv->weights.batch ? conv->batch : 1;
}

float qx_weight_scale(const qx_product_def *product, size_t channel);
double qx_product_ratio(const qx_product_def *product, size_t channel);

/* Makes every window lie inside the image, by copying that into a border of zeros if need be. */
qx_status qx_write_out_padding(const qx_node *node, qx_product_def *product);

/* Adds a product of 8-bit operands that writes its bare int32 sums. */
void qx_emit_sums(qx_program *program, qx_conv conv, qx_operand sums, qx_operand in,
                  qx_operand weights);

#endif
