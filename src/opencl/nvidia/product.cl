/* A qx_conv of one group on the tensor cores, as a matrix product that is never written out: a row
 * is an output pixel, and its depth is TAPS runs of DEPTH bytes of the image.
 *
 *   out[row][j] = stage(bias[j] + sum over k of a[row][k] * (panel[j][k] - weight_zero * used[k]))
 *
 * Taps outside the image read the bytes of `fill`. `table` holds the multipliers, then `used`. All
 * cover whole tiles and slices; used[k] is 1, but it and panel[j][k] are 0 where k is only filler.
 * Axis 0 counts tiles, and axis 1 products that each have weights of their own.
 *
 *   WARPS_DOWN, WARPS_ACROSS    warps in a group
 *   WARP_ROWS, WARP_COLUMNS     outputs of a warp: multiples of 16
 *   BAND                        tiles go down this many, then across, then to the next band
 *   SLICE, SLICES, STAGES       depth is taken in SLICES of 32, 64 or 128 bytes, of which local
 *                               memory holds STAGES >= 2
 *   COPY                        bytes in one copy from the image; divides DEPTH and its addresses
 *   ACCESS                      bytes in one store to the output, or one load of the residual
 *   RUN                         see panel.cl.h
 *   ROW_SUMS                    whether weight_zero is not 0
 *   IN_FLAT, OUT_FLAT           row i is at i * IN_PIXEL, or i * OUT_PIXEL
 *   PADDED                      whether any tap is outside the image
 *
 * The rest is the geometry, with strides in bytes. Every offset is below 2^31. */
#include "nvidia/stage.cl"

#define ITEMS (32 * WARPS_DOWN * WARPS_ACROSS)
#define ROWS (WARPS_DOWN * WARP_ROWS)
#define COLUMNS (WARPS_ACROSS * WARP_COLUMNS)
#define COLUMN_TILES ((CHANNELS + COLUMNS - 1) / COLUMNS)
#define TAPS (TAPS_Y * TAPS_X)
#define STEPS (SLICE / 32)
#define DOWN (WARP_ROWS / 16)
#define ACROSS (WARP_COLUMNS / 8)
#define RUNS (2 * ACROSS / RUN)
#define RUN_WORDS (RUN * OUT_SIZE / 4)

#define HELD (SLICES < STAGES ? SLICES : STAGES)
#define TURN (WARP_ROWS * WARP_COLUMNS >= 64 * 64 ? STAGES : 1)
#define IMAGE_BYTES (ROWS * SLICE)
#define PANEL_BYTES (COLUMNS * SLICE)
#define STAGE_BYTES (IMAGE_BYTES + PANEL_BYTES)

/* A work-item copies the same COPY bytes of depth for every PASS_ROWS-th row. */
#define PASS_ROWS (ITEMS / (SLICE / COPY))
#define PASSES ((ROWS + PASS_ROWS - 1) / PASS_ROWS)

/* Where a byte of a row's slice is in a stage. load_blocks() reads 16 bytes from each of 8 rows;
 * exchanging the 16-byte parts of a row by its number puts those in 8 different sets of banks. */
INLINE uint swizzle(uint row, uint byte)
{
    return row * SLICE + (byte ^ (row / (128 / SLICE) % (SLICE / 16) * 16));
}

/* The first tap of an output pixel. */
typedef struct {
    uint offset; /* wraps if that is before the image */
    int y, x;
} window;

INLINE window window_of(uint row)
{
    if (IN_FLAT)
        return (window){row * IN_PIXEL, 0, 0};
    int y = row / OUT_W % OUT_H * STRIDE_Y - PAD_Y, x = row % OUT_W * STRIDE_X - PAD_X;
    return (window){row / (OUT_W * OUT_H) * IN_BATCH + (uint)y * IN_ROW + (uint)x * IN_PIXEL, y, x};
}

INLINE uint output_offset(uint row)
{
    if (OUT_FLAT)
        return row * OUT_PIXEL;
    return row / (OUT_W * OUT_H) * OUT_BATCH + row / OUT_W % OUT_H * OUT_ROW +
           row % OUT_W * OUT_PIXEL;
}

/* What a work-item copies from. */
typedef struct {
    global const uchar *image, *panel;
    window windows[PASSES];
    uint fill;
} source;

