/* Depthwise convolutions with 16-bit operands. */
#include "cpu/kernels/arm/neon.h"

enum { MICROTILE_ROWS = 4 };

/* A panel of qx_portable_depthwise_panels. */
typedef struct {
    int32_t bias[QX_PANEL_COLS];
    int16_t weights[][QX_PANEL_COLS];
} panel_layout;

/* The band is int16, less the zero point. The last vector overlaps the one before. */
static void neon_load_s16(size_t pixels, size_t channels, const uint8_t *in, size_t in_stride,
                          qx_type type, int32_t zero, void *band)
{
    int16_t *out = band;
    if (!in) {
        memset(out, 0, pixels * channels * sizeof *out);
        return;
    }
    if (in_stride == channels) {
        channels *= pixels;
        pixels = 1;
    }
    int8x8_t flip = vdup_n_s8((int8_t)flip_of(type));
    int16x8_t offset = vdupq_n_s16((int16_t)(flip_of(type) - zero));
    for (size_t i = 0; i < pixels; i++, out += channels) {
        const uint8_t *pixel = in + i * in_stride;
        for (size_t c = 0; c < channels && channels < 8; c++)
            out[c] = (int16_t)(qx_load(pixel, c, type) - zero);
        for (size_t done = 0; done < channels && channels >= 8; done += 8) {
            size_t c = qx_min(done, channels - 8);
            vst1q_s16(out + c,
                      vaddw_s8(offset, veor_s8(vreinterpret_s8_u8(vld1_u8(pixel + c)), flip)));
        }
    }
}

static const qx_band_format s16_band = {.load = neon_load_s16, .element_bytes = sizeof(int16_t)};

/* Eight channels. */
QX_TEMPLATE void add_products(int32x4_t acc[2], int16x8_t x, int16x8_t w)
{
    NEXT(acc[0], vmlal_s16(acc[0], vget_low_s16(x), vget_low_s16(w)));
    NEXT(acc[1], vmlal_high_s16(acc[1], x, w));
}

/* `count` pixels of 8 * `width` channels. */
QX_TEMPLATE void depthwise_microtile(size_t count, size_t width, const qx_band_view *in,
                                     const uint32_t *starts, const panel_layout *panel,
                                     int32_t *strip)
{
    int32x4_t acc[MICROTILE_ROWS][4];
    const uint8_t *pixel[MICROTILE_ROWS];
    for (size_t i = 0; i < count; i++) {
        pixel[i] = in->band + starts[i];
        for (size_t v = 0; v < 2 * width; v++)
            acc[i][v] = vld1q_s32(panel->bias + 4 * v);
    }
    for (size_t t = 0; t < in->tap_count; t++) {
        size_t tap = in->taps[t];
        int16x8_t w[2], x[MICROTILE_ROWS][2];
        for (size_t h = 0; h < width; h++) {
            NEXT(w[h], vld1q_s16(panel->weights[t] + 8 * h));
            for (size_t i = 0; i < count; i++)
                NEXT(x[i][h], load_halves(pixel[i] + tap + 16 * h));
        }
        for (size_t h = 0; h < width; h++)
            for (size_t i = 0; i < count; i++)
                add_products(acc[i] + 2 * h, x[i][h], w[h]);
    }
    for (size_t i = 0; i < count; i++)
        for (size_t v = 0; v < 2 * width; v++)
            vst1q_s32(strip + i * QX_PANEL_COLS + 4 * v, acc[i][v]);
}

static void neon_depthwise(size_t rows, size_t cols, const qx_band_view *view, const void *panel,
                           int32_t *strip)
{
    QX_ASSERT(qx_can_accumulate(rows, cols, view, panel, strip));
    const qx_band_view in = *view;
    size_t i = 0;
    for (; cols > 8 && i + MICROTILE_ROWS <= rows; i += MICROTILE_ROWS)
        depthwise_microtile(MICROTILE_ROWS, 2, &in, in.rows + i, panel, strip + i * QX_PANEL_COLS);
    for (; i + MICROTILE_ROWS <= rows; i += MICROTILE_ROWS)
        depthwise_microtile(MICROTILE_ROWS, 1, &in, in.rows + i, panel, strip + i * QX_PANEL_COLS);
    for (; i < rows; i++)
        depthwise_microtile(1, 2, &in, in.rows + i, panel, strip + i * QX_PANEL_COLS);
}

