/* Depthwise convolutions: those of depthwise.h, and any other from a band, in the same way. */
#include "cpu/kernels/x86/avx2.h"

static inline __m256i add_pairs(__m256i sum, __m256i x, __m256i w)
{
    return _mm256_add_epi32(sum, _mm256_madd_epi16(x, w));
}

#include "cpu/kernels/x86/depthwise.h"

static size_t panel_bytes(size_t taps, size_t depth)
{
    (void)depth;
    return sizeof(panel_layout) + qx_div_up(taps, 2) * sizeof(unpacked);
}

/* With eight channels or fewer, the upper halves repeat the lower ones, to serve a second pixel. */
static void pack_banded(const qx_weights *w, void *packed)
{
    unpacked *to = packed;
    for (ptrdiff_t t = -2; t < (ptrdiff_t)w->taps; t += 2, to++) {
        *to = t < 0 ? pack_bias(w) : pack_pair(w, t, t + 1);
        if (w->cols <= 8)
            *to = (unpacked){_mm256_broadcastsi128_si256(low_half(to->low)),
                             _mm256_broadcastsi128_si256(low_half(to->high))};
    }
}

/* `count` vectors, each one pixel of sixteen channels or, if `narrow`, two pixels of eight. */
QX_TEMPLATE void banded_tile(size_t count, bool narrow, const qx_band_view *in,
                             const uint32_t *starts, const panel_layout *panel, int32_t *sums)
{
    enum { MOST = 4 };
    unpacked sum[MOST];
    const uint8_t *pixel[2 * MOST];
    for (size_t i = 0; i < count << narrow; i++)
        pixel[i] = in->band + starts[i];
    for (size_t i = 0; i < count; i++)
        sum[i] = panel->bias;
    for (size_t t = 0; t < in->tap_count; t += 2) {
        size_t taps[2] = {in->taps[t], in->taps[t + 1 < in->tap_count ? t + 1 : t]};
        unpacked w = panel->pairs[t / 2];
        for (size_t i = 0; i < count; i++) {
            __m256i x[2];
            for (size_t k = 0; k < 2; k++)
                x[k] = narrow ? _mm256_set_m128i(load128(pixel[2 * i + 1] + taps[k]),
                                                 load128(pixel[2 * i] + taps[k]))
                              : load256(pixel[i] + taps[k]);
            sum[i] = multiply_add(sum[i], interleave(x[0], x[1]), &w);
        }
    }
    for (size_t i = 0; i < count; i++) {
        int32_t *to = sums + (i << narrow) * QX_LANES;
        store256(to, _mm256_permute2x128_si256(sum[i].low, sum[i].high, 0x20));
        store256(to + (narrow ? QX_LANES : 8),
                 _mm256_permute2x128_si256(sum[i].low, sum[i].high, 0x31));
    }
}

static void banded(size_t rows, size_t cols, const qx_band_view *view, const void *panel,
                   int32_t *sums)
{
    const qx_band_view in = *view;
    size_t i = 0;
    if (cols <= 8) {
        for (; i + 6 <= rows; i += 6)
            banded_tile(3, true, &in, in.rows + i, panel, sums + i * QX_LANES);
    } else {
        for (; i + 4 <= rows; i += 4)
            banded_tile(4, false, &in, in.rows + i, panel, sums + i * QX_LANES);
    }
    for (; i < rows; i++)
        banded_tile(1, false, &in, in.rows + i, panel, sums + i * QX_LANES);
}

void qx_install_avx2_depthwise(qx_kernels *kernels)
{
    kernels->depthwise =
        (qx_product){qx_avx2_load_band, panel_bytes, pack_banded, banded, sizeof(int16_t), 12};
    kernels->depthwise_3x3 = depthwise_3x3;
}
