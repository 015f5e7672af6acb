/* qexact/fixedpoint.h against the known answers for section 1 of docs/arithmetic.md. */
#include "standalone/table.h"

#include <math.h>

static int32_t word(row at, const char *column)
{
    return (int32_t)cell_integer(at, column);
}

static qx_multiplier multiplier_in(row at)
{
    return (qx_multiplier){word(at, "m"), word(at, "e")};
}

static bool is_multiplier_in(qx_multiplier got, row at)
{
    return CHECK_EQ(got.mantissa, word(at, "m")) && CHECK_EQ(got.shift, word(at, "e"));
}

static bool high_mul(qx_context *unused, row at)
{
    (void)unused;
    return CHECK_EQ(qx_high_mul(word(at, "a"), word(at, "b"), word(at, "w")), word(at, "out"));
}

static bool divide_pow2(qx_context *unused, row at)
{
    (void)unused;
    return CHECK_EQ(qx_divide_pow2(word(at, "x"), word(at, "n")), word(at, "out"));
}

static bool multiply_pow2(qx_context *unused, row at)
{
    (void)unused;
    int32_t x = word(at, "x"), n = word(at, "n"), to = n < 0 ? -n : 0;
    return CHECK_EQ(qx_multiply_pow2(x, n, 32), word(at, "out")) &&
           CHECK_EQ(qx_rescale(x, to + n, to, 32), word(at, "out"));
}

static bool quantize_multiplier(qx_context *unused, row at)
{
    (void)unused;
    qx_multiplier got = {-1, -1};
    return CHECK_EQ(qx_multiplier_from_real(cell_real(at, "r"), &got, NULL), QX_OK) &&
           is_multiplier_in(got, at);
}

static bool multiply_quantized(qx_context *unused, row at)
{
    (void)unused;
    return CHECK_EQ(qx_multiply_double(word(at, "x"), multiplier_in(at)), word(at, "m2")) &&
           CHECK_EQ(qx_multiply_single(word(at, "x"), multiplier_in(at)), word(at, "m1"));
}

static bool multiply_wide(qx_context *unused, row at)
{
    (void)unused;
    return CHECK_EQ(qx_multiply_wide(cell_integer(at, "x"), multiplier_in(at)), word(at, "out"));
}

static bool transcendental(qx_context *unused, row at)
{
    (void)unused;
    int32_t x = word(at, "x"), k = word(at, "k"), width = word(at, "w"), out = word(at, "out");
    if (cell_is(at, "fn", "exp"))
        return CHECK_EQ(qx_exp(x, k, width), out);
    if (cell_is(at, "fn", "tanh"))
        return CHECK_EQ(qx_tanh(x, k, width), out);
    if (cell_is(at, "fn", "logistic"))
        return CHECK_EQ(qx_logistic(x, k, width), out);
    return CHECK(cell_is(at, "fn", "recip")) && CHECK_EQ(qx_reciprocal(x, width), out);
}

static bool inv_sqrt(qx_context *unused, row at)
{
    (void)unused;
    return is_multiplier_in(qx_inverse_sqrt(word(at, "v")), at);
}

static void products_and_shifts(void)
{
    for_each_row("vectors/high_mul.tsv", 1312, NULL, high_mul);
    for_each_row("vectors/divide_pow2.tsv", 1249, NULL, divide_pow2);
    for_each_row("vectors/multiply_pow2.tsv", 1015, NULL, multiply_pow2);
}

static void multipliers(void)
{
    for_each_row("vectors/quantize_multiplier.tsv", 872, NULL, quantize_multiplier);
    for_each_row("vectors/multiply_quantized.tsv", 2100, NULL, multiply_quantized);
    for_each_row("vectors/multiply_wide.tsv", 1088, NULL, multiply_wide);
}

static void functions(void)
{
    for_each_row("vectors/transcendental.tsv", 3918, NULL, transcendental);
    for_each_row("vectors/inv_sqrt.tsv", 705, NULL, inv_sqrt);
}

static void reals_with_no_multiplier_are_refused(void)
{
    const float reals[] = {NAN, INFINITY, -INFINITY, 0x1p31f, -0x1p32f};
    for (size_t i = 0; i < COUNT(reals); i++) {
        qx_multiplier got[2] = {{7, 7}, {7, 7}};
        qx_message why = {""};
        CHECK_EQ(qx_multiplier_from_real(reals[i], got, &why), QX_INVALID);
        CHECK_CONTAINS(why.text, "multiplier");
        CHECK_EQ(qx_multipliers_from_scales(1, (float[]){1, reals[i]}, 2, 1, got, &why),
                 QX_INVALID);
        CHECK_CONTAINS(why.text, "channel 1");
        CHECK_EQ(got[0].mantissa, 7);
    }
    qx_multiplier got;
    CHECK_EQ(qx_multiplier_from_real(1, NULL, NULL), QX_INVALID);
    CHECK_EQ(qx_multipliers_from_scales(1, NULL, 1, 1, &got, NULL), QX_INVALID);
    CHECK_EQ(qx_multipliers_from_scales(1, (float[]){1}, 1, 1, NULL, NULL), QX_INVALID);
    CHECK_EQ(qx_multipliers_from_scales(1, (float[]){1}, 1, 0, &got, NULL), QX_INVALID);
}

int main(void)
{
    RUN(products_and_shifts);
    RUN(multipliers);
    RUN(functions);
    RUN(reals_with_no_multiplier_are_refused);
    return check_finish();
}
