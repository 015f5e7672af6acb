#include "compiler/lower.h"

#include "base/limits.h"
#include "compiler/passes/fold.h"

static qx_operand external(qx_program *program, const qx_tensor *tensor, size_t number)
{
    return qx_program_buffer(
        program,
        (qx_buffer){.kind = QX_BUFFER_EXTERNAL, .bytes = qx_tensor_bytes(tensor), .place = number});
}

static void copy_bytes(qx_program *program, const qx_tensor *tensor, qx_operand to, qx_operand from)
{
    qx_shape bytes = {.rank = 1, .dims = {qx_tensor_bytes(tensor)}};
    qx_view out = qx_dense_view(QX_UINT8, &bytes, to), in = qx_dense_view(QX_UINT8, &bytes, from);
    qx_emit_copy(program, &out, &in);
}

static qx_operand duplicate(qx_program *program, const qx_tensor *tensor, qx_operand from)
{
    qx_operand copy = qx_program_temporary(program, qx_tensor_bytes(tensor));
    copy_bytes(program, tensor, copy, from);
    return copy;
}

static qx_status expect_small(const qx_tensor *tensor, qx_message *why)
{
    if (qx_tensor_bytes(tensor) > QX_MOST_TENSOR_BYTES)
        return QX_FAIL(why, QX_UNSUPPORTED, "%s %s exceeds the limit of %d bytes in a tensor",
                       qx_type_name(tensor->type), qx_shape_text(&tensor->shape).text,
                       QX_MOST_TENSOR_BYTES);
    return QX_OK;
}

static qx_status expect_all_small(const qx_value *values, const qx_tensor_id *ids, size_t count,
                                  qx_message *why)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] != QX_NO_TENSOR)
            QX_TRY(expect_small(&values[ids[i]].tensor, why));
    return QX_OK;
}

static qx_status place_input(qx_plan *plan, qx_value *value, const qx_shape *shape, size_t index,
                             qx_message *why)
{
    qx_program *program = &plan->executable.program;
    qx_tensor *tensor = &value->tensor;
    size_t channels = tensor->channel_scales ? tensor->shape.dims[tensor->channel_axis] : 0;
    tensor->shape = *shape;
    QX_TRY(qx_tensor_check(tensor, why));
    QX_TRY(expect_small(tensor, why));
    if (tensor->channel_scales && shape->dims[tensor->channel_axis] != channels)
        return QX_FAIL(why, QX_INVALID, "its %zu scales do not fit shape %s", channels,
                       qx_shape_text(shape).text);
    value->placed = true;
    value->place = external(program, tensor, index);
    if (plan->keep_tensors)
        value->place = duplicate(program, tensor, value->place);
    return QX_OK;
}

/* Brings a tensor to an external: with no copy, if it has a buffer all to itself. */
static void deliver(qx_program *program, const qx_tensor *tensor, qx_operand place, size_t number)
{
    qx_buffer *buffer = &program->buffers[place.buffer];
    if (buffer->kind == QX_BUFFER_ARENA && buffer->bytes == qx_tensor_bytes(tensor)) {
        buffer->kind = QX_BUFFER_EXTERNAL;
        buffer->place = number;
    } else {
        copy_bytes(program, tensor, external(program, tensor, number), place);
    }
}

static uint64_t count_macs(const qx_program *program, size_t first_step)
{
    uint64_t macs = 0;
    for (size_t i = first_step; i < program->step_count; i++) {
        const qx_conv *c = &program->steps[i].primitive.conv;
        if (program->steps[i].primitive.kind == QX_PRIMITIVE_CONV)
            macs += (uint64_t)c->batch * c->y.out * c->x.out * c->channels * c->y.taps * c->x.taps *
                    c->depth;
    }
    return macs;
}

