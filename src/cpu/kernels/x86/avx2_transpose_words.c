#include "cpu/kernels/transpose_words.h"
#include "cpu/kernels/x86/avx2.h"

enum { SIDE = 8 };

/* Loading halves into place saves the shuffles that would cross between them. */
static inline void transpose_square(const uint8_t *in, ptrdiff_t in_stride, uint8_t *out,
                                    ptrdiff_t out_stride)
{
    for (ptrdiff_t half = 0; half < 2; half++) {
        __m256i x[4];
        for (ptrdiff_t j = 0; j < 4; j++)
            x[j] = _mm256_set_m128i(load128(in + (j + 4) * in_stride + 16 * half),
                                    load128(in + j * in_stride + 16 * half));
        __m256i low[2] = {_mm256_unpacklo_epi32(x[0], x[1]), _mm256_unpacklo_epi32(x[2], x[3])};
        __m256i high[2] = {_mm256_unpackhi_epi32(x[0], x[1]), _mm256_unpackhi_epi32(x[2], x[3])};
        uint8_t *to = out + 4 * half * out_stride;
        store256(to, _mm256_unpacklo_epi64(low[0], low[1]));
        store256(to + out_stride, _mm256_unpackhi_epi64(low[0], low[1]));
        store256(to + 2 * out_stride, _mm256_unpacklo_epi64(high[0], high[1]));
        store256(to + 3 * out_stride, _mm256_unpackhi_epi64(high[0], high[1]));
    }
}

void qx_avx2_transpose_words(size_t rows, size_t cols, const uint8_t *in, ptrdiff_t in_stride,
                             uint8_t *out, ptrdiff_t out_stride)
{
    qx_transpose_by_squares(transpose_square, SIDE, rows, cols, in, in_stride, out, out_stride);
}
