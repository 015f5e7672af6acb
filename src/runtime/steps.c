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

/* With `device_seconds`, waits for the device and adds the time that its kernels took. */
static inline qx_status launch(const qx_frame *frame, const qx_step *step,
                               const qx_prepared_step *ready, double *device_seconds,
                               qx_message *why)
{
    qx_address operands[QX_MAX_OPERANDS];
    operands[QX_OPERAND_OUTPUT] = locate(frame, step->operands[QX_OPERAND_OUTPUT]);
    operands[QX_OPERAND_INPUT] = locate(frame, step->operands[QX_OPERAND_INPUT]);
    if (ready->copied_bytes) {
        memmove(qx_host_pointer(operands[QX_OPERAND_OUTPUT]),
                qx_host_pointer(operands[QX_OPERAND_INPUT]), ready->copied_bytes);
        return QX_OK;
    }
    for (size_t k = QX_OPERAND_SECOND; k < QX_MAX_OPERANDS; k++)
        operands[k] = step->operands[k].buffer ? locate(frame, step->operands[k]) : (qx_address){0};

    qx_backend *backend = frame->executable->backend;
    qx_address scratch = advance(frame->arena, ready->scratch);
    if (device_seconds)
        return backend->device->time(backend, ready->prepared, operands, scratch, device_seconds,
                                     why);
    return backend->launch(backend, ready->prepared, operands, scratch, why);
}

static qx_status check_fault_flags(const qx_frame *frame, qx_message *why)
{
    const qx_executable *executable = frame->executable;
    for (size_t i = 0; i < executable->fault_count; i++) {
        const qx_step *step = &executable->program.steps[executable->faults[i]];
        if (*qx_host_pointer(locate(frame, step->operands[QX_OPERAND_OUTPUT])))
            return qx_executable_fault(executable, i, why);
    }
    return QX_OK;
}

qx_status qx_run_steps(const qx_frame *frame, qx_message *why)
{
    const qx_executable *executable = frame->executable;
    bool on_device = qx_on_device(executable->backend);
    double before = frame->seconds ? qx_seconds() : 0;
    for (size_t i = 0; i < executable->program.step_count; i++) {
        const qx_step *step = &executable->program.steps[i];
        if (frame->cancellation && qx_is_cancelled(frame->cancellation, !frame->on_worker))
            return QX_FAIL_CANCELLED(why);
        double *seconds =
            frame->seconds && step->node != QX_NO_NODE ? &frame->seconds[step->node] : NULL;
        QX_TRY(launch(frame, step, &executable->steps[i], on_device ? seconds : NULL, why));
        if (seconds && !on_device) {
            double now = qx_seconds();
            *seconds += now - before;
            before = now;
        }
    }
    return on_device ? QX_OK : check_fault_flags(frame, why);
}
