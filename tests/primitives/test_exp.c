/* The forms of exp.h, and the kernels of x86, against each other. The stored operator cases hold
 * the references' answers.
 *
 *   test_exp [--every-float]
 *
 * With the option it takes all 2^32 inputs, in a few minutes, and also compares with expf(). That
 * needs glibc 2.27 or later, and a processor that has fused multiply-adds. */
#include "primitives/routines/exp.h"
#include "support/check.h"

#if defined(QX_HAVE_X86)
#include "base/machine.h"
#include "cpu/kernels/x86/exp.h"
#endif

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

#if defined(QX_HAVE_X86)
static void compare_kernel(void (*kernel)(uint8_t *floats, size_t count))
{
    enum { COUNT = 1003 };
    size_t wrong = 0, step = every_float ? 1 : 509;
    for (uint64_t first = 0; first <= UINT32_MAX; first += COUNT * step) {
        float results[COUNT];
        for (size_t i = 0; i < COUNT; i++)
            results[i] = qx_float_of((uint32_t)(first + i * step));
        kernel((uint8_t *)results, COUNT);
        for (size_t i = 0; i < COUNT; i++) {
            float expected = qx_expf(qx_float_of((uint32_t)(first + i * step)));
            wrong += isnan(expected) ? !isnan(results[i]) : results[i] != expected;
        }
    }
    CHECK_EQ(wrong, 0);
}

static void the_kernels_of_x86_agree(void)
{
    compare_kernel(qx_avx2_exp);
    if (qx_cpu_features() & QX_CPU_AVX512)
        compare_kernel(qx_avx512_exp);
}
#endif

int main(int argc, char **argv)
{
    every_float = argc > 1 && strcmp(argv[1], "--every-float") == 0;
    RUN(a_device_s_exp_is_a_cpu_s);
#if defined(QX_HAVE_X86)
    if (qx_cpu_features() & QX_CPU_AVX2)
        RUN(the_kernels_of_x86_agree);
#endif
    return check_finish();
}
