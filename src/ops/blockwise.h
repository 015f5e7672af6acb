/* Tensors that have a scale for each block of a row (section 6.7). */
#ifndef QX_OPS_BLOCKWISE_H
#define QX_OPS_BLOCKWISE_H

#include "ops/op.h"
#include "primitives/routines/blockwise.h"

/* Whether an input is present, and is one. */
bool qx_is_blockwise(const qx_node *node, size_t index);

typedef struct {
    qx_block_format format;
    qx_operand values, scales;
    size_t rows;
} qx_blocks;

/* For lower(). */
qx_status qx_input_blocks(const qx_node *node, size_t index, qx_blocks *blocks);

/* Writes an input as dense float32: all of it if `indices` is NULL, and otherwise the entries of
 * its first axis that they name. The caller screens them. */
qx_status qx_emit_dequantized_blocks(const qx_node *node, size_t index, const qx_view *indices,
                                     qx_operand out);

#endif