/* Starts this work-item's share of the copies of a slice. Depth past the last tap is left as it is,
 * since its weights are 0. */
INLINE void fetch_slice(uint stage, uint slice, private const source *from)
{
    uint item = get_local_id(0), byte = item % (SLICE / COPY) * COPY;
    uint tap = DEPTH % SLICE ? (slice * SLICE + byte) / DEPTH : slice * SLICE / DEPTH;
    uint dy = TAPS_Y > 1 ? tap / TAPS_X * DILATION_Y : 0, dx = tap % TAPS_X * DILATION_X;
    uint offset = dy * IN_ROW + dx * IN_PIXEL + slice * SLICE + byte - (TAPS > 1 ? tap * DEPTH : 0);
    if (TAPS * DEPTH % SLICE == 0 || tap < TAPS) {
        UNROLL
        for (int i = 0; i < PASSES; i++) {
            uint row = item / (SLICE / COPY) + i * PASS_ROWS, to = stage + swizzle(row, byte);
            if ((i + 1) * PASS_ROWS > ROWS && row >= ROWS)
                continue;
            if (!PADDED || ((from->windows[i].y + dy < IN_H) & (from->windows[i].x + dx < IN_W)))
                start_copy(to, from->image + (from->windows[i].offset + offset), COPY);
            else
                fill_local(to, from->fill, COPY);
        }
    }
    global const uchar *panel = from->panel + slice * PANEL_BYTES + item * 16;
    UNROLL
    for (int at = 0; at < PANEL_BYTES; at += ITEMS * 16)
        if (at + ITEMS * 16 <= PANEL_BYTES || at + item * 16 < PANEL_BYTES)
            start_copy(stage + IMAGE_BYTES + at + item * 16, panel + at, 16);
}

/* A lane's share of the operands of one step. */
typedef struct {
    uint4 a[DOWN], b[ACROSS / 2];
} operands;

INLINE void load_step(private operands *to, uint stage, int step)
{
    uint lane = get_local_id(0) % 32, warp = (uint)get_local_id(0) / 32;
    uint a = stage + swizzle(warp / WARPS_ACROSS * WARP_ROWS + lane % 16, step * 32 + (lane & 16));
    uint b = stage + IMAGE_BYTES + (step * WARPS_ACROSS + warp % WARPS_ACROSS) * WARP_COLUMNS * 32;
    UNROLL
    for (int i = 0; i < DOWN; i++)
        to->a[i] = load_blocks(a + i * 16 * SLICE);
    UNROLL
    for (int j = 0; j < ACROSS / 2; j++)
        to->b[j] = load_local(b + (j * 32 + lane) * 16);
}

/* A lane's sums. Its row r is row 8 r + lane / 4 of the warp's. */
typedef struct {
    int products[DOWN][ACROSS][4], rows[DOWN][4];
} sums;

#define SUM(s, r, n) (s)->products[(r) / 2][(n) / 2][(r) % 2 * 2 + (n) % 2]

/* The channel of a lane's sum n, counted from that of its first. */
#define CHANNEL(n) ((n) / RUN * 4 * RUN + (n) % RUN)

INLINE void multiply_step(private sums *s, private const operands *from, global const uint *used)
{
    UNROLL
    for (int j = 0; j < ACROSS; j++) {
        UNROLL
        for (int n = 0; n < DOWN; n++) {
            int i = j % 2 ? DOWN - 1 - n : n; /* so that neighbours always share an operand */
            multiply_tile(s->products[i][j], from->a[i],
                          j % 2 ? from->b[j / 2].hi : from->b[j / 2].lo);
        }
    }
    UNROLL
    for (int i = 0; i < DOWN * ROW_SUMS; i++)
        multiply_tile(s->rows[i], from->a[i], (uint2)(used[0], used[4]));
}

/* The first stage and the one being read, in local memory, and the operands of the next step. */
typedef struct {
    uint first, reading;
    operands next;
} pipeline;

/* Each step's operands are loaded during the step before. So one barrier before a slice's last step
 * says both that the next slice has arrived and that this one's stage can be refilled. */
