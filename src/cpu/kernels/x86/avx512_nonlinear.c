/* The 16-bit logistic and tanh, as in avx2_nonlinear.c, on 32 lanes and with masks. */
#include "cpu/kernels/x86/avx512.h"

static inline __m512i constant(int32_t value)
{
    return _mm512_set1_epi16((short)value);
}

static inline __m512i with_sign(__m512i size, __m512i x)
{
    return _mm512_mask_sub_epi16(size, _mm512_movepi16_mask(x), constant(0), size);
}

/* D */
static inline __m512i halve(__m512i x, int n)
{
    return with_sign(_mm512_mulhrs_epi16(_mm512_abs_epi16(x), constant(1 << (15 - n))), x);
}

static inline __m512i twice(__m512i x)
{
    return _mm512_adds_epi16(x, x);
}

/* exp(a) for a < 0 with k integer bits. */
static inline __m512i exp16(__m512i a, int k)
{
    static const int16_t powers[] = {25520, 19875, 12055, 4435, 600, 11, 0};
    int fraction = 15 - k;
    __m512i quarter = constant(1 << (fraction - 2)), centre = constant(28918);
    __m512i last = _mm512_or_si512(a, _mm512_sub_epi16(constant(0), quarter));
    __m512i rest = _mm512_sub_epi16(last, a);
    __m512i x = _mm512_add_epi16(_mm512_sllv_epi16(last, constant(k)), constant(1 << 12));
    __m512i x2 = _mm512_mulhrs_epi16(x, x), x3 = _mm512_mulhrs_epi16(x2, x),
            x4 = _mm512_mulhrs_epi16(x2, x2);
    __m512i series = _mm512_mulhrs_epi16(_mm512_add_epi16(halve(x4, 2), x3), constant(10923));
    series = _mm512_add_epi16(x, halve(_mm512_add_epi16(series, x2), 1));
    __m512i y = _mm512_adds_epi16(centre, _mm512_mulhrs_epi16(centre, series));
    for (int j = -2; j <= 4 && j < k; j++)
        y = _mm512_mask_mulhrs_epi16(y, _mm512_test_epi16_mask(rest, constant(1 << (fraction + j))),
                                     y, constant(powers[j + 2]));
    if (k <= 5)
        return y;
    return _mm512_maskz_mov_epi16(_mm512_cmpge_epi16_mask(a, constant(-(1 << (fraction + 5)))), y);
}

/* N */
static inline __m512i twice_reciprocal16(__m512i a)
{
    __m512i half = _mm512_add_epi16(_mm512_srai_epi16(a, 1), constant(1 << 14));
    __m512i x = _mm512_add_epi16(constant(23130), _mm512_mulhrs_epi16(half, constant(-15420)));
    for (int i = 0; i < 3; i++) {
        __m512i error = _mm512_sub_epi16(constant(1 << 13), _mm512_mulhrs_epi16(half, x));
        x = _mm512_add_epi16(x, twice(twice(_mm512_mulhrs_epi16(x, error))));
    }
    return x;
}

void qx_avx512_nonlinear(size_t count, const uint8_t *in, const uint8_t *b, uint8_t *out,
                         const qx_map_constants *constants)
{
    (void)b;
    bool tanh = constants->map->kind == QX_MAP_TANH;
    int k = constants->map->integer_bits + tanh;
    for (size_t i = 0; i < 2 * count; i += 64) {
        __mmask64 mask = first_lanes(2 * count - i);
        __m512i a = _mm512_maskz_loadu_epi8(mask, in + i);
        __m512i n =
            twice_reciprocal16(exp16(_mm512_sub_epi16(constant(0), _mm512_abs_epi16(a)), k));
        __m512i y = tanh ? with_sign(twice(twice(_mm512_sub_epi16(n, constant(1 << 13)))), a)
                         : _mm512_mask_sub_epi16(twice(n), _mm512_movepi16_mask(a),
                                                 constant(INT16_MAX), twice(n));
        y = _mm512_mask_blend_epi16(_mm512_test_epi16_mask(a, a), constant(tanh ? 0 : 1 << 14), y);
        _mm512_mask_storeu_epi8(out + i, mask, y);
    }
}
