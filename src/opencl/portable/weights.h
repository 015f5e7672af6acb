/* The packed weights of a convolution, for its drivers. */
#ifndef QX_OPENCL_PORTABLE_WEIGHTS_H
#define QX_OPENCL_PORTABLE_WEIGHTS_H

#include "opencl/portable/portable.h"
#include "opencl/portable/weights.cl.h"

bool qx_cl_is_depthwise(const qx_conv *conv);

/* Whether two words of weights share a packed one. Kernels are then built with NIBBLES. */
bool qx_cl_packs_nibbles(const qx_conv *conv);

/* Qualcomm's instruction multiplies signed bytes by unsigned ones. With it, kernels see the image
 * as uint8 rather than int8, and its zero point is 128 higher. */
static inline bool qx_cl_has_unsigned_inputs(const qx_cl_plan *plan)
{
    return plan->facts->dot == QX_CL_DOT_QCOM;
}

qx_cl_packing qx_cl_packing_of(qx_cl_plan *plan, const qx_conv *conv);

/* The argument for a kernel's `packed` and `packed_offset`. Constants are packed now. For weights
 * or a bias that change, this adds the launches that pack them in every run. */
qx_cl_argument qx_cl_packed_weights(qx_cl_plan *plan, qx_cl_packing packing);

#endif
