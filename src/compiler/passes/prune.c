/* Drops the steps whose results reach no external or kept buffer. */
#include "compiler/passes/passes.h"

qx_status qx_prune(qx_program *program, const qx_pass_options *options, qx_message *why)
{
    (void)options;
    if (!program->step_count)
        return QX_OK;
    bool *is_read =
        qx_alloc_zeroed(program->memory.allocator, program->buffer_count, sizeof *is_read);
    if (!is_read)
        return QX_FAIL_MEMORY(why);

    /* Going backwards, the steps that stay gather at the end of the array. */
    size_t first = program->step_count;
    for (size_t i = program->step_count; i-- > 0;) {
        const qx_operand *operands = program->steps[i].operands;
        size_t written = operands[QX_OPERAND_OUTPUT].buffer;
        if (program->buffers[written].kind == QX_BUFFER_ARENA && !is_read[written])
            continue;
        for (size_t k = QX_OPERAND_INPUT; k < QX_MAX_OPERANDS; k++)
            is_read[operands[k].buffer] = true;
        program->steps[--first] = program->steps[i];
    }
    program->step_count -= first;
    memmove(program->steps, program->steps + first, program->step_count * sizeof *program->steps);
    qx_free(program->memory.allocator, is_read);
    return QX_OK;
}
