/* Programs: found in memory, else in the cache on disk, else compiled from source. */
#ifndef QX_OPENCL_PROGRAM_H
#define QX_OPENCL_PROGRAM_H

#include "opencl/runtime.h"

/* A context forgets all but this many, which it used last. Kernels keep their own alive. */
#define QX_CL_MOST_PROGRAMS 256

/* Makes a kernel object for the caller to release. *rejected is set if the compiler refused the
 * program, which unlike other failures will happen again. */
qx_status qx_cl_build(qx_cl *cl, const qx_cl_kernel *kernel, cl_kernel *built, bool *rejected,
                      qx_message *why);

void qx_cl_release_programs(qx_cl *cl);

/* Distinct programs that will soon be needed. Starts as zero. */
typedef struct {
    qx_cl_kernel *recipes;
    size_t count, capacity;
} qx_cl_wishes;

qx_status qx_cl_wish(const qx_allocator *allocator, qx_cl_wishes *wishes,
                     const qx_cl_kernel *kernel, qx_message *why);

/* Builds them on all the context's threads, and empties the list. It fails only for want of
 * memory: qx_cl_build() reports any other failure, if that program is needed after all. */
qx_status qx_cl_build_wishes(qx_cl *cl, qx_cl_wishes *wishes, qx_message *why);

/* sm_90a.c: edits PTX for sm_90 to be for sm_90a. The text grows by one byte, for which it must
 * have room. Returns false, and changes nothing, if it is any other text. */
bool qx_cl_retarget(char *ptx);

#endif
