/* How work is divided among groups and work-items. The rules come from timing the choices on an
 * H100 and an H200. A tile is written as
 *
 *   {warpgroups, warps down, warps across, a warp's rows, its columns, slice, stages, registers} */
#include "opencl/nvidia/nvidia.h"

/* Whether tiles of this width waste at most an eighth of their columns. */
static bool fits(size_t channels, size_t columns)
{
    return qx_round_up(channels, columns) * 7 <= channels * 8;
}

/* The outputs of `count` products, each of `rows` by `channels`. */
typedef struct {
    size_t count, rows, channels;
} outputs;

static size_t tile_count(qx_nv_tile tile, outputs out)
{
    return out.count * qx_div_up(out.rows, tile.warps_down * tile.warp_rows) *
           qx_div_up(out.channels, tile.warps_across * tile.warp_columns);
}

/* The rows that a compute unit goes through, if it holds one group at a time. */
static size_t rows_in_turn(qx_nv_tile tile, outputs out, size_t units)
{
    return qx_div_up(tile_count(tile, out), units) * tile.warps_down * tile.warp_rows;
}

/* wgmma multiplies about 1.5 times as fast as mma.sync, but its tiles take longer to start and to
 * finish, so they pay only for deep products. */
static bool choose_warpgroup_tile(size_t units, const qx_conv *conv, outputs out, size_t depth,
                                  qx_nv_tile *tile)
{
    bool adds = conv->residual.present;
    if (qx_nv_weight_zero(conv) || depth < (adds ? 512 : 1024))
        return false;

    /* These two each fill a compute unit. The taller has no registers left for a residual. */
    qx_nv_tile wide = {true, 8, 1, 16, 256, 128, 4, 255};
    qx_nv_tile tall = {true, 12, 1, 16, 256, 128, 4, 168};
    bool tall_pays = !adds && rows_in_turn(tall, out, units) < rows_in_turn(wide, out, units);
    const struct {
        size_t least_percent; /* of groups to compute units */
        qx_nv_tile tile;
    } choices[] = {
        {50, tall_pays ? tall : wide},
        {200, {true, 8, 1, 16, 128, 64, 6, 128}},
        {200, {true, 4, 1, 16, 128, 64, 4, 128}},
        {35, {true, 4, 1, 16, 128, 128, 4, 128}},
    };
    for (size_t i = 0; i < QX_COUNT(choices); i++) {
        *tile = choices[i].tile;
        if (fits(out.channels, tile->warp_columns) &&
            100 * tile_count(*tile, out) >= choices[i].least_percent * units)
            return true;
    }
    return false;
}

/* Large tiles load the least for each product, so this takes the largest that suits the shape and
 * still gives each compute unit a group. Shallow layers wait on memory and on the output stage, and
 * do better with more and lighter warps. None needs more than the 48 KiB of local memory that every
 * such device offers. */
static qx_nv_tile choose_warp_tile(const qx_cl_facts *facts, const qx_conv *conv, outputs out,
                                   size_t depth)
{
    enum { DEEP = 256 }; /* from this depth on, multiplying takes longer than the output stage */
    size_t channels = out.channels;
    size_t slice = depth < 128 && qx_div_up(depth, 32) % 2 ? 32 : 64, stages = slice == 32 ? 4 : 3;
    bool adds = conv->residual.present, deep = depth >= (adds ? 2 * DEEP : DEEP);
    bool light = !deep && !adds; /* on registers */
    const struct {
        bool suits;
        qx_nv_tile tile;
    } choices[] = {
        {deep && fits(channels, 128), {false, 2, 2, 64, 64, 64, 3, 255}},
        {adds && fits(channels, 128), {false, 2, 2, 32, 64, slice, stages, 128}},
        {adds && fits(channels, 64), {false, 4, 1, 32, 64, slice, stages, 168}},
        {fits(channels, 64), {false, 2, 2, 64, 32, slice, stages, deep ? 168 : 128}},
        {light && fits(channels, 96), {false, 1, 3, 64, 32, slice, stages, 96}},
        {channels <= 16, {false, 4, 1, 64, 16, slice, stages, 96}},
        {light, {false, 4, 1, 64, 32, slice, stages, 128}},
        {true, {false, 4, 1, 32, 32, slice, stages, 80}},
        {channels > 16, {false, 4, 1, 16, 32, slice, 4, 80}},
    };
    for (size_t i = 0; i < QX_COUNT(choices); i++)
        if (choices[i].suits && tile_count(choices[i].tile, out) >= facts->compute_units)
            return choices[i].tile;

    /* Too little work to fill the device: all that counts is how often a group waits for memory. */
    return (qx_nv_tile){false, 2, channels > 16 ? 2 : 1, 16, 16, depth > 64 ? 128 : slice, 6, 80};
}

qx_nv_tile qx_nv_choose_tile(qx_cl_plan *plan, const qx_conv *conv, size_t count, size_t rows,
                             size_t depth)
{
    outputs out = {count, rows, conv->channels};
    qx_nv_tile tile;
    if (choose_warpgroup_tile(plan->facts->compute_units, conv, out, depth, &tile) &&
        qx_cl_has_sm_90a(plan))
        return tile;
    return choose_warp_tile(plan->facts, conv, out, depth);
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
