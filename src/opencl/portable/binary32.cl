/* IEEE binary32 operations on bit patterns, each rounded once, to nearest even.
 *
 * OpenCL lets a device flush denormals and divide to within 2.5 units. Drivers define NATIVE_FLOAT
 * and NATIVE_DIVISION where it does neither; elsewhere the operations are done in integers. */
#pragma OPENCL FP_CONTRACT OFF

#define F32_SIGN 0x80000000u
#define F32_INFINITY 0x7F800000u
#define F32_NAN 0x7FC00000u

static inline uint f32_size(uint a)
{
    return a & ~F32_SIGN;
}

static inline bool f32_is_nan(uint a)
{
    return f32_size(a) > F32_INFINITY;
}

/* A finite number's size is f32_digits(a) * 2^f32_exponent(a). */
static inline ulong f32_digits(uint a)
{
    return (a & 0x7FFFFF) | (a & F32_INFINITY ? 0x800000 : 0);
}

static inline int f32_exponent(uint a)
{
    return max((int)(f32_size(a) >> 23), 1) - 150;
}

/* x / 2^n for n >= 0, with the lowest bit set if that is inexact, which is all that a later and
 * coarser rounding needs to know. */
static inline ulong shift_sticky(ulong x, int n)
{
    n = min(n, 63);
    return x >> n | (ulong)(x >> n << n != x);
}

/* The float nearest to digits * 2^exponent. Its last place is 2^last, from 2^-149 to 2^104. */
static inline uint f32_round(uint sign, ulong digits, int exponent)
{
    if (!digits)
        return sign;
    int zeros = (int)clz(digits), last = max(exponent - zeros + 40, -149);
    if (last > 104)
        return sign | F32_INFINITY;

    /* Two bits are kept below the last place. The leading one carries into the exponent's field. */
    uint kept = (uint)shift_sticky(digits << zeros, last - 2 - (exponent - zeros));
    return sign | (((uint)(last + 149) << 23) + ((kept + 1 + (kept >> 2 & 1)) >> 2));
}

static inline uint f32_mul(uint a, uint b)
{
#ifdef NATIVE_FLOAT
    return as_uint(as_float(a) * as_float(b));
#else
    uint sign = (a ^ b) & F32_SIGN;
    uint large = max(f32_size(a), f32_size(b)), small = min(f32_size(a), f32_size(b));
    if (large >= F32_INFINITY)
        return large > F32_INFINITY || !small ? F32_NAN : sign | F32_INFINITY;
    return f32_round(sign, f32_digits(a) * f32_digits(b), f32_exponent(a) + f32_exponent(b));
#endif
}

static inline uint f32_add(uint a, uint b)
{
#ifdef NATIVE_FLOAT
    return as_uint(as_float(a) + as_float(b));
#else
    uint large = f32_size(a) < f32_size(b) ? b : a, small = a ^ b ^ large;
    if ((a ^ b) == F32_SIGN)
        return f32_size(a) < F32_INFINITY ? 0 : F32_NAN;
    if (f32_size(large) >= F32_INFINITY)
        return large;
    ulong x = f32_digits(large) << 32;
    ulong y = shift_sticky(f32_digits(small) << 32, f32_exponent(large) - f32_exponent(small));
    return f32_round(large & F32_SIGN, (a ^ b) & F32_SIGN ? x - y : x + y,
                     f32_exponent(large) - 32);
#endif
}

static inline uint f32_div(uint a, uint b)
{
#ifdef NATIVE_DIVISION
    return as_uint(as_float(a) / as_float(b));
#else
    uint sign = (a ^ b) & F32_SIGN, top = f32_size(a), bottom = f32_size(b);
    if (f32_is_nan(a) || f32_is_nan(b) || (top == bottom && (!top || top == F32_INFINITY)))
        return F32_NAN;
    if (top == F32_INFINITY || !bottom)
        return sign | F32_INFINITY;
    if (!top || bottom == F32_INFINITY)
        return sign;
    int zeros = (int)clz(f32_digits(a));
    ulong x = f32_digits(a) << zeros, y = f32_digits(b), quotient = x / y;
    return f32_round(sign, quotient | (ulong)(quotient * y != x),
                     f32_exponent(a) - zeros - f32_exponent(b));
#endif
}

static inline uint f32_sqrt(uint a)
{
#ifdef NATIVE_DIVISION
    return as_uint(sqrt(as_float(a)));
#else
    if (!f32_size(a) || a >= F32_INFINITY)
        return !f32_size(a) || a == F32_INFINITY ? a : F32_NAN;
    int zeros = (int)clz(f32_digits(a)) - 2;
    zeros -= (f32_exponent(a) - zeros) & 1;
    ulong x = f32_digits(a) << zeros, root = 0;
    for (ulong bit = 1UL << 30; bit; bit >>= 1)
        root |= (root | bit) * (root | bit) <= x ? bit : 0;
    return f32_round(0, root | (ulong)(root * root != x), (f32_exponent(a) - zeros) / 2);
#endif
}

/* Conversions are exact on every device: a denormal becomes 0 whether or not it is flushed. */
static inline uint f32_from_int(int x)
{
    return as_uint(convert_float_rte(x));
}

/* These two saturate, and need a number. */
static inline int f32_to_int_even(uint a)
{
    return convert_int_sat(rint(as_float(a)));
}

static inline int f32_to_int_away(uint a)
{
    return convert_int_sat(round(as_float(a)));
}
