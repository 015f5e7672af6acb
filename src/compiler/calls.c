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

qx_status qx_lower_subgraph(qx_lowering *lowering, const qx_node *node, size_t index,
                            const qx_value *arguments, struct qx_loop *loop, qx_scope *scope)
{
    const qx_graph *called = node->def->subgraphs[index];
    QX_TRY(qx_open_scope(lowering, called, scope));
    scope->loop = loop;
    qx_status status = QX_OK;
    for (size_t i = 0; status == QX_OK && i < called->inputs.count; i++)
        status = qx_bind_value(&scope->values[called->inputs.ids[i]], &arguments[i], node->why);
    if (status == QX_OK)
        status = qx_lower_nodes(scope);
    if (status != QX_OK)
        qx_message_locate(node->why, "%s", qx_subgraph_role(node->op->calls, index));
    return status;
}

static qx_value *copy_inputs(const qx_node *node)
{
    qx_value *values = qx_program_alloc(node->program, node->def->input_count, sizeof *values);
    for (size_t i = 0; values && i < node->def->input_count; i++)
        values[i] = *qx_input_value(node, i);
    return values;
}

qx_status qx_read_condition(const qx_node *node, const qx_value *condition, const uint8_t **known)
{
    if (qx_shape_elements(&condition->tensor.shape) != 1)
        return QX_FAIL(node->why, QX_INVALID, "the condition has shape %s, expected one element",
                       qx_shape_text(&condition->tensor.shape).text);
    *known = qx_program_values(node->program, condition->place);
    return QX_OK;
}

/* A condition may be in the caller's memory on a device, which the host cannot always read. */
void qx_emit_test(qx_program *program, qx_step_kind kind, const qx_value *condition)
{
    qx_operand flag = qx_program_temporary(program, sizeof(bool));
    qx_emit_bytes(program, flag, condition->place, sizeof(bool));
    qx_program_control(program, kind, flag);
}

qx_blocks qx_begin_blocks(const qx_node *node)
{
    qx_program *program = node->program;
    qx_blocks blocks = {.first_step = program->step_count};
    for (size_t i = 0; i < node->def->subgraph_count && !program->variables_in_cells; i++)
        blocks.owns_cells = program->variables_in_cells =
            node->def->subgraphs[i]->assigns_variables;
    return blocks;
}

void qx_end_blocks(qx_program *program, qx_blocks blocks)
{
    if (!blocks.owns_cells)
        return;
    size_t first_copy = program->step_count;
    for (size_t i = 0; i < program->variable_count; i++) {
        qx_program_variable *variable = &program->variables[i];
        if (!variable->cell.buffer)
            continue;
        qx_emit_bytes(program, variable->cell, variable->value, qx_tensor_bytes(&variable->tensor));
        variable->value = variable->cell;
        variable->cell = (qx_operand){0};
    }
    qx_program_hoist(program, first_copy, blocks.first_step);
    program->variables_in_cells = false;
}

/* The subgraph's steps take the node's place, and its tensors are new names for the caller's. */
static qx_status lower_inline(qx_lowering *lowering, const qx_node *node, size_t index,
                              const qx_value *arguments)
{
    qx_scope scope;
    QX_TRY(qx_lower_subgraph(lowering, node, index, arguments, NULL, &scope));
    for (size_t i = 0; i < node->def->output_count; i++)
        QX_TRY(qx_bind_value(&node->values[node->def->outputs[i]], qx_result_of(&scope, i),
                             node->why));
    return QX_OK;
}

/* Brings a branch's result to output `index` of its IF. The first branch places that. */
static qx_status join_result(const qx_node *node, size_t index, const qx_value *result)
{
    qx_value *out = &node->values[node->def->outputs[index]];
    bool is_handle = out->tensor.type == QX_OPAQUE;
    if (!out->placed) {
        QX_TRY(qx_bind_value(out, result, node->why));
        if (!is_handle)
            out->place = qx_program_rewritable(node->program, qx_tensor_bytes(&out->tensor));
    }
    if (is_handle && out->place.buffer != result->place.buffer)
        return QX_FAIL(node->why, QX_UNSUPPORTED,
                       "its branches give output %zu the handles of different variables", index);
    if (!qx_shape_equal(&out->tensor.shape, &result->tensor.shape))
        return QX_FAIL(node->why, QX_UNSUPPORTED,
                       "its branches give output %zu the shapes %s and %s, but a shape cannot "
                       "depend on a condition that is known only when the model runs",
                       index, qx_shape_text(&out->tensor.shape).text,
                       qx_shape_text(&result->tensor.shape).text);
    if (!is_handle)
        qx_emit_bytes(node->program, out->place, result->place, qx_tensor_bytes(&out->tensor));
    return QX_OK;
}

