/* IEEE binary32 operations on bit patterns, each rounded once, to nearest even, on any device.
 *
 * OpenCL lets a device flush denormals to zero, divide to within 2.5 units in the last place and,
 * if it is embedded, round toward zero. A driver says with these macros what the device does well:
 *
 *   NATIVE_FLOAT     it follows IEEE 754, so its own instructions are used
 *   NATIVE_DIVISION  its division and square root are correctly rounded too
 *   GUARDED_FLOAT    it rounds to nearest but flushes. Its result is kept if no denormal can have
 *                    changed it, and is otherwise worked out again in integers
 *
 * With none of them, no floating-point instruction is used at all. */
#include "portable/binary32_integer.cl"
#include "qexact/fixedpoint.h"

#pragma OPENCL FP_CONTRACT OFF

/* 2^-100. A denormal is less than half the gap between such a number and either neighbour. */
#define F32_ABSORBS_DENORMALS 0x0D800000u

static inline uint f32_mul(uint a, uint b)
{
#if defined(NATIVE_FLOAT)
    return as_uint(as_float(a) * as_float(b));
#elif defined(GUARDED_FLOAT)
    /* A flushed factor gives 0 or a NaN. True zeros are common, and need no second try. */
    uint product = as_uint(as_float(a) * as_float(b));
    if (f32_magnitude(product) > F32_LEAST_NORMAL && !f32_is_nan(product))
        return product;
    if (!f32_is_nan(product) && (!f32_magnitude(a) || !f32_magnitude(b)))
        return (a ^ b) & F32_SIGN;
    return integer_mul(a, b);
#else
    return integer_mul(a, b);
#endif
}

static inline uint f32_add(uint a, uint b)
{
#if defined(NATIVE_FLOAT)
    return as_uint(as_float(a) + as_float(b));
#elif defined(GUARDED_FLOAT)
    uint sum = as_uint(as_float(a) + as_float(b));
    if (f32_magnitude(sum) >= F32_ABSORBS_DENORMALS)
        return sum;
    return f32_magnitude(a | b) ? integer_add(a, b) : a & b;
#else
    return integer_add(a, b);
#endif
}

static inline uint f32_div(uint a, uint b)
{
#ifdef NATIVE_DIVISION
    return as_uint(as_float(a) / as_float(b));
#else
    return integer_div(a, b);
#endif
}

static inline uint f32_sqrt(uint a)
{
#ifdef NATIVE_DIVISION
    return as_uint(sqrt(as_float(a)));
#else
    return integer_sqrt(a);
#endif
}

/* float32.h of the routines says what most of the rest do. The last two saturate, and must not be
 * given a NaN. */
#ifdef NATIVE_FLOAT

#define f32_negate(a) as_uint(-as_float(a))
#define f32_sub(a, b) as_uint(as_float(a) - as_float(b))
#define f32_fma(a, b, c) as_uint(fma(as_float(a), as_float(b), as_float(c)))
#define f32_floor(a) as_uint(floor(as_float(a)))
#define f32_nearest(a) as_uint(rint(as_float(a)))
#define f32_remainder(a, b) as_uint(fmod(as_float(a), as_float(b)))
#define f32_less(a, b) (as_float(a) < as_float(b))
#define f32_less_equal(a, b) (as_float(a) <= as_float(b))
#define f32_equal(a, b) (as_float(a) == as_float(b))
#define f32_from_int(n) as_uint(convert_float_rte((int)(n)))
#define f32_from_long(n) as_uint(convert_float_rte((long)(n)))
#define f32_to_int(a) ((int)as_float(a))
#define f32_to_long(a) ((long)as_float(a))
#define f32_to_int_even(a) convert_int_sat(rint(as_float(a)))
#define f32_to_int_away(a) convert_int_sat(round(as_float(a)))

#else

static inline bool f32_less(uint a, uint b)
{
    return f32_are_numbers(a, b) && f32_order(a) < f32_order(b);
}

static inline bool f32_less_equal(uint a, uint b)
{
    return f32_are_numbers(a, b) && f32_order(a) <= f32_order(b);
}

static inline bool f32_equal(uint a, uint b)
{
    return f32_are_numbers(a, b) && f32_order(a) == f32_order(b);
}

#define f32_negate(a) ((a) ^ F32_SIGN)
#define f32_sub(a, b) f32_add(a, f32_negate(b))
#define f32_fma integer_fma
#define f32_floor integer_floor
#define f32_nearest integer_nearest
#define f32_remainder integer_remainder
#define f32_from_long integer_from_long
#define f32_to_long integer_to_long
#define f32_to_int_even(a) qx_saturate(integer_to_long(integer_nearest(a)), 32)
#define f32_to_int_away(a) qx_saturate(integer_to_long(integer_nearest_away(a)), 32)

/* Flushing changes neither of these. */
#ifdef GUARDED_FLOAT
#define f32_from_int(n) as_uint((float)(int)(n))
#define f32_to_int(a) ((int)as_float(a))
#else
#define f32_from_int(n) integer_from_long((int)(n))
#define f32_to_int(a) ((int)integer_to_long(a))
#endif

#endif
