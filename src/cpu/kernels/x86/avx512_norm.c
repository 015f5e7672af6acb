/* Layer normalization. */
#include "cpu/kernels/x86/avx512.h"

/* Each pair's sum is raised by 2^16, to be unsigned as the pair's squares are. */
static qx_row_moments moments_of(const uint8_t *row, const qx_norm *norm)
{
    __m512i sums = all16(0), squares = sums;
    size_t bytes = 2 * norm->length, i = 0;
    for (; i < bytes; i += 64) {
        __m512i x = _mm512_maskz_loadu_epi8(first_lanes(bytes - i), row + i);
        sums = add_widening(sums, _mm512_dpwssd_epi32(all16(1 << 16), x, _mm512_set1_epi16(1)));
        squares = add_widening(squares, _mm512_madd_epi16(x, x));
    }
    return qx_row_moments_of(sum_wide_lanes16(sums) - ((int64_t)(i / 4) << 16),
                             (uint64_t)sum_wide_lanes16(squares), norm);
}

void qx_avx512_norm(size_t rows, const qx_norm *norm, const uint8_t *in, const uint8_t *weights,
                    const uint8_t *bias, uint8_t *out)
{
    size_t length = norm->length;
    multiplier16 rescale = multiplier16_of(norm->multiplier);
    bool ties_up = norm->ties_up;
    for (size_t first = 0; first < rows * length; first += length) {
        qx_row_moments moments = moments_of(in + 2 * first, norm);
        multiplier16 inverse = multiplier16_of(moments.inverse_deviation);
        for (size_t j = 0; j < length; j += 16) {
            __mmask16 mask = (__mmask16)first_lanes(length - j);
            __m512i t = _mm512_slli_epi32(load16(in, first + j, QX_INT16, mask), 10);
            t = multiply16(_mm512_sub_epi32(t, all16(moments.mean)), inverse);
            t = _mm512_mullo_epi32(t, load16(weights, j, QX_INT16, mask));
            if (bias)
                t = _mm512_add_epi32(t, load16(bias, j, QX_INT32, mask));
            t = ties_up ? _mm512_srai_epi32(_mm512_add_epi32(_mm512_srai_epi32(t, 9), all16(1)), 1)
                        : divide_pow2_16(t, all16(10));
            store16(out, first + j, QX_INT16, mask, saturate16(multiply16(t, rescale), QX_INT16));
        }
    }
}
