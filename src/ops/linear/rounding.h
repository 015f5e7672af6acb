/* How an operator with integer weights accumulates and rounds (section 6.2). */
#ifndef QX_OPS_LINEAR_ROUNDING_H
#define QX_OPS_LINEAR_ROUNDING_H

#include "ops/op.h"

/* For int16 data: whether the node has 64 bits and M64, or else 32 bits and M2. Its bias is input
 * `bias_index`, and may be absent. */
bool qx_has_64_bit_accumulator(const qx_node *node, size_t bias_index);

/* How a FULLY_CONNECTED forms and applies its multipliers. */
qx_ratio qx_dense_ratio(const qx_node *node);

/* Whether weights have a scale for each channel, and those are not all the same. */
bool qx_has_unequal_scales(const qx_tensor *weights);

/* Whether input 1 was sparse in its file. */
bool qx_has_sparse_weights(const qx_node *node);

#endif
