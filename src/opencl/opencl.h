/* The OpenCL back end, as the rest of the library sees it. It needs no OpenCL header. */
#ifndef QX_OPENCL_OPENCL_H
#define QX_OPENCL_OPENCL_H

#include "base/report.h"
#include "primitives/backend.h"

typedef struct {
    const char *device;    /* as in qx_context_options */
    const char *cache_dir; /* likewise */
    const char *library;   /* as its opencl_library */
    bool tune;             /* as QX_CONTEXT_TUNE */
    bool portable;         /* never use the kernels of one maker */
    void *queue;           /* the caller's cl_command_queue, or NULL */
    size_t threads;        /* for large copies, and for builds; 0 means 1 */

    /* The portable CPU back end, which gives the known answers. It must outlive this one. With
     * NULL, kernels are used unchecked: that is only for a test that compares them itself. */
    qx_backend *reference;
} qx_cl_options;

/* Describes the device that is chosen by default. False if there is none. */
bool qx_cl_describe(qx_backend_info *info);

/* Fails with QX_UNSUPPORTED if there is no driver or no such device. */
qx_status qx_cl_create(const qx_allocator *allocator, const qx_cl_options *options,
                       qx_backend **backend, qx_message *why);

/* Runs every kernel on every known answer, whatever the cache says, and replaces the verdicts. */
qx_status qx_cl_report(qx_backend *backend, qx_reporter *report, qx_message *why);

typedef struct {
    void *queue;
    size_t programs_compiled;
} qx_cl_state;

/* Zero for any other back end. */
qx_cl_state qx_cl_state_of(const qx_backend *backend);

#endif
