/* Lowering the nodes that call subgraphs. */
#include "compiler/scope.h"

qx_status qx_bind_value(qx_value *to, const qx_value *from, qx_message *why)
{
    const qx_shape *shape = &from->tensor.shape;
    size_t axis = to->tensor.channel_axis;
    if (to->tensor.channel_scales &&
        (axis >= shape->rank || shape->dims[axis] != to->tensor.shape.dims[axis]))
        return QX_FAIL(why, QX_INVALID, "its %zu scales do not fit shape %s",
                       to->tensor.shape.dims[axis], qx_shape_text(shape).text);
    to->tensor.shape = *shape;
    to->place = from->place;
    to->placed = true;
    return qx_tensor_check(&to->tensor, why);
}

static const qx_value *result_of(const qx_scope *scope, size_t index)
{
    return &scope->values[scope->graph->outputs.ids[index]];
}

/* Lowers subgraph `index` of a node, on the node's inputs from `first_input` on. */
static qx_status lower_on_inputs(qx_lowering *lowering, const qx_node *node, size_t index,
                                 size_t first_input, qx_scope *scope)
{
    const qx_graph *called = node->def->subgraphs[index];
    qx_status status = qx_open_scope(lowering, called, scope);
    for (size_t i = 0; status == QX_OK && i < called->inputs.count; i++)
        status = qx_bind_value(&scope->values[called->inputs.ids[i]],
                               qx_input_value(node, first_input + i), node->why);
    if (status == QX_OK)
        status = qx_lower_nodes(scope);
    if (status != QX_OK)
        qx_message_locate(node->why, "%s", qx_subgraph_role(node->op->calls, index));
    return status;
}

/* The subgraph's steps take the node's place, and its tensors are new names for the caller's. */
static qx_status lower_inline(qx_lowering *lowering, const qx_node *node, size_t index,
                              size_t first_input)
{
    qx_scope scope;
    QX_TRY(lower_on_inputs(lowering, node, index, first_input, &scope));
    for (size_t i = 0; i < node->def->output_count; i++)
        QX_TRY(
            qx_bind_value(&node->values[node->def->outputs[i]], result_of(&scope, i), node->why));
    return QX_OK;
}

/* CALL_ONCE's subgraph reads only constants, so all its steps are folded. What it leaves is the
 * first values of variables. */
static qx_status lower_once(qx_lowering *lowering, const qx_node *node)
{
    lowering->program->initializing = true;
    qx_status status = lower_inline(lowering, node, 0, 0);
    lowering->program->initializing = false;
    return status;
}

qx_status qx_lower_call(qx_lowering *lowering, const qx_node *node)
{
    switch (node->op->calls) {
    case QX_CALLS_ONCE:
        return lower_once(lowering, node);
    case QX_CALLS_COMPOSITE:
        return lower_inline(lowering, node, 0, 0);
    case QX_CALLS_NOTHING:
        break;
    }
    return QX_OK;
}
