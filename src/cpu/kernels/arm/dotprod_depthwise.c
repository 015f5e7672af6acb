/* Depthwise convolutions with sdot, which sums four taps once their bytes are interleaved. */
#include "cpu/kernels/arm/panel.h"

enum { GROUP = 4, CHANNELS = QX_PANEL_COLS, MICROTILE_ROWS = 3 };

/* Four taps of sixteen channels, four channels to a vector. */
typedef struct {
    int8x16_t v[4];
} column;

typedef struct {
    int32x4_t v[4];
} accumulators;

typedef struct {
    int8x16_t taps[3];
} column_bytes;

static inline column interleave(int8x16_t a, int8x16_t b, int8x16_t c, int8x16_t d)
{
    int8x16_t ac[2], bd[2];
    column x;
    NEXT(ac[0], vzip1q_s8(a, c));
    NEXT(bd[0], vzip1q_s8(b, d));
    NEXT(ac[1], vzip2q_s8(a, c));
    NEXT(bd[1], vzip2q_s8(b, d));
    for (size_t h = 0; h < 2; h++) {
        NEXT(x.v[2 * h], vzip1q_s8(ac[h], bd[h]));
        NEXT(x.v[2 * h + 1], vzip2q_s8(ac[h], bd[h]));
    }
    return x;
}

static inline column_bytes load_column(const uint8_t *const taps[3])
{
    column_bytes x;
    for (size_t k = 0; k < 3; k++)
        NEXT(x.taps[k], load_bytes(taps[k]));
    return x;
}

/* The fourth tap of a column has no weight. */
QX_TEMPLATE column arrange(column_bytes x, qx_type type)
{
    for (size_t k = 0; k < 3 && type == QX_UINT8; k++)
        NEXT(x.taps[k], veorq_s8(x.taps[k], vdupq_n_s8(INT8_MIN)));
    return interleave(x.taps[0], x.taps[1], x.taps[2], x.taps[1]);
}

QX_TEMPLATE void multiply_add(size_t count, accumulators *acc, const column *x, const column *w)
{
    for (size_t i = 0; i < count; i++)
        for (size_t v = 0; v < 4; v++)
            NEXT(acc[i].v[v], vdotq_s32(acc[i].v[v], x[i].v[v], w->v[v]));
}

#include "cpu/kernels/arm/slide.h"

/* The panel is a GEMM's, with the taps for its depth. */
static size_t panel_bytes(const qx_weights *weights)
{
    return qx_neon_panel_bytes(1, weights->taps, GROUP);
}

static void dotprod_pack_depthwise(const qx_weights *weights, void *panel)
{
    qx_weights deep = *weights;
    deep.depth = weights->taps;
    deep.taps = 1;
    qx_neon_pack(&deep, GROUP, panel);
}

/* Adds the four `taps` of `count` pixels, times w. */
QX_TEMPLATE void add_taps(size_t count, const uint8_t *const *pixel, const uint32_t *taps, column w,
                          accumulators *acc)
{
    size_t at[GROUP] = {taps[0], taps[1], taps[2], taps[3]};
    int8x16_t bytes[GROUP];
    for (size_t k = 0; k < GROUP; k++)
        NEXT(bytes[k], load_bytes(pixel[0] + at[k]));
#pragma GCC unroll 3
    for (size_t i = 0; i < count; i++) {
        column x = interleave(bytes[0], bytes[1], bytes[2], bytes[3]);
        for (size_t k = 0; k < GROUP && i + 1 < count; k++)
            NEXT(bytes[k], load_bytes(pixel[i + 1] + at[k]));
        multiply_add(1, acc + i, &x, &w);
    }
}

/* The weights of taps [t, t + 4); or, `unweighted`, a 1 for each of those that there is. */
QX_TEMPLATE column weights_at(const byte_panel *panel, size_t t, size_t taps, bool unweighted)
{
    uint32_t ones = 0x01010101U >> 8 * (GROUP - qx_min(taps - t, GROUP));
    column w;
    for (size_t v = 0; v < 4; v++)
        w.v[v] = unweighted
                     ? vreinterpretq_s8_u32(vdupq_n_u32(ones))
                     : vld1q_s8(panel->weights + v / 2 * panel->half_bytes + t * HALF + v % 2 * 16);
    return w;
}

/* `last` stands in for the taps that do not fill a group. The pass that is `unweighted` takes what
 * the weights' zero point adds from the other pass's accumulators. */
QX_TEMPLATE void depthwise_microtile(size_t count, bool unweighted, const qx_band_view *in,
                                     const uint32_t *starts, const uint32_t *last,
                                     const byte_panel *panel, int32_t *strip)
{
    accumulators acc[MICROTILE_ROWS];
    const uint8_t *pixel[MICROTILE_ROWS] = {in->band};
    for (size_t i = 0; i < count; i++) {
        pixel[i] = in->band + starts[i];
        acc[i] = unweighted ? (accumulators){0} : load_accumulators(panel->bias);
    }
    for (size_t t = 0; t < in->tap_count; t += GROUP)
        add_taps(count, pixel, t + GROUP <= in->tap_count ? in->taps + t : last,
                 weights_at(panel, t, in->tap_count, unweighted), acc);
#pragma GCC unroll 3
    for (size_t i = 0; i < count; i++, strip += QX_PANEL_COLS) {
        for (size_t v = 0; v < 4 && unweighted; v++)
            acc[i].v[v] = vmlsq_n_s32(vld1q_s32(strip + 4 * v), acc[i].v[v], panel->zero);
        store_accumulators(strip, acc[i]);
    }
}

