/* Lowering GEMMs and output stages on views of any strides. Shapes and types are the
 * caller's to check. A bias is a dense int32 vector, or absent. */
#ifndef QX_OPS_LINEAR_MATRIX_H
#define QX_OPS_LINEAR_MATRIX_H

#include "ops/view.h"

static inline qx_image_strides qx_dense_image(size_t height, size_t width, size_t channels)
{
    return (qx_image_strides){
        .batch = height * width * channels, .row = width * channels, .pixel = channels};
}

/* The geometry of dense [rows, depth] times the transpose of dense [channels, depth]. */
qx_conv qx_dense_conv(size_t rows, size_t depth, size_t channels);

/* out [..., M, N] from a [..., M, K] and b [..., K, N], whose batch axes broadcast to the
 * output's. */
void qx_emit_integer_gemm(qx_program *program, qx_view out, qx_view a, int32_t a_zero, qx_view b,
                          int32_t b_zero, qx_operand bias, const qx_stage *stage);

/* What is added to each accumulator before a stage. A view is not used if its factor is 0. */
typedef struct {
    qx_operand bias;
    qx_view cols, rows; /* [..., N] and [..., M] */
    int32_t col_factor, row_factor, constant;
} qx_terms;

/* out = stage(accumulators + terms), for int32 accumulators [..., M, N] or [N]. */
void qx_emit_finish(qx_program *program, qx_view out, qx_view accumulators, const qx_terms *terms,
                    const qx_stage *stage);

#endif