static qx_status lower_branches(qx_lowering *lowering, const qx_node *node,
                                const qx_value *arguments)
{
    static const qx_step_kind ends[] = {QX_STEP_ELSE, QX_STEP_END};
    qx_emit_test(node->program, QX_STEP_IF, qx_input_value(node, 0));
    for (size_t branch = 0; branch < QX_COUNT(ends); branch++) {
        qx_scope scope;
        QX_TRY(qx_lower_subgraph(lowering, node, branch, arguments, NULL, &scope));
        for (size_t i = 0; i < node->def->output_count; i++)
            QX_TRY(join_result(node, i, qx_result_of(&scope, i)));
        qx_program_control(node->program, ends[branch], (qx_operand){0});
    }
    return QX_OK;
}

static qx_status lower_if(qx_lowering *lowering, const qx_node *node, const qx_value *inputs)
{
    const uint8_t *known = NULL;
    QX_TRY(qx_read_condition(node, &inputs[0], &known));
    if (known)
        return lower_inline(lowering, node, *known ? 0 : 1, inputs + 1);
    qx_blocks blocks = qx_begin_blocks(node);
    qx_status status = lower_branches(lowering, node, inputs + 1);
    qx_end_blocks(node->program, blocks);
    return status;
}

/* CALL_ONCE's subgraph reads only constants, so all its steps are folded. What it leaves is the
 * first values of variables. */
static qx_status lower_once(qx_lowering *lowering, const qx_node *node, const qx_value *inputs)
{
    lowering->program->initializing = true;
    qx_status status = lower_inline(lowering, node, 0, inputs);
    lowering->program->initializing = false;
    return status;
}

static qx_status lower_call(qx_lowering *lowering, const qx_node *node)
{
    qx_value *inputs = copy_inputs(node);
    if (!inputs)
        return QX_FAIL_MEMORY(node->why);
    switch (node->op->calls) {
    case QX_CALLS_ONCE:
        return lower_once(lowering, node, inputs);
    case QX_CALLS_COMPOSITE:
        return lower_inline(lowering, node, 0, inputs);
    case QX_CALLS_IF:
        return lower_if(lowering, node, inputs);
    case QX_CALLS_WHILE:
        return qx_lower_while(lowering, node, inputs);
    case QX_CALLS_NOTHING:
        break;
    }
    return QX_OK;
}

/* Gives a subgraph's variable tensors their first values, as the references do at each call. */
static void start_locals(qx_lowering *lowering, const qx_graph *graph)
{
    qx_program *program = lowering->program;
    qx_locals *locals = qx_program_alloc(program, 1, sizeof *locals);
    qx_operand *places = qx_program_alloc(program, graph->tensor_count, sizeof *places);
    if (!locals || !places)
        return;
    *locals = (qx_locals){.outer = lowering->locals, .graph = graph, .places = places};
    lowering->locals = locals;
    lowering->called_size += graph->tensor_count;
    for (size_t i = 0; i < graph->tensor_count; i++) {
        const qx_tensor *tensor = &graph->tensors[i]->tensor;
        if (!(graph->tensors[i]->flags & QX_TENSOR_VARIABLE))
            continue;
        places[i] = qx_program_buffer(program, (qx_buffer){.kind = QX_BUFFER_ARENA,
                                                           .bytes = qx_tensor_bytes(tensor),
                                                           .is_variable_tensor = true,
                                                           .rewritten = true});
        qx_view all = qx_view_of(tensor, places[i]);
        qx_emit_fill(program, &all, tensor->type == QX_INT8 ? tensor->zero_point : 0);
    }
}

const qx_operand *qx_find_locals(const qx_lowering *lowering, const qx_graph *graph)
{
    const qx_locals *locals = lowering->locals;
    while (locals->graph != graph)
        locals = locals->outer;
    return locals->places;
}

qx_status qx_lower_call(qx_lowering *lowering, const qx_node *node)
{
    const qx_locals *outer = lowering->locals;
    for (size_t i = 0; i < node->def->subgraph_count; i++)
        if (node->def->subgraphs[i]->has_variable_tensors)
            start_locals(lowering, node->def->subgraphs[i]);
    qx_status status = lower_call(lowering, node);
    lowering->locals = outer;
    return status;
}
