/* Fixed-point arithmetic, defined to the last bit in section 1 of docs/arithmetic.md.
 *
 * A positive shift always goes left. `width` is 32 or 16; a 16-bit value is passed in an int32_t.
 * Qk means k integer bits, so width - 1 - k fraction bits.
 *
 * The inline functions need no library, do not check their arguments, and are written in the common
 * subset of C and OpenCL C. */
#ifndef QEXACT_FIXEDPOINT_H
#define QEXACT_FIXEDPOINT_H

#ifdef __OPENCL_VERSION__
typedef int int32_t;
typedef uint uint32_t;
typedef long int64_t;
#else
#include "qexact/status.h"

#include <stddef.h>
#include <stdint.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The real number mantissa * 2^(shift - 31), with -31 <= shift <= 31. */
typedef struct {
    int32_t mantissa;
    int32_t shift;
} qx_multiplier;

/* x modulo 2^32. */
static inline int32_t qx_wrap(int64_t x)
{
    return (int32_t)(uint32_t)x;
}

static inline int32_t qx_clamp(int64_t x, int32_t low, int32_t high)
{
#ifdef __OPENCL_VERSION__
    /* Mesa 22 miscompiles the comparison of a constant with an int that was widened to a long. */
    return (int32_t)min(max(x, (int64_t)low), (int64_t)high);
#else
    return x < low ? low : x > high ? high : (int32_t)x;
#endif
}

/* x clamped to a signed integer of 1 to 32 bits. */
static inline int32_t qx_saturate(int64_t x, int width)
{
    int32_t high = (int32_t)(((int64_t)1 << (width - 1)) - 1);
    return qx_clamp(x, -high - 1, high);
}

/* U: x / 2^n with ties toward +infinity, for 0 <= n <= 62 and |x| <= 2^62. */
static inline int64_t qx_divide_pow2_up(int64_t x, int n)
{
    return (x + (((int64_t)1 << n) >> 1)) >> n;
}

/* D: x / 2^n with ties away from zero, for 0 <= n <= 62. */
static inline int32_t qx_divide_pow2(int32_t x, int n)
{
    return (int32_t)qx_divide_pow2_up((int64_t)x - (x < 0 && n > 0), n);
}

/* H: the saturating rounding doubling high multiply. Ties go toward +infinity. */
static inline int32_t qx_high_mul(int32_t a, int32_t b, int width)
{
    return qx_saturate(qx_divide_pow2_up((int64_t)a * b, width - 1), width);
}

/* P: x * 2^n for -31 <= n <= 31, saturating to the left and rounding like D to the right. */
static inline int32_t qx_multiply_pow2(int32_t x, int n, int width)
{
    return n < 0 ? qx_divide_pow2(x, -n) : qx_saturate(x * ((int64_t)1 << n), width);
}

/* From Q`from` to Q`to`. */
static inline int32_t qx_rescale(int32_t x, int from, int to, int width)
{
    return qx_multiply_pow2(x, from - to, width);
}

/* M2: x * m with double rounding, as the reference kernels do. A left shift wraps. */
static inline int32_t qx_multiply_double(int32_t x, qx_multiplier m)
{
    int left = m.shift > 0 ? m.shift : 0, right = m.shift > 0 ? 0 : -m.shift;
    return qx_divide_pow2(qx_high_mul((int32_t)((uint32_t)x << left), m.mantissa, 32), right);
}

/* M1: x * m with one rounding, ties toward +infinity. The result wraps. */
static inline int32_t qx_multiply_single(int32_t x, qx_multiplier m)
{
    return qx_wrap(qx_divide_pow2_up((int64_t)x * m.mantissa, 31 - m.shift));
}

/* M64: a 48-bit x times the top 15 bits of m. Needs m.mantissa >= 0 and m.shift <= 7. */
static inline int32_t qx_multiply_wide(int64_t x, qx_multiplier m)
{
    int32_t mantissa = qx_saturate(qx_divide_pow2_up(m.mantissa, 16), 16);
    return qx_wrap(qx_divide_pow2_up(x * mantissa, 15 - m.shift));
}

