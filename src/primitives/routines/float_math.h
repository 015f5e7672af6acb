/* Float32 functions that give the same bits on every back end, as the C library's do not.
 *
 * They are built from the operations of float32.h. The elementary functions are within a few units
 * in the last place. They have no branches, so loops of them vectorize. */
#ifndef QX_PRIMITIVES_ROUTINES_FLOAT_MATH_H
#define QX_PRIMITIVES_ROUTINES_FLOAT_MATH_H

#include "primitives/routines/float32.h"

#define QX_NAN qx_float_of(0x7FC00000U)
#define QX_INFINITY qx_float_of(0x7F800000U)
#define QX_MINUS_INFINITY qx_float_of(0xFF800000U)
#define QX_LARGEST_FLOAT 0x1.fffffep127F

QX_INLINE float qx_abs_float(float x)
{
    return qx_float_of(qx_bits_of(x) & 0x7FFFFFFFU);
}

QX_INLINE bool qx_is_nan(float x)
{
    return (int32_t)(qx_bits_of(x) & 0x7FFFFFFFU) > 0x7F800000;
}

QX_INLINE float qx_with_sign_of(float size, float x)
{
    return qx_float_of((qx_bits_of(size) & 0x7FFFFFFFU) | (qx_bits_of(x) & 0x80000000U));
}

QX_INLINE float qx_get_float(qx_in data, size_t i)
{
    return QX_ELEMENT(float, data, i);
}

/* Machines make different NaNs, so all are stored as one. */
QX_INLINE void qx_put_float(qx_out data, size_t i, float x)
{
    QX_ELEMENT(float, data, i) = qx_is_nan(x) ? QX_NAN : x;
}

/* A NaN stays. */
QX_INLINE float qx_clamp_float(float x, float low, float high)
{
    x = qx_less(x, low) ? low : x;
    return qx_less(high, x) ? high : x;
}

/* The nearest integer, with ties away from zero, within +-2^30. A NaN gives 0. */
QX_INLINE int32_t qx_round_away(float x)
{
    x = qx_is_nan(x) ? 0.0F : qx_clamp_float(x, -0x1p30F, 0x1p30F);
    return qx_truncate(qx_add(x, qx_with_sign_of(0x1.fffffep-2F, x)));
}

/* c0 + x * (c1 + x * c2), by Horner's rule. A longer polynomial passes its tail as c2. */
QX_INLINE float qx_horner(float x, float c0, float c1, float c2)
{
    return qx_mul_add(x, qx_mul_add(x, c2, c1), c0);
}

/* ln(2) in two parts. The first has so few digits that a small integer times it is exact. */
#define QX_LN2_HIGH 0x1.62e4p-1F
#define QX_LN2_LOW 0x1.7f7d1cp-20F

/* exp(r) - 1 for |r| <= ln(2) / 2, by its series. */
QX_INLINE float qx_exp_near_zero(float r)
{
    float series = qx_horner(r, 0x1.111112p-7F, 0x1.6c16c2p-10F, 0x1.a01a02p-13F);
    series = qx_horner(r, 0x1.555556p-3F, 0x1.555556p-5F, series);
    series = qx_mul_add(r, series, 0.5F);
    return qx_mul_add(qx_mul(r, r), series, r);
}

/* Splits x, at most 128 in size, into n * ln(2) + r, and gives exp(r) - 1. */
QX_INLINE float qx_exp_split(float x, int32_t *n)
{
    /* Adding 1.5 * 2^23 rounds x / ln(2) to an integer, and leaves that in the lowest bits. */
    float shifted = qx_mul_add(x, 0x1.715476p0F, 0x1.8p23F), rounded = qx_sub(shifted, 0x1.8p23F);
    *n = (int32_t)(qx_bits_of(shifted) & 0x3FF) - (int32_t)(qx_bits_of(shifted) & 0x200) * 2;
    float r = qx_sub(x, qx_mul(rounded, QX_LN2_HIGH));
    return qx_exp_near_zero(qx_sub(r, qx_mul(rounded, QX_LN2_LOW)));
}

/* For -126 <= n <= 127. */
QX_INLINE float qx_power_of_two(int32_t n)
{
    return qx_float_of((uint32_t)(n + 127) << 23);
}

/* This and qx_fast_logistic() are faster than those of exp.h, which have the references' bytes. */
QX_INLINE float qx_fast_exp(float x)
{
    int32_t n = 0;
    float y = qx_add(1.0F, qx_exp_split(qx_clamp_float(x, -104.0F, 89.0F), &n));
    return qx_mul(qx_mul(y, qx_power_of_two(n >> 1)), qx_power_of_two(n - (n >> 1)));
}

/* exp(x) - 1, for x <= 88. */
QX_INLINE float qx_expm1_float(float x)
{
    int32_t n = 0;
    float y = qx_exp_split(qx_clamp_float(x, -20.0F, 88.0F), &n), scale = qx_power_of_two(n);
    return qx_mul_add(y, scale, qx_sub(scale, 1.0F));
}

QX_INLINE float qx_fast_logistic(float x)
{
    return qx_divide(1.0F, qx_add(1.0F, qx_fast_exp(qx_negate(x))));
}

QX_INLINE float qx_tanh_float(float x)
{
    float y = qx_expm1_float(qx_mul(-2.0F, qx_abs_float(x)));
    return qx_with_sign_of(qx_divide(y, qx_add(y, 2.0F)), x);
}

/* With x = m * 2^n and m within a factor sqrt(2) of 1, log(m) = 2 * atanh((m - 1) / (m + 1)). */
QX_INLINE float qx_log_float(float x)
{
    bool tiny = qx_less(x, 0x1p-126F);
    uint32_t bits = qx_bits_of(tiny ? qx_mul(x, 0x1p24F) : x) - 0x3F3504F3U;
    float n = qx_to_float(((int32_t)bits >> 23) - (tiny ? 24 : 0));
    float m = qx_float_of((bits & 0x7FFFFF) + 0x3F3504F3U);
    float t = qx_divide(qx_sub(m, 1.0F), qx_add(m, 1.0F)), u = qx_mul(t, t);
    float series = qx_horner(u, 0x1.99999ap-2F, 0x1.24924ap-2F, 0x1.c71c72p-3F);
    series = qx_mul_add(u, series, 0x1.555556p-1F);

    /* The smallest terms are added first. */
    float y = qx_mul_add(qx_mul(t, u), series, qx_mul(n, QX_LN2_LOW));
    y = qx_mul_add(n, QX_LN2_HIGH, qx_mul_add(2.0F, t, y));
    return qx_less(0.0F, x)    ? (qx_less(x, QX_INFINITY) ? y : x)
           : qx_equal(x, 0.0F) ? QX_MINUS_INFINITY
                               : QX_NAN;
}

/* The value of a float16, from its bits. */
static inline float qx_widen_half(uint32_t bits)
{
    uint32_t size = bits & 0x7FFF;
    float x = size < 0x400    ? qx_mul(qx_to_float(size), 0x1p-24F)
              : size < 0x7C00 ? qx_float_of((size << 13) + 0x38000000U)
                              : qx_float_of(size << 13 | 0x7F800000U);
    return bits & 0x8000 ? qx_negate(x) : x;
}

#endif
