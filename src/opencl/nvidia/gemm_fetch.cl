/* Part of gemm.cl: copying slices of the image and the panel to a stage of local memory. */
#include "nvidia/ptx.cl"

#define TAPS (TAPS_Y * TAPS_X)
#define IMAGE_BYTES (ROWS * SLICE)
#define WEIGHT_BYTES (COLUMNS * SLICE)
#define STAGE_BYTES (IMAGE_BYTES + WEIGHT_BYTES)

/* A work-item copies the same COPY bytes of depth for every PASS_ROWS-th row. */
#define PASS_ROWS (ITEMS / (SLICE / COPY))
#define PASSES ((ROWS + PASS_ROWS - 1) / PASS_ROWS)

/* Where a byte of a row's slice is in a stage. The tensor cores take 16 bytes from each of 8 rows;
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
    global const uchar *panel = from->panel + slice * WEIGHT_BYTES + item * 16;
    UNROLL
    for (int at = 0; at < WEIGHT_BYTES; at += ITEMS * 16)
        if (at + ITEMS * 16 <= WEIGHT_BYTES || at + item * 16 < WEIGHT_BYTES)
            start_copy(stage + IMAGE_BYTES + at + item * 16, panel + at, 16);
}

/* Starts the first `count` slices, in a batch and a stage each. */
INLINE void fetch_first_slices(uint stages, int count, private const source *from)
{
    UNROLL
    for (int slice = 0; slice < count; slice++) {
        if (slice < SLICES)
            fetch_slice(stages + slice * STAGE_BYTES, slice, from);
        end_batch();
    }
}
