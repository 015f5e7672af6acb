/* The transforms of F(4, 3), which evaluates at 0, 1, -1, 2, -2 and infinity:
 *
 *   weights  a b c        to  6a, -4(a + b + c), -4(a - b + c), a + 2b + 4c, a - 2b + 4c, 24c
 *   inputs   a b c d e f  to  4a - 5c + e, (e - 4c) + (d - 4b), (e - 4c) - (d - 4b),
 *                             (e - c) + 2(d - b), (e - c) - 2(d - b), 4b - 5d + f
 *   outputs  a b c d e f  to  a + (b + c) + (d + e), (b - c) + 2(d - e), (b + c) + 4(d + e),
 *                             (b - c) + 8(d - e) + f
 *
 * Values less their zero points are at most 510 in size, so the first two stay in 16 bits. */
#include "cpu/kernels/x86/avx2.h"

static inline __m256i times(__m256i x, int16_t factor)
{
    return _mm256_mullo_epi16(x, _mm256_set1_epi16(factor));
}

/* Stores x + y, and x - y `apart` bytes later. */
static inline void store_both(uint8_t *at, size_t apart, __m256i x, __m256i y)
{
    store256(at, _mm256_add_epi16(x, y));
    store256(at + apart, _mm256_sub_epi16(x, y));
}

static void weights(size_t bytes, uint8_t *panels)
{
    for (uint8_t *at = panels; at != panels + bytes; at += sizeof(__m256i)) {
        __m256i a = load256(at), b = load256(at + bytes), c = load256(at + 2 * bytes);
        store256(at, times(a, 6));
        store_both(at + bytes, bytes, times(_mm256_add_epi16(a, c), -4), times(b, -4));
        store_both(at + 3 * bytes, bytes, _mm256_add_epi16(a, times(c, 4)), times(b, 2));
        store256(at + 5 * bytes, times(c, 24));
    }
}

static void inputs(size_t patches, size_t depth, const uint8_t *band, uint8_t *out, size_t apart)
{
    size_t pixel = depth * sizeof(int16_t);
    for (size_t i = 0; i < patches; i++, band += 4 * pixel) {
        for (size_t k = 0; k < pixel; k += sizeof(__m256i), out += sizeof(__m256i)) {
            __m256i x[6];
            for (size_t t = 0; t < 6; t++)
                x[t] = load256(band + t * pixel + k);
            __m256i even = _mm256_sub_epi16(x[4], x[2]), odd = _mm256_sub_epi16(x[3], x[1]);
            store256(out, _mm256_add_epi16(even, times(_mm256_sub_epi16(x[0], x[2]), 4)));
            store_both(out + apart, apart, _mm256_sub_epi16(x[4], times(x[2], 4)),
                       _mm256_sub_epi16(x[3], times(x[1], 4)));
            store_both(out + 3 * apart, apart, even, times(odd, 2));
            store256(out + 5 * apart,
                     _mm256_sub_epi16(_mm256_sub_epi16(x[5], x[3]), times(odd, 4)));
        }
    }
}

/* x + (y << shift) */
static inline __m256i add_shifted(__m256i x, __m256i y, int shift)
{
    return _mm256_add_epi32(x, _mm256_slli_epi32(y, shift));
}

static void outputs(size_t patches, const int32_t *points, size_t apart, const int32_t *bias,
                    int32_t *sums)
{
    __m256i third = _mm256_set1_epi32(-1431655765); /* 3 times this is 1, modulo 2^32 */
    for (size_t i = 0; i < patches; i++, points += QX_LANES, sums += 4 * QX_LANES) {
        for (size_t j = 0; j < QX_LANES; j += 8) {
            __m256i x[6];
            for (size_t p = 0; p < 6; p++)
                x[p] = load256(points + p * apart + j);
            __m256i even[2] = {_mm256_add_epi32(x[1], x[2]), _mm256_add_epi32(x[3], x[4])};
            __m256i odd[2] = {_mm256_sub_epi32(x[1], x[2]), _mm256_sub_epi32(x[3], x[4])};
            __m256i y[4] = {_mm256_add_epi32(_mm256_add_epi32(even[0], even[1]), x[0]),
                            add_shifted(odd[0], odd[1], 1), add_shifted(even[0], even[1], 2),
                            _mm256_add_epi32(add_shifted(odd[0], odd[1], 3), x[5])};
            for (size_t n = 0; n < 4; n++) {
                __m256i sum = _mm256_srai_epi32(_mm256_mullo_epi32(y[n], third), 3);
                store256(sums + n * QX_LANES + j, _mm256_add_epi32(sum, load256(bias + j)));
            }
        }
    }
}

void qx_install_avx2_winograd_row(qx_kernels *kernels)
{
    kernels->winograd_row = (qx_winograd_row){weights, inputs, outputs};
}
