/* IEEE binary32 operations on bit patterns, in integer arithmetic alone. Each rounds once, to
 * nearest even. binary32.cl decides when they are used. The tests also compile this file as C. */

#define F32_SIGN 0x80000000u
#define F32_INFINITY 0x7F800000u
#define F32_NAN 0x7FC00000u
#define F32_ONE 0x3F800000u
#define F32_HALF 0x3F000000u
#define F32_LEAST_NORMAL 0x00800000u
#define F32_ALL_INTEGERS 0x4B000000u /* 2^23: no float from here up has a fraction */

/* For a function that is too long to copy into each of its callers. */
#define F32_OUT_OF_LINE static __attribute__((noinline, unused))

static inline uint f32_magnitude(uint a)
{
    return a & ~F32_SIGN;
}

static inline bool f32_is_nan(uint a)
{
    return f32_magnitude(a) > F32_INFINITY;
}

/* A finite number's magnitude is f32_digits(a) * 2^f32_exponent(a). */
static inline uint f32_digits(uint a)
{
    return (a & 0x7FFFFF) | (a & F32_INFINITY ? 0x800000 : 0);
}

static inline int f32_exponent(uint a)
{
    return max((int)(f32_magnitude(a) >> 23), 1) - 150;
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
    int zeros = (int)clz(digits | 1), last = max(exponent - zeros + 40, -149);

    /* Two bits are kept below the last place. The leading one carries into the exponent's field. */
    uint kept = (uint)shift_sticky(digits << zeros, last - 2 - (exponent - zeros));
    uint finite = ((uint)(last + 149) << 23) + ((kept + 1 + (kept >> 2 & 1)) >> 2);
    return sign | (!digits ? 0 : last > 104 ? F32_INFINITY : finite);
}

F32_OUT_OF_LINE uint integer_mul(uint a, uint b)
{
    uint sign = (a ^ b) & F32_SIGN;
    uint large = max(f32_magnitude(a), f32_magnitude(b));
    uint small = min(f32_magnitude(a), f32_magnitude(b));
    uint finite =
        f32_round(sign, (ulong)f32_digits(a) * f32_digits(b), f32_exponent(a) + f32_exponent(b));
    uint special = large > F32_INFINITY || !small ? F32_NAN : sign | F32_INFINITY;
    return large < F32_INFINITY ? finite : special;
}

F32_OUT_OF_LINE uint integer_add(uint a, uint b)
{
    uint large = f32_magnitude(a) < f32_magnitude(b) ? b : a, small = a ^ b ^ large;
    ulong x = (ulong)f32_digits(large) << 32;
    ulong y =
        shift_sticky((ulong)f32_digits(small) << 32, f32_exponent(large) - f32_exponent(small));
    uint finite =
        f32_round(large & F32_SIGN, (a ^ b) & F32_SIGN ? x - y : x + y, f32_exponent(large) - 32);
    bool cancels = (a ^ b) == F32_SIGN;
    if (f32_magnitude(large) >= F32_INFINITY)
        return cancels ? F32_NAN : large;
    return cancels ? 0 : finite;
}

F32_OUT_OF_LINE uint integer_fma(uint a, uint b, uint c)
{
    ulong x = (ulong)f32_digits(a) * f32_digits(b), y = f32_digits(c);
    if (max(f32_magnitude(a), f32_magnitude(b)) >= F32_INFINITY || !x)
        return integer_add(integer_mul(a, b), c); /* the product is exact */
    if (f32_magnitude(c) >= F32_INFINITY)
        return c;

    /* Both terms move up to bit 62, and the one with the smaller exponent moves down again. If it
     * loses a bit, it is too small to cancel more than one bit of the other. */
    int x_shift = (int)clz(x) - 1, y_shift = (int)clz(y | 1) - 1;
    int x_exponent = f32_exponent(a) + f32_exponent(b) - x_shift;
    int y_exponent = y ? f32_exponent(c) - y_shift : x_exponent;
    int exponent = max(x_exponent, y_exponent);
    x = shift_sticky(x << x_shift, exponent - x_exponent);
    y = shift_sticky(y << y_shift, exponent - y_exponent);
    bool subtracts = (a ^ b ^ c) & F32_SIGN;
    ulong digits = subtracts ? max(x, y) - min(x, y) : x + y;
    return digits ? f32_round((x > y ? a ^ b : c) & F32_SIGN, digits, exponent) : 0;
}

