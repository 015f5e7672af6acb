#include "compiler/passes/fold.h"

#include "primitives/constants.h"

/* As qx_primitive_work() counts it. Less is done again sooner than it is found in the store. */
enum { LEAST_DEFERRED_WORK = 8192 };

static bool reads_only_constants(const qx_program *program, const qx_step *step)
{
    for (size_t k = 1; k < QX_MAX_OPERANDS; k++)
        if (program->buffers[step->operands[k].buffer].kind != QX_BUFFER_CONSTANT)
            return false;
    return true;
}

static size_t work_of(const qx_program *program, const qx_step *steps, size_t count)
{
    size_t work = program->buffers[steps->operands[QX_OPERAND_OUTPUT].buffer].bytes;
    for (size_t i = 0; i < count; i++)
        work = qx_size_add(work, qx_primitive_work(&steps[i].primitive));
    return work;
}

static bool can_afford(qx_program *program, size_t work)
{
    if (work > program->fold_allowance) {
        program->postponed = true;
        return false;
    }
    if (program->fold_allowance != SIZE_MAX)
        program->fold_allowance -= work;
    return true;
}

/* A small result is deferred too if it reads a deferred constant, which it would otherwise force.
 */
static bool should_defer(const qx_program *program, const qx_step *steps, size_t count)
{
    bool costly = work_of(program, steps, count) >= LEAST_DEFERRED_WORK;
    for (size_t i = 0; i < count; i++) {
        if (!qx_can_defer(&steps[i].primitive))
            return false;
        for (size_t k = QX_OPERAND_INPUT; k < QX_MAX_OPERANDS; k++) {
            const qx_constant *input = program->buffers[steps[i].operands[k].buffer].constant;
            costly = costly || (input && input->steps);
        }
    }
    return costly && program->store;
}

static qx_status run_now(qx_program *program, const qx_step *step, qx_message *why)
{
    const void *operands[QX_MAX_OPERANDS];
    for (size_t k = 0; k < QX_MAX_OPERANDS; k++) {
        qx_constant *constant = program->buffers[step->operands[k].buffer].constant;
        if (constant)
            QX_TRY(qx_constant_compute(program, constant, why));
        operands[k] = qx_program_data(program, step->operands[k]);
    }
    return qx_run_on_host(program, &step->primitive, operands, why);
}

/* Makes a constant of the buffer that these steps fill. */
static qx_status fold_steps(qx_program *program, const qx_step *steps, size_t count,
                            qx_message *why)
{
    if (should_defer(program, steps, count))
        return qx_defer(program, steps, count) ? QX_OK : QX_FAIL_MEMORY(why);
    if (!qx_program_table(program, steps->operands[QX_OPERAND_OUTPUT].buffer))
        return QX_FAIL_MEMORY(why);
    for (size_t i = 0; i < count; i++)
        QX_TRY(run_now(program, &steps[i], why));
    return QX_OK;
}

/* The steps that first fill a buffer follow one another, and are folded together or not at all. */
qx_status qx_fold(qx_program *program, size_t first_step, qx_message *why)
{
    QX_TRY(qx_program_status(program, why));
    size_t kept = first_step;
    for (size_t first = first_step, end = first; first < program->step_count && !program->failed;
         first = end) {
        if (program->steps[first].kind != QX_STEP_LAUNCH) {
            program->steps[kept++] = program->steps[end++];
            continue;
        }
        size_t written = program->steps[first].operands[0].buffer;
        qx_buffer *buffer = &program->buffers[written];
        if (buffer->kind == QX_BUFFER_CONSTANT) { /* only a repeat of a folded step may say so */
            const qx_step *step = &program->steps[first];
            if (!step->series || !reads_only_constants(program, step))
                return QX_FAIL(why, QX_UNSUPPORTED, "it would change a constant");
            end++;
            continue;
        }
        bool foldable = buffer->kind == QX_BUFFER_ARENA && !buffer->rewritten;
        for (; end < program->step_count && program->steps[end].operands[0].buffer == written;
             end++)
            foldable = foldable && !program->steps[end].varies &&
                       reads_only_constants(program, &program->steps[end]);
        const qx_step *steps = &program->steps[first];
        if (foldable && can_afford(program, work_of(program, steps, end - first))) {
            QX_TRY(fold_steps(program, steps, end - first, why));
            continue;
        }
        for (size_t i = first; i < end; i++)
            program->steps[kept++] = program->steps[i];
    }
    program->step_count = kept;
    qx_share_tables(program);
    return qx_program_status(program, why);
}
