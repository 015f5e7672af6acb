/* The layout of a product's packed weights. In the common subset of C and OpenCL C.
 *
 * A panel holds int8 weights just as the lanes of a warp give them to multiply_tile(), so that it
 * is copied to local memory as it is, and read from there 16 bytes a lane with no bank conflict:
 *
 *   [column tile][step of 32 in depth][warp][pair of 8-column tiles][lane][tile of the pair][half]
 *
 * A lane ends up with two sums from each 8-column tile. Channels are dealt to the tiles so that
 * those sums are runs of neighbouring channels, which it stores with no exchange between lanes. */
#ifndef QX_OPENCL_NVIDIA_PANEL_CL_H
#define QX_OPENCL_NVIDIA_PANEL_CL_H

#include "qexact/fixedpoint.h"

typedef struct {
    uint32_t steps;
    uint32_t warps;   /* across a column tile */
    uint32_t columns; /* of one warp: 16, 32 or 64 */
    uint32_t run;     /* neighbouring channels in one lane */
} qx_nv_panel;

/* The word that holds depths k to k + 3 of a channel, for k a multiple of 4. */
static inline uint32_t qx_nv_panel_word(qx_nv_panel panel, uint32_t channel, uint32_t k)
{
    uint32_t warp = channel / panel.columns, column = channel % panel.columns;
    uint32_t owner = column / panel.run % 4;
    uint32_t sum = column / (4 * panel.run) * panel.run + column % panel.run;
    uint32_t tile = sum / 2, lane = (owner * 2 + sum % 2) * 4 + k / 4 % 4;
    uint32_t block = (warp / panel.warps * panel.steps + k / 32) * panel.warps + warp % panel.warps;
    return block * panel.columns * 8 + (tile / 2 * 32 + lane) * 4 + tile % 2 * 2 + k / 16 % 2;
}

#endif
