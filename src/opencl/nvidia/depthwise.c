/* Depthwise convolutions on dp4a. */
#include "opencl/nvidia/nvidia.h"

enum { OUT = 0, IMAGE = 1 }; /* operands */
enum { MOST_TAPS = 8, MOST_STRIDE = 4 };

static bool suits(const qx_axis *axis)
{
    return axis->taps <= MOST_TAPS && axis->stride <= MOST_STRIDE && axis->dilation == 1;
}

static qx_cl_argument pack_taps(qx_cl_plan *plan, const qx_conv *conv)
{
    size_t words = qx_div_up(conv->x.taps, 4), bytes = conv->y.taps * words * conv->channels * 4;
    int8_t *packed = qx_cl_temporary(plan, bytes, 1);
    for (size_t y = 0; packed && y < conv->y.taps; y++)
        for (size_t x = 0; x < conv->x.taps; x++)
            for (size_t j = 0; j < conv->channels; j++)
                packed[((y * words + x / 4) * conv->channels + j) * 4 + x % 4] =
                    qx_nv_weight(plan, conv, j, y * conv->x.taps + x);
    return qx_cl_table(plan, packed, bytes);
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
    qx_cl_launch launch = {
        .global = {items},
        .local = {128},
        .arguments = {qx_cl_operand(OUT), qx_cl_operand(IMAGE), pack_taps(plan, conv),
                      qx_nv_folded_bias(plan, conv, conv->channels),
                      qx_nv_multipliers(plan, conv, conv->channels), qx_cl_int(items),
                      qx_nv_fill(conv), qx_cl_int(qx_nv_weight_zero(conv)),
                      qx_cl_struct(&stage, sizeof stage)}};
    qx_cl_add_launch(plan, &kernel, &launch);
}
