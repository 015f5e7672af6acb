/* GEMM with smmla, which multiplies two rows by two channels, eight deep. Pairing the rows
 * takes an instruction for each eight of those, so the microtile is as wide as the panel. */
#include "cpu/kernels/arm/panel.h"

/* Four rows by 16 channels take 16 registers to accumulate, 6 for inputs and 8 for weights. */
enum { GROUP = 8, MICROTILE_ROWS = 4 };

static size_t panel_bytes(const qx_weights *weights)
{
    return qx_neon_panel_bytes(weights->taps, weights->depth, GROUP);
}

static void i8mm_pack_gemm(const qx_weights *weights, void *panel)
{
    qx_neon_pack(weights, GROUP, panel);
}

/* The first or the second 64 bits of a, then of b. */
static inline int64x2_t join(int64x2_t a, int64x2_t b, bool second)
{
    return second ? vzip2q_s64(a, b) : vzip1q_s64(a, b);
}

/* `groups` of the next two, for `pairs` of rows and 2 * `width` channels. */
QX_TEMPLATE void step(size_t pairs, size_t width, size_t groups, const uint8_t *const *row,
                      size_t k, const int8_t *weights, size_t half_bytes, int32x4_t acc[][8])
{
    int64x2_t x[MICROTILE_ROWS];
    for (size_t i = 0; i < 2 * pairs; i++)
        NEXT(x[i], vreinterpretq_s64_u8(vld1q_u8(row[i] + k)));
    for (size_t g = 0; g < groups; g++) {
        int8x16_t both[MICROTILE_ROWS / 2], w[8];
        for (size_t v = 0; v < width; v++)
            NEXT(w[v], vld1q_s8(weights + v / 4 * half_bytes + 64 * g + v % 4 * 16));
        for (size_t p = 0; p < pairs; p++)
            NEXT(both[p], vreinterpretq_s8_s64(join(x[2 * p], x[2 * p + 1], g)));
        for (size_t p = 0; p < pairs; p++)
            for (size_t v = 0; v < width; v++)
                NEXT(acc[p][v], vmmlaq_s32(acc[p][v], both[p], w[v]));
    }
}

/* A lone row is paired with itself. */
QX_TEMPLATE void microtile(size_t count, size_t width, const qx_band_view *in,
                           const uint32_t *starts, const byte_panel *panel, int32_t *strip)
{
    size_t pairs = (count + 1) / 2, half_bytes = panel->half_bytes;
    int32x4_t acc[MICROTILE_ROWS / 2][8];
    const uint8_t *row[MICROTILE_ROWS];
    for (size_t i = 0; i < 2 * pairs; i++)
        row[i] = in->band + starts[qx_min(i, count - 1)];
    for (size_t p = 0; p < pairs; p++)
        for (size_t v = 0; v < width; v++)
            acc[p][v] = vcombine_s32(vld1_s32(panel->bias + 2 * v), vld1_s32(panel->bias + 2 * v));

    const int8_t *weights = panel->weights;
    for (size_t t = 0; t < in->tap_count; t++) {
        size_t k = in->taps[t], end = k + in->depth;
        for (; k + GROUP < end; k += 2 * GROUP, weights += 2 * GROUP * HALF)
            step(pairs, width, 2, row, k, weights, half_bytes, acc);
        if (k < end) {
            step(pairs, width, 1, row, k, weights, half_bytes, acc);
            weights += GROUP * HALF;
        }
    }
    for (size_t i = 0; i < count; i++)
        for (size_t v = 0; v < width; v += 2)
            vst1q_s32(strip + i * QX_PANEL_COLS + 2 * v,
                      vreinterpretq_s32_s64(join(vreinterpretq_s64_s32(acc[i / 2][v]),
                                                 vreinterpretq_s64_s32(acc[i / 2][v + 1]), i % 2)));
}

static void i8mm_gemm(size_t rows, size_t cols, const qx_band_view *view, const void *packed,
                      int32_t *strip)
{
    QX_ASSERT(qx_can_accumulate(rows, cols, view, packed, strip));
    const byte_panel *panel = packed;
    const qx_band_view in = *view;
    size_t i = 0;
    for (; cols > HALF && i + MICROTILE_ROWS <= rows; i += MICROTILE_ROWS)
        microtile(MICROTILE_ROWS, 8, &in, in.rows + i, panel, strip + i * QX_PANEL_COLS);
    for (; i + MICROTILE_ROWS <= rows; i += MICROTILE_ROWS)
        microtile(MICROTILE_ROWS, 4, &in, in.rows + i, panel, strip + i * QX_PANEL_COLS);
    for (; i < rows; i++)
        microtile(1, 8, &in, in.rows + i, panel, strip + i * QX_PANEL_COLS);
    if (panel->zero)
        qx_neon_subtract_zero(rows, view, panel->zero, strip);
}

static const qx_panel_format panels = {
    .placement = QX_PANELS_BY_GROUP,
    .taps = QX_TAPS_BY_ROW,
    .panel_bytes = panel_bytes,
    .pack = i8mm_pack_gemm,
    .nibbles = {.header_bytes = sizeof(byte_panel)},
};

const qx_conv_method qx_i8mm_gemm = {
    .name = "i8mm_gemm",
    .takes = qx_takes_any,
    .format = &panels,
    .stages = &qx_plain_stages,
    .band = &qx_neon_s8_band,
    .plan = qx_plan_strips,
    .run = qx_run_strips,
    .strip = {.accumulate = i8mm_gemm, .requantize = qx_neon_requantize},
    .sizes = {QX_STRIP_SIZES, .microtile_rows = MICROTILE_ROWS, .depth_per_cycle = 2},
};
