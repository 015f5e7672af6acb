/* How work is divided among work-groups and work-items. The rules come from timing the choices on
 * an H100 and an H200; on other cards, a tuning run may find better. */
#include "opencl/nvidia/nvidia.h"

/* What every card of compute capability 8.0 or later reports, and gives a kernel that is not for
 * sm_90a. */
enum { MMA_LOCAL_BYTES = 48 * 1024 };

/* Whether tiles of this width waste at most an eighth of their columns. */
static bool fills(size_t channels, size_t columns)
{
    return qx_round_up(channels, columns) * 7 <= channels * 8;
}

static size_t tile_count(qx_nv_tile tile, const qx_nv_shape *shape)
{
    return shape->count * qx_div_up(shape->rows, qx_nv_tile_rows(tile)) *
           qx_div_up(shape->channels, qx_nv_tile_columns(tile));
}

typedef struct {
    bool preferred;
    qx_nv_tile tile;
} option;

/* The preferred ones first, and otherwise in the order given. */
static qx_nv_tiles rank(const option *options, size_t count)
{
    qx_nv_tiles ranked = {0};
    for (size_t i = 0; i < count; i++)
        if (options[i].preferred)
            ranked.at[ranked.count++] = options[i].tile;
    ranked.preferred = ranked.count;
    for (size_t i = 0; i < count; i++)
        if (!options[i].preferred)
            ranked.at[ranked.count++] = options[i].tile;
    return ranked;
}

/* wgmma */

static qx_nv_tile warpgroup_tile(size_t rows, size_t columns, size_t slice, size_t stages,
                                 size_t registers)
{
    enum { WARP_ROWS = 16 }; /* the instruction's, for each of its four warps */
    return (qx_nv_tile){.warpgroups = true,
                        .warps_down = rows / WARP_ROWS,
                        .warps_across = 1,
                        .warp_rows = WARP_ROWS,
                        .warp_columns = columns,
                        .slice = slice,
                        .stages = stages,
                        .registers = registers};
}

/* The rows that a compute unit goes through, if it holds one work-group at a time. */
static size_t rows_in_turn(qx_nv_tile tile, const qx_nv_shape *shape, size_t units)
{
    return qx_div_up(tile_count(tile, shape), units) * qx_nv_tile_rows(tile);
}

/* wgmma multiplies about 1.5 times as fast as mma.sync, but its tiles take longer to start and to
 * finish, so they pay only for deep GEMMs. A residual slows mma.sync's epilogue, which moves the
 * point at which they do. */
qx_nv_tiles qx_nv_wgmma_tiles(const qx_cl_facts *facts, const qx_nv_shape *shape)
{
    enum { LEAST_DEPTH = 512, DEPTH_THAT_PAYS = 1024 };
    if (shape->depth < LEAST_DEPTH)
        return (qx_nv_tiles){0};
    size_t units = facts->compute_units;

    /* The first two each fill a compute unit. The taller has no registers left for a residual. */
    const struct {
        qx_nv_tile tile;
        size_t least_percent; /* of work-groups to compute units */
    } all[] = {
        {.tile = warpgroup_tile(192, 256, 128, 4, 168), .least_percent = 50},
        {.tile = warpgroup_tile(128, 256, 128, 4, 255), .least_percent = 50},
        {.tile = warpgroup_tile(128, 128, 64, 6, 128), .least_percent = 200},
        {.tile = warpgroup_tile(64, 128, 64, 4, 128), .least_percent = 200},
        {.tile = warpgroup_tile(64, 128, 128, 4, 128), .least_percent = 35},
    };
    enum { TALL, WIDE };
    bool pays = shape->has_residual || shape->depth >= DEPTH_THAT_PAYS;
    bool tall_is_better = !shape->has_residual && rows_in_turn(all[TALL].tile, shape, units) <
                                                      rows_in_turn(all[WIDE].tile, shape, units);
    option options[QX_COUNT(all)];
    for (size_t i = 0; i < QX_COUNT(all); i++)
        options[i] = (option){.tile = all[i].tile,
                              .preferred = pays && i != (tall_is_better ? WIDE : TALL) &&
                                           fills(shape->channels, all[i].tile.warp_columns) &&
                                           100 * tile_count(all[i].tile, shape) >=
                                               all[i].least_percent * units};
    size_t first = shape->has_residual ? WIDE : TALL;
    return rank(options + first, QX_COUNT(options) - first);
}

