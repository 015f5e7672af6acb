#include "ops/shape.h"

qx_status qx_broadcast_shape(const qx_shape *a, const qx_shape *b, qx_shape *out, qx_message *why)
{
    const qx_shape *shorter = a->rank < b->rank ? a : b;
    *out = shorter == a ? *b : *a;
    for (size_t i = 0; i < shorter->rank; i++) {
        size_t *size = &out->dims[out->rank - shorter->rank + i];
        if (*size == 1)
            *size = shorter->dims[i];
        else if (shorter->dims[i] != 1 && shorter->dims[i] != *size)
            return QX_FAIL(why, QX_INVALID, "shapes %s and %s do not broadcast",
                           qx_shape_text(a).text, qx_shape_text(b).text);
    }
    return QX_OK;
}

qx_status qx_insert_axis(qx_shape *shape, size_t axis, size_t size, qx_message *why)
{
    if (shape->rank == QX_MAX_RANK)
        return QX_FAIL(why, QX_UNSUPPORTED, "the output would have more than %d axes", QX_MAX_RANK);
    for (size_t i = shape->rank++; i > axis; i--)
        shape->dims[i] = shape->dims[i - 1];
    shape->dims[axis] = size;
    return QX_OK;
}

qx_shape qx_without_axis(const qx_shape *shape, size_t axis)
{
    qx_shape rest = {.rank = shape->rank - 1};
    for (size_t i = 0; i < rest.rank; i++)
        rest.dims[i] = shape->dims[i + (i >= axis)];
    return rest;
}

size_t qx_axes_elements(const qx_shape *shape, size_t first, size_t end)
{
    size_t elements = 1;
    for (size_t i = first; i < end; i++)
        elements = qx_size_mul(elements, shape->dims[i]);
    return elements;
}

qx_status qx_check_size(qx_type type, const qx_shape *shape, qx_message *why)
{
    return qx_tensor_check(&(qx_tensor){.type = type, .shape = *shape}, why);
}