/* exp(a) in Q0 for a <= 0 in Qk, with 0 <= k <= width - 3. */
static inline int32_t qx_exp(int32_t a, int k, int width)
{
    /* exp(-2^j) in Q0, for j = -2 ... 4 */
    const int32_t powers[7] = {1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242};
    int fraction = width - 1 - k, narrow = 32 - width;
    if (a == 0)
        return qx_saturate((int64_t)1 << 31, width);
    if (k > 5 && a < -(1 << (fraction + 5)))
        return 0;

    /* A series around -1/8 gives the last quarter; each other bit of a is one more factor. */
    int32_t quarter = 1 << (fraction - 2), last = (a & (quarter - 1)) - quarter, rest = last - a;
    int32_t centre = qx_divide_pow2(1895147668, narrow), third = qx_divide_pow2(715827883, narrow);
    int32_t x = qx_multiply_pow2(last, k, width) + (1 << (width - 4));
    int32_t x2 = qx_high_mul(x, x, width), x3 = qx_high_mul(x2, x, width);
    int32_t x4 = qx_high_mul(x2, x2, width);
    int32_t series = qx_divide_pow2(qx_high_mul(qx_divide_pow2(x4, 2) + x3, third, width) + x2, 1);
    int32_t y = qx_saturate((int64_t)centre + qx_high_mul(centre, x + series, width), width);
    for (int j = -2; j <= 4 && j < k; j++)
        if ((rest >> (fraction + j)) & 1)
            y = qx_high_mul(y, qx_divide_pow2(powers[j + 2], narrow), width);
    return y;
}

/* N: 2 / (1 + a) in Q2 for a >= 0 in Q0, by three Newton steps from 48/17 - 32/17 * (1 + a) / 2. */
static inline int32_t qx_twice_reciprocal(int32_t a, int width)
{
    int32_t halved = (a >> 1) + (1 << (width - 2)), one = 1 << (width - 3);
    int32_t x = qx_divide_pow2(1515870810, 32 - width) +
                qx_high_mul(halved, qx_divide_pow2(-1010580540, 32 - width), width);
    for (int i = 0; i < 3; i++)
        x += qx_multiply_pow2(qx_high_mul(x, one - qx_high_mul(halved, x, width), width), 2, width);
    return x;
}

/* 1 / (1 + a) in Q0 for a >= 0 in Q0. */
static inline int32_t qx_reciprocal(int32_t a, int width)
{
    return qx_multiply_pow2(qx_twice_reciprocal(a, width), 1, width);
}

/* tanh(a) in Q0 for a in Qk, with 0 <= k <= width - 4. */
static inline int32_t qx_tanh(int32_t a, int k, int width)
{
    int32_t twice = qx_twice_reciprocal(qx_exp(a < 0 ? a : -a, k + 1, width), width);
    int32_t y = qx_multiply_pow2(twice - (1 << (width - 3)), 2, width);
    return a == 0 ? 0 : a < 0 ? -y : y;
}

/* 1 / (1 + exp(-a)) in Q0 for a in Qk, with 0 <= k <= width - 3. */
static inline int32_t qx_logistic(int32_t a, int k, int width)
{
    int32_t y = qx_reciprocal(qx_exp(a < 0 ? a : -a, k, width), width);
    return a == 0 ? 1 << (width - 2) : a < 0 ? qx_saturate((int64_t)1 << 31, width) - y : y;
}

/* 1 / sqrt(v). Any v <= 1 gives the largest multiplier below 1. */
static inline qx_multiplier qx_inverse_sqrt(int32_t v)
{
    qx_multiplier m = {2147483647, 0};
    if (v <= 1)
        return m;
    int n = 11;
    for (; v >= 1 << 29; v >>= 2)
        n++;
    for (; v < 1 << 27; v <<= 2)
        n--;
    int32_t halved = qx_divide_pow2(v >> 1, 1), x = 1 << 28;
    for (int i = 0; i < 5; i++) {
        int32_t cube = qx_multiply_pow2(qx_high_mul(qx_high_mul(x, x, 32), x, 32), 6, 32);
        x = qx_multiply_pow2(qx_high_mul(3 << 27, x, 32) - qx_high_mul(halved, cube, 32), 3, 32);
    }
    m.mantissa = qx_high_mul(x, 1518500250, 32) << (n < 0 ? -n : 0);
    m.shift = n < 0 ? 0 : -n;
    return m;
}

#ifndef __OPENCL_VERSION__
/* Q: the multiplier nearest to `real`, which may be negative or above 1. One below 2^-32 in size
 * becomes 0. Fails with QX_INVALID if it is not finite, or needs a shift above 31. Only a softmax
 * has use for that last shift: output stages take at most 30. */
QX_API qx_status qx_multiplier_from_real(double real, qx_multiplier *multiplier, qx_message *why);

/* The multipliers of a linear layer's `channels` output channels:
 * Q(input_scale * weight_scales[i] / output_scale), worked out in binary64. Fails with QX_INVALID
 * for one that no output stage would take, or for a NULL pointer, and then writes nothing. */
QX_API qx_status qx_multipliers_from_scales(float input_scale, const float *weight_scales,
                                            size_t channels, float output_scale,
                                            qx_multiplier *multipliers, qx_message *why);
#endif

#ifdef __cplusplus
}
#endif
#endif