const qx_conv_method qx_neon_depthwise = {
    .name = "neon_depthwise",
    .takes = qx_takes_depthwise,
    .format = &qx_portable_depthwise_panels,
    .stages = &qx_plain_stages,
    .band = &s16_band,
    .plan = qx_plan_strips,
    .run = qx_run_strips,
    .strip = {.accumulate = neon_depthwise, .requantize = qx_neon_requantize},
    .sizes = {QX_STRIP_SIZES, .microtile_rows = MICROTILE_ROWS, .depth_per_cycle = 1},
};

/* The weights of eight channels are as many as stay in registers. */
enum { CHANNELS = 8 };

typedef struct {
    int16x8_t v[3];
} column;

typedef struct {
    int32x4_t v[2];
} accumulators;

typedef struct {
    uint8x8_t taps[3];
} column_bytes;

static inline column_bytes load_column(const uint8_t *const taps[3])
{
    column_bytes x;
    for (size_t k = 0; k < 3; k++)
        NEXT(x.taps[k], vld1_u8(taps[k]));
    return x;
}

QX_TEMPLATE column arrange(column_bytes bytes, qx_type type)
{
    column x;
    for (size_t k = 0; k < 3; k++)
        NEXT(x.v[k], widen_bytes(bytes.taps[k], type));
    return x;
}

QX_TEMPLATE void multiply_add(size_t count, accumulators *acc, const column *x, const column *w)
{
    for (size_t k = 0; k < 3; k++)
        for (size_t i = 0; i < count; i++)
            add_products(acc[i].v, x[i].v[k], w->v[k]);
}

#include "cpu/kernels/arm/slide.h"

typedef struct {
    int32_t bias[QX_PANEL_COLS];
    column weights[2][3];
} panel_3x3;

_Static_assert(sizeof(panel_3x3) <= QX_NEON_3X3_BYTES, "the panel must fit");

/* The kernel reads stored values, so the zero point goes into the bias. */
static void neon_pack_3x3(const qx_weights *w, void *packed)
{

    panel_3x3 *panel = packed;
    int16_t taps[9][QX_PANEL_COLS];
    for (size_t j = 0; j < QX_PANEL_COLS; j++) {
        int64_t bias = qx_bias_at(w, j);
        for (size_t t = 0; t < 9; t++) {
            taps[t][j] = (int16_t)qx_weight_at(w, j, t);
            bias -= taps[t][j] * w->in_zero;
        }
        panel->bias[j] = qx_wrap(bias);
    }
    for (size_t h = 0; h < 2; h++)
        for (size_t t = 0; t < 9; t++)
            panel->weights[h][t % 3].v[t / 3] = vld1q_s16(taps[t] + h * CHANNELS);
}

static void neon_depthwise_3x3(const qx_conv *conv, const qx_tile *tile, const uint8_t *image,
                               const void *packed, const qx_panel_stage *stage, int32_t *strip,
                               uint8_t *out)
{
    QX_ASSERT(qx_is_sliding_3x3(conv));
    const panel_3x3 *panel = packed;
    for (size_t j = 0; j < QX_PANEL_COLS; j += CHANNELS)
        slide(conv, tile, image + j, panel->weights[j / CHANNELS], panel->bias + j, strip + j);
    qx_neon_requantize_tile(conv, tile, strip, stage, out);
}

static size_t panel_3x3_bytes(const qx_weights *weights)
{
    (void)weights;
    return QX_NEON_3X3_BYTES;
}

static const qx_panel_format panels_3x3 = {
    .placement = QX_PANELS_OVERLAPPING,
    .taps = QX_TAPS_APART,
    .panel_bytes = panel_3x3_bytes,
    .pack = neon_pack_3x3,
};

const qx_conv_method qx_neon_depthwise_3x3 = {
    .name = "neon_depthwise_3x3",
    .takes = qx_takes_depthwise_3x3,
    .format = &panels_3x3,
    .stages = &qx_plain_stages,
    .plan = qx_plan_depthwise_3x3,
    .run = qx_run_depthwise_3x3,
    .depthwise_3x3 = neon_depthwise_3x3,
    .sizes = {QX_STRIP_SIZES, .microtile_rows = 1, .depth_per_cycle = 1},
};
