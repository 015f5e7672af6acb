/* Replacing double rounding by a line, exactly.
 *
 * Between its clamps a stage is a staircase of at most 255 steps. By the formula of avx2_stage.c,
 * for a mantissa m and a right shift s, the least accumulator that gives k is t = ceil(N / m), with
 * N = 2^30 ((2k - 1) 2^s - 1). The steps below zero mirror those above, unless m divides some N.
 * A line a x + b has the same integer part everywhere if it reaches each k at t and not at t - 1:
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
    /* From start_lane(). */
    int32_t mantissa[QX_PANEL_COLS];
    int32_t start[QX_PANEL_COLS], excess[QX_PANEL_COLS]; /* t, and t m - N, of the first step */
    int32_t quotient[QX_PANEL_COLS],
        remainder[QX_PANEL_COLS];   /* of dividing by m what N grows in a step */
    double slope[2][QX_PANEL_COLS]; /* the floats on either side of the true one */

    /* From climb(), over all the steps. */
    int32_t least_excess[QX_PANEL_COLS];                    /* 0 if m divides some N */
    double most[2][QX_PANEL_COLS], least[2][QX_PANEL_COLS]; /* of k - a t, for each slope */
} staircases;

/* False if the steps reach too far for a float to count. */
static bool start_lane(staircases *s, size_t j, int64_t m, int shift, int64_t steps)
{
    int64_t growth = (int64_t)1 << (31 + shift), first = growth / 2 - (1 << 30);
    if (growth / m >= FURTHEST_STEP / steps)
        return false;
    int64_t start = (first + m - 1) / m, quotient = growth / m;
    s->start[j] = (int32_t)start;
    s->excess[j] = (int32_t)(start * m - first);
    s->quotient[j] = (int32_t)quotient;
    s->remainder[j] = (int32_t)(growth % m);
    s->mantissa[j] = (int32_t)m;

    int spare_bits = 64 - __builtin_clzll((uint64_t)m) - FLT_MANT_DIG;
    int64_t place = (int64_t)1 << (spare_bits > 0 ? spare_bits : 0); /* the last that a float has */
    for (size_t i = 0; i < 2; i++)
        s->slope[i][j] = (double)(m - m % place + (int64_t)i * place) / (double)growth;
    return true;
}

/* Takes eight lanes from `first` on through all the steps. */
static void climb(staircases *s, size_t first, int32_t steps, bool to_nearest)
{
    __m256i start = load256(s->start + first), excess = load256(s->excess + first), least = excess;
    __m256d highest[2][2], lowest[2][2];
    for (size_t v = 0; v < 4; v++) {
        highest[v / 2][v % 2] = _mm256_set1_pd(0);
        lowest[v / 2][v % 2] = _mm256_set1_pd(1);
    }
    double half_place = to_nearest ? FLT_EPSILON / 4 : 0; /* of the floats just below k */
    for (int32_t k = 1; k <= steps; k++) {
        __m256d t[2] = {_mm256_cvtepi32_pd(low_half(start)), _mm256_cvtepi32_pd(high_half(start))};
        for (size_t v = 0; v < 4; v++) {
            size_t i = v / 2, h = v % 2;
            __m256d bound = _mm256_fnmadd_pd(t[h], _mm256_loadu_pd(s->slope[i] + first + 4 * h),
                                             _mm256_set1_pd(k - half_place));
            highest[i][h] = _mm256_max_pd(highest[i][h], bound);
            lowest[i][h] = _mm256_min_pd(lowest[i][h], bound);
        }
        least = _mm256_min_epi32(least, excess);
        excess = _mm256_sub_epi32(excess, load256(s->remainder + first));
        __m256i carry = _mm256_srai_epi32(excess, 31);
        excess = _mm256_add_epi32(excess, _mm256_and_si256(carry, load256(s->mantissa + first)));
        start = _mm256_sub_epi32(_mm256_add_epi32(start, load256(s->quotient + first)), carry);
        if (!(k & (k - 1))) /* past a power of two, floats are twice as far apart */
            half_place *= 2;
    }
    store256(s->least_excess + first, least);
    for (size_t v = 0; v < 4; v++) {
        _mm256_storeu_pd(s->most[v / 2] + first + v % 2 * 4, highest[v / 2][v % 2]);
        _mm256_storeu_pd(s->least[v / 2] + first + v % 2 * 4, lowest[v / 2][v % 2]);
    }
}

/* The intercept also stays in [0, 1), so that it can take the sign of x. */
static bool choose_line(const staircases *s, size_t j, float *slope, float *intercept)
{
    for (size_t i = 0; i < 2; i++) {
        double low = s->most[i][j], high = s->least[i][j] + s->slope[i][j];
        high = high < 1 ? high : 1;
        *slope = (float)s->slope[i][j];
        *intercept = (float)((low + high) / 2);
        if (*intercept >= low && *intercept < high)
            return true;
    }
    return false;
}

bool qx_fit_lines(const qx_panel_stage *panel, bool to_nearest, float *slopes, float *intercepts)
{
    int32_t above = panel->max - panel->offset, below = panel->offset - panel->min;
    int32_t steps = above > below ? above : below;
    if (steps < 1 || steps > MOST_STEPS)
        return false;
    staircases s = {0};
    for (size_t j = 0; j < QX_PANEL_COLS; j++)
        if (panel->mantissa[j] && !start_lane(&s, j, panel->mantissa[j], -panel->shift[j], steps))
            return false;
    for (size_t j = 0; j < QX_PANEL_COLS; j += 8)
        climb(&s, j, steps, to_nearest);
    for (size_t j = 0; j < QX_PANEL_COLS; j++) {
        if (!panel->mantissa[j])
            slopes[j] = intercepts[j] = 0;
        else if ((below > 0 && s.least_excess[j] == 0) ||
                 !choose_line(&s, j, &slopes[j], &intercepts[j]))
            return false;
    }
    return true;
}

static void pack_fitted_stage(const qx_stage *stage, size_t first, size_t cols, void *packed)
{
    qx_panel_stage *panel = packed;
    float slopes[QX_PANEL_COLS], intercepts[QX_PANEL_COLS];
    qx_panel_stage_init(panel, stage, first, cols);
    if (panel->form == QX_FORM_GENERAL || !qx_fit_lines(panel, true, slopes, intercepts))
        return;
    memcpy(panel->slope, slopes, sizeof slopes);
    memcpy(panel->intercept, intercepts, sizeof intercepts);
    panel->linear = true;
}

const qx_stage_format qx_avx2_fitted_stages = {.bytes = sizeof(qx_panel_stage),
                                               .pack = pack_fitted_stage};
