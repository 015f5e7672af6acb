#include "ops/routine.h"

void qx_add_routine(qx_program *program, qx_routine routine,
                    const qx_operand operands[QX_MAX_OPERANDS])
{
    qx_step step = {.primitive = {.kind = QX_PRIMITIVE_ROUTINE, .routine = routine}};
    memcpy(step.operands, operands, sizeof step.operands);
    void *args = qx_program_alloc(program, routine.args_bytes, 1);
    if (args)
        step.primitive.routine.args = memcpy(args, routine.args, routine.args_bytes);
    qx_program_add(program, &step);
}

qx_status qx_emit_routine(const qx_node *node, qx_routine routine,
                          const qx_operand operands[QX_MAX_OPERANDS])
{
    size_t largest = qx_size_mul(routine.rows, routine.cols);
    if (!largest)
        return QX_OK;
    for (size_t k = 0; k < QX_MAX_OPERANDS; k++)
        if (operands[k].buffer)
            largest = qx_max(largest, node->program->buffers[operands[k].buffer].bytes);
    if (largest > INT32_MAX)
        return QX_FAIL(node->why, QX_UNSUPPORTED, "this operator takes no tensor of 2 GiB or more");
    qx_add_routine(node->program, routine, operands);
    return QX_OK;
}

qx_status qx_emit_screen(const qx_node *node, const qx_view *values, qx_screen_args rule,
                         const char *cause)
{
    qx_program *program = node->program;
    rule.count = (uint32_t)qx_min(qx_shape_elements(&values->shape), INT32_MAX);
    rule.type = values->type;
    rule.period += !rule.period;
    const uint8_t *known = qx_program_values(program, values->place);
    if (!known && rule.count)
        return qx_emit_routine(node, (qx_routine){QX_ROUTINE(screen, &rule), .rows = 1, .cols = 1},
                               QX_OPERANDS(qx_program_fault(program, cause), values->place));
    uint8_t bad = 0;
    qx_screen_routine(&rule, (qx_span){.out = &bad, .in = {known}});
    return bad ? QX_FAIL(node->why, QX_INVALID, "%s", cause) : QX_OK;
}
