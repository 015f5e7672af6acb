/* Layer normalization. A row's last vector overlaps the one before. */
#include "cpu/kernels/x86/avx2.h"

static qx_row_moments moments_of(const uint8_t *row, const qx_norm *norm)
{
    __m256i sums = _mm256_setzero_si256(), squares = sums, one = _mm256_set1_epi32(1);
    size_t j = 0;
    for (; j + 16 <= norm->length; j += 16) {
        __m256i x = load256(row + 2 * j), pairs = _mm256_madd_epi16(x, _mm256_set1_epi16(1));
        __m256i squared = _mm256_madd_epi16(x, x); /* up to 2^31, so unsigned */
        sums = _mm256_add_epi64(sums, _mm256_add_epi64(_mm256_mul_epi32(pairs, one),
                                                       _mm256_mul_epi32(odd_lanes(pairs), one)));
        squares = _mm256_add_epi64(squares, _mm256_add_epi64(_mm256_mul_epu32(squared, one),
                                                             _mm256_srli_epi64(squared, 32)));
    }
    int64_t sum = sum_wide_lanes(sums), square_sum = sum_wide_lanes(squares);
    for (; j < norm->length; j++) {
        int64_t x = qx_load(row, j, QX_INT16);
        sum += x;
        square_sum += x * x;
    }
    return qx_row_moments_of(sum, (uint64_t)square_sum, norm);
}

void qx_avx2_norm(size_t rows, const qx_norm *norm, const uint8_t *in, const uint8_t *weights,
                  const uint8_t *bias, uint8_t *out)
{
    size_t length = norm->length;
    if (length < 8) {
        qx_portable_norm(rows, norm, in, weights, bias, out);
        return;
    }
    multiplier8 rescale = broadcast_multiplier(norm->multiplier);
    bool ties_up = norm->ties_up;
    for (size_t first = 0; first < rows * length; first += length) {
        qx_row_moments moments = moments_of(in + 2 * first, norm);
        multiplier8 inverse = broadcast_multiplier(moments.inverse_deviation);
        for (size_t done = 0; done < length; done += 8) {
            size_t j = qx_min(done, length - 8);
            __m256i t = _mm256_sub_epi32(_mm256_slli_epi32(load8(in, first + j, QX_INT16), 10),
                                         _mm256_set1_epi32(moments.mean));
            t = _mm256_mullo_epi32(multiply8(t, inverse), load8(weights, j, QX_INT16));
            if (bias)
                t = _mm256_add_epi32(t, load8(bias, j, QX_INT32));
            t = ties_up ? _mm256_srai_epi32(
                              _mm256_add_epi32(_mm256_srai_epi32(t, 9), _mm256_set1_epi32(1)), 1)
                        : divide_pow2_8(t, _mm256_set1_epi32(10));
            store8(out, first + j, QX_INT16, multiply8(t, rescale));
        }
    }
}
