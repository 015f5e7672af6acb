#include "compiler/device.h"

enum {
    MOST_ARENA_BYTES = 1 << 30,   /* in a chunk, since kernels index with 32 bits */
    MOST_COPIED_BYTES = 64 << 20, /* in a chunk, which bounds the pinned memory */
    LEAST_COPIED_BYTES = 4 << 20, /* in a chunk that is large enough to fill a GPU */
    OVERLAPPING_CHUNKS = 4        /* which hide most of the copies behind launches */
};

static size_t external_bytes(const qx_program *program)
{
    size_t bytes = 0;
    for (size_t b = 0; b < program->buffer_count; b++)
        if (program->buffers[b].kind == QX_BUFFER_EXTERNAL)
            bytes = qx_size_add(bytes, program->buffers[b].bytes);
    return bytes;
}

/* A chunk leaves half of the largest allocation for scratch. */
static size_t count_chunks(const qx_executable *executable, size_t sample_arena_bytes)
{
    size_t copied = external_bytes(&executable->program), batch = qx_max(1, executable->batch);
    if (executable->reads_back) /* so that each sample can go its own way */
        return batch;
    size_t room = qx_min(executable->backend->device->buffer_bytes / 2, MOST_ARENA_BYTES);
    size_t fit = room / qx_max(1, qx_max(copied, sample_arena_bytes));
    size_t chunks = fit ? qx_div_up(batch, fit) : batch;
    if (executable->whole_batch)
        return chunks;
    size_t total = qx_size_mul(copied, batch);
    chunks = qx_max(chunks, qx_min(OVERLAPPING_CHUNKS, total / LEAST_COPIED_BYTES));
    return qx_max(chunks, qx_div_up(total, MOST_COPIED_BYTES));
}

void qx_device_size_chunks(qx_executable *executable, size_t sample_arena_bytes)
{
    qx_program *program = &executable->program;
    size_t chunks = qx_max(1, count_chunks(executable, sample_arena_bytes));
    executable->samples = qx_div_up(qx_max(1, executable->batch), chunks);
    for (size_t i = 0; i < program->step_count; i++) {
        qx_step *step = &program->steps[i];
        step->primitive.samples = executable->samples;
        for (size_t k = 0; k < QX_MAX_OPERANDS; k++) {
            const qx_buffer *buffer = &program->buffers[step->operands[k].buffer];
            size_t start = buffer->kind == QX_BUFFER_EXTERNAL ? QX_EXTERNAL_ALIGNMENT : 0;
            step->primitive.alignments[k] =
                qx_alignment_of(start | step->operands[k].offset | (size_t)step->advance[k]);
            step->primitive.sample_strides[k] =
                buffer->kind == QX_BUFFER_CONSTANT ? 0 : buffer->bytes;
        }
    }
}
