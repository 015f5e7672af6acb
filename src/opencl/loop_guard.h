/* Catching a driver that ends loops early.
 *
 * Mesa's llvmpipe has no watchdog. Instead it lets a work-item run 65535 iterations of all its
 * loops together, and from then on leaves every loop after one pass, with no error. So on a device
 * that is a CPU, a kernel with long loops ends with one more, which should run twice, and sets a
 * flag if it does not: see check_loops() in portable/access.cl. */
#ifndef QX_OPENCL_LOOP_GUARD_H
#define QX_OPENCL_LOOP_GUARD_H

#include "opencl/runtime.h"

/* Makes cl->loop_guard, if the device needs one. */
qx_status qx_cl_make_loop_guard(qx_cl *cl, qx_message *why);

/* Fails with QX_DEVICE if any launch that has finished was cut short. The flag is never cleared,
 * since it cannot tell which of the context's sessions was affected. */
qx_status qx_cl_check_loop_guard(const qx_cl *cl, qx_message *why);

#endif
