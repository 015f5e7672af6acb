/* Products. The band and the weights are int16, less their zero points, and the loops are shaped so
 * that a compiler can vectorize them. */
#include "cpu/kernels/portable/portable.h"

typedef struct {
    int32_t bias[QX_LANES];
    int16_t weights[]; /* [channel][tap][depth] for the product, [tap][channel] for depthwise */
} panel_layout;

static void load(size_t pixels, size_t channels, const uint8_t *in, size_t in_stride, qx_type type,
                 int32_t zero, void *band)
{
    int16_t *out = band;
    if (!in) {
        memset(out, 0, pixels * channels * sizeof *out);
        return;
    }
    int flip = type == QX_INT8 ? 0x80 : 0;
    for (size_t i = 0; i < pixels; i++)
        for (size_t c = 0; c < channels; c++)
            out[i * channels + c] = (int16_t)((in[i * in_stride + c] ^ flip) - flip - zero);
}

static size_t panel_bytes(size_t taps, size_t depth)
{
    return qx_round_up(sizeof(panel_layout) + QX_LANES * taps * depth * sizeof(int16_t),
                       QX_ALIGNMENT);
}

static void pack_strided(const qx_weights *w, size_t channel, size_t element, panel_layout *panel)
{
    for (size_t j = 0; j < QX_LANES; j++) {
        panel->bias[j] = qx_bias_at(w, j);
        for (size_t i = 0; i < w->taps * w->depth; i++)
            panel->weights[j * channel + i * element] = (int16_t)qx_weight_at(w, j, i);
    }
}

static void pack_product(const qx_weights *w, void *panel)
{
    pack_strided(w, w->taps * w->depth, 1, panel);
}

static void product(size_t rows, size_t cols, const qx_band_view *in, const void *packed,
                    int32_t *sums)
{
    enum { AT_ONCE = 4 }; /* channels that share each read of the input */
    const panel_layout *panel = packed;
    size_t depth = in->depth, length = in->tap_count * depth;
    for (size_t i = 0; i < rows; i++) {
        for (size_t j = 0; j < cols; j += AT_ONCE) {
            uint32_t sum[AT_ONCE] = {0};
            for (size_t t = 0; t < in->tap_count; t++) {
                const int16_t *x = (const int16_t *)(in->band + in->rows[i] + in->taps[t]);
                const int16_t *w = panel->weights + j * length + t * depth;
                for (size_t k = 0; k < depth; k++)
                    for (size_t n = 0; n < AT_ONCE; n++)
                        sum[n] += (uint32_t)(x[k] * w[n * length + k]);
            }
            for (size_t n = 0; n < AT_ONCE; n++)
                sums[i * QX_LANES + j + n] = qx_wrap((int64_t)sum[n] + panel->bias[j + n]);
        }
    }
}

static void pack_depthwise(const qx_weights *w, void *panel)
{
    pack_strided(w, 1, QX_LANES, panel);
}

static void depthwise(size_t rows, size_t cols, const qx_band_view *in, const void *packed,
                      int32_t *sums)
{
    (void)cols; /* the band's slack makes all the lanes readable */
    const panel_layout *panel = packed;
    for (size_t i = 0; i < rows; i++) {
        uint32_t sum[QX_LANES];
        memcpy(sum, panel->bias, sizeof sum);
        for (size_t t = 0; t < in->tap_count; t++) {
            const int16_t *x = (const int16_t *)(in->band + in->rows[i] + in->taps[t]);
            for (size_t j = 0; j < QX_LANES; j++)
                sum[j] += (uint32_t)(x[j] * panel->weights[t * QX_LANES + j]);
        }
        memcpy(sums + i * QX_LANES, sum, sizeof sum);
    }
}

static void pack_3x3(const qx_weights *w, size_t stride, void *panel)
{
    (void)stride;
    pack_depthwise(w, panel);
}

static void depthwise_3x3(const qx_conv *conv, const qx_tile *tile, const uint8_t *image,
                          const void *packed, const qx_stage_block *stage, int32_t *sums,
                          uint8_t *out)
{
    const panel_layout *panel = packed;
    size_t size = qx_type_size(stage->type);
    int flip = conv->in_type == QX_INT8 ? 0x80 : 0, zero = conv->in_zero + flip;
    for (size_t oy = tile->y; oy < tile->y + tile->height; oy++) {
        for (size_t i = 0; i < tile->width; i++) {
            uint32_t sum[QX_LANES];
            memcpy(sum, panel->bias, sizeof sum);
            for (size_t t = 0; t < 9; t++) {
                size_t y = oy * conv->y.stride + t / 3 - conv->y.pad; /* wraps in the padding */
                size_t x = (tile->x + i) * conv->x.stride + t % 3 - conv->x.pad;
                if (y >= conv->y.in || x >= conv->x.in)
                    continue;
                const uint8_t *pixel = image + y * conv->in.row + x * conv->in.pixel;
                for (size_t j = 0; j < QX_LANES; j++)
                    sum[j] += (uint32_t)((int16_t)((pixel[j] ^ flip) - zero) *
                                         panel->weights[t * QX_LANES + j]);
            }
            memcpy(sums + i * QX_LANES, sum, sizeof sum);
        }
        qx_portable_stage(tile->width, QX_LANES, sums, stage,
                          out + (oy * conv->out.row + tile->x * conv->out.pixel) * size,
                          conv->out.pixel * size);
    }
}

void qx_install_portable_products(qx_kernels *kernels)
{
    kernels->product = (qx_product){load, panel_bytes, pack_product, product, sizeof(int16_t), 1};
    kernels->depthwise =
        (qx_product){load, panel_bytes, pack_depthwise, depthwise, sizeof(int16_t), 1};
    kernels->depthwise_3x3 = (qx_depthwise_3x3){panel_bytes(9, 1), pack_3x3, depthwise_3x3};
}
