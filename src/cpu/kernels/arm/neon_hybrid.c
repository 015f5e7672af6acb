/* The hybrid kernels without a dot product. Each channel has two int32 sums, so two rows take 16
 * registers. Two products of bytes may not fit 16 bits, but a run's eight with nibbles do. */
enum { TILE_ROWS = 2 };
#include "cpu/kernels/arm/hybrid.h"

QX_TEMPLATE void add_quad(size_t rows, bool nibbles, const uint8_t *in, size_t stride,
                          const uint8_t *words, size_t q, int32x4_t halves[][2 * VECTORS],
                          int16x8_t small[][2 * VECTORS])
{
#pragma GCC unroll 2
    for (size_t i = 0; i < rows; i++) {
        int8x16_t x = vreinterpretq_s8_s32(vdupq_n_s32(QX_ELEMENT(int32_t, in + i * stride, q)));
#pragma GCC unroll 4
        for (size_t v = 0; v < VECTORS; v++) {
            int8x16_t w = load_quads(nibbles, words, q, v);
            if (nibbles) {
                small[i][2 * v] = vmlal_s8(small[i][2 * v], vget_low_s8(w), vget_low_s8(x));
                small[i][2 * v + 1] = vmlal_high_s8(small[i][2 * v + 1], w, x);
            } else {
                halves[i][2 * v] =
                    vpadalq_s16(halves[i][2 * v], vmull_s8(vget_low_s8(w), vget_low_s8(x)));
                halves[i][2 * v + 1] = vpadalq_s16(halves[i][2 * v + 1], vmull_high_s8(w, x));
            }
        }
    }
}

QX_TEMPLATE void add_up(size_t rows, bool nibbles, const uint8_t *in, size_t stride,
                        const uint8_t *words, size_t length, int32x4_t sums[][VECTORS])
{
    int32x4_t halves[TILE_ROWS][2 * VECTORS] = {0};
    for (const uint8_t *end = in + length; in != end; in += QX_MATMUL_RUN) {
        int16x8_t small[TILE_ROWS][2 * VECTORS] = {0};
#pragma GCC unroll 1
        for (size_t octet = 0; octet < QX_MATMUL_RUN; octet += 8) {
            add_quad(rows, nibbles, in + octet, stride, words, 0, halves, small);
            add_quad(rows, nibbles, in + octet, stride, words, 1, halves, small);
            words += nibbles ? QX_MATMUL_LINE_BYTES : 2 * QX_MATMUL_LINE_BYTES;
        }
        for (size_t i = 0; nibbles && i < rows; i++)
            for (size_t h = 0; h < QX_COUNT(halves[i]); h++)
                halves[i][h] = vpadalq_s16(halves[i][h], small[i][h]);
    }
    for (size_t i = 0; i < rows; i++)
        for (size_t v = 0; v < VECTORS; v++)
            sums[i][v] = vpaddq_s32(halves[i][2 * v], halves[i][2 * v + 1]);
}

static void neon_hybrid_int4(const qx_hybrid_block *block)
{
    tiles(true, block);
}

static void neon_hybrid(const qx_hybrid_block *block)
{
    tiles(false, block);
}

static bool takes_int4(const qx_matmul *matmul)
{
    return matmul->weights.type == QX_INT4 && qx_has_whole_runs(matmul);
}

const qx_hybrid_method qx_neon_hybrid_int4 = {
    .name = "neon_hybrid_int4",
    .takes = takes_int4,
    .reads_nibbles = true,
    .multiply = neon_hybrid_int4,
    PLAIN_ROWS,
};

const qx_hybrid_method qx_neon_hybrid = {
    .name = "neon_hybrid",
    .takes = qx_has_whole_runs,
    .multiply = neon_hybrid,
    PLAIN_ROWS,
};
