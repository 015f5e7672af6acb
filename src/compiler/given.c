#include "compiler/given.h"

#include "ops/constant.h"
#include "ops/elementwise/function.h"
#include "ops/routine.h"

static bool decides_shape(const qx_plan_key *key, size_t input)
{
    return key->shape_inputs && key->shape_inputs[input];
}

static const void *given_value(const qx_plan_key *key, size_t input)
{
    return key->input_values ? key->input_values[input] : NULL;
}

static qx_status fix_input(qx_plan *plan, qx_value *value, const void *given, size_t index,
                           qx_message *why)
{
    qx_program *program = &plan->executable.program;
    qx_shape bytes = {.rank = 1, .dims = {qx_tensor_bytes(&value->tensor)}};
    if (!bytes.dims[0])
        return QX_OK;
    if (!given)
        return QX_FAIL(why, QX_INVALID,
                       "the value of input %zu decides a shape, and no value was given", index);
    void *copy = qx_program_alloc(program, bytes.dims[0], 1);
    qx_message *cause = qx_program_alloc(program, 1, sizeof *cause);
    if (!copy || !cause)
        return qx_program_status(program, why);
    plan->input_values[index] = memcpy(copy, given, bytes.dims[0]);
    qx_message_set(cause,
                   "input %zu decides a shape, so every sample and run of a session needs the "
                   "value that it was made for",
                   index);

    qx_view input = qx_dense_view(QX_UINT8, &bytes, value->place);
    value->place = qx_constant_at(program, copy, bytes.dims[0]);
    qx_view fixed = qx_dense_view(QX_UINT8, &bytes, value->place);
    return qx_emit_refusal(&(qx_node){.program = program, .why = why}, &input,
                           QX_IS_LESS | QX_IS_GREATER, &fixed, cause->text);
}

qx_status qx_fix_shape_inputs(qx_plan *plan, const qx_graph *graph, const qx_plan_key *key,
                              qx_message *why)
{
    qx_program *program = &plan->executable.program;
    if (!key->shape_inputs)
        return QX_OK;
    plan->input_values =
        (const void **)qx_program_alloc(program, graph->inputs.count, sizeof(void *));
    for (size_t i = 0; plan->input_values && i < graph->inputs.count; i++) {
        plan->input_values[i] = NULL;
        if (decides_shape(key, i))
            QX_TRY(
                fix_input(plan, &plan->values[graph->inputs.ids[i]], given_value(key, i), i, why));
    }
    return qx_program_status(program, why);
}

bool qx_same_shape_inputs(const qx_plan *plan, const qx_graph *graph, const qx_plan_key *key)
{
    for (size_t i = 0; plan->input_values && i < graph->inputs.count; i++) {
        const void *own = plan->input_values[i], *given = given_value(key, i);
        size_t bytes = qx_tensor_bytes(&plan->values[graph->inputs.ids[i]].tensor);
        if (own && (!given || memcmp(own, given, bytes) != 0))
            return false;
    }
    return true;
}
