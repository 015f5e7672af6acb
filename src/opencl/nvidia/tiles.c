/* How work is divided among groups and work-items. The rules come from timing the choices on an
 * H100. No tile needs more than the 48 KiB of local memory that every such device offers. */
#include "opencl/nvidia/nvidia.h"

enum { DEEP = 256 }; /* from this depth on, multiplying takes longer than the output stage */

/* Whether tiles of this width waste at most an eighth of their columns. */
static bool fits(size_t channels, size_t columns)
{
    return qx_round_up(channels, columns) * 7 <= channels * 8;
}

static size_t tile_count(qx_nv_tile tile, size_t rows, size_t channels)
{
    return qx_div_up(rows, tile.warps_down * tile.warp_rows) *
           qx_div_up(channels, tile.warps_across * tile.warp_columns);
}

/* Large tiles load the least for each product, so this takes the largest that suits the shape and
 * still gives each compute unit a group. Shallow layers wait on memory and on the output stage, and
 * do better with more and lighter warps. */
qx_nv_tile qx_nv_choose_tile(const qx_cl_facts *facts, const qx_conv *conv, size_t count,
                             size_t rows, size_t depth)
{
    size_t channels = conv->channels;
    size_t slice = depth < 128 && qx_div_up(depth, 32) % 2 ? 32 : 64, stages = slice == 32 ? 4 : 3;
    bool adds = conv->residual.present, deep = depth >= (adds ? 2 * DEEP : DEEP);
    bool light = !deep && !adds; /* on registers */
    const struct {
        bool suits;
        qx_nv_tile tile;
    } choices[] = {
        {deep && fits(channels, 128), {2, 2, 64, 64, 64, 3, 255}},
        {adds && fits(channels, 128), {2, 2, 32, 64, slice, stages, 128}},
        {adds && fits(channels, 64), {4, 1, 32, 64, slice, stages, 168}},
        {fits(channels, 64), {2, 2, 64, 32, slice, stages, deep ? 168 : 128}},
        {light && fits(channels, 96), {1, 3, 64, 32, slice, stages, 96}},
        {channels <= 16, {4, 1, 64, 16, slice, stages, 96}},
        {light, {4, 1, 64, 32, slice, stages, 128}},
        {true, {4, 1, 32, 32, slice, stages, 80}},
        {channels > 16, {4, 1, 16, 32, slice, 4, 80}},
    };
    for (size_t i = 0; i < QX_COUNT(choices); i++)
        if (choices[i].suits &&
            count * tile_count(choices[i].tile, rows, channels) >= facts->compute_units)
            return choices[i].tile;

    /* Too little work to fill the device: all that counts is how often a group waits for memory. */
    return (qx_nv_tile){2, channels > 16 ? 2 : 1, 16, 16, depth > 64 ? 128 : slice, 6, 80};
}

/* The groups that run at once should cover a square of tiles, whose operands then fit the cache. */
size_t qx_nv_choose_band(size_t down, size_t across)
{
    enum { SIDE = 16 };
    return down >= SIDE && across > SIDE ? SIDE : 1;
}

/* A taller strip loads fewer rows twice, as long as it fits the registers and there are work-items
 * enough. With stride 1, the two outputs of a row share the words of their pixels. */
qx_nv_strip qx_nv_choose_strip(const qx_cl_facts *facts, const qx_conv *conv)
{
    enum { MOST_ROWS = 8, MOST_WORDS = 96, ITEMS_PER_UNIT = 256 };
    size_t columns = conv->x.stride == 1 && conv->x.out > 1 ? 2 : 1;
    size_t row_words = qx_round_up((columns - 1) * conv->x.stride + conv->x.taps, 4);
    size_t row_items = conv->batch * qx_div_up(conv->x.out, columns) * (conv->channels / 4);
    size_t rows = MOST_ROWS / conv->y.stride;
    while (rows > 1 &&
           (((rows - 1) * conv->y.stride + conv->y.taps) * row_words > MOST_WORDS ||
            row_items * qx_div_up(conv->y.out, rows) < facts->compute_units * ITEMS_PER_UNIT))
        rows--;
    return (qx_nv_strip){qx_div_up(conv->y.out, qx_div_up(conv->y.out, rows)), columns};
}
