/* exp(x) with the bytes of the references, which call the C library's expf().
 *
 * glibc's, since 2.27, is not always correctly rounded, so no other approximation will do. With
 * x * 32 / ln 2 = k + r and k the nearest integer, it rounds this to float32:
 *
 *   2^(k / 32) * (1 + c1 * r + c2 * r^2 + c3 * r^3)
 *
 * A CPU works that out in binary64, and a device, which may have no doubles, in 64-bit integers.
 * `test_exp --every-float` compares both with expf() on every input. */
#ifndef QX_PRIMITIVES_ROUTINES_EXP_H
#define QX_PRIMITIVES_ROUTINES_EXP_H

#include "primitives/routines/float_math.h"

/* The bits of 2^(j / 32) in binary64. */
#ifdef __OPENCL_VERSION__
static constant uint64_t qx_exp_table[32] = {
#else
static const uint64_t qx_exp_table[32] = {
#endif
    0x3FF0000000000000, 0x3FF059B0D3158574, 0x3FF0B5586CF9890F, 0x3FF11301D0125B51,
    0x3FF172B83C7D517B, 0x3FF1D4873168B9AA, 0x3FF2387A6E756238, 0x3FF29E9DF51FDEE1,
    0x3FF306FE0A31B715, 0x3FF371A7373AA9CB, 0x3FF3DEA64C123422, 0x3FF44E086061892D,
    0x3FF4BFDAD5362A27, 0x3FF5342B569D4F82, 0x3FF5AB07DD485429, 0x3FF6247EB03A5585,
    0x3FF6A09E667F3BCD, 0x3FF71F75E8EC5F74, 0x3FF7A11473EB0187, 0x3FF82589994CCE13,
    0x3FF8ACE5422AA0DB, 0x3FF93737B0CDC5E5, 0x3FF9C49182A3F090, 0x3FFA5503B23E255D,
    0x3FFAE89F995AD3AD, 0x3FFB7F76F2FB5E47, 0x3FFC199BDD85529C, 0x3FFCB720DCEF9069,
    0x3FFD5818DCFBA487, 0x3FFDFC97337B9B5F, 0x3FFEA4AFA2A490DA, 0x3FFF50765B6E4540};

/* Beyond these the result is 0 or infinite. */
#define QX_EXP_LEAST (-104.0F)
#define QX_EXP_MOST 89.0F

QX_INLINE int64_t qx_signed_high_product(int64_t positive, int64_t b)
{
    return (int64_t)qx_high_product((uint64_t)positive, (uint64_t)b) - (b < 0 ? positive : 0);
}

static inline float qx_expf_in_integers(float x)
{
    const uint64_t log2_e = 0xB8AA3B295C17F000U; /* times 2^63 */
    const int64_t c1 = 0x58B90BFC314B580, c2 = 0xF5FE7287D627A,
                  c3 = 0x1C6AF84B9124; /* times 2^64 */
    if (qx_is_nan(x))
        return x;
    uint32_t bits = qx_bits_of(qx_clamp_float(x, QX_EXP_LEAST, QX_EXP_MOST));
    uint32_t shift = 134 - (bits >> 23 & 0xFF);
    if (shift > 63)
        return 1.0F;

    /* k + r, with 50 fraction bits; then r with 64, and the result's mantissa with 62. */
    int64_t z = (int64_t)(qx_high_product((uint64_t)(bits | 0x800000) << 40, log2_e) >> shift);
    z = bits >> 31 ? -z : z;
    int32_t k = (int32_t)((z + ((int64_t)1 << 49)) >> 50);
    int64_t r = (int64_t)((uint64_t)z << 14);
    int64_t slope = c1 + qx_signed_high_product(c2 + qx_signed_high_product(c3, r), r);
    int64_t power = (int64_t)(qx_exp_table[k & 31] << 12 >> 2) + ((int64_t)1 << 62);
    uint64_t y =
        (uint64_t)(power + qx_signed_high_product(power, qx_signed_high_product(slope, r)));

    /* The leading digit carries into the exponent's field. A denormal keeps fewer digits. */
    int32_t below_one = !(y >> 62), field = (k >> 5) + 126 - below_one;
    int32_t dropped = 39 - below_one + (field < 0 ? -field : 0);
    if (dropped > 63)
        return 0.0F;
    y = (y + (1 << 9)) >> 10 << 10; /* to binary64 first, as a CPU does */
    uint32_t result =
        (uint32_t)((y + ((uint64_t)1 << (dropped - 1)) - 1 + (y >> dropped & 1)) >> dropped) +
        ((uint32_t)(field < 0 ? 0 : field) << 23);
    return result < 0x7F800000 ? qx_float_of(result) : QX_INFINITY;
}

#ifdef __OPENCL_VERSION__
#define qx_expf qx_expf_in_integers
#else
#define QX_EXP_RATIO 0x1.71547652b82fep+5 /* 32 / ln 2 */
#define QX_EXP_ROUNDER 0x1.8p52           /* adding it leaves the nearest integer in the low bits */
#define QX_EXP_C1 0x1.62e42ff0c52d6p-6
#define QX_EXP_C2 0x1.ebfce50fac4f3p-13
#define QX_EXP_C3 0x1.c6af84b912394p-20

/* For x from QX_EXP_LEAST to QX_EXP_MOST, or a NaN. */
QX_INLINE float qx_expf_in_range(float x)
{
    /* QX_EXP_RATIO in two parts, whose products with a float are exact. */
    const double high = 0x1.71547650p+5, low = 0x1.5c17f0p-26;
    double z = x * high, rest = x * low, shifted = z + rest + QX_EXP_ROUNDER;
    double r = z - (shifted - QX_EXP_ROUNDER) + rest, power;
    uint64_t k;
    memcpy(&k, &shifted, sizeof k);
    uint64_t bits = qx_exp_table[k & 31] + (k >> 5 << 52);
    memcpy(&power, &bits, sizeof power);
    return (float)(power * (1 + r * (QX_EXP_C1 + r * (QX_EXP_C2 + r * QX_EXP_C3))));
}

QX_INLINE float qx_expf(float x)
{
    return qx_expf_in_range(qx_clamp_float(x, QX_EXP_LEAST, QX_EXP_MOST));
}
#endif

/* Replaces each of `count` floats by its exp. A CPU level may name a kernel of its own for this.
 * Compilers vectorize the look-up in the table only in a loop that has no conditions. */
QX_INLINE void qx_exp_in_place(qx_out floats, size_t count)
{
#if defined(QX_EXP_KERNEL)
    QX_EXP_KERNEL(floats, count);
#elif defined(QX_VECTOR_ROUTINES)
    for (size_t i = 0; i < count; i++)
        QX_ELEMENT(float, floats, i) =
            qx_clamp_float(qx_get_float(floats, i), QX_EXP_LEAST, QX_EXP_MOST);
    for (size_t i = 0; i < count; i++)
        QX_ELEMENT(float, floats, i) = qx_expf_in_range(qx_get_float(floats, i));
#else
    for (size_t i = 0; i < count; i++)
        QX_ELEMENT(float, floats, i) = qx_expf(qx_get_float(floats, i));
#endif
}

/* The references' LOGISTIC, in two halves: what it takes exp of, and its result given that exp. Far
 * to the left it is exp(x) itself. */
#define QX_LOGISTIC_LEFT (-9.0F)
#define QX_LOGISTIC_RIGHT 16.619047F

QX_INLINE float qx_logistic_exponent(float x)
{
    return qx_less(x, QX_LOGISTIC_LEFT) ? x : qx_negate(x);
}

QX_INLINE float qx_logistic_given_exp(float x, float e)
{
    float y = qx_divide(1.0F, qx_add(1.0F, e));
    return qx_less(x, QX_LOGISTIC_LEFT) ? e : qx_less(QX_LOGISTIC_RIGHT, x) ? 1.0F : y;
}

#endif
