#include "runtime/steps.h"

#include "base/machine.h"

static inline qx_address advance(qx_address address, size_t bytes)
{
    return (qx_address){.base = address.base, .offset = address.offset + bytes};
}

static inline qx_address locate(const qx_frame *frame, qx_operand operand)
{
    const qx_executable *executable = frame->executable;
    const qx_buffer *buffer = &executable->program.buffers[operand.buffer];
    switch (buffer->kind) {
    case QX_BUFFER_CONSTANT:
        return (qx_address){.base = executable->constants ? executable->constants[operand.buffer]
                                                          : (void *)buffer->data,
                            .offset = operand.offset};
    case QX_BUFFER_EXTERNAL:
        return advance(frame->externals[buffer->place],
                       frame->sample * buffer->bytes + operand.offset);
    case QX_BUFFER_ARENA:
    case QX_BUFFER_KEPT:
        break;
    }
    return advance(frame->arena, buffer->place + operand.offset);
}

qx_address qx_locate(const qx_frame *frame, qx_operand operand)
{
    return locate(frame, operand);
}

static inline qx_address locate_at(const qx_frame *frame, const qx_step *step, size_t k,
                                   size_t iteration)
{
    return advance(locate(frame, step->operands[k]), iteration * (size_t)step->advance[k]);
}

/* With `device_seconds`, waits for the device and adds the time that its kernels took. */
static inline qx_status launch(const qx_frame *frame, const qx_step *step,
                               const qx_prepared_step *ready, size_t iteration,
                               double *device_seconds, qx_message *why)
{
    qx_address operands[QX_MAX_OPERANDS];
    operands[QX_OPERAND_OUTPUT] = locate_at(frame, step, QX_OPERAND_OUTPUT, iteration);
    operands[QX_OPERAND_INPUT] = locate_at(frame, step, QX_OPERAND_INPUT, iteration);
    if (ready->copied_bytes) {
        enum { SHORT_COPY_BYTES = 4096 }; /* beyond which a launch costs little beside the copy */
        uint8_t *to = qx_host_pointer(operands[QX_OPERAND_OUTPUT]);
        const uint8_t *from = qx_host_pointer(operands[QX_OPERAND_INPUT]);
        if (to == from) /* an output that is updated in place */
            return QX_OK;
        if (ready->copied_bytes <= SHORT_COPY_BYTES) {
            memmove(to, from, ready->copied_bytes);
            return QX_OK;
        }
    }
    for (size_t k = QX_OPERAND_SECOND; k < QX_MAX_OPERANDS; k++)
        operands[k] =
            step->operands[k].buffer ? locate_at(frame, step, k, iteration) : (qx_address){0};

    qx_backend *backend = frame->executable->backend;
    qx_address scratch = advance(frame->arena, ready->scratch);
    if (device_seconds)
        return backend->device->time(backend, ready->prepared, operands, scratch, device_seconds,
                                     why);
    return backend->launch(backend, ready->prepared, operands, scratch, why);
}

/* Reads a condition or a fault flag. A device must first finish all that was launched. */
static qx_status read_flag(const qx_frame *frame, qx_operand flag, bool *is_set, qx_message *why)
{
    qx_backend *backend = frame->executable->backend;
    uint8_t byte = 0;
    if (qx_on_device(backend))
        QX_TRY(backend->device->read(backend, &byte, locate(frame, flag), 1, why));
    else
        byte = *qx_host_pointer(locate(frame, flag));
    *is_set = byte != 0;
    return QX_OK;
}

static qx_status check_fault(const qx_frame *frame, size_t index, qx_message *why)
{
    const qx_step *step = &frame->executable->program.steps[index];
    bool has_fault = false;
    QX_TRY(read_flag(frame, step->operands[QX_OPERAND_OUTPUT], &has_fault, why));
    return has_fault ? qx_executable_fault(frame->executable, index, why) : QX_OK;
}

/* One trip through the steps. */
typedef struct {
    const qx_frame *frame;
    qx_message *why;
    double last_time; /* for a profile: when the latest step ended */
    size_t queued;    /* about how many steps loops have launched since the host last waited */
    bool broke;       /* the block that just ended was left by a break */
} trip;

