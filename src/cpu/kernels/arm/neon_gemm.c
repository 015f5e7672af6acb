/* GEMM without dot instructions. Two 8-bit products share a 16-bit lane before they are
 * widened, which takes three instructions for 16 products where 16-bit operands would take four.
 * Only -128 times -128, twice over, is too much for the lane, so a panel that holds -128 widens
 * each product by itself. */
#include "cpu/kernels/arm/panel.h"

/* Four rows by 16 channels accumulate in 16 of the 32 registers, and 12 more hold operands. */
enum { GROUP = 2, MICROTILE_ROWS = 4 };

static size_t panel_bytes(const qx_weights *weights)
{
    return qx_neon_panel_bytes(weights->taps, weights->depth, GROUP);
}

static void neon_pack_gemm(const qx_weights *weights, void *panel)
{
    qx_neon_pack(weights, GROUP, panel);
}

/* A microtile on its way along a tap. Each row's products are widened while the next row loads. */
typedef struct {
    int32x4_t acc[MICROTILE_ROWS][4];
    int16x8_t part[4];
    int8x8_t w[2][4];
    const uint8_t *row[MICROTILE_ROWS]; /* all but the first are a step behind */
    const int8_t *weights;
    size_t half_bytes, steps;
} progress;

/* Group g of channels [4 * v, 4 * v + 4). The rows advance beside the loads, where it is free. */
QX_TEMPLATE void load_weights(size_t count, size_t g, size_t v, progress *p)
{
    NEXT(p->w[g][v], vld1_s8(p->weights + v / 2 * p->half_bytes + 16 * g + v % 2 * 8));
    if (v < 2 && 2 * g + v < count)
        ADVANCE(p->row[2 * g + v], 2 * GROUP);
}

/* Two groups of row i. */
QX_TEMPLATE void step(size_t count, size_t width, bool paired, size_t i, progress *p)
{
    int16x4x2_t groups = vld2_dup_s16((const void *)p->row[i]);
    int8x8_t first = vreinterpret_s8_s16(groups.val[0]),
             second = vreinterpret_s8_s16(groups.val[1]);
    int32x4_t *before = p->acc[(i + count - 1) % count];
    HOLD(groups.val[0]);
    for (size_t v = 0; v < width; v++) {
        NEXT(before[v], vpadalq_s16(before[v], p->part[v]));
        if (i == 0)
            load_weights(count, 0, v, p);
    }
    for (size_t v = 0; v < width; v++) {
        NEXT(p->part[v], vmull_s8(first, p->w[0][v]));
        if (i == 0)
            load_weights(count, 1, v, p);
    }
    if (i == 0) {
        ADVANCE(p->weights, 2 * GROUP * HALF);
        ADVANCE(p->steps, -1);
    }
    for (size_t v = 0; v < width && !paired; v++)
        NEXT(p->acc[i][v], vpadalq_s16(p->acc[i][v], p->part[v]));
    for (size_t v = 0; v < width; v++)
        NEXT(p->part[v],
             paired ? vmlal_s8(p->part[v], second, p->w[1][v]) : vmull_s8(second, p->w[1][v]));
}

/* `count` rows of 4 * `width` channels. */
QX_TEMPLATE void microtile(size_t count, size_t width, bool paired, const qx_band_view *in,
                           const uint32_t *starts, const byte_panel *panel, int32_t *strip)
{
    progress p;
    p.weights = panel->weights;
    p.half_bytes = panel->half_bytes;
    for (size_t v = 0; v < width; v++) {
        p.part[v] = vdupq_n_s16(0);
        for (size_t i = 0; i < count; i++)
            p.acc[i][v] = vld1q_s32(panel->bias + 4 * v);
    }
    for (size_t t = 0; t < in->tap_count; t++) {
        for (size_t i = 0; i < count; i++)
            p.row[i] = in->band + starts[i] + in->taps[t] - (i ? 2 * GROUP : 0);
        for (p.steps = qx_div_up(in->depth, 2 * GROUP); p.steps;) {
#pragma GCC unroll 4
            for (size_t i = 0; i < count; i++)
                step(count, width, paired, i, &p);
            for (size_t v = 0; v < 2 * width; v++)
                HOLD(p.w[v % 2][v / 2]); /* or products take their registers, and must be moved */
        }
    }
    for (size_t v = 0; v < width; v++) {
        p.acc[count - 1][v] = vpadalq_s16(p.acc[count - 1][v], p.part[v]);
        for (size_t i = 0; i < count; i++)
            vst1q_s32(strip + i * QX_PANEL_COLS + 4 * v, p.acc[i][v]);
    }
}

QX_TEMPLATE void microtiles(size_t rows, size_t width, bool paired, qx_band_view in,
                            const byte_panel *panel, int32_t *strip)
{
    size_t i = 0;
    for (; i + MICROTILE_ROWS <= rows; i += MICROTILE_ROWS)
        microtile(MICROTILE_ROWS, width, paired, &in, in.rows + i, panel,
                  strip + i * QX_PANEL_COLS);
    for (; i < rows; i++)
        microtile(1, 4, paired, &in, in.rows + i, panel, strip + i * QX_PANEL_COLS);
}

static void neon_gemm(size_t rows, size_t cols, const qx_band_view *in, const void *packed,
                      int32_t *strip)
{
    QX_ASSERT(qx_can_accumulate(rows, cols, in, packed, strip));
    const byte_panel *panel = packed;
    if (panel->has_least)
        microtiles(rows, 4, false, *in, panel, strip);
    else if (cols > HALF)
        microtiles(rows, 4, true, *in, panel, strip);
    else
        microtiles(rows, 2, true, *in, panel, strip);
    if (panel->zero)
        qx_neon_subtract_zero(rows, in, panel->zero, strip);
}

static const qx_panel_format panels = {
    .placement = QX_PANELS_BY_GROUP,
    .taps = QX_TAPS_BY_ROW,
    .panel_bytes = panel_bytes,
    .pack = neon_pack_gemm,
    .nibbles = {.header_bytes = sizeof(byte_panel)},
};

const qx_conv_method qx_neon_gemm = {
    .name = "neon_gemm",
    .takes = qx_takes_any,
    .format = &panels,
    .stages = &qx_plain_stages,
    .band = &qx_neon_s8_band,
    .plan = qx_plan_strips,
    .run = qx_run_strips,
    .strip = {.accumulate = neon_gemm, .requantize = qx_neon_requantize},
    .sizes = {QX_STRIP_SIZES, .microtile_rows = MICROTILE_ROWS, .depth_per_cycle = 2},
};