INLINE void multiply_slice(private sums *s, private pipeline *p, private const source *from,
                           global const uint *used, int slice, bool refill, bool last)
{
    UNROLL
    for (int step = 0; step < STEPS; step++) {
        operands now = p->next;
        if (step < STEPS - 1) {
            load_step(&p->next, p->reading, step + 1);
        } else if (!last) {
            uint spent = p->reading;
            p->reading =
                spent == p->first + (STAGES - 1) * STAGE_BYTES ? p->first : spent + STAGE_BYTES;
            AWAIT_BATCHES(STAGES - 2);
            barrier(CLK_LOCAL_MEM_FENCE);
            load_step(&p->next, p->reading, 0);
            if (refill)
                fetch_slice(spent, slice + STAGES, from);
            end_batch();
        }
        multiply_step(s, &now, used + (slice * STEPS + step) * 8);
    }
}

INLINE void start_sums(private sums *s, global const int *bias)
{
    UNROLL
    for (int n = 0; n < 2 * ACROSS; n += 4) {
        int4 four = *(global const int4 *)(bias + CHANNEL(n));
        UNROLL
        for (int r = 0; r < 2 * DOWN; r++) {
            SUM(s, r, n) = four.x, SUM(s, r, n + 1) = four.y;
            SUM(s, r, n + 2) = four.z, SUM(s, r, n + 3) = four.w;
            s->rows[r / 2][r % 2 * 2] = s->rows[r / 2][r % 2 * 2 + 1] = 0;
        }
    }
}

INLINE void scale_sums(private sums *s, global const qx_multiplier *multipliers, int weight_zero,
                       int offset)
{
    UNROLL
    for (int n = 0; n < 2 * ACROSS; n += 2) {
        int4 pair = *(global const int4 *)(multipliers + CHANNEL(n));
        UNROLL
        for (int r = 0; r < 2 * DOWN; r++) {
            uint term = ROW_SUMS ? (uint)weight_zero * s->rows[r / 2][r % 2 * 2] : 0;
            SUM(s, r, n) = scale_sum(SUM(s, r, n) - term, (qx_multiplier){pair.x, pair.y}, offset);
            SUM(s, r, n + 1) =
                scale_sum(SUM(s, r, n + 1) - term, (qx_multiplier){pair.z, pair.w}, offset);
        }
    }
}

/* These two move ACCESS bytes between memory and the words from `w` on, starting at bit `bit` of
 * the first. Words that are loaded into start as 0. */
INLINE void store_piece(global uchar *place, private const uint *w, int bit)
{
    if (ACCESS == 16)
        *(global uint4 *)place = (uint4)(w[0], w[1], w[2], w[3]);
    else if (ACCESS == 8)
        *(global uint2 *)place = (uint2)(w[0], w[1]);
    else if (ACCESS == 4)
        *(global uint *)place = w[0];
    else if (ACCESS == 2)
        *(global ushort *)place = w[0] >> bit;
    else
        *place = w[0] >> bit;
}

INLINE void load_piece(global const uchar *place, private uint *w, int bit)
{
    if (ACCESS == 16) {
        uint4 piece = *(global const uint4 *)place;
        w[0] = piece.x, w[1] = piece.y, w[2] = piece.z, w[3] = piece.w;
    } else if (ACCESS == 8) {
        uint2 piece = *(global const uint2 *)place;
        w[0] = piece.x, w[1] = piece.y;
    } else if (ACCESS == 4) {
        w[0] = *(global const uint *)place;
    } else {
        w[0] |= (uint)(ACCESS == 2 ? *(global const ushort *)place : *place) << bit;
    }
}

/* Whether byte `at` of a lane's run is one of the output's. */
INLINE bool is_stored(uint channel, int run, int at)
{
    return CHANNELS % COLUMNS == 0 || channel + CHANNEL(run * RUN) + at / OUT_SIZE < CHANNELS;
}

/* A residual is 8-bit, so a lane has one run of it in each row. */
INLINE void load_residual(uint words[2 * DOWN][RUNS][RUN_WORDS], global const uchar *residual,
                          uint first_row, uint rows, uint channel)
{
    UNROLL
    for (int r = 0; r < 2 * DOWN; r++) {
        global const uchar *row = residual + output_offset(min(first_row + 8 * r, rows - 1));
        UNROLL
        for (int at = 0; at < RUN; at += ACCESS)
            if (is_stored(channel, 0, at))
                load_piece(row + channel + at, words[r][0] + at / 4, at % 4 * 8);
    }
}

