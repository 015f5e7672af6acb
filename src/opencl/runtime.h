/* The back end's state, and the parts of its host code that share it. */
#ifndef QX_OPENCL_RUNTIME_H
#define QX_OPENCL_RUNTIME_H

#include "base/threads.h"
#include "opencl/api.h"
#include "opencl/cache.h"
#include "opencl/driver.h"
#include "opencl/opencl.h"

typedef enum { QX_CL_UNTRIED, QX_CL_WORKS, QX_CL_REFUSED } qx_cl_trial;

typedef struct {
    qx_backend backend;
    qx_device device_calls;
    const qx_allocator *allocator;
    qx_cl_api api;
    qx_cl_facts facts;
    cl_device_id device;
    cl_context context;

    /* Every launch of a run goes to `queue`, in order. The next two let copies overlap launches,
     * and the last records times, which would slow the others. */
    cl_command_queue queue, uploads, downloads, timed;

    qx_cl_cache cache;
    qx_lock lock; /* guards the programs */
    struct qx_cl_program *programs;
    atomic_size_t compiled;   /* those that came from source */
    atomic_size_t steps_down; /* how often a kernel failed, and the next choice was tried */
    _Atomic qx_cl_trial sm_90a;
} qx_cl;

/* program.c */

/* Makes a kernel object for the caller to release, from a program that is built only once. */
qx_status qx_cl_build(qx_cl *cl, const qx_cl_kernel *kernel, cl_kernel *built, qx_message *why);
void qx_cl_release_programs(qx_cl *cl);

/* sm_90a.c */

/* Edits PTX for sm_90 to be for sm_90a. The text grows by one byte, for which it must have room.
 * Returns false, and changes nothing, if it is any other text. */
bool qx_cl_retarget(char *ptx);

/* Finds out, once, whether the driver builds and runs such PTX. Fails only with QX_NO_MEMORY. */
qx_status qx_cl_try_sm_90a(qx_cl *cl, bool *works, qx_message *why);

/* ladder.c, plan.c and launch.c: the members of qx_backend and qx_device that have these names;
 * qx_cl_run() is `launch`. */

qx_status qx_cl_prepare(qx_backend *backend, const qx_primitive *primitive, qx_constants *constants,
                        void **made, size_t *scratch_bytes, qx_message *why);
void qx_cl_release(qx_backend *backend, void *made);
qx_status qx_cl_run(qx_backend *backend, const void *prepared,
                    const qx_address operands[QX_MAX_OPERANDS], qx_address scratch,
                    qx_message *why);
qx_status qx_cl_time(qx_backend *backend, const void *prepared,
                     const qx_address operands[QX_MAX_OPERANDS], qx_address scratch,
                     double *seconds, qx_message *why);

/* memory.c */

/* A buffer, which starts as a copy of `data` unless that is NULL. */
qx_status qx_cl_buffer(qx_cl *cl, cl_mem_flags flags, const void *data, size_t bytes,
                       cl_mem *buffer, qx_message *why);

/* Fills in the members that allocate and copy. */
void qx_cl_install_memory(qx_device *device);

#endif
