/* What hybrid convolutions borrow from float32 ones. */
#ifndef QX_OPS_LINEAR_FLOAT_H
#define QX_OPS_LINEAR_FLOAT_H

#include "ops/linear/paths.h"
#include "primitives/routines/gemm_float.h"

qx_float_stage qx_float_stage_of(const qx_linear *linear);

/* The arguments, constant operands and grid of a routine in gemm_float.h. */
typedef struct {
    qx_gemm_float_args args;
    qx_operand weights, windows, taps;
    size_t rows, cycles;
} qx_float_gemm;

/* Packs the weights and makes the tables. The image's padding must be written out, and
 * `linear.weights` must hold floats. If their tensor is quantized, its scales follow the taps. */
qx_status qx_prepare_float_gemm(const qx_node *node, qx_linear linear, qx_float_gemm *gemm);

/* Adds `routine`, which has only its name and `gemm->args` so far. */
qx_status qx_emit_float_gemm(const qx_node *node, const qx_linear *linear,
                             const qx_float_gemm *gemm, qx_routine routine);

#endif
