/* Making the device at hand act like one that is not. */
#ifndef QX_TESTS_KERNELS_OPENCL_DISGUISE_H
#define QX_TESTS_KERNELS_OPENCL_DISGUISE_H

#include "opencl/runtime.h"

/* A member that is 0 changes nothing. */
typedef struct {
    qx_cl_dot dot;         /* its built-in function is emulated in plain OpenCL C */
    qx_cl_floats floats;   /* the compiler is also told to flush denormals */
    size_t argument_bytes; /* for all of a kernel's parameters */
    bool no_sm_90a;        /* the driver refuses NVIDIA's target of that name */
} disguise;

/* Changes the back end's facts and calls. It also starts to note which kernels are made. Only one
 * back end in a process may be given to it. */
void put_on_disguise(qx_cl *cl, disguise wanted);

/* The kernels' names so far, each with a space before it. */
const char *used_kernels(void);

/* Prints each portable kernel that was never made, but for those in `except`, and gives their
 * number. */
size_t report_unused_kernels(const char *except);

#endif
