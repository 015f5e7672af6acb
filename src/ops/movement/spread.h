/* Padding that may also go between elements, or be negative. */
#ifndef QX_OPS_MOVEMENT_SPREAD_H
#define QX_OPS_MOVEMENT_SPREAD_H

#include "ops/movement/movement.h"

/* Element i of an axis goes to before + i * step, and `after` more follow the last. Each is under
 * 2^31 in size, but for a step of 2^31. A negative margin crops. */
typedef struct {
    int64_t before, step, after;
} qx_spreading;

/* Gives a dense copy of input 0, spread along each axis, with `value` everywhere else. */
qx_status qx_emit_spread(const qx_node *node, const qx_spreading *axes, const qx_view *value,
                         qx_view *spread);

#endif
