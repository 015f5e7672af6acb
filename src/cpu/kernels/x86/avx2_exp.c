/* A gather would take longer than all the rest, so 2^(j / 32) is the product of two look-ups in
 * registers: of j's high three bits, and of its low two. */
#include "cpu/kernels/x86/avx2.h"
#include "cpu/kernels/x86/exp.h"
#include "primitives/routines/exp.h"

#define LOW_WORD(j) ((int)(uint32_t)qx_exp_table[j])
#define HIGH_WORD(j) ((int)(qx_exp_table[j] >> 32))

/* The exponent is added as k / 4 << COARSE_SHIFT, whose low three bits this takes off again. */
enum { COARSE_SHIFT = 17 };
#define COARSE_HIGH_WORD(j) (HIGH_WORD(j) - ((j) / 4 << COARSE_SHIFT))

#define COARSE(word)                                                                               \
    _mm256_setr_epi32(word(0), word(4), word(8), word(12), word(16), word(20), word(24), word(28))
#define FINE(word)                                                                                 \
    _mm256_castsi256_ps(                                                                           \
        _mm256_setr_epi32(word(0), word(1), word(2), word(3), word(0), word(1), word(2), word(3)))

/* The first half of the work: k in the order 0 1 4 5 2 3 6 7, which unpacking undoes, and r. */
static inline __m256i reduce(__m256 x, __m256d r[2])
{
    __m256d ratio = _mm256_set1_pd(QX_EXP_RATIO), rounder = _mm256_set1_pd(QX_EXP_ROUNDER);
    __m256d shifted[2];
    x = _mm256_min_ps(_mm256_set1_ps(QX_EXP_MOST), _mm256_max_ps(_mm256_set1_ps(QX_EXP_LEAST), x));
    for (size_t h = 0; h < 2; h++) {
        __m256d wide = _mm256_cvtps_pd(h ? _mm256_extractf128_ps(x, 1) : _mm256_castps256_ps128(x));
        shifted[h] = _mm256_fmadd_pd(wide, ratio, rounder);
        r[h] = _mm256_fmsub_pd(wide, ratio, _mm256_sub_pd(shifted[h], rounder));
    }
    return _mm256_castps_si256(
        _mm256_shuffle_ps(_mm256_castpd_ps(shifted[0]), _mm256_castpd_ps(shifted[1]), 0x88));
}

static inline __m256d doubles_of(size_t half, __m256i low, __m256i high)
{
    return _mm256_castsi256_pd(half ? _mm256_unpackhi_epi32(low, high)
                                    : _mm256_unpacklo_epi32(low, high));
}

static inline void evaluate(__m256i k, const __m256d r[2], uint8_t *out)
{
    __m256i coarse = _mm256_srli_epi32(k, 2);
    __m256i coarse_low = _mm256_permutevar8x32_epi32(COARSE(LOW_WORD), coarse);
    __m256i coarse_high =
        _mm256_add_epi32(_mm256_permutevar8x32_epi32(COARSE(COARSE_HIGH_WORD), coarse),
                         _mm256_slli_epi32(coarse, COARSE_SHIFT));
    __m256i fine_low = _mm256_castps_si256(_mm256_permutevar_ps(FINE(LOW_WORD), k));
    __m256i fine_high = _mm256_castps_si256(_mm256_permutevar_ps(FINE(HIGH_WORD), k));
    for (size_t h = 0; h < 2; h++) {
        __m256d power = _mm256_mul_pd(doubles_of(h, coarse_low, coarse_high),
                                      doubles_of(h, fine_low, fine_high));
        __m256d y = _mm256_fmadd_pd(r[h], _mm256_set1_pd(QX_EXP_C3), _mm256_set1_pd(QX_EXP_C2));
        y = _mm256_fmadd_pd(r[h], y, _mm256_set1_pd(QX_EXP_C1));
        y = _mm256_fmadd_pd(r[h], y, _mm256_set1_pd(1));
        store128(out + h * sizeof(__m128),
                 _mm_castps_si128(_mm256_cvtpd_ps(_mm256_mul_pd(y, power))));
    }
}

/* One element's chain is longer than a core can look ahead, so a block goes through each half. */
void qx_avx2_exp(uint8_t *floats, size_t count)
{
    enum { LANES = 8, BLOCK = 16 };
    for (size_t vectors = count / LANES; vectors;) {
        size_t taken = qx_min(vectors, BLOCK);
        __m256i k[BLOCK];
        __m256d r[BLOCK][2];
        for (size_t v = 0; v < taken; v++)
            k[v] = reduce(_mm256_castsi256_ps(load256(floats + v * sizeof(__m256))), r[v]);
        for (size_t v = 0; v < taken; v++, floats += sizeof(__m256))
            evaluate(k[v], r[v], floats);
        vectors -= taken;
    }
    for (size_t i = 0; i < count % LANES; i++)
        QX_ELEMENT(float, floats, i) = qx_expf(qx_get_float(floats, i));
}
