/* Does on the device what weights.c does on the host, for weights or a bias that a run supplies.
 * Axis 1 counts weight matrices. For each it writes the panel, and after that
 *
 *   bias[j] + constant_term - in_zero * (the sum of channel j in the panel)
 *
 * where `bias` may be NULL. The GEMM's depth is that of its weights, followed by filler.
 *
 *   STEPS, WARPS_ACROSS, WARP_COLUMNS, RUN  the qx_nv_panel
 *   COLUMNS                                 CHANNELS, rounded up to complete tiles
 *   GROUP_CHANNELS, GROUP_ITEMS             a work-group shares out these channels' depth
 *   FLIP                                    128 for uint8 weights, and otherwise 0
 *   WIDE                                    whether a channel's weights are aligned units of 16 */
#include "nvidia/panel.cl.h"
#include "nvidia/ptx.cl"

#define PANEL ((qx_nv_panel){STEPS, WARPS_ACROSS, WARP_COLUMNS, RUN})
#define PANEL_BYTES (COLUMNS * STEPS * 32)

/* A channel's 16 weights from depth `first` on, as int8. */
INLINE uint4 load_unit(global const uchar *weights, uint first)
{
    if (WIDE)
        return first < DEPTH ? *(global const uint4 *)(weights + first) ^ FLIP * 0x01010101u : 0;
    uint words[4] = {0};
    UNROLL
    for (int k = 0; k < 16; k++)
        if (first + k < DEPTH)
            words[k / 4] |= (uint)(weights[(first + k) * WEIGHT_ELEMENT] ^ FLIP) << k % 4 * 8;
    return vload4(0, words);
}

kernel void pack_weights(global uchar *restrict panel, ulong panel_offset,
                         global const uchar *restrict weights, ulong weights_offset,
                         global const uchar *bias, ulong bias_offset, int in_zero,
                         int constant_term)
{
    local uint sums[GROUP_ITEMS];
    uint item = get_local_id(0), batch = get_group_id(1);
    uint channel = get_group_id(0) * GROUP_CHANNELS + item % GROUP_CHANNELS;
    weights += weights_offset + (batch * WEIGHT_BATCH + channel * WEIGHT_CHANNEL);
    panel += panel_offset + batch * (PANEL_BYTES + COLUMNS * 4);

    int sum = 0;
#pragma unroll 4
    for (uint k = item / GROUP_CHANNELS * 16; k < STEPS * 32;
         k += GROUP_ITEMS / GROUP_CHANNELS * 16) {
        uint4 unit = channel < CHANNELS ? load_unit(weights, k) : 0;
        *(global uint4 *)(panel + qx_nv_panel_byte(PANEL, channel, k)) = unit;
        sum = dot_bytes(0x01010101, unit.x, dot_bytes(0x01010101, unit.y, sum));
        sum = dot_bytes(0x01010101, unit.z, dot_bytes(0x01010101, unit.w, sum));
    }
    sums[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item >= GROUP_CHANNELS)
        return;

    uint total = constant_term;
    for (uint i = item; i < GROUP_ITEMS; i += GROUP_CHANNELS)
        total -= in_zero * sums[i];
    if (bias && channel < CHANNELS)
        total += as_uint(vload4(channel, bias + bias_offset));
    ((global uint *)(panel + PANEL_BYTES))[channel] = total;
}