/* Gives a graph's constants and variable tensors their places. NULL if there is no memory. */
static qx_value *make_values(qx_program *program, const qx_graph *graph)
{
    program->fold_allowance = qx_size_add(program->fold_allowance,
                                          qx_size_mul(graph->constant_bytes, QX_FOLDING_PER_BYTE));
    qx_value *values = qx_program_alloc(program, graph->tensor_count, sizeof *values);
    for (size_t i = 0; values && i < graph->tensor_count; i++) {
        const qx_tensor_def *def = graph->tensors[i];
        values[i] = (qx_value){.tensor = def->tensor, .placed = def->data};
        if (def->data)
            values[i].place = qx_program_buffer(program, (qx_buffer){.kind = QX_BUFFER_CONSTANT,
                                                                     .bytes = def->data_bytes,
                                                                     .data = def->data,
                                                                     .lasting = true});
        qx_program_variable *variable =
            def->flags & QX_TENSOR_VARIABLE
                ? qx_program_add_variable(program, def->name, (int32_t)i)
                : NULL;
        if (variable) {
            qx_program_describe(program, variable, &def->tensor);
            values[i].place = variable->home;
            variable->old_value = external(program, &def->tensor, 0);
            copy_bytes(program, &def->tensor, variable->home, variable->old_value);
            values[i].placed = true;
        }
    }
    return values;
}

/* An output that is only a new name for state must be copied if it is to outlast a change: to a
 * variable tensor by a later node, or to a resource variable by a later run. */
static void detach_outputs(qx_plan *plan, const qx_node_def *def, qx_value *values)
{
    qx_program *program = &plan->executable.program;
    for (size_t i = 0; i < def->output_count; i++) {
        qx_value *out = &values[def->outputs[i]];
        const qx_program_variable *variable = qx_program_variable_at(program, out->place);
        if (variable && out->tensor.type != QX_OPAQUE && (variable->id >= 0 || plan->keep_tensors))
            out->place = duplicate(program, &out->tensor, out->place);
    }
}

static qx_status fail_to_fold(qx_message *why)
{
    return QX_FAIL(why, QX_UNSUPPORTED,
                   "computing its constants exceeds the limit on the work done while loading");
}

/* The graph's check assumed that these inputs would be known by now. That holds only if the steps
 * that compute them were folded. */
static qx_status expect_folded(const qx_node *node)
{
    for (size_t i = 0; i < node->def->input_count && node->op->known_inputs >> i; i++)
        if (node->op->known_inputs >> i & 1 && qx_input(node, i) &&
            qx_tensor_bytes(qx_input(node, i)) &&
            !qx_program_is_constant(node->program, qx_input_value(node, i)->place))
            return fail_to_fold(node->why);
    return QX_OK;
}

static qx_status lower_nodes(qx_plan *plan, const qx_graph *graph, qx_value *values,
                             qx_message *why);

/* CALL_ONCE's subgraph reads only constants, so all its steps are folded. */
static qx_status lower_called(qx_plan *plan, const qx_graph *called, qx_message *why)
{
    qx_program *program = &plan->executable.program;
    qx_value *values = make_values(program, called);
    program->initializing = true;
    qx_status status =
        values ? lower_nodes(plan, called, values, why) : qx_program_status(program, why);
    program->initializing = false;
    return status;
}

static qx_status lower_node(qx_plan *plan, const qx_graph *graph, qx_value *values, size_t index,
                            qx_message *why)
{
    qx_program *program = &plan->executable.program;
    const qx_node_def *def = graph->nodes[index];
    uint64_t macs = UINT64_MAX;
    qx_node node = {.op = qx_op_find(def->op),
                    .def = def,
                    .why = why,
                    .values = values,
                    .program = program,
                    .arithmetic = qx_arithmetic_of(plan->reference),
                    .macs = &macs};
    size_t first_step = program->step_count;
    QX_TRY(qx_program_status(program, why));
    QX_TRY(expect_all_small(values, def->inputs, def->input_count, why));
    if (program->postponed)
        QX_TRY(expect_folded(&node));
    if (!program->initializing)
        program->node = index;
    if (def->subgraph_count)
        QX_TRY(lower_called(plan, def->subgraphs[0], why));
    qx_status status = node.op->lower(&node);
    QX_TRY(qx_program_status(program, why));
    QX_TRY(status);
    QX_TRY(expect_all_small(values, def->outputs, def->output_count, why));
    detach_outputs(plan, def, values);
    if (!program->initializing)
        plan->macs[index] = macs == UINT64_MAX ? count_macs(program, first_step) : macs;
    QX_TRY(qx_fold(program, first_step, why));
    if (program->initializing && program->postponed && program->step_count > first_step)
        return fail_to_fold(why);
    return QX_OK;
}

