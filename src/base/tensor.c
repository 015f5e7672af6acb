#include "base/tensor.h"

static const struct {
    const char *name;
    size_t size;
} types[] = {
    [QX_NO_TYPE] = {"none", 0},        [QX_INT8] = {"int8", 1},       [QX_UINT8] = {"uint8", 1},
    [QX_INT16] = {"int16", 2},         [QX_INT32] = {"int32", 4},     [QX_INT64] = {"int64", 8},
    [QX_FLOAT32] = {"float32", 4},     [QX_BOOL] = {"bool", 1},       [QX_INT4] = {"int4", 0},
    [QX_UINT16] = {"uint16", 2},       [QX_UINT32] = {"uint32", 4},   [QX_UINT64] = {"uint64", 8},
    [QX_FLOAT16] = {"float16", 2},     [QX_FLOAT64] = {"float64", 8}, [QX_OPAQUE] = {"opaque", 0},
    [QX_COMPLEX64] = {"complex64", 8}, [QX_INT2] = {"int2", 0},
};

const char *qx_type_name(qx_type type)
{
    return (size_t)type < QX_COUNT(types) ? types[type].name : "unknown";
}

size_t qx_type_size(qx_type type)
{
    return (size_t)type < QX_COUNT(types) ? types[type].size : 0;
}

size_t qx_shape_elements(const qx_shape *shape)
{
    if (shape->rank > QX_MAX_RANK)
        return SIZE_MAX;
    size_t elements = 1;
    for (size_t i = 0; i < shape->rank; i++)
        elements = qx_size_mul(elements, shape->dims[i]);
    return elements;
}

static size_t dense_stride(const qx_shape *shape, size_t axis)
{
    size_t stride = 1;
    for (size_t i = axis + 1; i < shape->rank; i++)
        stride = qx_size_mul(stride, shape->dims[i]);
    return stride;
}

static bool has_strides(const qx_tensor *tensor)
{
    for (size_t i = 0; i < tensor->shape.rank; i++)
        if (tensor->strides[i])
            return true;
    return false;
}

size_t qx_tensor_stride(const qx_tensor *tensor, size_t axis)
{
    return has_strides(tensor) ? tensor->strides[axis] : dense_stride(&tensor->shape, axis);
}

bool qx_tensor_is_dense(const qx_tensor *tensor)
{
    for (size_t i = 0; i < tensor->shape.rank; i++)
        if (tensor->shape.dims[i] > 1 &&
            qx_tensor_stride(tensor, i) != dense_stride(&tensor->shape, i))
            return false;
    return true;
}

size_t qx_tensor_bytes(const qx_tensor *tensor)
{
    size_t elements = qx_shape_elements(&tensor->shape);
    if (elements == 0 || elements == SIZE_MAX)
        return elements;
    if (qx_type_in(tensor->type, QX_PACKED_TYPES))
        return qx_div_up(elements, CHAR_BIT / qx_type_bits(tensor->type));
    size_t last = 0; /* the offset of the last element */
    for (size_t i = 0; i < tensor->shape.rank; i++)
        last = qx_size_add(last, qx_size_mul(tensor->shape.dims[i] - 1, tensor->strides[i]));
    return qx_size_mul(has_strides(tensor) ? qx_size_add(last, 1) : elements,
                       qx_type_size(tensor->type));
}

bool qx_shape_equal(const qx_shape *a, const qx_shape *b)
{
    return a->rank == b->rank && !memcmp(a->dims, b->dims, a->rank * sizeof *a->dims);
}

qx_status qx_shape_check(const qx_shape *shape, qx_message *why)
{
    if (shape->rank > QX_MAX_RANK)
        return QX_FAIL(why, QX_UNSUPPORTED, "rank %zu is above the limit of %d", shape->rank,
                       QX_MAX_RANK);
    /* An empty axis counts as 1, so that every product of some of the dimensions fits too. */
    size_t product = 1;
    for (size_t i = 0; i < shape->rank; i++) {
        product = qx_size_mul(product, qx_max(shape->dims[i], 1));
        if (shape->dims[i] > INT32_MAX || product > QX_MAX_BYTES)
            return QX_FAIL(why, QX_UNSUPPORTED, "shape %s is too large", qx_shape_text(shape).text);
    }
    return QX_OK;
}

qx_status qx_tensor_check(const qx_tensor *tensor, qx_message *why)
{
    if (tensor->type == QX_NO_TYPE || (size_t)tensor->type >= QX_COUNT(types))
        return QX_FAIL(why, QX_INVALID, "%d is not an element type", (int)tensor->type);
    QX_TRY(qx_shape_check(&tensor->shape, why));
    if (qx_tensor_bytes(tensor) > QX_MAX_BYTES)
        return QX_FAIL(why, QX_UNSUPPORTED, "shape %s spans too much memory",
                       qx_shape_text(&tensor->shape).text);
    if (tensor->channel_scales && tensor->channel_axis >= tensor->shape.rank)
        return QX_FAIL(why, QX_INVALID, "channel_axis is %zu, but the rank is %zu",
                       tensor->channel_axis, tensor->shape.rank);
    if (tensor->channel_zero_points && !tensor->channel_scales)
        return QX_FAIL(why, QX_INVALID, "channel_zero_points needs channel_scales");
    return QX_OK;
}
