/* Multiplying float32 rows by quantized weights, as weight-only, dynamic-range and blockwise models
 * do. op.h says how an operator is run. */
#ifndef QEXACT_MATMUL_H
#define QEXACT_MATMUL_H

#include "qexact/layers.h"

#ifdef __cplusplus
extern "C" {
#endif

/* docs/operators/linear.md has the formulas. */
typedef enum {
    /* Weight-only: the result is that of float32 with the dequantized weights. */
    QX_ROWS_FLOAT,

    /* Dynamic-range: each row is first quantized to int8 by its own range. The weights must then be
     * signed, with no zero point. Weights in blocks take only the asymmetric form. */
    QX_ROWS_SYMMETRIC,
    QX_ROWS_ASYMMETRIC
} qx_row_quantization;

/* output[..., O] = activation(input[..., K] times the transpose of weights[O, K], plus bias[O]).
 *
 * The weights are constant and dense: int8, uint8, int4 or int2. They are packed once, and stay as
 * small, but for int2, which takes four bits. They have one scale and zero point, or one for each
 * row. Or else they have none, and element i means block_scales[i / block_size] times its value.
 * The rest are float32.
 *
 * Inputs of a run: the input, nothing, and the bias unless it is constant or absent. */
typedef struct {
    size_t struct_size;
    qx_tensor input, weights, bias, output;
    const void *weights_data, *bias_data;

    size_t block_size;        /* divides K; 0 for no blocks, which uint8 never has */
    qx_type block_scale_type; /* QX_FLOAT16 or QX_FLOAT32 */
    const void *block_scales;

    qx_row_quantization rows;
    qx_activation activation;
} qx_matmul_desc;

QX_API qx_status qx_matmul_validate(const qx_matmul_desc *desc, qx_message *why);
QX_API qx_status qx_matmul_configure(qx_context *context, const qx_matmul_desc *desc, qx_op **op);

#ifdef __cplusplus
}
#endif

#endif
