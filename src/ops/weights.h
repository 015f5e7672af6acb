/* Quantized weights that stand for float32 ones: those of a hybrid operator, those with a scale for
 * each block of a row (section 6.7), and those behind a DEQUANTIZE in a weight-only model.
 *
 * Such a DEQUANTIZE is folded to a deferred constant. An operator that can read the quantized
 * weights instead does so, and then the floats are never computed. */
#ifndef QX_OPS_WEIGHTS_H
#define QX_OPS_WEIGHTS_H

#include "ops/op.h"

struct qx_quantized_weights {
    qx_value value;   /* for the type, the shape and the place */
    qx_tensor scales; /* for the scales and zero points, unless there are blocks */

    size_t block_size; /* or 0 */
    qx_type block_scale_type;
    qx_operand block_scales;
};

/* Whether an input is present, and has blocks. */
bool qx_is_blockwise(const qx_node *node, size_t index);

/* The rest are for lower(). */
qx_status qx_input_weights(const qx_node *node, size_t index, qx_quantized_weights *weights);

/* The same as the references' hybrid operators read them: signed, and with no zero points. */
qx_status qx_input_symmetric_weights(const qx_node *node, size_t index,
                                     qx_quantized_weights *weights);
qx_quantized_weights qx_symmetric_weights(const qx_tensor *tensor, qx_operand place);

/* Records that a new buffer is all of `weights`, dequantized, if they are constant. */
void qx_note_dequantized(qx_program *program, qx_operand floats,
                         const qx_quantized_weights *weights);

/* What a float32 input was dequantized from, if each index along `axis` has one scale, or has whole
 * rows of blocks. Otherwise NULL. */
const qx_quantized_weights *qx_dequantized_along(const qx_node *node, size_t index, size_t axis);

/* A constant of `count` qx_affine, which go round a tensor's channels. */
qx_operand qx_affine_table(qx_program *program, const qx_tensor *tensor, size_t count);

/* Writes blockwise weights as dense float32: all of them if `indices` is NULL, and otherwise the
 * entries of their first axis that those name. The caller screens them. */
qx_status qx_emit_dequantized_blocks(const qx_node *node, const qx_quantized_weights *weights,
                                     const qx_view *indices, qx_operand out);

/* Gives a qx_matmul's step its weights and their scales. */
void qx_set_matmul_weights(qx_program *program, const qx_quantized_weights *weights, qx_step *step);

#endif