static qx_status lower_nodes(qx_plan *plan, const qx_graph *graph, qx_value *values,
                             qx_message *why)
{
    for (size_t i = 0; i < graph->node_count; i++) {
        qx_status status = lower_node(plan, graph, values, i, why);
        if (status != QX_OK) {
            qx_message_locate(why, "operator %zu, %s", i, graph->nodes[i]->op);
            return status;
        }
    }
    return QX_OK;
}

/* Numbers the variables' externals, and stores the last value of each resource variable that was
 * assigned. A handle that nothing used is dropped. */
static void place_variables(qx_program *program, size_t first_external)
{
    size_t count = 0;
    for (size_t i = 0; i < program->variable_count; i++) {
        qx_program_variable variable = program->variables[i];
        program->buffers[variable.home.buffer].variable = 0;
        if (variable.tensor.type == QX_NO_TYPE)
            continue;
        size_t old_number = first_external + 2 * count, new_number = old_number + 1;
        bool is_resource = variable.id == QX_NO_TENSOR;
        variable.assigned = !is_resource || variable.value.buffer != variable.home.buffer;
        if (is_resource) {
            program->buffers[variable.home.buffer].place = old_number;
            if (variable.assigned)
                deliver(program, &variable.tensor, variable.value, new_number);
        } else {
            program->buffers[variable.old_value.buffer].place = old_number;
            program->buffers[variable.home.buffer].place = new_number;
        }
        program->variables[count++] = variable;
        program->buffers[variable.home.buffer].variable = count;
    }
    program->variable_count = count;
}

static void keep_all(qx_plan *plan, const qx_graph *graph)
{
    qx_program *program = &plan->executable.program;
    for (size_t i = 0; i < program->variable_count; i++) {
        const qx_program_variable *variable = &program->variables[i];
        if (variable->id >= 0)
            plan->values[variable->id].place =
                duplicate(program, &variable->tensor, variable->home);
    }
    for (size_t i = 0; i < program->buffer_count; i++)
        if (program->buffers[i].kind == QX_BUFFER_ARENA)
            program->buffers[i].kind = QX_BUFFER_KEPT;
    for (size_t i = 0; i < graph->tensor_count && !program->failed; i++)
        qx_program_values(program, plan->values[i].place); /* so that constants can be read too */
}

qx_status qx_lower_graph(qx_plan *plan, const qx_graph *graph, const qx_plan_key *key,
                         qx_message *why)
{
    qx_program *program = &plan->executable.program;
    program->fold_allowance = QX_FOLDING_BASE;
    plan->values = make_values(program, graph);
    plan->macs = qx_program_alloc(program, graph->node_count, sizeof *plan->macs);
    QX_TRY(qx_program_status(program, why));
    if (!plan->values || !plan->macs)
        return QX_FAIL_MEMORY(why);

    for (size_t i = 0; i < graph->inputs.count; i++) {
        qx_status status = place_input(plan, &plan->values[graph->inputs.ids[i]],
                                       qx_key_input_shape(key, graph, i), i, why);
        if (status != QX_OK) {
            qx_message_locate(why, "input %zu", i);
            return status;
        }
    }
    return lower_nodes(plan, graph, plan->values, why);
}

void qx_place_results(qx_plan *plan, const qx_graph *graph)
{
    qx_program *program = &plan->executable.program;
    program->node = QX_NO_NODE;
    if (plan->keep_tensors)
        keep_all(plan, graph);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const qx_value *output = &plan->values[graph->outputs.ids[i]];
        deliver(program, &output->tensor, output->place, graph->inputs.count + i);
    }
    place_variables(program, graph->inputs.count + graph->outputs.count);
}
