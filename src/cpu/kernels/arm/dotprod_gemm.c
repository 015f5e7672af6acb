/* GEMM with sdot. A small core can load 64 bits beside an sdot but not 128, so the microtile is
 * tall and narrow: many rows, loaded eight bytes at a time, share each vector of weights. */
#include "cpu/kernels/arm/panel.h"

/* Nine rows by 8 channels take 18 registers to accumulate, 9 for inputs and 4 for weights. */
enum { GROUP = 4, MICROTILE_ROWS = 9 };

static size_t panel_bytes(const qx_weights *weights)
{
    return qx_neon_panel_bytes(weights->taps, weights->depth, GROUP);
}

static void dotprod_pack_gemm(const qx_weights *weights, void *panel)
{
    qx_neon_pack(weights, GROUP, panel);
}

/* Group g from here on, of channels [4 * v, 4 * v + 4). */
static inline int8x16_t load_weights(const int8_t *from, size_t half_bytes, size_t g, size_t v)
{
    return vld1q_s8(from + v / 2 * half_bytes + 32 * g + v % 2 * 16);
}

/* The next operands of a microtile. Each is loaded as soon as its register is free, a step ahead,
 * and the slack of the band and the panel takes the last loads. */
typedef struct {
    const uint8_t *const *row;
    const int8_t *weights;
    size_t k, half_bytes, steps;
    int8x8_t x[MICROTILE_ROWS];
    int8x16_t w[4];
} operands;

/* Two groups, or only the first. */
QX_TEMPLATE void step(size_t count, size_t width, bool both, operands *next, int32x4_t acc[][4])
{
    int8x16_t second[4];
    for (size_t v = 0; v < width && both; v++)
        NEXT(second[v], load_weights(next->weights, next->half_bytes, 1, v));
    ADVANCE(next->weights, (both ? 2 : 1) * GROUP * HALF);
    for (size_t i = 0; i < count; i++)
        for (size_t v = 0; v < width; v++)
            NEXT(acc[i][v], vdotq_lane_s32(acc[i][v], next->w[v], next->x[i], 0));
    for (size_t v = 0; v < width; v++) {
        NEXT(next->w[v], load_weights(next->weights, next->half_bytes, 0, v));
        if (v == 0) /* each of these issues beside a load */
            ADVANCE(next->k, 2 * GROUP);
        if (v == 1)
            ADVANCE(next->steps, -1);
    }
    for (size_t i = 0; i < count && both; i++) {
        for (size_t v = 0; v < width; v++)
            NEXT(acc[i][v], vdotq_lane_s32(acc[i][v], second[v], next->x[i], 1));
        NEXT(next->x[i], vreinterpret_s8_u8(vld1_u8(next->row[i] + next->k)));
    }
}

/* `count` rows of 4 * `width` channels, from `first` on. */
QX_TEMPLATE void microtile(size_t count, size_t width, size_t first, const qx_band_view *in,
                           const uint8_t *const *row, const byte_panel *panel, int32_t *strip)
{
    int32x4_t acc[MICROTILE_ROWS][4];
    for (size_t i = 0; i < count; i++)
        for (size_t v = 0; v < width; v++)
            acc[i][v] = vld1q_s32(panel->bias + first + 4 * v);
    operands next = {.row = row,
                     .weights = panel->weights + first / HALF * panel->half_bytes,
                     .half_bytes = panel->half_bytes};
    for (size_t v = 0; v < width; v++)
        next.w[v] = load_weights(next.weights, next.half_bytes, 0, v);

    size_t groups = qx_div_up(in->depth, GROUP);
    for (size_t t = 0; t < in->tap_count; t++) {
        next.k = in->taps[t];
        for (size_t i = 0; i < count; i++)
            next.x[i] = vreinterpret_s8_u8(vld1_u8(row[i] + next.k));
        for (next.steps = groups / 2; next.steps;)
            step(count, width, true, &next, acc);
        if (groups % 2)
            step(count, width, false, &next, acc);
    }
    for (size_t i = 0; i < count; i++)
        for (size_t v = 0; v < width; v++)
            vst1q_s32(strip + i * QX_PANEL_COLS + first + 4 * v, acc[i][v]);
}

/* As many microtiles as fit in rows [i, rows); returns the next row. */
QX_TEMPLATE size_t microtiles(size_t count, size_t width, size_t i, size_t rows, size_t cols,
                              qx_band_view in, const byte_panel *panel, int32_t *strip)
{
    for (; i + count <= rows; i += count) {
        const uint8_t *row[MICROTILE_ROWS];
        for (size_t r = 0; r < count; r++)
            row[r] = in.band + in.rows[i + r];
#pragma GCC unroll 1
        for (size_t first = 0; first < cols; first += 4 * width)
            microtile(count, width, first, &in, row, panel, strip + i * QX_PANEL_COLS);
    }
    return i;
}

static void dotprod_gemm(size_t rows, size_t cols, const qx_band_view *in, const void *packed,
                         int32_t *strip)
{
    QX_ASSERT(qx_can_accumulate(rows, cols, in, packed, strip));
    const byte_panel *panel = packed;
    size_t done = microtiles(MICROTILE_ROWS, 2, 0, rows, cols, *in, panel, strip);
    done = microtiles(4, 4, done, rows, QX_PANEL_COLS, *in, panel, strip);
    done = microtiles(2, 4, done, rows, QX_PANEL_COLS, *in, panel, strip);
    microtiles(1, 4, done, rows, QX_PANEL_COLS, *in, panel, strip);
    if (panel->zero)
        qx_neon_subtract_zero(rows, in, panel->zero, strip);
}

static const qx_panel_format panels = {
    .placement = QX_PANELS_BY_GROUP,
    .taps = QX_TAPS_BY_ROW,
    .panel_bytes = panel_bytes,
    .pack = dotprod_pack_gemm,
    .nibbles = {.header_bytes = sizeof(byte_panel)},
};

const qx_conv_method qx_dotprod_gemm = {
    .name = "dotprod_gemm",
    .takes = qx_takes_any,
    .format = &panels,
    .stages = &qx_plain_stages,
    .band = &qx_neon_s8_band,
    .plan = qx_plan_strips,
    .run = qx_run_strips,
    .strip = {.accumulate = dotprod_gemm, .requantize = qx_neon_requantize},
    .sizes = {QX_STRIP_SIZES, .microtile_rows = MICROTILE_ROWS, .depth_per_cycle = 2},
};
