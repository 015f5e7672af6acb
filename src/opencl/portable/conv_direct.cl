/* A GEMM with no local memory and no barriers, for devices whose local memory is ordinary memory.
 * Each work-item keeps ROWS rows of QUADS quads in registers, and reads its operands through the
 * cache, 16 input channels at a time. Neighbours take neighbouring columns, so they read the same
 * inputs and consecutive weights. */
#include "portable/conv.cl"

typedef struct {
    uint4 accumulators[ROWS][QUADS];
    uint input_totals[ROWS]; /* only if the weights have a zero point */
} tile;

/* Multiplies a word of each row by word k of each column. Quads beyond the last repeat it. */
static inline void multiply_word(const qx_cl_conv *conv, tile *t, const uint *inputs,
                                 global const uint *packed, uint k, uint first_col)
{
#pragma unroll
    for (uint j = 0; j < QUADS; j++) {
        uint4 weights = load_weights(conv, packed, k, min(first_col + 4 * j, conv->pitch - 4));
#pragma unroll
        for (uint i = 0; i < ROWS; i++)
            t->accumulators[i][j] = dot_quad(t->accumulators[i][j], inputs[i], weights);
    }
    if (conv->weight_zero) {
#pragma unroll
        for (uint i = 0; i < ROWS; i++)
            t->input_totals[i] = add_inputs(t->input_totals[i], inputs[i]);
    }
}

/* Multiplies one tap of each row's window, whose weights start at word k. `at` is the offset of the
 * tap's channels in the image, or negative for a tap in the padding. */
static inline void multiply_tap(const qx_cl_conv *conv, tile *t, global const uchar *image,
                                const long *at, global const uint *packed, uint k, uint first_col)
{
    uint channel = 0, padding = padding_word(conv);
    for (; channel + 16 <= conv->depth; channel += 16, k += 4) {
        uint inputs[4][ROWS];
#pragma unroll
        for (uint i = 0; i < ROWS; i++) {
            uint4 words = padding;
            if (at[i] >= 0)
                words = conv->flip ^ as_uint4(vload16(0, image + at[i] + channel));
            inputs[0][i] = words.x;
            inputs[1][i] = words.y;
            inputs[2][i] = words.z;
            inputs[3][i] = words.w;
        }
#pragma unroll
        for (uint w = 0; w < 4; w++)
            multiply_word(conv, t, inputs[w], packed, k + w, first_col);
    }
    for (; channel < conv->depth; channel += 4, k++) {
        uint inputs[ROWS], count = conv->depth - channel;
#pragma unroll
        for (uint i = 0; i < ROWS; i++) {
            uint word = padding;
            if (at[i] >= 0)
                word = conv->flip ^ load_word(image + at[i] + channel, count);
            inputs[i] = first_bytes(word, count);
        }
        multiply_word(conv, t, inputs, packed, k, first_col);
    }
}

kernel void conv_direct(CONV_PARAMETERS, global qx_cl_loop_guard *guard)
{
    LOAD_LARGE_STRUCT(qx_cl_conv, conv);
    uint n = get_global_id(0);
    if (n >= conv.items)
        return;
    qx_cl_axis down = conv.images.y, across = conv.images.x;
    uint first_col = split(&n, conv.col_tiles) * QUADS * 4;
    uint first_row = split(&n, conv.row_tiles) * ROWS;
    matrix m = matrix_at(&conv, n);
    packed += packed_offset / 4 + m.weights;
    image += image_offset + (long)m.group * conv.depth;

    /* Rows beyond the last repeat it, and are not stored. */
    pixel pixels[ROWS];
    tile t;
#pragma unroll
    for (uint i = 0; i < ROWS; i++) {
        pixels[i] = pixel_at(&conv, m, min(first_row + i, conv.rows - 1));
        t.input_totals[i] = 0;
#pragma unroll
        for (uint j = 0; j < QUADS; j++)
            t.accumulators[i][j] = 0;
    }

    for (uint k = 0, tap = 0; k < conv.words; k += conv.tap_words.value, tap++) {
        uint ty = tap, tx = split(&ty, conv.x_taps);
        long at[ROWS];
#pragma unroll
        for (uint i = 0; i < ROWS; i++) {
            uint y = pixels[i].y + ty * down.dilation, x = pixels[i].x + tx * across.dilation;
            at[i] = y < down.in && x < across.in
                        ? pixels[i].image * conv.images.in_batch + (long)y * down.in_stride +
                              (long)x * across.in_stride
                        : -1;
        }
        multiply_tap(&conv, &t, image, at, packed, k, first_col);
    }

#pragma unroll
    for (uint j = 0; j < QUADS; j++) {
        uint col = first_col + 4 * j, channel = m.group * conv.cols + col;
        if (col >= conv.cols)
            break;
        uint4 start = load_starts(&conv, packed, col);
        multiplier_quad scales =
            load_multipliers(conv.stage, per_channel, channel, conv.cols - col);
#pragma unroll
        for (uint i = 0; i < ROWS; i++)
            if (first_row + i < conv.rows)
                epilogue(
                    &conv, out + out_offset, residual ? residual + residual_offset : 0,
                    pixels[i].out + (long)channel * SIZE_OF(conv.stage), conv.cols - col, scales,
                    start + t.accumulators[i][j] - as_uint(conv.weight_zero) * t.input_totals[i]);
    }
    check_loops(guard);
}
