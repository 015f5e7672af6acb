/* The 16-bit logistic and tanh of section 1.5, step for step, on sixteen lanes. vpmulhrsw is H but
 * for the square of -32768, which never occurs here. */
#include "cpu/kernels/x86/avx2.h"

static inline __m256i constant(int32_t value)
{
    return _mm256_set1_epi16((short)value);
}

/* D */
static inline __m256i halve(__m256i x, int n)
{
    return _mm256_sign_epi16(_mm256_mulhrs_epi16(_mm256_abs_epi16(x), constant(1 << (15 - n))), x);
}

static inline __m256i twice(__m256i x)
{
    return _mm256_adds_epi16(x, x);
}

static inline __m256i exp16(__m256i a, int k)
{
    static const int16_t powers[] = {25520, 19875, 12055, 4435, 600, 11, 0};
    int fraction = 15 - k;
    __m256i quarter = constant(1 << (fraction - 2)), centre = constant(28918);
    __m256i last =
        _mm256_sub_epi16(_mm256_and_si256(a, _mm256_sub_epi16(quarter, constant(1))), quarter);
    __m256i rest = _mm256_sub_epi16(last, a);
    __m256i x = _mm256_add_epi16(_mm256_sll_epi16(last, _mm_cvtsi32_si128(k)), constant(1 << 12));
    __m256i x2 = _mm256_mulhrs_epi16(x, x), x3 = _mm256_mulhrs_epi16(x2, x),
            x4 = _mm256_mulhrs_epi16(x2, x2);
    __m256i series = _mm256_mulhrs_epi16(_mm256_add_epi16(halve(x4, 2), x3), constant(10923));
    series = _mm256_add_epi16(x, halve(_mm256_add_epi16(series, x2), 1));
    __m256i y = _mm256_adds_epi16(centre, _mm256_mulhrs_epi16(centre, series));
    for (int j = -2; j <= 4 && j < k; j++) {
        __m256i bit = constant(1 << (fraction + j));
        y = _mm256_blendv_epi8(y, _mm256_mulhrs_epi16(y, constant(powers[j + 2])),
                               _mm256_cmpeq_epi16(_mm256_and_si256(rest, bit), bit));
    }
    return k > 5 ? _mm256_andnot_si256(_mm256_cmpgt_epi16(constant(-(1 << (fraction + 5))), a), y)
                 : y;
}

/* N */
static inline __m256i twice_reciprocal16(__m256i a)
{
    __m256i half = _mm256_add_epi16(_mm256_srai_epi16(a, 1), constant(1 << 14));
    __m256i x = _mm256_add_epi16(constant(23130), _mm256_mulhrs_epi16(half, constant(-15420)));
    for (int i = 0; i < 3; i++) {
        __m256i error = _mm256_sub_epi16(constant(1 << 13), _mm256_mulhrs_epi16(half, x));
        x = _mm256_add_epi16(x, twice(twice(_mm256_mulhrs_epi16(x, error))));
    }
    return x;
}

/* Both settle a = 0 at the end, so exp16() need not. */
static inline __m256i apply(__m256i a, bool tanh, int k)
{
    __m256i zero = _mm256_setzero_si256();
    __m256i n = twice_reciprocal16(exp16(_mm256_sub_epi16(zero, _mm256_abs_epi16(a)), k + tanh));
    if (tanh)
        return _mm256_sign_epi16(twice(twice(_mm256_sub_epi16(n, constant(1 << 13)))), a);
    __m256i y = _mm256_xor_si256(twice(n), _mm256_srli_epi16(_mm256_cmpgt_epi16(zero, a), 1));
    return _mm256_blendv_epi8(y, constant(1 << 14), _mm256_cmpeq_epi16(a, zero));
}

void qx_avx2_nonlinear(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *out,
                       const qx_map_constants *constants)
{
    (void)b;
    bool tanh = constants->map->kind == QX_MAP_TANH;
    int k = constants->map->integer_bits;
    size_t bytes = 2 * count, i = 0;
    for (; i + 32 <= bytes; i += 32)
        store256(out + i, apply(load256(a + i), tanh, k));
    if (i < bytes) {
        __m256i rest = _mm256_setzero_si256();
        memcpy(&rest, a + i, bytes - i);
        rest = apply(rest, tanh, k);
        memcpy(out + i, &rest, bytes - i);
    }
}
