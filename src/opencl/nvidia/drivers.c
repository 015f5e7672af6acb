#include "opencl/nvidia/nvidia.h"

/* Forgets what cannot matter, so that it neither narrows an access nor makes another program. */
static void simplify_axis(qx_axis *axis, size_t *in_stride, size_t *out_stride)
{
    if (axis->in == 1)
        *in_stride = 0;
    if (axis->out == 1) {
        axis->stride = 1;
        *out_stride = 0;
    }
    if (axis->taps == 1)
        axis->dilation = 1;
}

static void drive_conv(qx_cl_plan *plan)
{
    qx_conv conv = plan->primitive->conv;
    simplify_axis(&conv.y, &conv.in.row, &conv.out.row);
    simplify_axis(&conv.x, &conv.in.pixel, &conv.out.pixel);
    if (conv.batch == 1)
        conv.in.batch = conv.out.batch = conv.weights.batch = 0;

    if (!conv.depth || !conv.y.in || !conv.x.in || !qx_nv_indexable(&conv))
        return;
    if (conv.residual.present && !qx_nv_can_add(&conv.residual.sum))
        return;
    if (conv.groups == 1)
        qx_nv_product(plan, &conv);
    else if (conv.depth == 1 && conv.groups == conv.channels)
        qx_nv_depthwise(plan, &conv);
}

const qx_cl_method qx_cl_nvidia_methods[] = {
    {.name = "conv_nvidia",
     .kind = QX_PRIMITIVE_CONV,
     .rung = QX_CL_TENSOR_CORES,
     .drive = drive_conv},
    {0},
};
