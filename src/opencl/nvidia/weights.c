/* Packs weights as int8, and folds the image's zero point z into the bias:
 *
 *   sum of (a - z) (w - weight_zero) = sum of a (w - weight_zero) - z sum of (w - weight_zero)
 *
 * The sums run over all taps, so the kernels read z for those outside the image. */
#include "opencl/nvidia/nvidia.h"

#include <string.h>

static size_t elements_of(const qx_conv *conv)
{
    return conv->y.taps * conv->x.taps * conv->depth;
}

bool qx_nv_weights_are_fixed(const qx_cl_plan *plan, const qx_conv *conv)
{
    return plan->constants[QX_CL_WEIGHTS] && !conv->weights.batch &&
           (!conv->has_bias || plan->constants[QX_CL_BIAS]);
}

static int8_t weight_at(const qx_cl_plan *plan, const qx_conv *conv, size_t channel, size_t element)
{
    const uint8_t *weights = plan->constants[QX_CL_WEIGHTS];
    uint8_t stored = weights[channel * conv->weights.channel + element * conv->weights.element];
    return (int8_t)(conv->weight_type == QX_UINT8 ? stored ^ 128 : stored);
}

static void write_bias(void *to, const qx_cl_plan *plan, const qx_conv *conv)
{
    for (size_t j = 0; j < conv->channels; j++) {
        int64_t sum = 0;
        for (size_t k = 0; k < elements_of(conv); k++)
            sum += weight_at(plan, conv, j, k) - qx_nv_weight_zero(conv);
        int32_t bias = conv->has_bias ? qx_load(plan->constants[QX_CL_BIAS], j, QX_INT32) : 0;
        qx_store(to, j, QX_INT32, qx_wrap(bias - conv->in_zero * sum));
    }
}

static void write_panel(int8_t *to, const qx_cl_plan *plan, const qx_conv *conv, qx_nv_panel panel,
                        qx_nv_tap_strides taps)
{
    for (size_t j = 0; j < conv->channels; j++) {
        for (size_t tap = 0; tap < conv->y.taps * conv->x.taps; tap++) {
            size_t start = tap / conv->x.taps * taps.row + tap % conv->x.taps * taps.pixel;
            for (size_t c = 0; c < conv->depth; c += 4) {
                int8_t *word = to + qx_nv_panel_byte(panel, j, start + c);
                for (size_t i = 0; i < 4 && c + i < conv->depth; i++)
                    word[i] = weight_at(plan, conv, j, tap * conv->depth + c + i);
            }
        }
    }
}

static qx_cl_argument pack_on_device(qx_cl_plan *plan, const qx_conv *conv, qx_nv_panel panel,
                                     size_t columns)
{
    enum { GROUP_CHANNELS = 16, GROUP_ITEMS = 512 };
    size_t count = conv->weights.batch ? conv->batch : 1;
    qx_cl_argument packed =
        qx_cl_scratch(plan, count * columns * ((size_t)panel.steps * 32 + sizeof(int32_t)));

    qx_cl_kernel kernel = {.file = "nvidia/pack.cl", .name = "pack_weights"};
    qx_cl_option(&kernel, "-DSTEPS=%u -DWARPS_ACROSS=%u -DWARP_COLUMNS=%u -DRUN=%u", panel.steps,
                 panel.warps, panel.columns, panel.run);
    qx_cl_option(&kernel, "-DCHANNELS=%zu -DCOLUMNS=%zu -DDEPTH=%zu", conv->channels, columns,
                 elements_of(conv));
    qx_cl_option(&kernel, "-DWEIGHT_BATCH=%zu -DWEIGHT_CHANNEL=%zu -DWEIGHT_ELEMENT=%zu",
                 conv->weights.batch, conv->weights.channel, conv->weights.element);
    size_t spacing = plan->alignments[QX_CL_WEIGHTS] | conv->weights.batch | conv->weights.channel |
                     elements_of(conv);
    qx_cl_define(&kernel, "WIDE", conv->weights.element == 1 && spacing % 16 == 0);
    qx_cl_define(&kernel, "FLIP", conv->weight_type == QX_UINT8 ? 128 : 0);
    qx_cl_option(&kernel, "-DGROUP_CHANNELS=%d -DGROUP_ITEMS=%d", GROUP_CHANNELS, GROUP_ITEMS);

    int64_t constant = (int64_t)elements_of(conv) * conv->in_zero * qx_nv_weight_zero(conv);
    qx_cl_add_launch(plan, &kernel,
                     &(qx_cl_launch){.global = {columns / GROUP_CHANNELS * GROUP_ITEMS, count},
                                     .local = {GROUP_ITEMS},
                                     .arguments = {packed, qx_cl_operand(QX_CL_WEIGHTS),
                                                   qx_cl_operand(QX_CL_BIAS),
                                                   qx_cl_int(conv->in_zero), qx_cl_int(constant)}});
    return packed;
}

qx_nv_weights qx_nv_pack_product(qx_cl_plan *plan, const qx_conv *conv, qx_nv_panel panel,
                                 qx_nv_tap_strides taps, size_t columns)
{
    bool fixed = qx_nv_weights_are_fixed(plan, conv);
    size_t depth = (size_t)panel.steps * 32, used_at = columns * sizeof(qx_multiplier);
    size_t panel_at = used_at + qx_round_up(depth, 128), bias_at = panel_at + columns * depth;
    size_t bytes = fixed ? bias_at + columns * sizeof(int32_t) : panel_at;
    int8_t *table = qx_cl_temporary(plan, bytes, 1);
    if (!table)
        return (qx_nv_weights){0};
    qx_nv_write_multipliers((void *)table, conv);
    for (size_t y = 0; y < conv->y.taps; y++)
        for (size_t x = 0; x < conv->x.taps; x++)
            memset(table + used_at + y * taps.row + x * taps.pixel, 1, conv->depth);
    if (!fixed)
        return (qx_nv_weights){qx_cl_table(plan, table, bytes),
                               pack_on_device(plan, conv, panel, columns)};
    write_panel(table + panel_at, plan, conv, panel, taps);
    write_bias(table + bias_at, plan, conv);
    return (qx_nv_weights){.table = qx_cl_table(plan, table, bytes)};
}

qx_cl_argument qx_nv_pack_depthwise(qx_cl_plan *plan, const qx_conv *conv)
{
    size_t channels = conv->channels, words = qx_div_up(conv->x.taps, 4);
    size_t bias_at = channels * sizeof(qx_multiplier);
    size_t taps_at = bias_at + channels * sizeof(int32_t);
    size_t bytes = taps_at + conv->y.taps * words * channels * 4;
    int8_t *table = qx_cl_temporary(plan, bytes, 1);
    if (!table)
        return (qx_cl_argument){0};
    qx_nv_write_multipliers((void *)table, conv);
    write_bias(table + bias_at, plan, conv);
    for (size_t y = 0; y < conv->y.taps; y++)
        for (size_t x = 0; x < conv->x.taps; x++)
            for (size_t j = 0; j < channels; j++)
                table[taps_at + ((y * words + x / 4) * channels + j) * 4 + x % 4] =
                    weight_at(plan, conv, j, y * conv->x.taps + x);
    return qx_cl_table(plan, table, bytes);
}
