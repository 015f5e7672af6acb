/* What the operators that move elements share. */
#ifndef QX_OPS_MOVEMENT_MOVEMENT_H
#define QX_OPS_MOVEMENT_MOVEMENT_H

#include "ops/known.h"

/* Checks that the outputs have the type of input `data`, which is of whole bytes, and that the
 * known inputs are integers. */
qx_status qx_check_moved_types(const qx_node *node, size_t data);

/* The same, and qx_expect_not_rescaled(). */
qx_status qx_check_moved(const qx_node *node, size_t data);

/* The same for input 0. */
qx_status qx_check_movement(const qx_node *node);

/* An input that has one element, as a view of rank 0. */
qx_status qx_input_scalar(const qx_node *node, size_t index, const char *name, qx_view *view);

/* qx_check_movement(), for an output that is padded with its zero point. */
qx_status qx_check_padded(const qx_node *node);

/* Sets `out` to `value`, and then copies `in` to where each axis has widths[2 * axis] before it.
 * With no value, it takes the zero point of the node's output. */
void qx_emit_padded(const qx_node *node, qx_view out, const qx_view *in, const size_t *widths,
                    const qx_view *value);

#endif
