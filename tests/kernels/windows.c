/* Sums, maxima and means over windows. */
#include "kernels/draw.h"

/* Mostly small windows of many channels; sometimes one that would overflow a 16-bit sum. */
static qx_window draw_window(trial *t, size_t *channels, size_t typical_side)
{
    bool large = one_in(t, 16);
    size_t longest = large ? 24 : 4;
    *channels = draw_count(t, large ? 70 : 200, 256);
    qx_window in = {.type = draw_type(t, QX_8_BIT)};
    in.rows = draw_size(t, large ? 17 : 1, longest, typical_side);
    in.cols = draw_size(t, large ? 17 : 1, longest, typical_side);
    in.col_stride = *channels + draw_gap(t);
    in.row_stride = in.cols * in.col_stride + draw_gap(t);
    size_t bytes = extent(in.rows, in.row_stride, extent(in.cols, in.col_stride, *channels));
    uint8_t *data = random_buffer(t, bytes);
    if (one_in(t, large ? 2 : 16))
        memset(data, draw_value(t, in.type), bytes);
    in.data = data;
    describe(t, "%zu x %zu x %zu %s, strides %zu, %zu", in.rows, in.cols, *channels,
             qx_type_name(in.type), in.row_stride, in.col_stride);
    return in;
}

static void check_window_sum(trial *t)
{
    size_t channels = 0;
    qx_window in = draw_window(t, &channels, 7);
    int32_t start = draw_accumulator(t, 16);
    describe(t, ", from %ld", (long)start);
    int32_t *sums = output_buffer(t, channels * sizeof *sums, QX_ALIGNMENT);
    CALL(t, t->kernels->window_sum.run(channels, &in, start, sums));
    result(t, sums, channels * sizeof *sums);
}

static void check_window_max(trial *t)
{
    size_t channels = 0;
    qx_window in = draw_window(t, &channels, 3);
    int32_t min = 0, max = 0;
    draw_range(t, in.type, &min, &max);
    describe(t, ", %ld to %ld", (long)min, (long)max);
    uint8_t *out = output_buffer(t, channels, 1);
    CALL(t, t->kernels->window_max.run(channels, &in, min, max, out));
    result(t, out, channels);
}

/* The sum of `count` values of a type, often within one of a tie. */
static int32_t draw_total(trial *t, qx_type type, int32_t count)
{
    int32_t min = count * qx_type_min(type), max = count * qx_type_max(type);
    if (!one_in(t, 2))
        return rng_range(&t->random, min, max);
    int64_t tie = (int64_t)count * draw_value(t, type) + count / 2;
    return qx_clamp(tie + rng_range(&t->random, -1, 1), min, max);
}

static void check_average(trial *t)
{
    size_t channels = draw_count(t, 200, 256);
    int32_t count = draw_int(t, 1, 64, 49), min = 0, max = 0;
    if (one_in(t, 2)) { /* up to the most whose sum fits, and past what a float holds exactly */
        int32_t power = 1 << rng_range(&t->random, 6, 23);
        count = one_in(t, 2) ? power + rng_range(&t->random, -1, 1)
                             : rng_range(&t->random, power / 2, power);
    }
    qx_type type = draw_type(t, QX_8_BIT);
    draw_range(t, type, &min, &max);
    describe(t, "%zu sums of %ld %s, %ld to %ld", channels, (long)count, qx_type_name(type),
             (long)min, (long)max);

    int32_t *sums = buffer(t, channels * sizeof *sums, QX_ALIGNMENT);
    for (size_t c = 0; c < channels; c++)
        sums[c] = draw_total(t, type, count);
    uint8_t *out = output_buffer(t, channels, 1);
    CALL(t, t->kernels->average.run(channels, sums, (size_t)count, min, max, out));
    result(t, out, channels);
}

static void check_row_sum(trial *t)
{
    size_t count = one_in(t, 32) ? rng_size(&t->random, 1, 70000) : draw_count(t, 300, 1024);
    qx_type type = draw_type(t, QX_8_BIT);
    describe(t, "%zu %s", count, qx_type_name(type));
    uint8_t *in = random_buffer(t, count);
    if (one_in(t, 4))
        memset(in, draw_value(t, type), count);
    int32_t sum = 0;
    CALL(t, sum = t->kernels->row_sum.run(count, in, type));
    result(t, &sum, sizeof sum);
}

const kernel_check window_checks[] = {
    {.name = "window_sum", SLOT(window_sum), .run = check_window_sum},
    {.name = "window_max", SLOT(window_max), .run = check_window_max},
    {.name = "average", SLOT(average), .run = check_average},
    {.name = "row_sum", SLOT(row_sum), .run = check_row_sum},
    {0},
};