QX_TEMPLATE void banded_pass(size_t rows, bool unweighted, qx_band_view in, const byte_panel *panel,
                             int32_t *strip)
{
    uint32_t last[GROUP];
    for (size_t k = 0; k < GROUP; k++)
        last[k] = in.taps[qx_min(in.tap_count / GROUP * GROUP + k, in.tap_count - 1)];
    size_t i = 0;
    for (; i + MICROTILE_ROWS <= rows; i += MICROTILE_ROWS)
        depthwise_microtile(MICROTILE_ROWS, unweighted, &in, in.rows + i, last, panel,
                            strip + i * QX_PANEL_COLS);
    for (; i < rows; i++)
        depthwise_microtile(1, unweighted, &in, in.rows + i, last, panel,
                            strip + i * QX_PANEL_COLS);
}

static void dotprod_depthwise(size_t rows, size_t cols, const qx_band_view *in, const void *packed,
                              int32_t *strip)
{
    QX_ASSERT(qx_can_accumulate(rows, cols, in, packed, strip));
    /* The band's slack makes all the columns readable. */
    const byte_panel *panel = packed;
    banded_pass(rows, false, *in, panel, strip);
    if (panel->zero)
        banded_pass(rows, true, *in, panel, strip);
}

static const qx_panel_format panels = {
    .placement = QX_PANELS_DEPTHWISE,
    .taps = QX_TAPS_APART,
    .panel_bytes = panel_bytes,
    .pack = dotprod_pack_depthwise,
};

const qx_conv_method qx_dotprod_depthwise = {
    .name = "dotprod_depthwise",
    .takes = qx_takes_depthwise,
    .format = &panels,
    .stages = &qx_plain_stages,
    .band = &qx_neon_s8_band,
    .plan = qx_plan_strips,
    .run = qx_run_strips,
    .strip = {.accumulate = dotprod_depthwise, .requantize = qx_neon_requantize},
    .sizes = {QX_STRIP_SIZES, .microtile_rows = MICROTILE_ROWS, .depth_per_cycle = 1},
};

/* Weights that are not all int8 once they lose their zero point go to the 16-bit kernel. */
typedef struct {
    bool is_wide;
    alignas(QX_ALIGNMENT) union {
        uint8_t wide[QX_NEON_3X3_BYTES];
        struct {
            int32_t bias[QX_PANEL_COLS];
            column weights[3];
        };
    };
} panel_3x3;

static void dotprod_pack_3x3(const qx_weights *w, void *packed)
{
    panel_3x3 *panel = packed;
    int8_t columns[3][QX_PANEL_COLS][GROUP] = {0};
    panel->is_wide = false;
    for (size_t j = 0; j < QX_PANEL_COLS; j++) {
        int64_t bias = qx_bias_at(w, j);
        for (size_t t = 0; t < 9; t++) {
            int32_t weight = qx_weight_at(w, j, t);
            panel->is_wide |= weight < INT8_MIN || weight > INT8_MAX;
            columns[t % 3][j][t / 3] = (int8_t)weight;
            bias -= weight * (w->in_zero - flip_of(w->in_type));
        }
        panel->bias[j] = qx_wrap(bias);
    }
    memcpy(panel->weights, columns, sizeof columns);
    if (panel->is_wide)
        qx_neon_depthwise_3x3.format->pack(w, panel->wide);
}

static void dotprod_depthwise_3x3(const qx_conv *conv, const qx_tile *tile, const uint8_t *image,
                                  const void *packed, const qx_panel_stage *stage, int32_t *strip,
                                  uint8_t *out)
{
    QX_ASSERT(qx_is_sliding_3x3(conv));
    const panel_3x3 *panel = packed;
    if (panel->is_wide) {
        qx_neon_depthwise_3x3.depthwise_3x3(conv, tile, image, panel->wide, stage, strip, out);
        return;
    }
    slide(conv, tile, image, panel->weights, panel->bias, strip);
    qx_neon_requantize_tile(conv, tile, strip, stage, out);
}

static size_t panel_3x3_bytes(const qx_weights *weights)
{
    (void)weights;
    return sizeof(panel_3x3);
}

static const qx_panel_format panels_3x3 = {
    .placement = QX_PANELS_OVERLAPPING,
    .taps = QX_TAPS_APART,
    .panel_bytes = panel_3x3_bytes,
    .pack = dotprod_pack_3x3,
};

const qx_conv_method qx_dotprod_depthwise_3x3 = {
    .name = "dotprod_depthwise_3x3",
    .takes = qx_takes_depthwise_3x3,
    .format = &panels_3x3,
    .stages = &qx_plain_stages,
    .plan = qx_plan_depthwise_3x3,
    .run = qx_run_depthwise_3x3,
    .depthwise_3x3 = dotprod_depthwise_3x3,
    .sizes = {QX_STRIP_SIZES, .microtile_rows = 1, .depth_per_cycle = 1},
};
