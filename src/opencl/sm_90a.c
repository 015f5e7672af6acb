/* Instructions that only NVIDIA's target sm_90a has, such as wgmma.
 *
 * The OpenCL compiler targets sm_90, and refuses them. But the binary that it makes is PTX text,
 * and the driver also takes a binary for sm_90a. So a kernel writes those instructions as comments
 * that start with "//sm_90a", and its binary is edited and built again. No driver promises that
 * this works, so a context first tries it on a kernel that does nothing. */
#include "opencl/runtime.h"

#include <ctype.h>

bool qx_cl_retarget(char *ptx)
{
    static const char target[] = "\n.target sm_90", mark[] = "//sm_90a";
    char *at = strstr(ptx, target);
    if (!at || isalnum((unsigned char)at[strlen(target)]))
        return false;
    at += strlen(target);
    memmove(at + 1, at, strlen(at) + 1);
    *at = 'a';
    while ((at = strstr(at, mark)))
        memset(at, ' ', strlen(mark));
    return true;
}

/* The main queue may be the caller's, with work that this should not wait for. */
static qx_status run_trial(qx_cl *cl)
{
    cl_kernel kernel = NULL;
    QX_TRY(qx_cl_build(cl, &(qx_cl_kernel){"nvidia/trial.cl", "trial", .sm_90a = true}, &kernel,
                       NULL));
    size_t items = 128;
    qx_status status = QX_CL_CALL(cl->api, NULL, EnqueueNDRangeKernel, cl->timed, kernel, 1, NULL,
                                  &items, &items, 0, NULL, NULL);
    if (status == QX_OK)
        status = QX_CL_CALL(cl->api, NULL, Finish, cl->timed);
    cl->api.ReleaseKernel(kernel);
    return status;
}

/* Threads that come here together each try, and find the same. */
qx_status qx_cl_try_sm_90a(qx_cl *cl, bool *works, qx_message *why)
{
    if (cl->sm_90a == QX_CL_UNTRIED && cl->facts.nvidia_level == 90) {
        qx_status status = run_trial(cl);
        if (status == QX_NO_MEMORY)
            return QX_FAIL_MEMORY(why);
        cl->sm_90a = status == QX_OK ? QX_CL_WORKS : QX_CL_REFUSED;
    }
    *works = cl->sm_90a == QX_CL_WORKS;
    return QX_OK;
}
