#include "compiler/passes/fold.h"

#include "compiler/executable.h"

static qx_status run_on_host(const qx_program *program, const qx_step *step, qx_backend *host,
                             qx_message *why)
{
    void *prepared = NULL;
    size_t scratch_bytes = 0;
    QX_TRY(qx_step_prepare(program, step, host, &prepared, &scratch_bytes, why));
    qx_address operands[QX_MAX_OPERANDS],
        scratch = {qx_alloc(program->memory.allocator, scratch_bytes), 0};
    for (size_t k = 0; k < QX_MAX_OPERANDS; k++)
        operands[k] = (qx_address){(void *)qx_program_data(program, step->operands[k]), 0};
    qx_status status =
        scratch.base ? host->launch(host, prepared, operands, scratch, why) : QX_FAIL_MEMORY(why);
    qx_free(program->memory.allocator, scratch.base);
    host->release(host, prepared);
    return status;
}

static bool reads_only_constants(const qx_program *program, const qx_step *step)
{
    for (size_t k = 1; k < QX_MAX_OPERANDS; k++)
        if (program->buffers[step->operands[k].buffer].kind != QX_BUFFER_CONSTANT)
            return false;
    return true;
}

static bool can_afford(qx_program *program, size_t first, size_t end, size_t bytes)
{
    size_t work = bytes;
    for (size_t i = first; i < end; i++)
        work = qx_size_add(work, qx_primitive_work(&program->steps[i].primitive));
    if (work > program->fold_allowance) {
        program->postponed = true;
        return false;
    }
    if (program->fold_allowance != SIZE_MAX)
        program->fold_allowance -= work;
    return true;
}

/* The steps that first fill a buffer follow one another, and are folded together or not at all. */
qx_status qx_fold(qx_program *program, size_t first_step, qx_backend *host, qx_message *why)
{
    QX_TRY(qx_program_status(program, why));
    size_t kept = first_step;
    for (size_t first = first_step, end = first; first < program->step_count && !program->failed;
         first = end) {
        size_t written = program->steps[first].operands[0].buffer;
        qx_buffer *buffer = &program->buffers[written];
        if (buffer->kind == QX_BUFFER_CONSTANT) { /* only a repeat of a folded step may say so */
            const qx_step *step = &program->steps[first];
            if (!step->series || !reads_only_constants(program, step))
                return QX_FAIL(why, QX_UNSUPPORTED, "it would change a constant");
            end++;
            continue;
        }
        bool foldable = buffer->kind == QX_BUFFER_ARENA;
        for (; end < program->step_count && program->steps[end].operands[0].buffer == written;
             end++)
            foldable = foldable && !program->steps[end].varies &&
                       reads_only_constants(program, &program->steps[end]);
        foldable = foldable && can_afford(program, first, end, buffer->bytes);
        if (foldable) {
            buffer->kind = QX_BUFFER_CONSTANT;
            buffer->data = qx_program_alloc(program, buffer->bytes, 1);
        }
        for (size_t i = first; i < end && !program->failed; i++) {
            if (foldable)
                QX_TRY(run_on_host(program, &program->steps[i], host, why));
            else
                program->steps[kept++] = program->steps[i];
        }
    }
    program->step_count = kept;
    return qx_program_status(program, why);
}
