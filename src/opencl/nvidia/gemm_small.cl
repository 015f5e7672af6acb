/* What gemm.cl computes, from the same table, for a layer so small that launching it takes longer
 * than running it. A program for each shape would gain nothing there, and costs 0.1 s to compile,
 * so the shape and the types of the image and the residual are all arguments.
 *
 * A warp has a tile of 16 x 16 outputs, and loads its operands straight into registers. What counts
 * is how often it waits for memory. So it starts the loads of several steps together, and if the
 * layer is deep, the warps of a work-group take turns at the steps of one tile.
 *
 *   FIXED_WEIGHTS  as in gemm.cl
 *
 * Pixels and their taps are aligned words. The panel has one warp of 16 columns, and runs of 4. */
#include "nvidia/stage.cl"
#include "nvidia/table.cl"
#include "portable/access.cl"

#include "nvidia/small.cl.h"

#define TILE QX_NV_SMALL_TILE
#define WARPS QX_NV_SMALL_WARPS
#define STEPS_AT_ONCE 4

/* One of the two rows that a lane has a part of: an output pixel. */
typedef struct {
    uint out;  /* its offset in the output, and in the residual */
    uint in;   /* that of its first tap, which wraps if it is before the image */
    uint y, x; /* of that tap, likewise */
} pixel;

INLINE pixel pixel_of(private const qx_nv_small_layer *p, uint row)
{
    qx_cl_axis ay = p->images.y, ax = p->images.x;
    uint out_x = split(&row, p->width), out_y = split(&row, p->height);
    uint y = out_y * ay.stride - ay.pad, x = out_x * ax.stride - ax.pad;
    return (pixel){.out = row * (uint)p->images.out_batch + out_y * ay.out_stride +
                          out_x * ax.out_stride,
                   .in = row * (uint)p->images.in_batch + y * ay.in_stride + x * ax.in_stride,
                   .y = y,
                   .x = x};
}

/* A word of the depth of both rows, as int8. Past the last tap, the weights are 0. */
INLINE uint2 load_rows(private const qx_nv_small_layer *p, global const uchar *image,
                       private const pixel *rows, uint word)
{
    qx_cl_axis ay = p->images.y, ax = p->images.x;
    uint offset = 4 * split(&word, p->tap_words);
    uint dx = split(&word, p->x_taps) * ax.dilation, dy = word * ay.dilation;
    offset += dy * ay.in_stride + dx * ax.in_stride;
    uint loaded[2];
    UNROLL
    for (int r = 0; r < 2; r++) {
        bool inside = (word < ay.taps) & (rows[r].y + dy < ay.in) & (rows[r].x + dx < ax.in);
        loaded[r] = inside ? *(global const uint *)(image + (rows[r].in + offset)) : p->layer.fill;
    }
    return (uint2)(loaded[0], loaded[1]) ^ p->flip;
}

/* A lane's share of the operands of one step: see multiply_tile(). */
typedef struct {
    uint4 image;
    uint2 weights[2], used;
} operands;

/* `panel` and `used` are at this lane's words of the tile's first step. */
INLINE operands load_step(private const qx_nv_small_layer *p, global const uchar *image,
                          private const pixel *rows, global const uint *panel,
                          global const uint *used, uint step)
{
    uint word = step * 8 + (uint)get_local_id(0) % 4;
    panel += step * (TILE * 8);
    operands o = {.image =
                      (uint4)(load_rows(p, image, rows, word), load_rows(p, image, rows, word + 4)),
                  .weights = {(uint2)(panel[0], panel[32]), (uint2)(panel[64], panel[96])}};
    if (p->layer.weight_zero)
        o.used = (uint2)(used[step * 8], used[step * 8 + 4]);
    return o;
}

/* Four neighbouring channels of a row, from their accumulators to the output. */
INLINE void finish_row(private const qx_nv_small_layer *p, global uchar *out, uint count,
                       int4 accumulators, int8 multipliers, uint residual)
{
    qx_nv_stage stage = p->layer.stage;
    int4 y = (int4)(requantize(accumulators.x, (qx_multiplier){multipliers.s0, multipliers.s1},
                               stage.offset),
                    requantize(accumulators.y, (qx_multiplier){multipliers.s2, multipliers.s3},
                               stage.offset),
                    requantize(accumulators.z, (qx_multiplier){multipliers.s4, multipliers.s5},
                               stage.offset),
                    requantize(accumulators.w, (qx_multiplier){multipliers.s6, multipliers.s7},
                               stage.offset));
    y = min(max(y, stage.min), stage.max);
    if (OUT_SIZE == 1 && p->has_residual) {
        int4 e = unpack_bytes(residual ^ p->residual_flip) + (int)(p->residual_flip & 128);
        y = (int4)(add_residual(y.x, e.x, stage), add_residual(y.y, e.y, stage),
                   add_residual(y.z, e.z, stage), add_residual(y.w, e.w, stage));
        y = min(max(y, stage.add_min), stage.add_max);
    }
    store_quad(out, count, OUT_SIZE, y);
}

