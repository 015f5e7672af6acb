#include "cpu/kernels/x86/avx512.h"
#include "cpu/kernels/x86/exp.h"
#include "primitives/routines/exp.h"

static inline __m256 exp_of(__m256 x, const __m512i table[4])
{
    __m512d ratio = _mm512_set1_pd(QX_EXP_RATIO), rounder = _mm512_set1_pd(QX_EXP_ROUNDER);
    x = _mm256_min_ps(_mm256_set1_ps(QX_EXP_MOST), _mm256_max_ps(_mm256_set1_ps(QX_EXP_LEAST), x));
    __m512d wide = _mm512_cvtps_pd(x), shifted = _mm512_fmadd_pd(wide, ratio, rounder);
    __m512d r = _mm512_fmsub_pd(wide, ratio, _mm512_sub_pd(shifted, rounder));
    __m512i k = _mm512_castpd_si512(shifted);
    __m512i bits = _mm512_mask_blend_epi64(_mm512_test_epi64_mask(k, _mm512_set1_epi64(16)),
                                           _mm512_permutex2var_epi64(table[0], k, table[1]),
                                           _mm512_permutex2var_epi64(table[2], k, table[3]));
    bits = _mm512_add_epi64(bits, _mm512_slli_epi64(_mm512_srli_epi64(k, 5), 52));
    __m512d y = _mm512_fmadd_pd(r, _mm512_set1_pd(QX_EXP_C3), _mm512_set1_pd(QX_EXP_C2));
    y = _mm512_fmadd_pd(r, y, _mm512_set1_pd(QX_EXP_C1));
    y = _mm512_fmadd_pd(r, y, _mm512_set1_pd(1));
    return _mm512_cvtpd_ps(_mm512_mul_pd(y, _mm512_castsi512_pd(bits)));
}

void qx_avx512_exp(uint8_t *floats, size_t count)
{
    enum { LANES = 8 };
    __m512i table[4];
    memcpy(table, qx_exp_table, sizeof table);
    for (; count >= LANES; count -= LANES, floats += sizeof(__m256))
        store256(floats, _mm256_castps_si256(exp_of(_mm256_castsi256_ps(load256(floats)), table)));
    __mmask8 rest = (__mmask8)((1U << count) - 1);
    _mm256_mask_storeu_ps(floats, rest, exp_of(_mm256_maskz_loadu_ps(rest, floats), table));
}
