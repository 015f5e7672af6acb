/* Depthwise convolutions with sdot, which sums four taps once their bytes are interleaved. */
#include "cpu/kernels/arm/panel.h"

enum { GROUP = 4, CHANNELS = QX_LANES, TILE_ROWS = 3 };

/* Four taps of sixteen channels, four channels to a vector. */
typedef struct {
    int8x16_t v[4];
} column;

typedef struct {
    int32x4_t v[4];
} pixel_sums;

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

QX_TEMPLATE void multiply_add(size_t count, pixel_sums *sum, const column *x, const column *w)
{
    for (size_t i = 0; i < count; i++)
        for (size_t v = 0; v < 4; v++)
            NEXT(sum[i].v[v], vdotq_s32(sum[i].v[v], x[i].v[v], w->v[v]));
}

#include "cpu/kernels/arm/slide.h"

/* The panel is a product's, with the taps for its depth. */
static size_t panel_bytes(size_t taps, size_t depth)
{
    return qx_neon_panel_bytes(depth, taps, GROUP);
}

static void pack_banded(const qx_weights *weights, void *panel)
{
    qx_weights deep = *weights;
    deep.depth = weights->taps;
    deep.taps = 1;
    qx_neon_pack(&deep, GROUP, panel);
}

/* Adds the four `taps` of `count` pixels, times w. */
QX_TEMPLATE void add_taps(size_t count, const uint8_t *const *pixel, const uint32_t *taps, column w,
                          pixel_sums *sum)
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
        multiply_add(1, sum + i, &x, &w);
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
 * the weights' zero point adds from the sums of the other. */
QX_TEMPLATE void banded_tile(size_t count, bool unweighted, const qx_band_view *in,
                             const uint32_t *starts, const uint32_t *last, const byte_panel *panel,
                             int32_t *sums)
{
    pixel_sums sum[TILE_ROWS];
    const uint8_t *pixel[TILE_ROWS] = {in->band};
    for (size_t i = 0; i < count; i++) {
        pixel[i] = in->band + starts[i];
        sum[i] = unweighted ? (pixel_sums){0} : load_sums(panel->bias);
    }
    for (size_t t = 0; t < in->tap_count; t += GROUP)
        add_taps(count, pixel, t + GROUP <= in->tap_count ? in->taps + t : last,
                 weights_at(panel, t, in->tap_count, unweighted), sum);
#pragma GCC unroll 3
    for (size_t i = 0; i < count; i++, sums += QX_LANES) {
        for (size_t v = 0; v < 4 && unweighted; v++)
            sum[i].v[v] = vmlsq_n_s32(vld1q_s32(sums + 4 * v), sum[i].v[v], panel->zero);
        store_sums(sums, sum[i]);
    }
}

QX_TEMPLATE void banded_pass(size_t rows, bool unweighted, qx_band_view in, const byte_panel *panel,
                             int32_t *sums)
{
    uint32_t last[GROUP];
    for (size_t k = 0; k < GROUP; k++)
        last[k] = in.taps[qx_min(in.tap_count / GROUP * GROUP + k, in.tap_count - 1)];
    size_t i = 0;
    for (; i + TILE_ROWS <= rows; i += TILE_ROWS)
        banded_tile(TILE_ROWS, unweighted, &in, in.rows + i, last, panel, sums + i * QX_LANES);
    for (; i < rows; i++)
        banded_tile(1, unweighted, &in, in.rows + i, last, panel, sums + i * QX_LANES);
}

static void banded(size_t rows, size_t cols, const qx_band_view *in, const void *packed,
                   int32_t *sums)
{
    (void)cols; /* the band's slack makes all the lanes readable */
    const byte_panel *panel = packed;
    banded_pass(rows, false, *in, panel, sums);
    if (panel->zero)
        banded_pass(rows, true, *in, panel, sums);
}

/* Weights that are not all int8 once they lose their zero point go to the 16-bit kernel. */
typedef struct {
    bool is_wide;
    alignas(QX_ALIGNMENT) union {
        uint8_t wide[QX_NEON_3X3_BYTES];
        struct {
            int32_t bias[QX_LANES];
            column weights[3];
        };
    };
} panel_3x3;

static void pack_3x3(const qx_weights *w, size_t stride, void *packed)
{
    panel_3x3 *panel = packed;
    int8_t columns[3][QX_LANES][GROUP] = {0};
    panel->is_wide = false;
    for (size_t j = 0; j < QX_LANES; j++) {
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
        qx_neon_depthwise_3x3.pack(w, stride, panel->wide);
}

static void run_3x3(const qx_conv *conv, const qx_tile *tile, const uint8_t *image,
                    const void *packed, const qx_stage_block *stage, int32_t *sums, uint8_t *out)
{
    const panel_3x3 *panel = packed;
    if (panel->is_wide) {
        qx_neon_depthwise_3x3.run(conv, tile, image, panel->wide, stage, sums, out);
        return;
    }
    slide(conv, tile, image, panel->weights, panel->bias, sums);
    qx_neon_stage_tile(conv, tile, sums, stage, out);
}

void qx_install_dotprod_depthwise(qx_kernels *kernels)
{
    kernels->depthwise =
        (qx_product){qx_neon_load_band, panel_bytes, pack_banded, banded, 1, TILE_ROWS};
    kernels->depthwise_3x3 = (qx_depthwise_3x3){sizeof(panel_3x3), pack_3x3, run_3x3};
}
