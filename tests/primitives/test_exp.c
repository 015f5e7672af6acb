/* The two forms of exp.h against each other. The stored operator cases hold the references'
 * answers.
 *
 *   test_exp [--every-float]
 *
 * With the option it takes all 2^32 inputs, in a few minutes, and also compares with expf(). That
 * needs glibc 2.27 or later, and a processor that has fused multiply-adds. */
#include "primitives/routines/exp.h"
#include "support/check.h"

static bool every_float;

static bool agree(float x)
{
    float in_doubles = qx_expf(x);
    if (isnan(x))
        return isnan(in_doubles) && isnan(qx_expf_in_integers(x));
    return qx_bits_of(in_doubles) == qx_bits_of(qx_expf_in_integers(x)) &&
           (!every_float || in_doubles == expf(x));
}

static void a_device_s_exp_is_a_cpu_s(void)
{
    size_t wrong = 0;
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += every_float ? 1 : 2039)
        wrong += !agree(qx_float_of((uint32_t)bits));
    CHECK_EQ(wrong, 0);
    CHECK(agree(0x1.e75bc4p-3F)); /* rounding to binary64 first makes this one a tie */
    CHECK(agree(INFINITY) && agree(-INFINITY));
}

int main(int argc, char **argv)
{
    every_float = argc > 1 && strcmp(argv[1], "--every-float") == 0;
    RUN(a_device_s_exp_is_a_cpu_s);
    return check_finish();
}
