/* Softmax of 8-bit rows. */
#include "kernels/draw.h"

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
    qx_softmax softmax = {.rows = draw_size(t, 1, long_row ? 2 : 4, 1)};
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
    CALL(t, t->kernels->softmax(softmax.rows, &softmax, in, out));
    result(t, out, count * size);
}

const kernel_check softmax_checks[] = {{"softmax", SLOT(softmax), check_softmax, 0}, {0}};