/* mma.sync */

/* A work-group of down x across warps, each of which has rows x columns outputs. */
static qx_nv_tile warp_tile(size_t down, size_t across, size_t rows, size_t columns,
                            size_t registers)
{
    return (qx_nv_tile){.warps_down = down,
                        .warps_across = across,
                        .warp_rows = rows,
                        .warp_columns = columns,
                        .registers = registers};
}

/* Gives a tile its pipeline. If that is too large, it gets as many of the thinnest slices as
 * fit. */
static qx_nv_tile piped(qx_nv_tile tile, size_t slice, size_t stages, size_t depth)
{
    size_t lines = qx_nv_tile_rows(tile) + qx_nv_tile_columns(tile);
    bool fits = lines * slice * qx_min(stages, qx_div_up(depth, slice)) <= MMA_LOCAL_BYTES;
    tile.slice = fits ? slice : QX_NV_STEP_BYTES;
    tile.stages = fits ? stages : MMA_LOCAL_BYTES / (lines * QX_NV_STEP_BYTES);
    return tile;
}

/* Large tiles load the least for each multiplication, so this prefers the largest that suits the
 * shape and still gives each compute unit a work-group. Shallow layers wait on memory and on the
 * epilogue, and do better with more and lighter warps. */
qx_nv_tiles qx_nv_mma_tiles(const qx_cl_facts *facts, const qx_nv_shape *shape)
{
    enum { DEEP = 256 }; /* from this depth on, multiplying takes longer than the epilogue */
    size_t channels = shape->channels, depth = shape->depth;
    size_t slice = depth < 128 && qx_div_up(depth, 32) % 2 ? 32 : 64, stages = slice == 32 ? 4 : 3;
    bool adds = shape->has_residual, deep = depth >= (adds ? 2 * DEEP : DEEP);
    bool light = !deep && !adds; /* on registers */
    option options[] = {
        {.preferred = deep && fills(channels, 128),
         .tile = piped(warp_tile(2, 2, 64, 64, 255), 64, 3, depth)},
        {.preferred = adds && fills(channels, 128),
         .tile = piped(warp_tile(2, 2, 32, 64, 128), slice, stages, depth)},
        {.preferred = adds && fills(channels, 64),
         .tile = piped(warp_tile(4, 1, 32, 64, 168), slice, stages, depth)},
        {.preferred = fills(channels, 64),
         .tile = piped(warp_tile(2, 2, 64, 32, deep ? 168 : 128), slice, stages, depth)},
        {.preferred = light && fills(channels, 96),
         .tile = piped(warp_tile(1, 3, 64, 32, 96), slice, stages, depth)},
        {.preferred = channels <= 16,
         .tile = piped(warp_tile(4, 1, 64, 16, 96), slice, stages, depth)},
        {.preferred = light, .tile = piped(warp_tile(4, 1, 64, 32, 128), slice, stages, depth)},
        {.preferred = true, .tile = piped(warp_tile(4, 1, 32, 32, 80), slice, stages, depth)},
        {.preferred = channels > 16, .tile = piped(warp_tile(4, 1, 16, 32, 80), slice, 4, depth)},

        /* For too little work to fill the device, when all that counts is how often a work-group
         * waits for memory. */
        {.preferred = true,
         .tile = piped(warp_tile(2, channels > 16 ? 2 : 1, 16, 16, 80), depth > 64 ? 128 : slice, 6,
                       depth)},
    };
    _Static_assert(QX_COUNT(options) <= QX_NV_MOST_TILES, "the list of tiles must have room");
    for (size_t i = 0; i + 1 < QX_COUNT(options); i++)
        options[i].preferred &= tile_count(options[i].tile, shape) >= facts->compute_units;
    return rank(options, QX_COUNT(options));
}

/* The work-groups that run at once should cover a square of tiles, whose operands then fit the
 * cache. */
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
    return (qx_nv_strip){.rows = qx_div_up(conv->y.out, qx_div_up(conv->y.out, rows)),
                         .columns = columns};
}
