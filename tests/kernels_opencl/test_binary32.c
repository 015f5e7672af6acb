/* The OpenCL kernels' binary32 operations, compiled as C for a device that flushes denormals,
 * against this CPU's. The kernel checker sees a sum or a quotient only after it is rounded to an
 * integer; this sees every bit. Also the routines' elementary functions, against the C library's in
 * binary64. */
#include "primitives/routines/float_math.h"
#include "support/check.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* A device that flushes reads a denormal as 0, and writes 0 for one. */
static float flushed(float x)
{
    return fpclassify(x) == FP_SUBNORMAL ? copysignf(0, x) : x;
}

#define GUARDED_FLOAT
#define as_float(bits) flushed(qx_float_of(bits))
#define as_uint(x) qx_bits_of(flushed(x))
#define uint uint32_t
#define ulong uint64_t
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define clz __builtin_clzll
#pragma GCC diagnostic ignored "-Wunknown-pragmas"
#pragma GCC diagnostic ignored "-Wunused-function"
#include "opencl/portable/binary32.cl"

/* Any float, but mostly with an exponent near `near` or at an end, and often with few digits. */
static uint32_t draw(rng *random, int32_t near)
{
    const int32_t exponents[] = {
        0, 1, 127, 254, 255, near, (near + rng_range(random, -26, 26)) & 255, 254 - near % 255};
    uint32_t bits = rng_next(random), digits = 0x7FFFFF;
    if (rng_next(random) % 4)
        bits = (bits & ~F32_INFINITY) | (uint32_t)exponents[rng_next(random) % 8] << 23;
    if (rng_next(random) % 2) {
        digits >>= rng_next(random) % 24;
        bits = rng_next(random) % 4 ? bits & ~digits : bits | digits;
    }
    return bits;
}

static bool same(uint32_t got, float want)
{
    return isnan(want) ? f32_is_nan(got) : got == qx_bits_of(want);
}

static bool arithmetic_agrees(uint32_t a, uint32_t b)
{
    float x = qx_float_of(a), y = qx_float_of(b);
    return CHECK(same(integer_add(a, b), x + y)) && CHECK(same(integer_mul(a, b), x * y)) &&
           CHECK(same(f32_add(a, b), x + y)) && CHECK(same(f32_sub(a, b), x - y)) &&
           CHECK(same(f32_mul(a, b), x * y)) && CHECK(same(f32_div(a, b), x / y)) &&
           CHECK(same(f32_sqrt(a), sqrtf(x))) && CHECK(same(f32_remainder(a, b), fmodf(x, y))) &&
           CHECK(f32_less(a, b) == (x < y)) && CHECK(f32_less_equal(a, b) == (x <= y)) &&
           CHECK(f32_equal(a, b) == (x == y));
}

static bool conversions_agree(uint32_t a, int64_t n)
{
    float x = qx_float_of(a);
    return CHECK(same(f32_floor(a), floorf(x))) && CHECK(same(f32_nearest(a), nearbyintf(x))) &&
           CHECK(same(integer_nearest_away(a), roundf(x))) &&
           CHECK(same(f32_from_long(n), (float)n)) &&
           CHECK(!(fabsf(x) < 0x1p63F) || f32_to_long(a) == (int64_t)x) &&
           CHECK(isnan(x) || f32_to_int_away(a) == fmin(fmax(round(x), INT_MIN), INT_MAX));
}

static void operations_round_as_the_cpu_does(void)
{
    rng random = {1};
    for (int i = 0; i < 2000000; i++) {
        uint32_t a = draw(&random, rng_range(&random, 0, 255));
        uint32_t b = draw(&random, (int32_t)(f32_magnitude(a) >> 23));
        float x = qx_float_of(a), y = qx_float_of(b);

        /* Half of the addends all but cancel the product. */
        uint32_t c = qx_bits_of(-x * y) + (uint32_t)rng_range(&random, -2, 2);
        c = i % 2 ? c : draw(&random, (int32_t)(f32_magnitude(c) >> 23));
        int64_t n = (int64_t)((uint64_t)a << 32 | b) >> rng_range(&random, 0, 63);
        if (!arithmetic_agrees(a, b) || !conversions_agree(a, n) ||
            !CHECK(same(f32_fma(a, b, c), fmaf(x, y, qx_float_of(c))))) {
            printf("  for %a, %a and %a\n", x, y, qx_float_of(c));
            return;
        }
    }
}

static bool within_4_units(float got, double want)
{
    float size = fabsf((float)want);
    if (!isfinite(size))
        return same(qx_bits_of(got), (float)want);
    return fabs(got - want) <= 4.0 * (nextafterf(size, INFINITY) - size);
}

static void elementary_functions_are_close(void)
{
    rng random = {2};
    for (int i = 0; i < 300000; i++) {
        float x = qx_float_of(draw(&random, rng_range(&random, 115, 134)));
        double wide = x;
        if (!CHECK(within_4_units(qx_fast_exp(x), exp(wide))) ||
            !CHECK(x > 88 || within_4_units(qx_expm1_float(x), expm1(wide))) ||
            !CHECK(x < -87 || within_4_units(qx_fast_logistic(x), 1 / (1 + exp(-wide)))) ||
            !CHECK(within_4_units(qx_tanh_float(x), tanh(wide))) ||
            !CHECK(within_4_units(qx_log_float(x), log(wide))) ||
            !CHECK(!(fabsf(x) < 0x1p30F) || qx_round_away(x) == lround(wide))) {
            printf("  for %a\n", x);
            return;
        }
    }
}

int main(void)
{
    RUN(operations_round_as_the_cpu_does);
    RUN(elementary_functions_are_close);
    return check_finish();
}
