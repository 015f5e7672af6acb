#include "opencl/loop_guard.h"

#include "opencl/portable/arguments.cl.h"

qx_status qx_cl_make_loop_guard(qx_cl *cl, qx_message *why)
{
    qx_cl_loop_guard guard = {.passes = 2};
    return cl->facts.is_cpu
               ? qx_cl_buffer(cl, CL_MEM_READ_WRITE, &guard, sizeof guard, &cl->loop_guard, why)
               : QX_OK;
}

qx_status qx_cl_check_loop_guard(const qx_cl *cl, qx_message *why)
{
    qx_cl_loop_guard guard = {0};
    if (cl->loop_guard)
        QX_TRY(QX_CL_CALL(cl->api, why, EnqueueReadBuffer, cl->downloads, cl->loop_guard, CL_TRUE,
                          0, sizeof guard, &guard, 0, NULL, NULL));
    if (guard.cut_short)
        return QX_FAIL(why, QX_DEVICE,
                       "the driver ended a kernel's loops early, as Mesa's llvmpipe does after "
                       "65535 iterations, so this context's results are wrong; use another device");
    return QX_OK;
}
