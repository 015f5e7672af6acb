/* Depthwise convolutions on dp4a. */
#include "opencl/nvidia/nvidia.h"

enum { MOST_TAPS = 8, MOST_STRIDE = 4 };

static bool suits(const qx_axis *axis)
{
    return axis->taps <= MOST_TAPS && axis->stride <= MOST_STRIDE && axis->dilation == 1;
}

void qx_nv_depthwise(qx_cl_plan *plan, const qx_conv *conv)
{
    size_t widest =
        qx_min(qx_nv_access(conv->channels, plan->alignments[QX_CL_IMAGE], &conv->in, 1),
               qx_nv_access(conv->channels, plan->alignments[QX_CL_OUT], &conv->out, 1));
    if (widest < 4 || !suits(&conv->y) || !suits(&conv->x) || conv->residual.present ||
        qx_type_size(conv->stage.type) != 1 || !qx_nv_weights_are_fixed(plan, conv))
        return;

    qx_nv_strip strip = qx_nv_choose_strip(plan->facts, conv);
    size_t items = conv->batch * qx_div_up(conv->y.out, strip.rows) *
                   qx_div_up(conv->x.out, strip.columns) * (conv->channels / 4);
    qx_cl_kernel kernel = {.file = "nvidia/depthwise.cl", .name = "depthwise"};
    qx_nv_layer layer = qx_nv_define_layer(&kernel, conv, items);
    qx_nv_define_geometry(&kernel, conv);
    qx_cl_option(&kernel, "-DROWS=%zu -DCOLUMNS=%zu", strip.rows, strip.columns);
    qx_cl_launch launch = {.global = {items},
                           .local = {128},
                           .arguments = {qx_cl_operand(QX_CL_OUT), qx_cl_operand(QX_CL_IMAGE),
                                         qx_nv_pack_depthwise(plan, conv), QX_CL_VALUE(layer)}};
    qx_cl_add_launch(plan, &kernel, &launch);
}
