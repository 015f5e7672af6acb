/* Replacing double rounding by a line, exactly.
 *
 * Between its clamps a stage is a staircase of at most 255 steps. By the formula of avx2_stage.c,
 * step k starts at t = ceil(N / m), with N = 2^30 ((2k - 1) 2^s - 1). The steps below zero mirror
 * those above, unless m divides some N. A line a x + b has the same whole part everywhere if, for
 * every step,
 *
 *   k - a t <= b < k - a t + a.
 *
 * If a x + b is rounded to nearest, it reaches k half a place early, so that is taken from k.
 * The slopes that allow such a b form an interval around the true one, so only the floats on either
 * side of it need be tried. All of this is exact in binary64. */
#include "cpu/kernels/x86/avx2.h"

#include <float.h>

enum { MOST_STEPS = 255, FURTHEST_STEP = 1 << 23 };

typedef struct {
    double start[QX_LANES], excess[QX_LANES]; /* t, and t m - N */
    double whole[QX_LANES], rest[QX_LANES];   /* of dividing the growth of N by m */
    double mantissa[QX_LANES], least_excess[QX_LANES];
    double slope[2][QX_LANES], low[2][QX_LANES], high[2][QX_LANES]; /* the bounds of b */
} staircases;

/* False if the steps reach too far for a float to count. */
static bool start_lane(staircases *s, size_t j, int64_t m, int shift, int64_t steps)
{
    int64_t growth = (int64_t)1 << (31 + shift), first = growth / 2 - (1 << 30);
    if (growth / m >= FURTHEST_STEP / steps)
        return false;
    int64_t start = (first + m - 1) / m, whole = growth / m;
    s->start[j] = (double)start;
    s->excess[j] = (double)(start * m - first);
    s->whole[j] = (double)whole;
    s->rest[j] = (double)(growth % m);
    s->mantissa[j] = s->least_excess[j] = (double)m;

    int spare_bits = 64 - __builtin_clzll((uint64_t)m) - FLT_MANT_DIG;
    int64_t place = (int64_t)1 << (spare_bits > 0 ? spare_bits : 0); /* the last that a float has */
    for (size_t i = 0; i < 2; i++) {
        s->slope[i][j] = (double)(m - m % place + (int64_t)i * place) / (double)growth;
        s->low[i][j] = 0;
        s->high[i][j] = 1;
    }
    return true;
}

/* Narrows the bounds of b by each step in turn. */
static void climb(staircases *s, int32_t steps, bool to_nearest)
{
    double half_place = to_nearest ? FLT_EPSILON / 4 : 0; /* of the floats just below k */
    for (int32_t k = 1; k <= steps; half_place *= k & (k - 1) ? 1 : 2, k++) {
#pragma GCC unroll 1 /* so that it is vectorized */
        for (size_t j = 0; j < QX_LANES; j++) {
            for (size_t i = 0; i < 2; i++) {
                double low = (k - half_place) - s->slope[i][j] * s->start[j],
                       high = low + s->slope[i][j];
                s->low[i][j] = low > s->low[i][j] ? low : s->low[i][j];
                s->high[i][j] = high < s->high[i][j] ? high : s->high[i][j];
            }
            double least = s->least_excess[j], excess = s->excess[j] - s->rest[j];
            double carry = excess < 0 ? 1 : 0;
            s->least_excess[j] = s->excess[j] < least ? s->excess[j] : least;
            s->excess[j] = excess + carry * s->mantissa[j];
            s->start[j] += s->whole[j] + carry;
        }
    }
}

static bool choose_line(const staircases *s, size_t j, float *slope, float *intercept)
{
    for (size_t i = 0; i < 2; i++) {
        *slope = (float)s->slope[i][j];
        *intercept = (float)((s->low[i][j] + s->high[i][j]) / 2);
        if (*intercept >= s->low[i][j] && *intercept < s->high[i][j])
            return true;
    }
    return false;
}

bool qx_fit_lines(const qx_stage_block *block, bool to_nearest, float *slopes, float *intercepts)
{
    int32_t above = block->max - block->offset, below = block->offset - block->min;
    int32_t steps = above > below ? above : below;
    if (steps < 1 || steps > MOST_STEPS)
        return false;
    staircases s = {0};
    for (size_t j = 0; j < QX_LANES; j++)
        if (block->mantissa[j] && !start_lane(&s, j, block->mantissa[j], -block->shift[j], steps))
            return false;
    climb(&s, steps, to_nearest);
    for (size_t j = 0; j < QX_LANES; j++) {
        if (!block->mantissa[j])
            slopes[j] = intercepts[j] = 0;
        else if ((below > 0 && s.least_excess[j] == 0) ||
                 !choose_line(&s, j, &slopes[j], &intercepts[j]))
            return false;
    }
    return true;
}

void qx_avx2_fit_stage(qx_stage_block *block)
{
    float slopes[QX_LANES], intercepts[QX_LANES];
    if (block->form == QX_FORM_GENERAL || !qx_fit_lines(block, true, slopes, intercepts))
        return;
    memcpy(block->slope, slopes, sizeof slopes);
    memcpy(block->intercept, intercepts, sizeof intercepts);
    block->linear = true;
}
