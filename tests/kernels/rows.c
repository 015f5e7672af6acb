/* Functions of whole rows: softmax and layer normalization. */
#include "kernels/draw.h"

#include <math.h>

enum { LONGEST_16_BIT_ROW = 4095 };

/* exp(-d * step) for a step in Q5, from nearly flat to a spike. */
static const int32_t *draw_exps(trial *t)
{
    int64_t step = draw_int(t, 1, 1 << draw_int(t, 12, 30, 22), 1 << 22);
    describe(t, ", step %lld", (long long)step);
    int32_t *exps = buffer(t, 256 * sizeof *exps, sizeof *exps);
    for (int64_t d = 0; d < 256; d++)
        exps[d] = d * step > (int64_t)31 << 26 ? 0 : qx_exp((int32_t)(-d * step), 5, 32);
    return exps;
}

static void check_softmax(trial *t)
{
    /* Flat rows of these lengths have sums on either side of 2^28, 2^31 and 2^32. */
    static const size_t long_rows[] = {511, 512, 513, 1001, 4095, 4096, 8191, 8192, 8193, 32000};
    bool long_row = one_in(t, 12), flat = one_in(t, long_row ? 2 : 8);
    qx_softmax softmax = {.rows = draw_size(t, 1, long_row ? 2 : one_in(t, 4) ? 19 : 3, 1)};
    softmax.length = long_row ? long_rows[rng_size(&t->random, 0, COUNT(long_rows) - 1)]
                              : draw_count(t, 140, 1001);
    softmax.in_type = draw_type(t, QX_8_BIT);
    softmax.out_type =
        softmax.length <= LONGEST_16_BIT_ROW && one_in(t, 3) ? QX_INT16 : softmax.in_type;
    describe(t, "%zu x %zu%s, %s to %s", softmax.rows, softmax.length, flat ? " flat" : "",
             qx_type_name(softmax.in_type), qx_type_name(softmax.out_type));
    softmax.exps = draw_exps(t);

    size_t count = softmax.rows * softmax.length, size = qx_type_size(softmax.out_type);
    uint8_t *in = random_buffer(t, count);
    if (flat)
        memset(in, draw_value(t, softmax.in_type), count);
    if (flat && one_in(t, 2)) /* but for one value, wherever it falls in a vector */
        in[rng_size(&t->random, 0, count - 1)] += 9;
    uint8_t *out = output_buffer(t, count * size, 1);
    CALL(t, t->kernels->softmax.run(softmax.rows, &softmax, in, out));
    result(t, out, count * size);
}

/* Any values; values close together; or equal ones, often at an end of the type. */
static const uint8_t *draw_int16_rows(trial *t, size_t count)
{
    uint8_t *in = random_buffer(t, count * sizeof(int16_t));
    if (one_in(t, 2)) {
        int32_t centre = draw_value(t, QX_INT16), spread = (1 << rng_range(&t->random, 0, 12)) - 1;
        describe(t, ", within %ld of %ld", (long)spread, (long)centre);
        for (size_t i = 0; i < count; i++)
            qx_store(in, i, QX_INT16,
                     qx_saturate(centre + rng_range(&t->random, -spread, spread), 16));
    }
    return in;
}

static double exp_curve(double x)
{
    return exp(10 * (x - 1));
}

static double reciprocal_curve(double x)
{
    return 1 / (1 + x);
}

/* f from 0 to 1, in Q0. */
static const int32_t *tabulate(trial *t, double (*f)(double))
{
    int32_t *curve = buffer(t, QX_CURVE_WORDS * sizeof *curve, sizeof *curve);
    int32_t value = (int32_t)(INT16_MAX * f(0));
    for (size_t i = 0; i < QX_CURVE_WORDS; i++) {
        int32_t next = (int32_t)(INT16_MAX * f((double)(i + 1) / QX_CURVE_WORDS));
        curve[i] = (next - value) * 65536 + value;
        value = next;
    }
    return curve;
}

static void check_softmax_int16(trial *t)
{
    bool long_row = one_in(t, 200); /* so long that a flat one sums to more than 2^32 */
    qx_softmax softmax = {.in_type = QX_INT16, .out_type = QX_INT16};
    softmax.rows = long_row ? 1 : draw_size(t, 1, 3, 1);
    softmax.length = long_row ? rng_size(&t->random, 60000, 140000) : draw_count(t, 140, 1001);
    softmax.exps = tabulate(t, exp_curve);
    softmax.reciprocals = tabulate(t, reciprocal_curve);
    softmax.multiplier.mantissa = draw_multiplier(t, 0, false).mantissa;
    softmax.multiplier.shift = one_in(t, 8) ? draw_int(t, -31, 30, 0) : draw_int(t, -4, 10, 0);
    describe(t, "%zu x %zu, multiplier (%ld, %ld)", softmax.rows, softmax.length,
             (long)softmax.multiplier.mantissa, (long)softmax.multiplier.shift);

    size_t count = softmax.rows * softmax.length;
    const uint8_t *in = draw_int16_rows(t, count);
    uint8_t *out = output_buffer(t, count * sizeof(int16_t), 1);
    CALL(t, t->kernels->softmax.run(softmax.rows, &softmax, in, out));
    result(t, out, count * sizeof(int16_t));
}

static void check_norm(trial *t)
{
    qx_norm norm = {.rows = draw_size(t, 1, 3, 1)};
    norm.length = draw_count(t, one_in(t, 32) ? 5000 : 140, 1024);
    norm.has_bias = !one_in(t, 4);
    norm.ties_up = one_in(t, 2);
    norm.flat_variance = one_in(t, 2) ? 1 : draw_int(t, 1, INT32_MAX >> draw_int(t, 0, 30, 0), 1);
    norm.multiplier = draw_multiplier(t, -2, one_in(t, 2));
    describe(t, "%zu x %zu%s%s", norm.rows, norm.length, norm.has_bias ? "" : ", no bias",
             norm.ties_up ? ", ties up" : "");

    size_t count = norm.rows * norm.length;
    const uint8_t *in = draw_int16_rows(t, count);
    const uint8_t *weights = random_buffer(t, norm.length * sizeof(int16_t));
    const uint8_t *bias = norm.has_bias ? draw_words(t, norm.length, 22, 1) : NULL;
    uint8_t *out = output_buffer(t, count * sizeof(int16_t), 1);
    CALL(t, t->kernels->norm.run(norm.rows, &norm, in, weights, bias, out));
    result(t, out, count * sizeof(int16_t));
}

const kernel_check row_checks[] = {
    {.name = "softmax", SLOT(softmax), .run = check_softmax},
    {.name = "softmax_int16", SLOT(softmax), .run = check_softmax_int16},
    {.name = "norm", SLOT(norm), .run = check_norm},
    {0},
};
