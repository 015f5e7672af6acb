/* Depthwise convolutions with 16-bit operands. */
#include "cpu/kernels/arm/neon.h"

enum { TILE_ROWS = 4 };

/* As the portable level packs it. */
typedef struct {
    int32_t bias[QX_LANES];
    int16_t weights[][QX_LANES];
} panel_layout;

/* The band is int16, less the zero point. The last vector overlaps the one before. */
static void load(size_t pixels, size_t channels, const uint8_t *in, size_t in_stride, qx_type type,
                 int32_t zero, void *band)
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

/* Eight channels. */
QX_TEMPLATE void add_products(int32x4_t sum[2], int16x8_t x, int16x8_t w)
{
    NEXT(sum[0], vmlal_s16(sum[0], vget_low_s16(x), vget_low_s16(w)));
    NEXT(sum[1], vmlal_high_s16(sum[1], x, w));
}

/* `count` pixels of 8 * `width` channels. */
QX_TEMPLATE void banded_tile(size_t count, size_t width, const qx_band_view *in,
                             const uint32_t *starts, const panel_layout *panel, int32_t *sums)
{
    int32x4_t sum[TILE_ROWS][4];
    const uint8_t *pixel[TILE_ROWS];
    for (size_t i = 0; i < count; i++) {
        pixel[i] = in->band + starts[i];
        for (size_t v = 0; v < 2 * width; v++)
            sum[i][v] = vld1q_s32(panel->bias + 4 * v);
    }
    for (size_t t = 0; t < in->tap_count; t++) {
        size_t tap = in->taps[t];
        int16x8_t w[2], x[TILE_ROWS][2];
        for (size_t h = 0; h < width; h++) {
            NEXT(w[h], vld1q_s16(panel->weights[t] + 8 * h));
            for (size_t i = 0; i < count; i++)
                NEXT(x[i][h], load_halves(pixel[i] + tap + 16 * h));
        }
        for (size_t h = 0; h < width; h++)
            for (size_t i = 0; i < count; i++)
                add_products(sum[i] + 2 * h, x[i][h], w[h]);
    }
    for (size_t i = 0; i < count; i++)
        for (size_t v = 0; v < 2 * width; v++)
            vst1q_s32(sums + i * QX_LANES + 4 * v, sum[i][v]);
}

static void banded(size_t rows, size_t cols, const qx_band_view *view, const void *panel,
                   int32_t *sums)
{
    const qx_band_view in = *view;
    size_t i = 0;
    for (; cols > 8 && i + TILE_ROWS <= rows; i += TILE_ROWS)
        banded_tile(TILE_ROWS, 2, &in, in.rows + i, panel, sums + i * QX_LANES);
    for (; i + TILE_ROWS <= rows; i += TILE_ROWS)
        banded_tile(TILE_ROWS, 1, &in, in.rows + i, panel, sums + i * QX_LANES);
    for (; i < rows; i++)
        banded_tile(1, 2, &in, in.rows + i, panel, sums + i * QX_LANES);
}

/* The weights of eight channels are as many as stay in registers. */
enum { CHANNELS = 8 };

typedef struct {
    int16x8_t v[3];
} column;

typedef struct {
    int32x4_t v[2];
} pixel_sums;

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

QX_TEMPLATE void multiply_add(size_t count, pixel_sums *sum, const column *x, const column *w)
{
    for (size_t k = 0; k < 3; k++)
        for (size_t i = 0; i < count; i++)
            add_products(sum[i].v, x[i].v[k], w->v[k]);
}

#include "cpu/kernels/arm/slide.h"

typedef struct {
    int32_t bias[QX_LANES];
    column weights[2][3];
} panel_3x3;

_Static_assert(sizeof(panel_3x3) <= QX_NEON_3X3_BYTES, "the panel must fit");

/* The kernel reads stored values, so the zero point is folded into the bias. */
static void pack_3x3(const qx_weights *w, size_t stride, void *packed)
{
    (void)stride;
    panel_3x3 *panel = packed;
    int16_t taps[9][QX_LANES];
    for (size_t j = 0; j < QX_LANES; j++) {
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

static void run_3x3(const qx_conv *conv, const qx_tile *tile, const uint8_t *image,
                    const void *packed, const qx_stage_block *stage, int32_t *sums, uint8_t *out)
{
    const panel_3x3 *panel = packed;
    for (size_t j = 0; j < QX_LANES; j += CHANNELS)
        slide(conv, tile, image + j, panel->weights[j / CHANNELS], panel->bias + j, sums + j);
    qx_neon_stage_tile(conv, tile, sums, stage, out);
}

const qx_depthwise_3x3 qx_neon_depthwise_3x3 = {QX_NEON_3X3_BYTES, pack_3x3, run_3x3};

void qx_install_neon_depthwise(qx_kernels *kernels)
{
    kernels->depthwise.load = load;
    kernels->depthwise.run = banded;
    kernels->depthwise.tile_rows = TILE_ROWS;
    kernels->depthwise_3x3 = qx_neon_depthwise_3x3;
}