/* A long loop would otherwise fill a driver's memory with launches that cannot be cancelled. */
enum { MOST_QUEUED_STEPS = 1 << 15 };

static inline bool is_cancelled(const qx_frame *frame, size_t work)
{
    return frame->cancellation && qx_is_cancelled(frame->cancellation, !frame->on_worker, work);
}

static qx_status run_block(trip *run, size_t first, size_t end, size_t iteration);

static qx_status run_loop(trip *run, size_t index)
{
    const qx_executable *executable = run->frame->executable;
    qx_backend *backend = executable->backend;
    size_t count = executable->program.steps[index].count, end = executable->steps[index].block_end;
    for (size_t n = 0; (count == QX_ENDLESS || n < count) && !run->broke; n++) {
        if (is_cancelled(run->frame, 0)) /* the block may have no steps */
            return QX_FAIL_CANCELLED(run->why);
        QX_TRY(run_block(run, index + 1, end, n));
        run->queued += end - index;
        if (qx_on_device(backend) && run->queued > MOST_QUEUED_STEPS) {
            QX_TRY(backend->device->finish(backend, run->why));
            run->queued = 0;
        }
    }
    run->broke = false;
    return QX_OK;
}

/* Runs a control step, and moves *index to the last step that it covers. */
static qx_status run_control(trip *run, size_t *index)
{
    const qx_executable *executable = run->frame->executable;
    const qx_step *step = &executable->program.steps[*index];
    size_t start = *index, end = executable->steps[start].block_end;
    bool holds = false;
    switch (step->kind) {
    case QX_STEP_IF:
        QX_TRY(read_flag(run->frame, step->operands[QX_OPERAND_INPUT], &holds, run->why));
        *index = executable->steps[end].block_end;
        return holds ? run_block(run, start + 1, end, 0) : run_block(run, end + 1, *index, 0);
    case QX_STEP_LOOP:
        *index = end;
        return run_loop(run, start);
    case QX_STEP_BREAK_UNLESS:
        QX_TRY(read_flag(run->frame, step->operands[QX_OPERAND_INPUT], &holds, run->why));
        run->broke = !holds;
        break;
    case QX_STEP_LAUNCH:
    case QX_STEP_ELSE:
    case QX_STEP_END:
        break;
    }
    return QX_OK;
}

static qx_status run_block(trip *run, size_t first, size_t end, size_t iteration)
{
    const qx_frame *frame = run->frame;
    const qx_executable *executable = frame->executable;
    bool on_device = qx_on_device(executable->backend);
    for (size_t i = first; i < end; i++) {
        const qx_step *step = &executable->program.steps[i];
        if (is_cancelled(frame, executable->steps[i].work))
            return QX_FAIL_CANCELLED(run->why);
        if (step->kind != QX_STEP_LAUNCH) {
            size_t last = i;
            QX_TRY(run_control(run, &last));
            i = run->broke ? end : last;
            continue;
        }
        const qx_prepared_step *ready = &executable->steps[i];
        double *seconds =
            frame->seconds && step->node != QX_NO_NODE ? &frame->seconds[step->node] : NULL;
        QX_TRY(launch(frame, step, ready, iteration, on_device ? seconds : NULL, run->why));
        if (ready->checks_fault)
            QX_TRY(check_fault(frame, i, run->why));
        if (seconds && !on_device) {
            double now = qx_seconds();
            *seconds += now - run->last_time;
            run->last_time = now;
        }
    }
    return QX_OK;
}

qx_status qx_run_steps(const qx_frame *frame, qx_message *why)
{
    const qx_executable *executable = frame->executable;
    trip run = {.frame = frame, .why = why, .last_time = frame->seconds ? qx_seconds() : 0};
    QX_TRY(run_block(&run, 0, executable->program.step_count, 0));
    for (size_t i = 0; !qx_on_device(executable->backend) && i < executable->fault_count; i++)
        QX_TRY(check_fault(frame, executable->faults[i], why));
    return QX_OK;
}