INLINE void store_row(global uchar *row, private const sums *s, int r,
                      uint residual[RUNS][RUN_WORDS], uint channel, qx_nv_stage stage)
{
    UNROLL
    for (int run = 0; run < RUNS; run++) {
        int scaled[RUN];
        uint words[RUN_WORDS];
        UNROLL
        for (int i = 0; i < RUN; i++)
            scaled[i] = SUM(s, r, run * RUN + i);
        UNROLL
        for (int i = 0; i < RUN_WORDS; i++)
            words[i] = finish_word(scaled + i * 4 / OUT_SIZE, residual[run][i], stage);
        UNROLL
        for (int at = 0; at < RUN * OUT_SIZE; at += ACCESS)
            if (is_stored(channel, run, at))
                store_piece(row + (channel + CHANNEL(run * RUN)) * OUT_SIZE + at, words + at / 4,
                            at % 4 * 8);
    }
}

kernel void product(global uchar *out, ulong out_at, global const uchar *image, ulong image_at,
                    global const uchar *residual, ulong residual_at, uint rows, uint fill,
                    int weight_zero, qx_nv_stage stage, global const qx_multiplier *table,
                    global const uchar *panel, ulong panel_at, global const uchar *bias,
                    ulong bias_at)
{
    local uint4 memory[HELD * STAGE_BYTES / 16] __attribute__((aligned(128)));
    uint base = (uint)(size_t)memory, item = get_local_id(0), lane = item % 32, warp = item / 32;
    uint tile = get_group_id(0), batch = get_group_id(1);
    uint tile_row = (tile / (BAND * COLUMN_TILES) * BAND + tile % BAND) * ROWS;
    uint tile_column = tile / BAND % COLUMN_TILES * COLUMNS;
    if (BAND > 1 && tile_row >= rows)
        return;
    uint packed_column = batch * (COLUMN_TILES * COLUMNS) + tile_column;

    /* Rows past the end repeat the last, and are not stored. */
    source from = {.image = image + image_at + batch * IN_BATCH,
                   .panel = panel + panel_at + packed_column * (SLICES * SLICE),
                   .fill = fill};
    UNROLL
    for (int i = 0; i < PASSES; i++)
        from.windows[i] =
            window_of(min(tile_row + item / (SLICE / COPY) + i * PASS_ROWS, rows - 1));
    UNROLL
    for (int slice = 0; slice < STAGES; slice++) {
        if (slice < SLICES)
            fetch_slice(base + slice * STAGE_BYTES, slice, &from);
        end_batch();
    }

    uint first_row = tile_row + warp / WARPS_ACROSS * WARP_ROWS + lane / 4;
    uint column = warp % WARPS_ACROSS * WARP_COLUMNS + lane % 4 * RUN;
    uint channel = tile_column + column, others[2 * DOWN][RUNS][RUN_WORDS] = {0};
    if (RESIDUAL)
        load_residual(others, residual + residual_at + batch * OUT_BATCH, first_row, rows, channel);
    sums s;
    start_sums(&s, (global const int *)(bias + bias_at) + packed_column + column);

    global const uint *used = (global const uint *)(table + COLUMN_TILES * COLUMNS) + lane % 4;
    pipeline p = {.first = base, .reading = base};
    AWAIT_BATCHES(STAGES - 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    load_step(&p.next, base, 0);

    /* A whole turn of the stages has constant addresses, which pays for the largest tile. */
#pragma unroll TURN
    for (int slice = 0; slice < SLICES - HELD; slice++)
        multiply_slice(&s, &p, &from, used, slice, true, false);
    UNROLL
    for (int slice = SLICES - HELD; slice < SLICES; slice++)
        multiply_slice(&s, &p, &from, used, slice, false, slice == SLICES - 1);

    scale_sums(&s, table + channel, weight_zero, stage.offset);
    out += out_at + batch * OUT_BATCH;
    UNROLL
    for (int r = 0; r < 2 * DOWN; r++)
        if (first_row + 8 * r < rows)
            store_row(out + output_offset(first_row + 8 * r), &s, r, others[r], channel, stage);
}
