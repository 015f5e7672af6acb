/* The hybrid kernel with SMMLA, which multiplies two rows of eight values by two channels. Zipping
 * two quads of a panel gives such channels. */
enum { TILE_ROWS = 4 };
#include "cpu/kernels/arm/hybrid.h"

static inline int64x2_t as_pairs(int32x4_t x)
{
    return vreinterpretq_s64_s32(x);
}

/* An odd last row is paired with itself. */
QX_TEMPLATE void add_up(size_t rows, bool nibbles, const uint8_t *in, size_t stride,
                        const uint8_t *words, size_t length, int32x4_t sums[][VECTORS])
{
    int32x4_t squares[TILE_ROWS / 2][2 * VECTORS] = {0};
    size_t pairs = (rows + 1) / 2;
    for (const uint8_t *end = in + length; in != end; in += sizeof(int8x8_t)) {
        int8x16_t x[TILE_ROWS / 2];
        for (size_t i = 0; i < pairs; i++)
            x[i] = vreinterpretq_s8_u8(vcombine_u8(
                vld1_u8(in + 2 * i * stride), vld1_u8(in + qx_min(2 * i + 1, rows - 1) * stride)));
#pragma GCC unroll 4
        for (size_t v = 0; v < VECTORS; v++) {
            int32x4_t first = vreinterpretq_s32_s8(load_quads(nibbles, words, 0, v));
            int32x4_t second = vreinterpretq_s32_s8(load_quads(nibbles, words, 1, v));
            int8x16_t w[2] = {vreinterpretq_s8_s32(vzip1q_s32(first, second)),
                              vreinterpretq_s8_s32(vzip2q_s32(first, second))};
            for (size_t i = 0; i < pairs; i++)
                for (size_t h = 0; h < 2; h++)
                    squares[i][2 * v + h] = vmmlaq_s32(squares[i][2 * v + h], x[i], w[h]);
        }
        words += nibbles ? QX_MATMUL_LINE_BYTES : 2 * QX_MATMUL_LINE_BYTES;
    }
    for (size_t i = 0; i < rows; i++) {
        for (size_t v = 0; v < VECTORS; v++) {
            int64x2_t left = as_pairs(squares[i / 2][2 * v]);
            int64x2_t right = as_pairs(squares[i / 2][2 * v + 1]);
            sums[i][v] =
                vreinterpretq_s32_s64(i % 2 ? vzip2q_s64(left, right) : vzip1q_s64(left, right));
        }
    }
}

static void i8mm_hybrid(const qx_hybrid_block *block)
{
    tiles(false, block);
}

static bool takes_many_rows(const qx_matmul *matmul)
{
    return qx_has_whole_runs(matmul) && matmul->rows >= TILE_ROWS;
}

const qx_hybrid_method qx_i8mm_hybrid = {
    .name = "i8mm_hybrid",
    .takes = takes_many_rows,
    .multiply = i8mm_hybrid,
    PLAIN_ROWS,
};
