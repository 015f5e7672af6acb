/* Checking and placing the tensors of a description. */
#include "standalone/builder.h"

qx_status qx_check_named(const qx_tensor *tensor, const char *name, qx_message *why)
{
    if (tensor->type == QX_NO_TYPE)
        return QX_FAIL(why, QX_INVALID, "%s has no type", name);
    qx_status status = qx_tensor_check(tensor, why);
    if (status != QX_OK)
        qx_message_locate(why, "%s", name);
    return status;
}

static qx_view bind_external(qx_builder *builder, size_t number, const char *name,
                             const qx_tensor *tensor)
{
    size_t bytes = qx_tensor_bytes(tensor);
    qx_op_buffer *buffer = &builder->buffers[number];
    *buffer = (qx_op_buffer){
        .name = name, .layout = {.type = tensor->type, .shape = tensor->shape}, .bytes = bytes};
    memcpy(buffer->layout.strides, tensor->strides, sizeof tensor->strides);
    return qx_view_of(tensor,
                      qx_program_buffer(builder->program, (qx_buffer){.kind = QX_BUFFER_EXTERNAL,
                                                                      .bytes = bytes,
                                                                      .place = number}));
}

qx_status qx_bind_input(qx_builder *builder, size_t index, const char *name,
                        const qx_tensor *tensor, const void *data, qx_view *view)
{
    QX_TRY(qx_check_named(tensor, name, builder->why));
    builder->inputs[index] = tensor;
    *view = data ? qx_view_of(tensor,
                              qx_program_constant(builder->program, data, qx_tensor_bytes(tensor)))
                 : bind_external(builder, index, name, tensor);
    return QX_OK;
}

qx_status qx_bind_bias(qx_builder *builder, size_t index, const qx_tensor *tensor, const void *data,
                       size_t length, qx_operand *place)
{
    *place = (qx_operand){0};
    if (tensor->type == QX_NO_TYPE && !data)
        return QX_OK;
    qx_view view;
    QX_TRY(qx_bind_input(builder, index, "bias", tensor, data, &view));
    QX_TRY(qx_expect_type(tensor, QX_INT32_BIT, "bias", builder->why));
    QX_TRY(qx_expect_dims(tensor, &(qx_shape){1, {length}}, "bias", builder->why));
    *place = qx_densify(builder->program, &view);
    return QX_OK;
}

/* Whether each axis steps over all that the axes with smaller strides span, so that no two elements
 * can share a place. */
static bool is_nested(const qx_view *view)
{
    for (size_t i = 0; i < view->shape.rank; i++) {
        ptrdiff_t inner = 0;
        for (size_t k = 0; k < view->shape.rank; k++)
            if (k != i && view->strides[k] <= view->strides[i])
                inner += view->strides[k] * (ptrdiff_t)(view->shape.dims[k] - 1);
        if (view->shape.dims[i] > 1 && view->strides[i] <= inner)
            return false;
    }
    return true;
}

static bool same_layout(const qx_tensor *tensor, const qx_view *view)
{
    qx_view other = qx_view_of(tensor, view->place);
    return other.type == view->type && qx_shape_equal(&other.shape, &view->shape) &&
           !memcmp(other.strides, view->strides, sizeof other.strides);
}

qx_status qx_bind_output(qx_builder *builder, size_t index, const char *name,
                         const qx_tensor *tensor, unsigned in_place, qx_view *view)
{
    QX_TRY(qx_check_named(tensor, name, builder->why));
    *view = bind_external(builder, QX_OP_INPUTS + index, name, tensor);
    if (qx_shape_elements(&view->shape) && !is_nested(view))
        return QX_FAIL(builder->why, QX_INVALID,
                       "%s has strides under which its elements overlap or interleave", name);
    for (size_t i = 0; i < QX_OP_INPUTS; i++)
        if (in_place >> i & 1 && same_layout(builder->inputs[i], view))
            builder->buffers[QX_OP_INPUTS + index].same_as |= 1U << i;
    return QX_OK;
}

qx_status qx_axis_from_last(const qx_tensor *input, size_t from_last, size_t *axis, qx_message *why)
{
    if (from_last >= input->shape.rank)
        return QX_FAIL(why, QX_INVALID, "axis_from_last is %zu, but input has shape %s", from_last,
                       qx_shape_text(&input->shape).text);
    *axis = input->shape.rank - 1 - from_last;
    return QX_OK;
}
