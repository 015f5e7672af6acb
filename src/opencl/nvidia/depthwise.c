/* Depthwise convolutions on dp4a. */
#include "opencl/nvidia/nvidia.h"

enum { OUT = 0, IMAGE = 1 }; /* operands */
enum { MOST_TAPS = 8, MOST_STRIDE = 4 };

static bool suits(const qx_axis *axis)
{
    return axis->taps <= MOST_TAPS && axis->stride <= MOST_STRIDE && axis->dilation == 1;
}

void qx_nv_depthwise(qx_cl_plan *plan, const qx_conv *conv)
{
    size_t widest = qx_min(qx_nv_access(conv->channels, plan->alignments[IMAGE], &conv->in, 1),
                           qx_nv_access(conv->channels, plan->alignments[OUT], &conv->out, 1));
    if (widest < 4 || !suits(&conv->y) || !suits(&conv->x) || conv->residual.present ||
        qx_type_size(conv->stage.type) != 1 || !qx_nv_weights_are_fixed(plan, conv))
        return;

    qx_nv_strip strip = qx_nv_choose_strip(plan->facts, conv);
    size_t items = conv->batch * qx_div_up(conv->y.out, strip.rows) *
                   qx_div_up(conv->x.out, strip.columns) * (conv->channels / 4);
    qx_cl_kernel kernel = {.file = "nvidia/depthwise.cl", .name = "depthwise"};
    qx_nv_stage stage = qx_nv_define_stage(&kernel, conv);
    qx_nv_define_geometry(&kernel, conv);
    qx_cl_option(&kernel, "-DROWS=%zu -DCOLUMNS=%zu", strip.rows, strip.columns);
    qx_cl_launch launch = {.global = {items},
                           .local = {128},
                           .arguments = {qx_cl_operand(OUT), qx_cl_operand(IMAGE),
                                         qx_nv_pack_depthwise(plan, conv), qx_cl_int(items),
                                         qx_nv_fill(conv), qx_cl_int(qx_nv_weight_zero(conv)),
                                         qx_cl_struct(&stage, sizeof stage)}};
    qx_cl_add_launch(plan, &kernel, &launch);
}
