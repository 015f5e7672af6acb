/* Does on the device what weights.c does on the host, for weights or a bias that a run supplies.
 * The product's depth is that of its weights, followed by filler. Axis 2 counts weight matrices.
 *
 *   STEPS, WARPS_ACROSS, WARP_COLUMNS, RUN  the qx_nv_panel
 *   COLUMNS                                 CHANNELS, rounded up to whole tiles
 *   FLIP                                    128 for uint8 weights, and otherwise 0
 *   WIDE                                    whether a channel's weights are aligned units of 16 */
#include "nvidia/panel.cl.h"
#include "nvidia/ptx.cl"

#define PANEL ((qx_nv_panel){STEPS, WARPS_ACROSS, WARP_COLUMNS, RUN})

/* A work-item packs one step of one channel. Axis 0 counts channels, and axis 1 steps. */
kernel void pack_weights(global uchar *panel, ulong panel_at, global const uchar *restrict weights,
                         ulong weights_at)
{
    uint channel = get_global_id(0), first = get_global_id(1) * 32, batch = get_global_id(2);
    if (channel >= COLUMNS)
        return;
    weights += weights_at + (batch * WEIGHT_BATCH + channel * WEIGHT_CHANNEL);
    uint words[8] = {0};
    UNROLL
    for (int k = 0; k < 32; k += WIDE ? 16 : 1) {
        if (channel >= CHANNELS || first + k >= DEPTH)
            continue;
        global const uchar *from = weights + (first + k) * WEIGHT_ELEMENT;
        if (WIDE)
            vstore4(*(global const uint4 *)from ^ FLIP * 0x01010101u, k / 16, words);
        else
            words[k / 4] |= (uint)(*from ^ FLIP) << k % 4 * 8;
    }

    global uint *to = (global uint *)(panel + panel_at) + batch * (COLUMNS * STEPS * 8);
    UNROLL
    for (int t = 0; t < 4; t++)
        *(global uint2 *)(to + qx_nv_panel_word(PANEL, channel, first + 4 * t)) =
            (uint2)(words[t], words[t + 4]);
}

/* folded[j] = bias[j] + constant - in_zero * (the sum of channel j in the panel), where `bias` may
 * be NULL. Each channel has a group of 32 work-items on axis 0. */
kernel void fold_bias(global uchar *folded, ulong folded_at, global const uchar *panel,
                      ulong panel_at, global const uchar *bias, ulong bias_at, int in_zero,
                      int constant_term)
{
    uint lane = get_local_id(0), channel = get_group_id(0), batch = get_global_id(2);
    global const uint *from =
        (global const uint *)(panel + panel_at) + batch * (COLUMNS * STEPS * 8);
    int sum = 0;
    for (uint k = lane * 4; in_zero && k < STEPS * 32; k += 128)
        sum = dot_bytes(0x01010101, from[qx_nv_panel_word(PANEL, channel, k)], sum);
    uint total = constant_term - (uint)in_zero * sum_over_warp(sum);
    if (lane)
        return;
    if (bias && channel < CHANNELS)
        total += as_uint(vload4(channel, bias + bias_at));
    ((global uint *)(folded + folded_at))[batch * COLUMNS + channel] = total;
}
