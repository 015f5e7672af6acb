#include "ops/movement/movement.h"

#include "ops/quantization.h"

qx_status qx_check_moved_types(const qx_node *node, size_t data)
{
    const qx_tensor *in = qx_input(node, data);
    if (!qx_type_size(in->type))
        return QX_FAIL(node->why, QX_UNSUPPORTED, "input is %s, which it does not take",
                       qx_type_text(in->type));
    for (size_t i = 0; node->op->known_inputs >> i; i++)
        if (node->op->known_inputs >> i & 1 && qx_input(node, i))
            QX_TRY(qx_expect_type(qx_input(node, i), QX_INDEX_TYPES, "an index input", node->why));
    for (size_t i = 0; i < node->def->output_count; i++)
        QX_TRY(qx_expect_type(qx_output_at(node, i), QX_TYPE_BIT(in->type), "output", node->why));
    return QX_OK;
}

qx_status qx_check_moved(const qx_node *node, size_t data)
{
    QX_TRY(qx_check_moved_types(node, data));
    for (size_t i = 0; i < node->def->output_count; i++)
        QX_TRY(qx_expect_not_rescaled(node, qx_input(node, data), qx_output_at(node, i)));
    return QX_OK;
}

qx_status qx_check_movement(const qx_node *node)
{
    return qx_check_moved(node, 0);
}

qx_status qx_input_scalar(const qx_node *node, size_t index, const char *name, qx_view *view)
{
    *view = qx_input_view(node, index);
    if (qx_shape_elements(&view->shape) != 1)
        return QX_FAIL(node->why, QX_INVALID, "%s has shape %s, expected one element", name,
                       qx_shape_text(&view->shape).text);
    view->shape.rank = 0;
    return QX_OK;
}
