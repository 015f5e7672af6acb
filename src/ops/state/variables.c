/* Resource variables. A handle's place is its variable's home. Reading and assigning only pass a
 * place along, and the plan stores each variable's last value when the run ends.
 *
 * That cannot work in a branch or a loop that assigns, where the last value is known only in a run.
 * There a variable has a buffer of its own, its cell, which reading and assigning copy. The
 * compiler fills the cell before the block, and makes it the variable's value afterwards. */
#include "ops/constant.h"
#include "ops/op.h"

static qx_status check_handle(const qx_node *node)
{
    if (!node->def->variable)
        return QX_FAIL(node->why, QX_INVALID, "it names no variable");
    return qx_expect_type(qx_output(node), QX_TYPE_BIT(QX_OPAQUE), "output", node->why);
}

static qx_status lower_handle(const qx_node *node)
{
    qx_program *program = node->program;
    const qx_program_variable *variable = NULL;
    for (size_t i = 0; i < program->variable_count; i++)
        if (!program->variables[i].def && !strcmp(program->variables[i].name, node->def->variable))
            variable = &program->variables[i];
    if (!variable)
        variable = qx_program_add_variable(program, node->def->variable, QX_NO_TENSOR);
    if (!variable)
        return QX_FAIL_MEMORY(node->why);
    return qx_alias_output(node, &qx_output(node)->shape, variable->home);
}

static qx_status check_access(const qx_node *node)
{
    const qx_tensor *value = node->def->output_count ? qx_output(node) : qx_input(node, 1);
    QX_TRY(qx_expect_type(qx_input(node, 0), QX_TYPE_BIT(QX_OPAQUE), "the handle", node->why));
    if (!qx_type_size(value->type))
        return QX_FAIL(node->why, QX_UNSUPPORTED, "the value is %s", qx_type_name(value->type));
    return QX_OK;
}

/* The first value that a variable meets gives it its type and shape. */
static qx_status find_variable(const qx_node *node, const qx_tensor *value,
                               qx_program_variable **found)
{
    qx_program_variable *variable = qx_program_variable_at(node->program, qx_input_place(node, 0));
    if (!variable || variable->def)
        return QX_FAIL(node->why, QX_UNSUPPORTED, "the handle does not come from VAR_HANDLE");
    if (variable->tensor.type == QX_NO_TYPE)
        qx_program_describe(node->program, variable, value);
    if (variable->tensor.type != value->type)
        return QX_FAIL(node->why, QX_INVALID, "the value is %s, but variable \"%s\" is %s",
                       qx_type_name(value->type), variable->name,
                       qx_type_name(variable->tensor.type));
    if (node->program->initializing && variable->used)
        return QX_FAIL(node->why, QX_UNSUPPORTED, "variable \"%s\" is used before CALL_ONCE",
                       variable->name);
    *found = variable;
    return QX_OK;
}

static qx_operand cell_of(qx_program *program, qx_program_variable *variable)
{
    if (!variable->cell.buffer)
        variable->cell = qx_program_rewritable(program, qx_tensor_bytes(&variable->tensor));
    return variable->cell;
}

static qx_status lower_read(const qx_node *node)
{
    qx_program *program = node->program;
    qx_program_variable *variable = NULL;
    QX_TRY(find_variable(node, qx_output(node), &variable));
    variable->used = !program->initializing;
    if (program->variables_in_cells) {
        qx_view out;
        QX_TRY(qx_place_output(node, &variable->tensor.shape, &out));
        qx_emit_bytes(program, out.place, cell_of(program, variable),
                      qx_tensor_bytes(&variable->tensor));
        return QX_OK;
    }
    if (variable->used)
        return qx_alias_output(node, &variable->tensor.shape, variable->value);
    if (!variable->initial)
        return QX_FAIL(node->why, QX_INVALID, "variable \"%s\" has no value yet", variable->name);
    qx_operand initial =
        qx_constant_at(program, variable->initial, qx_tensor_bytes(&variable->tensor));
    return qx_alias_output(node, &variable->tensor.shape, initial);
}

static qx_status lower_assign(const qx_node *node)
{
    const qx_value *value = qx_input_value(node, 1);
    qx_program_variable *variable = NULL;
    QX_TRY(find_variable(node, &value->tensor, &variable));
    if (!qx_shape_equal(&variable->tensor.shape, &value->tensor.shape)) {
        if (variable->used)
            return QX_FAIL(node->why, QX_UNSUPPORTED,
                           "variable \"%s\" would change shape from %s to %s", variable->name,
                           qx_shape_text(&variable->tensor.shape).text,
                           qx_shape_text(&value->tensor.shape).text);
        qx_program_describe(node->program, variable, &value->tensor);
    }
    variable->used = !node->program->initializing;
    if (node->program->variables_in_cells)
        qx_emit_bytes(node->program, cell_of(node->program, variable), value->place,
                      qx_tensor_bytes(&value->tensor));
    else if (variable->used)
        variable->value = value->place;
    else
        variable->initial = qx_program_values(node->program, value->place);
    return QX_OK;
}

const qx_op_def qx_op_var_handle = {
    .name = "VAR_HANDLE",
    .check = check_handle,
    .lower = lower_handle,
};

const qx_op_def qx_op_read_variable = {
    .name = "READ_VARIABLE",
    .required_inputs = 1,
    .most_inputs = 1,
    .check = check_access,
    .lower = lower_read,
};

const qx_op_def qx_op_assign_variable = {
    .name = "ASSIGN_VARIABLE",
    .required_inputs = 2,
    .most_inputs = 2,
    .outputs = QX_NO_OUTPUTS,
    .check = check_access,
    .lower = lower_assign,
};
