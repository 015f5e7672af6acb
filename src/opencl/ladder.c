/* Choosing how to compute a primitive: the first method and tile that work on this device. */
#include "opencl/plan.h"

static bool has_rung(const qx_cl_facts *facts, qx_cl_rung rung)
{
    switch (rung) {
    case QX_CL_TENSOR_CORES:
        return facts->tensor_cores;
    case QX_CL_DOT_PRODUCT:
        return facts->dot != QX_CL_DOT_NONE;
    case QX_CL_PLAIN:
        break;
    }
    return true;
}

/* Leaves *prepared NULL if none of the method's candidates works. If one of them failed, *failure
 * and `why` then say how. */
static qx_status try_method(qx_cl *cl, qx_cl_attempt request, qx_cl_prepared **prepared,
                            qx_status *failure, qx_message *why)
{
    for (size_t count = 1; !*prepared && request.choice.candidate < count;
         request.choice.candidate++) {
        qx_cl_attempt attempt = request;
        qx_status status = qx_cl_try(cl, &attempt, why);
        if (status != QX_OK && !attempt.kernel_failed)
            return status;
        if (status != QX_OK) {
            *failure = status;
            cl->steps_down++;
        }
        *prepared = attempt.prepared;
        count = attempt.candidate_count;
    }
    return QX_OK;
}

qx_status qx_cl_prepare(qx_backend *backend, const qx_primitive *primitive, qx_constants *constants,
                        void **made, size_t *scratch_bytes, qx_message *why)
{
    static const qx_cl_method *const lists[] = {qx_cl_nvidia_methods, qx_cl_portable_methods};
    qx_cl *cl = (qx_cl *)backend;
    qx_cl_prepared *prepared = NULL;
    qx_status failure = QX_OK;
    for (size_t i = 0; i < QX_COUNT(lists); i++) {
        for (const qx_cl_method *method = lists[i]; method->name && !prepared; method++) {
            qx_cl_attempt request = {
                .primitive = primitive, .constants = constants, .choice = {.method = method}};
            if (method->kind == primitive->kind && has_rung(&cl->facts, method->rung))
                QX_TRY(try_method(cl, request, &prepared, &failure, why));
        }
    }
    if (!prepared)
        return failure != QX_OK
                   ? failure
                   : QX_FAIL(why, QX_UNSUPPORTED, "no OpenCL kernel computes this primitive");
    *scratch_bytes = prepared->scratch_bytes;
    *made = prepared;
    return QX_OK;
}
