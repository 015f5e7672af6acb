/* The binary64 arithmetic with which the reference decodes a box or finds a hybrid's zero point,
 * done in integers, since a device may have no doubles. Every number is finite, and no exponent
 * leaves the range of binary64. */
#ifndef QX_PRIMITIVES_ROUTINES_BINARY64_H
#define QX_PRIMITIVES_ROUTINES_BINARY64_H

#include "primitives/routines/float_math.h"

/* +-(high + low / 2^64) * 2^exponent. Unless it is 0, the top bit of `high` is bit 62. The last bit
 * of `low` is set if any were lost, which is all that a later rounding needs to know. */
typedef struct {
    uint64_t high, low;
    int32_t exponent;
    bool negative;
} qx_wide;

/* The same number with a larger exponent. */
static inline qx_wide qx_wide_align(qx_wide x, int32_t exponent)
{
    while (x.exponent < exponent && (x.high || x.low > 1)) {
        int32_t n = exponent - x.exponent < 63 ? exponent - x.exponent : 63;
        x.low = x.high << (64 - n) | x.low >> n | (x.low << (64 - n) != 0);
        x.high >>= n;
        x.exponent += n;
    }
    x.exponent = exponent;
    return x;
}

QX_COMPACT qx_wide qx_wide_make(uint64_t high, uint64_t low, int32_t exponent, bool negative)
{
    while (!(high >> 62) && (high | low)) {
        int32_t n = qx_leading_zeros(high | 1) - 1;
        high = high << n | low >> (64 - n);
        low <<= n;
        exponent -= n;
    }
    qx_wide x = {high, low, high ? exponent : -4096, negative};
    return high >> 63 ? qx_wide_align(x, exponent + 1) : x;
}

QX_COMPACT qx_wide qx_wide_of(float x)
{
    uint32_t bits = qx_bits_of(x), field = bits >> 23 & 0xFF;
    return qx_wide_make((bits & 0x7FFFFF) | (field ? 0x800000 : 0), 0,
                        (int32_t)(field + !field) - 150, bits >> 31);
}

/* `high` without its last n bits, to nearest even. */
static inline uint64_t qx_wide_digits(qx_wide x, int32_t n)
{
    return ((x.high | (x.low != 0)) + ((uint64_t)1 << (n - 1)) - 1 + (x.high >> n & 1)) >> n;
}

QX_COMPACT qx_wide qx_to_binary64(qx_wide x)
{
    return qx_wide_make(qx_wide_digits(x, 10), 0, x.exponent + 10, x.negative);
}

/* Rounds to binary64, and then to binary32. The leading digit carries into the exponent's field. */
QX_COMPACT float qx_to_binary32(qx_wide x)
{
    x = qx_to_binary64(x);
    x = qx_wide_align(x, x.exponent < -188 ? -188 : x.exponent);
    uint32_t size = x.exponent > 65
                        ? 0x7F800000
                        : ((uint32_t)(x.exponent + 188) << 23) + (uint32_t)qx_wide_digits(x, 39);
    return qx_float_of(size | (uint32_t)x.negative << 31);
}

/* Neither `low` is read. */
QX_COMPACT qx_wide qx_wide_multiply(qx_wide a, qx_wide b)
{
    return qx_wide_make(qx_high_product(a.high, b.high), a.high * b.high,
                        a.exponent + b.exponent + 64, a.negative != b.negative);
}

QX_COMPACT qx_wide qx_wide_add(qx_wide a, qx_wide b)
{
    int32_t exponent = a.exponent > b.exponent ? a.exponent : b.exponent;
    a = qx_wide_align(a, exponent);
    b = qx_wide_align(b, exponent);
    if (a.negative == b.negative)
        return qx_wide_make(a.high + b.high + (a.low + b.low < a.low), a.low + b.low, exponent,
                            a.negative);
    bool swap = a.high < b.high || (a.high == b.high && a.low < b.low);
    qx_wide large = swap ? b : a, small = swap ? a : b;
    uint64_t high = large.high - small.high - (large.low < small.low), low = large.low - small.low;
    return qx_wide_make(high, low, exponent, large.negative && (high | low));
}

/* f64[a / b], for b other than 0. */
QX_COMPACT qx_wide qx_binary64_quotient(float a, float b)
{
    qx_wide x = qx_wide_of(a), y = qx_wide_of(b);
    uint64_t divisor = y.high >> 39 | !y.high, rest = x.high % divisor << 22;
    return qx_to_binary64(qx_wide_make((x.high / divisor << 22) + rest / divisor,
                                       rest % divisor != 0, x.exponent - y.exponent - 61,
                                       x.negative != y.negative));
}

/* f64[a / b] for binary64 operands, b not 0. This goes bit by bit, and is much the slower. */
QX_COMPACT qx_wide qx_binary64_divide(qx_wide a, qx_wide b)
{
    uint64_t quotient = 0, rest = a.high;
    for (int bit = 62; bit >= 0; bit--) {
        bool fits = rest >= b.high;
        quotient |= (uint64_t)fits << bit;
        rest = (fits ? rest - b.high : rest) << 1;
    }
    return qx_to_binary64(
        qx_wide_make(quotient, rest != 0, a.exponent - b.exponent - 62, a.negative != b.negative));
}

/* exp(x) to about 59 bits, rounded to binary64. It is 2^n * exp(r) with 0 <= r < ln 2, and 20!
 * times the series of exp(r) has integer coefficients. Beyond 2^+-512, which no binary32 factor
 * brings back into range, it is only as far out. */
QX_COMPACT qx_wide qx_binary64_exp(qx_wide x)
{
    const qx_wide log2_e = {0x5C551D94AE0BF85EU, 0, -62, false};
    const qx_wide inverse_factorial = {0x7950AE900808941FU, 0, -124, false};
    x = qx_wide_multiply(x, log2_e);
    if (x.exponent > -54)
        return qx_wide_make(1, 0, x.negative ? -512 : 512, false);
    x = qx_wide_align(x, 0);
    int32_t n = x.negative ? -(int32_t)x.high - (x.low != 0) : (int32_t)x.high;
    uint64_t r = qx_high_product(x.negative ? 0 - x.low : x.low, 0xB17217F7D1CF79ACU), sum = 1;
    for (uint64_t k = 20, coefficient = 1; k > 0; k--) {
        coefficient *= k;
        sum = coefficient + qx_high_product(sum, r);
    }
    return qx_to_binary64(qx_wide_multiply(qx_wide_make(sum, 0, n, false), inverse_factorial));
}

#endif