kernel __attribute__((reqd_work_group_size(32 * WARPS, 1, 1))) void
gemm_small(global uchar *out, ulong out_offset, global const uchar *image, ulong image_offset,
           global const uchar *residual, ulong residual_offset, qx_nv_small_layer p,
           WEIGHT_PARAMETERS)
{
    local uint4 parts[WARPS][2][32];
    uint lane = (uint)get_local_id(0) % 32, warp = (uint)get_local_id(0) / 32;
    uint batch = get_group_id(1), turns = p.shares_depth ? WARPS : 1,
         turn = p.shares_depth ? warp : 0;
    uint tile = p.shares_depth ? (uint)get_group_id(0) : (uint)get_group_id(0) * WARPS + warp;
    uint first_column = split(&tile, p.column_tiles) * TILE, first_row = tile * TILE;
    if (first_row >= p.layer.count)
        return; /* never with a shared tile, whose warps meet at the barrier */

    uint columns = p.column_tiles.value * TILE, depth = p.steps * 32;
    global const uchar *used = (global const uchar *)(table + columns);
    global const uchar *panel = PACKED_WEIGHTS(used, batch, columns, depth);
    image += image_offset + batch * (uint)p.images.in_batch;

    /* Rows past the end repeat the last, and are not stored. The epilogue's loads start now. */
    uint row = first_row + lane / 4, channel = first_column + lane % 4 * 4;
    uint count = sub_sat(p.channels, channel), residuals[2] = {0, 0};
    uint place = batch * (uint)p.images.out_batch + channel * OUT_SIZE;
    pixel rows[2];
    UNROLL
    for (int r = 0; r < 2; r++) {
        rows[r] = pixel_of(&p, min(row + 8 * r, p.layer.count - 1));
        if (OUT_SIZE == 1 && p.has_residual)
            residuals[r] = load_word(residual + residual_offset + (place + rows[r].out), count);
    }
    uint4 bias = *(global const uint4 *)(panel + columns * depth + channel * 4);
    int8 multipliers = *(global const int8 *)(table + channel);

    int left[4] = {0}, right[4] = {0}, row_sums[4] = {0};
    for (uint first = turn; first < p.steps; first += turns * STEPS_AT_ONCE) {
        operands steps[STEPS_AT_ONCE];
        UNROLL
        for (int i = 0; i < STEPS_AT_ONCE; i++)
            if (first + i * turns < p.steps)
                steps[i] = load_step(&p, image, rows,
                                     (global const uint *)(panel + first_column * depth) + lane,
                                     (global const uint *)used + lane % 4, first + i * turns);
        UNROLL
        for (int i = 0; i < STEPS_AT_ONCE; i++) {
            if (first + i * turns >= p.steps)
                break;
            multiply_tile(left, steps[i].image, steps[i].weights[0]);
            multiply_tile(right, steps[i].image, steps[i].weights[1]);
            if (p.layer.weight_zero)
                multiply_tile(row_sums, steps[i].image, steps[i].used);
        }
    }

    uint4 totals[2];
    UNROLL
    for (int r = 0; r < 2; r++)
        totals[r] = as_uint4((int4)(left[2 * r], left[2 * r + 1], right[2 * r], right[2 * r + 1])) -
                    (uint)p.layer.weight_zero * (uint)row_sums[2 * r];
    if (p.shares_depth) {
        parts[warp][0][lane] = totals[0];
        parts[warp][1][lane] = totals[1];
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL
        for (int other = 1; other < WARPS; other++) {
            totals[0] += parts[other][0][lane];
            totals[1] += parts[other][1][lane];
        }
    }
    UNROLL
    for (int r = 0; r < 2; r++)
        if (turn == 0 && row + 8 * r < p.layer.count)
            finish_row(&p, out + out_offset + (place + rows[r].out), count,
                       as_int4(totals[r] + bias), multipliers, residuals[r]);
}
