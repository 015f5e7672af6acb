/* Slices whose end arrives in a run. Each has made its output as long as it can be, and these bound
 * it: see qx_value. */
#ifndef QX_OPS_MOVEMENT_PREFIX_H
#define QX_OPS_MOVEMENT_PREFIX_H

#include "ops/op.h"

/* `sizes` has one for each axis, or -1 for all of it. A run fails unless they are the output's own,
 * but for that of the first axis that is longer than 1, which may be less. */
qx_status qx_bound_by_sizes(const qx_node *node, const qx_view *sizes);

/* The leading axis is [begin, end) of `whole` entries, and a negative end counts from their end. */
qx_status qx_bound_by_end(const qx_node *node, const qx_view *end, size_t whole);

#endif
