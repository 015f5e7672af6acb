/* Binary32 arithmetic that gives the same bits on every back end.
 *
 * Addition, subtraction, multiplication, comparison and conversion in range are alike everywhere.
 * Division, square roots and the C library are not, so routines use these. The elementary functions
 * are within a few units in the last place. They have no branches, so loops of them vectorize. */
#ifndef QX_PRIMITIVES_ROUTINES_REAL_H
#define QX_PRIMITIVES_ROUTINES_REAL_H

#include "primitives/routines/float32.h"

#define QX_NAN qx_real_of(0x7FC00000U)
#define QX_INFINITY qx_real_of(0x7F800000U)
#define QX_LARGEST_REAL 0x1.fffffep127F

QX_INLINE float qx_abs_real(float x)
{
    return qx_real_of(qx_bits_of(x) & 0x7FFFFFFFU);
}

QX_INLINE bool qx_is_nan(float x)
{
    return (int32_t)(qx_bits_of(x) & 0x7FFFFFFFU) > 0x7F800000;
}

QX_INLINE float qx_with_sign_of(float size, float x)
{
    return qx_real_of((qx_bits_of(size) & 0x7FFFFFFFU) | (qx_bits_of(x) & 0x80000000U));
}

QX_INLINE float qx_get_real(qx_in data, size_t i)
{
    return QX_ELEMENT(float, data, i);
}

/* Machines make different NaNs, so all are stored as one. */
QX_INLINE void qx_put_real(qx_out data, size_t i, float x)
{
    QX_ELEMENT(float, data, i) = qx_is_nan(x) ? QX_NAN : x;
}

/* A NaN stays. */
QX_INLINE float qx_clamp_real(float x, float low, float high)
{
    x = x < low ? low : x;
    return x > high ? high : x;
}

/* The nearest integer, with ties away from zero, within +-2^30. A NaN gives 0. */
QX_INLINE int32_t qx_round_away(float x)
{
    x = qx_is_nan(x) ? 0.0F : qx_clamp_real(x, -0x1p30F, 0x1p30F);
    return (int32_t)(x + qx_with_sign_of(0x1.fffffep-2F, x));
}

/* exp(r) - 1 for |r| <= ln(2) / 2, by its series. */
QX_INLINE float qx_exp_near_zero(float r)
{
    float tail = 0x1.111112p-7F + r * (0x1.6c16c2p-10F + r * 0x1.a01a02p-13F);
    return r + r * r * (0.5F + r * (0x1.555556p-3F + r * (0x1.555556p-5F + r * tail)));
}

/* Splits x, at most 128 in size, into n * ln(2) + r, and gives exp(r) - 1. */
QX_INLINE float qx_exp_split(float x, int32_t *n)
{
    float shifted = x * 0x1.715476p0F + 0x1.8p23F, whole = shifted - 0x1.8p23F;
    *n = (int32_t)(qx_bits_of(shifted) & 0x3FF) - (int32_t)(qx_bits_of(shifted) & 0x200) * 2;
    return qx_exp_near_zero(x - whole * 0x1.62e4p-1F - whole * 0x1.7f7d1cp-20F);
}

/* For -126 <= n <= 127. */
QX_INLINE float qx_power_of_two(int32_t n)
{
    return qx_real_of((uint32_t)(n + 127) << 23);
}

QX_INLINE float qx_exp_real(float x)
{
    int32_t n = 0;
    float y = 1 + qx_exp_split(qx_clamp_real(x, -104.0F, 89.0F), &n);
    return y * qx_power_of_two(n >> 1) * qx_power_of_two(n - (n >> 1));
}

/* exp(x) - 1, for x <= 88. */
QX_INLINE float qx_expm1_real(float x)
{
    int32_t n = 0;
    float y = qx_exp_split(qx_clamp_real(x, -20.0F, 88.0F), &n), scale = qx_power_of_two(n);
    return y * scale + (scale - 1);
}

QX_INLINE float qx_logistic_real(float x)
{
    return qx_divide(1.0F, 1 + qx_exp_real(-x));
}

QX_INLINE float qx_tanh_real(float x)
{
    float y = qx_expm1_real(-2 * qx_abs_real(x));
    return qx_with_sign_of(qx_divide(y, y + 2), x);
}

/* With x = m * 2^n and m within a factor sqrt(2) of 1, log(m) = 2 * atanh((m - 1) / (m + 1)). */
QX_INLINE float qx_log_real(float x)
{
    bool tiny = x < 0x1p-126F;
    uint32_t bits = qx_bits_of(tiny ? x * 0x1p24F : x) - 0x3F3504F3U;
    float n = (float)(((int32_t)bits >> 23) - (tiny ? 24 : 0));
    float m = qx_real_of((bits & 0x7FFFFF) + 0x3F3504F3U), t = qx_divide(m - 1, m + 1), u = t * t;
    float series =
        0x1.555556p-1F + u * (0x1.99999ap-2F + u * (0x1.24924ap-2F + u * 0x1.c71c72p-3F));
    float y = n * 0x1.62e4p-1F + (2 * t + (t * u * series + n * 0x1.7f7d1cp-20F));
    return x > 0 ? (x < QX_INFINITY ? y : x) : x == 0 ? -QX_INFINITY : QX_NAN;
}

#endif
