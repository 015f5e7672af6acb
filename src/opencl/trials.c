/* Running a trial on the device, for the known answers and for tuning. */
#include "opencl/ladder.h"

/* Timing stops at whichever comes first. The shortest of a few is steady on an idle device. */
enum { MOST_TIMINGS = 8 };
static const double most_seconds = 0.1;

static qx_status upload(qx_cl *cl, qx_cl_trial *on_device, qx_message *why)
{
    qx_trial *trial = on_device->trial;
    for (size_t k = 0; k < QX_MAX_OPERANDS; k++) {
        cl_mem buffer = on_device->operands[k].base;
        if (trial->data[k] && !buffer)
            QX_TRY(
                qx_cl_buffer(cl, CL_MEM_READ_WRITE, trial->data[k], trial->bytes[k], &buffer, why));
        on_device->operands[k].base = buffer;
    }
    if (!on_device->output)
        on_device->output = qx_trial_alloc(trial, trial->bytes[QX_OPERAND_OUTPUT]);
    if (!on_device->output)
        return QX_FAIL_MEMORY(why);

    /* An earlier run's output would hide bytes that this one does not write. */
    return QX_CL_CALL(
        cl->api, why, EnqueueWriteBuffer, cl->timed, on_device->operands[QX_OPERAND_OUTPUT].base,
        CL_TRUE, 0, trial->bytes[QX_OPERAND_OUTPUT], trial->data[QX_OPERAND_OUTPUT], 0, NULL, NULL);
}

static qx_status launch_and_read(qx_cl *cl, qx_cl_trial *on_device, const qx_cl_planned *planned,
                                 qx_address scratch, double *seconds, qx_message *why)
{
    QX_TRY(qx_cl_run_aside(cl, planned, on_device->operands, scratch, NULL, why));
    QX_TRY(QX_CL_CALL(
        cl->api, why, EnqueueReadBuffer, cl->timed, on_device->operands[QX_OPERAND_OUTPUT].base,
        CL_TRUE, 0, on_device->trial->bytes[QX_OPERAND_OUTPUT], on_device->output, 0, NULL, NULL));
    double total = 0;
    for (size_t i = 0; seconds && i < MOST_TIMINGS && total < most_seconds; i++) {
        double once = 0;
        QX_TRY(qx_cl_run_aside(cl, planned, on_device->operands, scratch, &once, why));
        if (i == 0 || once < *seconds)
            *seconds = once;
        total += once;
    }
    return QX_OK;
}

qx_status qx_cl_run_trial(qx_cl *cl, qx_cl_trial *on_device, const qx_cl_planned *planned,
                          double *seconds, qx_message *why)
{
    QX_TRY(upload(cl, on_device, why));
    cl_mem scratch = NULL;
    if (planned->scratch_bytes)
        QX_TRY(qx_cl_buffer(cl, CL_MEM_READ_WRITE, NULL, planned->scratch_bytes, &scratch, why));
    qx_status status =
        launch_and_read(cl, on_device, planned, (qx_address){.base = scratch}, seconds, why);
    if (scratch)
        cl->api.ReleaseMemObject(scratch);
    return status;
}

void qx_cl_free_trial(qx_cl *cl, qx_cl_trial *on_device)
{
    for (size_t k = 0; k < QX_MAX_OPERANDS; k++)
        if (on_device->operands[k].base)
            cl->api.ReleaseMemObject(on_device->operands[k].base);
}
