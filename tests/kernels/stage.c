/* The output stage, and gathering sums for it. */
#include "kernels/draw.h"

#include <math.h>

enum { AS_GIVEN, FITTED };

/* What lane j multiplies by. */
static double real_factor(const qx_stage_block *block, size_t j)
{
    if (block->scaling == QX_SCALE_NONE)
        return 1;
    if (block->scaling != QX_SCALE_FLOAT)
        return ldexp(block->mantissa[j],
                     block->shift[j] - (block->scaling == QX_SCALE_INTEGER ? 0 : 31));
    float scale = 0;
    memcpy(&scale, &block->mantissa[j], sizeof scale);
    return scale;
}

/* A sum that lane j takes to within a step or two of a tie, in or just outside the clamp. */
static int32_t draw_near_tie(trial *t, const qx_stage_block *block, size_t j)
{
    double target = (double)rng_range(&t->random, block->min, block->max) - block->offset;
    target += one_in(t, 2) ? 0.5 : -0.5;
    if (real_factor(block, j) != 0)
        target /= real_factor(block, j);
    int64_t sum = (int64_t)fmax(INT32_MIN, fmin(round(target), INT32_MAX));
    return qx_saturate(sum + rng_range(&t->random, -2, 2), 32);
}

static void check_stage(trial *t)
{
    size_t rows = draw_size(t, 1, 19, 120);
    size_t cols = one_in(t, 4) ? QX_LANES / 2 : draw_count(t, QX_LANES, QX_LANES);
    int bits = draw_int(t, 4, 31, 16);
    qx_multiplier per_channel[QX_LANES];
    qx_stage stage = draw_stage(t, bits, per_channel);
    qx_stage_block block;
    qx_stage_block_init(&block, &stage, 0, cols);
    size_t size = qx_type_size(stage.type), stride = (cols + draw_gap(t)) * size;
    describe(t, "%zu x %zu, stride %zu", rows, cols, stride);
    describe_stage(t, &block);

    int32_t *sums = buffer(t, rows * QX_LANES * sizeof *sums, QX_ALIGNMENT);
    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < cols; j++)
            sums[i * QX_LANES + j] = one_in(t, 2) ? draw_near_tie(t, &block, j) : draw_sum(t, bits);
    if (t->variant == FITTED && t->kernels->fit_stage)
        t->kernels->fit_stage(&block);
    uint8_t *out = output_buffer(t, extent(rows, stride, cols * size), 1);
    CALL(t, t->kernels->stage(rows, cols, sums, &block, out, stride));
    result_rows(t, out, rows, cols * size, (ptrdiff_t)stride);
}

static void check_gather(trial *t)
{
    size_t rows = draw_size(t, 1, 19, 64), cols = draw_count(t, QX_LANES, QX_LANES);
    size_t size = sizeof(int32_t), stride = cols + draw_gap(t);
    const uint8_t *in = draw_words(t, extent(rows, stride, cols), 31, 1);
    const int32_t *col_terms = draw_words(t, QX_LANES, 31, size);
    const int32_t *row_terms = one_in(t, 2) ? NULL : draw_words(t, rows, 31, size);
    describe(t, "%zu x %zu, stride %zu%s", rows, cols, stride * size,
             row_terms ? "" : ", no row terms");
    int32_t *sums = buffer(t, rows * QX_LANES * size, QX_ALIGNMENT);
    CALL(t, t->kernels->gather(rows, cols, in, stride * size, col_terms, row_terms, sums));
    result_rows(t, sums, rows, cols * size, (ptrdiff_t)(QX_LANES * size));
}

const kernel_check stage_checks[] = {
    {"stage", SLOT(stage), check_stage, AS_GIVEN},
    {"fitted_stage", SLOT(fit_stage), check_stage, FITTED},
    {"gather", SLOT(gather), check_gather, 0},
    {0},
};
