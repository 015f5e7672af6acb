/* The routines' binary64 arithmetic, which is done in integers, against the host's. */
#include "primitives/routines/binary64.h"
#include "primitives/routines/wide_stage.h"
#include "support/check.h"

#include <math.h>

/* Finite, with few digits or many, and near 1 or of any size. */
static float random_real(rng *random)
{
    uint32_t bits = rng_next(random) & ~0U << rng_range(random, 0, 1) * rng_range(random, 0, 23);
    int32_t field =
        rng_range(random, 0, 3) ? rng_range(random, 122, 131) : rng_range(random, 0, 254);
    return qx_float_of((bits & 0x807FFFFFU) | (uint32_t)field << 23);
}

static bool same_double(qx_wide x, double y)
{
    return !x.low && ldexp((double)x.high, x.exponent) == fabs(y) && x.negative == !!signbit(y);
}

static void binary64_in_integers_is_the_host_s(void)
{
    rng random = {5};
    size_t wrong = 0;
    for (size_t i = 0; i < 200000; i++) {
        float a = random_real(&random), b = random_real(&random), c = random_real(&random);
        if (b == 0)
            continue;
        double quotient = (double)a / b;
        float d = i % 2 || !isfinite((float)(quotient * c)) ? random_real(&random)
                                                            : (float)(-quotient * c);
        qx_wide ours = qx_binary64_quotient(a, b), product = qx_wide_multiply(ours, qx_wide_of(c));
        qx_wide sum = qx_wide_add(qx_to_binary64(product), qx_wide_of(d));
        wrong += !same_double(ours, quotient);
        wrong += a != 0 && !same_double(qx_binary64_divide(qx_wide_of(c), ours), c / quotient);
        wrong += !same_double(qx_to_binary64(sum), quotient * c + d);
        wrong += qx_bits_of(qx_to_binary32(sum)) != qx_bits_of((float)(quotient * c + d));
        float scaled = qx_to_binary32(qx_wide_multiply(qx_binary64_exp(ours), qx_wide_of(c)));
        wrong += c != 0 && qx_bits_of(scaled) != qx_bits_of((float)(exp(quotient) * c));
    }
    CHECK_EQ(wrong, 0);
}

/* Sums of every size, with ratios that put their products within two units of a tie. */
static void integers_round_as_binary64_does(void)
{
    uint64_t random = 1;
    int wrong = 0;
    for (int i = 0; i < 200000; i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        uint64_t x = (random >> (1 + i % 63)) + 1;
        double ratio = ((double)(random >> (34 + i % 30)) + 0.5) / (double)x;
        for (int steps = 0; steps < i % 11 % 3; steps++)
            ratio = nextafter(ratio, i % 11 < 6 ? 0 : INFINITY);
        int exponent = 0;
        uint64_t m = (uint64_t)ldexp(frexp(ratio, &exponent), 64);
        wrong += qx_multiply_binary64(x, m, 64 - exponent) != (uint64_t)round((double)x * ratio);
    }
    CHECK_EQ(wrong, 0);
}

int main(void)
{
    RUN(binary64_in_integers_is_the_host_s);
    RUN(integers_round_as_binary64_does);
    return check_finish();
}
