/* Arithmetic on shapes. */
#ifndef QX_OPS_SHAPE_H
#define QX_OPS_SHAPE_H

#include "base/tensor.h"

/* The shape to which both broadcast. */
qx_status qx_broadcast_shape(const qx_shape *a, const qx_shape *b, qx_shape *out, qx_message *why);

/* Gives a shape a new axis, before `axis`. */
qx_status qx_insert_axis(qx_shape *shape, size_t axis, size_t size, qx_message *why);

qx_shape qx_without_axis(const qx_shape *shape, size_t axis);

/* The product of the sizes of axes [first, end). */
size_t qx_axes_elements(const qx_shape *shape, size_t first, size_t end);

/* Checks that a dense tensor would be within the library's limits. */
qx_status qx_check_size(qx_type type, const qx_shape *shape, qx_message *why);

#endif
