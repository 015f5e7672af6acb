/* Takes the place of the whole back end in a build without it. */
#include "opencl/opencl.h"

bool qx_cl_describe(qx_backend_info *info)
{
    (void)info;
    return false;
}

qx_status qx_cl_create(const qx_allocator *allocator, const qx_cl_options *options,
                       qx_backend **backend, qx_message *why)
{
    (void)allocator, (void)options, (void)backend;
    return QX_FAIL(why, QX_UNSUPPORTED, "this build has no back end \"opencl\"");
}

qx_status qx_cl_report(qx_backend *backend, qx_reporter *report, qx_message *why)
{
    (void)backend, (void)report;
    return QX_FAIL(why, QX_UNSUPPORTED, "this build has no back end \"opencl\"");
}

qx_cl_state qx_cl_state_of(const qx_backend *backend)
{
    (void)backend;
    return (qx_cl_state){0};
}