F32_OUT_OF_LINE uint integer_div(uint a, uint b)
{
    uint sign = (a ^ b) & F32_SIGN, top = f32_magnitude(a), bottom = f32_magnitude(b);
    if (f32_is_nan(a) || f32_is_nan(b) || (top == bottom && (!top || top == F32_INFINITY)))
        return F32_NAN;
    if (top == F32_INFINITY || !bottom)
        return sign | F32_INFINITY;
    if (!top || bottom == F32_INFINITY)
        return sign;

    /* Long division in base 256, since few GPUs divide 64-bit integers in hardware. */
    int top_shift = (int)clz((ulong)f32_digits(a)) - 40;
    int bottom_shift = (int)clz((ulong)f32_digits(b)) - 40;
    uint rest = f32_digits(a) << top_shift, divisor = f32_digits(b) << bottom_shift;
    ulong quotient = 0;
    for (int i = 0; i < 4; i++) {
        quotient = (quotient << 8) + (rest << 8) / divisor;
        rest = (rest << 8) % divisor;
    }
    return f32_round(sign, quotient | (ulong)(rest != 0),
                     f32_exponent(a) - top_shift - f32_exponent(b) + bottom_shift - 32);
}

F32_OUT_OF_LINE uint integer_sqrt(uint a)
{
    if (!f32_magnitude(a) || a >= F32_INFINITY)
        return !f32_magnitude(a) || a == F32_INFINITY ? a : F32_NAN;
    int zeros = (int)clz((ulong)f32_digits(a)) - 2;
    zeros -= (f32_exponent(a) - zeros) & 1;
    ulong x = (ulong)f32_digits(a) << zeros, root = 0;
    for (ulong bit = 1UL << 30; bit; bit >>= 1)
        root |= (root | bit) * (root | bit) <= x ? bit : 0;
    return f32_round(0, root | (ulong)(root * root != x), (f32_exponent(a) - zeros) / 2);
}

/* C's fmod, which is always exact. */
F32_OUT_OF_LINE uint integer_remainder(uint a, uint b)
{
    if (f32_magnitude(a) >= F32_INFINITY || f32_is_nan(b) || !f32_magnitude(b))
        return F32_NAN;
    if (f32_magnitude(a) < f32_magnitude(b))
        return a;
    uint rest = f32_digits(a) % f32_digits(b);
    for (int places = f32_exponent(a) - f32_exponent(b); places > 0; places -= 8)
        rest = (rest << min(places, 8)) % f32_digits(b);
    return f32_round(a & F32_SIGN, rest, f32_exponent(b));
}

/* An integer that is ordered as the numbers are, with both zeros at 0. */
static inline int f32_order(uint a)
{
    return a & F32_SIGN ? -(int)f32_magnitude(a) : (int)a;
}

static inline bool f32_are_numbers(uint a, uint b)
{
    return max(f32_magnitude(a), f32_magnitude(b)) <= F32_INFINITY;
}

/* The bits that hold the fraction, for a magnitude from 1 to 2^23. */
static inline uint f32_fraction_mask(uint a)
{
    return 0x7FFFFFu >> (((f32_magnitude(a) >> 23) - 127) & 31);
}

/* These three round to an integer that is still a float. A carry runs into the exponent's field. */
static inline uint integer_floor(uint a)
{
    if (f32_magnitude(a) < F32_ONE)
        return a > F32_SIGN ? F32_SIGN | F32_ONE : a & F32_SIGN;
    uint mask = f32_magnitude(a) < F32_ALL_INTEGERS ? f32_fraction_mask(a) : 0;
    return (a + (a & F32_SIGN ? mask : 0)) & ~mask;
}

static inline uint integer_nearest(uint a)
{
    if (f32_magnitude(a) < F32_ONE)
        return (a & F32_SIGN) | (f32_magnitude(a) > F32_HALF ? F32_ONE : 0);
    uint mask = f32_fraction_mask(a), odd = (f32_digits(a) & (mask + 1)) != 0;
    return f32_magnitude(a) < F32_ALL_INTEGERS ? (a + mask / 2 + odd) & ~mask : a;
}

static inline uint integer_nearest_away(uint a)
{
    if (f32_magnitude(a) < F32_ONE)
        return (a & F32_SIGN) | (f32_magnitude(a) >= F32_HALF ? F32_ONE : 0);
    uint mask = f32_fraction_mask(a);
    return f32_magnitude(a) < F32_ALL_INTEGERS ? (a + mask / 2 + 1) & ~mask : a;
}

F32_OUT_OF_LINE uint integer_from_long(long n)
{
    ulong sign = (ulong)(n >> 63); /* all ones if it is negative */
    return f32_round((uint)sign & F32_SIGN, ((ulong)n ^ sign) - sign, 0);
}

/* Toward zero. A magnitude of 2^63 or more gives the nearer end of the range. */
static inline long integer_to_long(uint a)
{
    int exponent = f32_exponent(a);
    ulong magnitude = (ulong)(f32_digits(a) >> min(max(-exponent, 0), 31))
                      << min(max(exponent, 0), 39);
    if (exponent > 39)
        return a & F32_SIGN ? LONG_MIN : LONG_MAX;
    return a & F32_SIGN ? -(long)magnitude : (long)magnitude;
}
