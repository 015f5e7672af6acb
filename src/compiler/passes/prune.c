/* Drops the steps whose results reach no external or kept buffer. */
#include "compiler/passes/passes.h"

/* A loop's values can feed one another in a chain of any length, and each round of marking follows
 * one link. Real chains are short, so after this many rounds all such values are kept. */
enum { MOST_ROUNDS = 8 };

static bool is_needed(const qx_program *program, const qx_step *step, const bool *is_read)
{
    size_t written = step->operands[QX_OPERAND_OUTPUT].buffer;
    return step->kind != QX_STEP_LAUNCH || program->buffers[written].kind != QX_BUFFER_ARENA ||
           is_read[written];
}

/* Marks the inputs of the steps that are needed, going backwards. True if it marked a buffer that a
 * later step may write, for the next iteration. */
static bool mark_inputs(const qx_program *program, bool *is_read)
{
    bool needs_round = false;
    for (size_t i = program->step_count; i-- > 0;) {
        if (!is_needed(program, &program->steps[i], is_read))
            continue;
        for (size_t k = QX_OPERAND_INPUT; k < QX_MAX_OPERANDS; k++) {
            size_t read = program->steps[i].operands[k].buffer;
            needs_round |= !is_read[read] && program->buffers[read].rewritten;
            is_read[read] = true;
        }
    }
    return needs_round;
}

qx_status qx_prune(qx_program *program, const qx_pass_options *options, qx_message *why)
{
    (void)options;
    if (!program->step_count)
        return QX_OK;
    bool *is_read =
        qx_alloc_zeroed(program->memory.allocator, program->buffer_count, sizeof *is_read);
    if (!is_read)
        return QX_FAIL_MEMORY(why);

    for (size_t round = 1; mark_inputs(program, is_read); round++)
        for (size_t b = 0; round == MOST_ROUNDS && b < program->buffer_count; b++)
            is_read[b] |= program->buffers[b].rewritten;

    size_t kept = 0;
    for (size_t i = 0; i < program->step_count; i++)
        if (is_needed(program, &program->steps[i], is_read))
            program->steps[kept++] = program->steps[i];
    program->step_count = kept;
    qx_free(program->memory.allocator, is_read);
    return QX_OK;
}
