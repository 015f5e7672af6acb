/* The transforms of F(4, 3), which evaluates at 0, 1, -1, 2, -2 and infinity:
 *
 *   weights  a b c        to  6a, -4(a + b + c), -4(a - b + c), a + 2b + 4c, a - 2b + 4c, 24c
 *   inputs   a b c d e f  to  4a - 5c + e, (e - 4c) + (d - 4b), (e - 4c) - (d - 4b),
 *                             (e - c) + 2(d - b), (e - c) - 2(d - b), 4b - 5d + f
 *   outputs  a b c d e f  to  a + (b + c) + (d + e), (b - c) + 2(d - e), (b + c) + 4(d + e),
 *                             (b - c) + 8(d - e) + f
 *
 * Values less their zero points are at most 510 in size, so the first two stay in 16 bits. */
#include "cpu/kernels/x86/avx2.h"

static inline __m256i times(__m256i x, int16_t factor)
{
    return _mm256_mullo_epi16(x, _mm256_set1_epi16(factor));
}

/* Stores x + y, and x - y `apart` bytes later. */
static inline void store_both(uint8_t *at, size_t apart, __m256i x, __m256i y)
{
    store256(at, _mm256_add_epi16(x, y));
    store256(at + apart, _mm256_sub_epi16(x, y));
}

/* In place, over 6 panels `bytes` apart: from tap t in panel t, to the points. */
static void transform_weights(size_t bytes, uint8_t *panels)
{
    for (uint8_t *at = panels; at != panels + bytes; at += sizeof(__m256i)) {
        __m256i a = load256(at), b = load256(at + bytes), c = load256(at + 2 * bytes);
        store256(at, times(a, 6));
        store_both(at + bytes, bytes, times(_mm256_add_epi16(a, c), -4), times(b, -4));
        store_both(at + 3 * bytes, bytes, _mm256_add_epi16(a, times(c, 4)), times(b, 2));
        store256(at + 5 * bytes, times(c, 24));
    }
}

static void avx2_winograd_row_inputs(size_t patches, size_t depth, const uint8_t *band,
                                     uint8_t *out, size_t apart)
{
    size_t pixel = depth * sizeof(int16_t);
    for (size_t i = 0; i < patches; i++, band += 4 * pixel) {
        for (size_t k = 0; k < pixel; k += sizeof(__m256i), out += sizeof(__m256i)) {
            __m256i x[6];
            for (size_t t = 0; t < 6; t++)
                x[t] = load256(band + t * pixel + k);
            __m256i even = _mm256_sub_epi16(x[4], x[2]), odd = _mm256_sub_epi16(x[3], x[1]);
            store256(out, _mm256_add_epi16(even, times(_mm256_sub_epi16(x[0], x[2]), 4)));
            store_both(out + apart, apart, _mm256_sub_epi16(x[4], times(x[2], 4)),
                       _mm256_sub_epi16(x[3], times(x[1], 4)));
            store_both(out + 3 * apart, apart, even, times(odd, 2));
            store256(out + 5 * apart,
                     _mm256_sub_epi16(_mm256_sub_epi16(x[5], x[3]), times(odd, 4)));
        }
    }
}

/* x + (y << shift) */
static inline __m256i add_shifted(__m256i x, __m256i y, int shift)
{
    return _mm256_add_epi32(x, _mm256_slli_epi32(y, shift));
}

static void avx2_winograd_row_outputs(size_t patches, const int32_t *points, size_t apart,
                                      const int32_t *bias, int32_t *strip)
{
    __m256i third = _mm256_set1_epi32(-1431655765); /* 3 times this is 1, modulo 2^32 */
    for (size_t i = 0; i < patches; i++, points += QX_PANEL_COLS, strip += 4 * QX_PANEL_COLS) {
        for (size_t j = 0; j < QX_PANEL_COLS; j += 8) {
            __m256i x[6];
            for (size_t p = 0; p < 6; p++)
                x[p] = load256(points + p * apart + j);
            __m256i even[2] = {_mm256_add_epi32(x[1], x[2]), _mm256_add_epi32(x[3], x[4])};
            __m256i odd[2] = {_mm256_sub_epi32(x[1], x[2]), _mm256_sub_epi32(x[3], x[4])};
            __m256i y[4] = {_mm256_add_epi32(_mm256_add_epi32(even[0], even[1]), x[0]),
                            add_shifted(odd[0], odd[1], 1), add_shifted(even[0], even[1], 2),
                            _mm256_add_epi32(add_shifted(odd[0], odd[1], 3), x[5])};
            for (size_t n = 0; n < 4; n++) {
                __m256i acc = _mm256_srai_epi32(_mm256_mullo_epi32(y[n], third), 3);
                store256(strip + n * QX_PANEL_COLS + j, _mm256_add_epi32(acc, load256(bias + j)));
            }
        }
    }
}

enum { TRIPLE = 3, POINTS = 6 };

/* A point's panel has a tap for each triple, and no bias. This is the layout of gather_tap(). */
static qx_weights tap_of_each_triple(const qx_weights *all)
{
    qx_weights some = *all;
    some.bias = NULL;
    some.taps = qx_count_triples(all->taps, all->stride_across);
    some.depth = all->depth * all->stride_across;
    some.channel = some.taps * some.depth;
    some.element = 1;
    return some;
}

static size_t panel_bytes(const qx_weights *weights)
{
    qx_weights some = tap_of_each_triple(weights);
    return QX_WINOGRAD_BIAS_BYTES + POINTS * qx_avx2_s16_panels.panel_bytes(&some);
}

/* Copies tap `tap` of every triple to `room`. Taps past the last get the zero point. */
static void gather_tap(const qx_weights *all, const qx_weights *some, size_t tap, uint8_t *room)
{
    size_t count = all->taps * all->depth, element = all->element, depth = some->depth;
    memset(room, all->zero, all->cols * some->channel);
    for (size_t j = 0; j < all->cols; j++) {
        const uint8_t *from = all->data + j * all->channel;
        uint8_t *to = room + j * some->channel;
        for (size_t at = tap * depth; at < count; at += TRIPLE * depth, to += depth)
            for (size_t k = 0, end = qx_min(depth, count - at); k < end; k++)
                to[k] = from[(at + k) * element];
    }
}

static void avx2_pack_winograd_row(const qx_weights *weights, void *panel)
{
    for (size_t j = 0; j < QX_PANEL_COLS; j++)
        ((int32_t *)panel)[j] = qx_bias_at(weights, j);
    uint8_t *points = (uint8_t *)panel + QX_WINOGRAD_BIAS_BYTES;
    qx_weights some = tap_of_each_triple(weights);
    size_t bytes = qx_avx2_s16_panels.panel_bytes(&some);
    uint8_t *room = points + TRIPLE * bytes; /* unused until the transform */
    some.data = room;
    for (size_t t = 0; t < TRIPLE; t++) {
        gather_tap(weights, &some, t, room);
        qx_avx2_s16_panels.pack(&some, points + t * bytes);
    }
    transform_weights(bytes, points);
}

static bool takes_winograd_row(const qx_conv_request *request)
{
    enum {
        /* Below these, the transforms or the larger weights cost what is saved. */
        LEAST_DEPTH = 24,
        LEAST_CHANNELS = QX_PANEL_COLS + 1,
        LEAST_OUTPUTS = 48,
        TAPS_PER_ZERO = 7 /* with more zeros to fill the last triple, a GEMM of bytes is as fast */
    };
    const qx_conv *conv = request->conv;
    const qx_axis *x = &conv->x;
    if (!request->small || !qx_takes_winograd_row(request))
        return false;
    size_t zeros = TRIPLE * qx_count_triples(x->taps, x->stride) * x->stride - x->taps;
    return TAPS_PER_ZERO * zeros <= x->taps && conv->depth * x->stride >= LEAST_DEPTH &&
           conv->channels >= LEAST_CHANNELS && x->out >= LEAST_OUTPUTS;
}

static const qx_panel_format panels = {
    .placement = QX_PANELS_BY_GROUP,
    .taps = QX_TAPS_APART,
    .panel_bytes = panel_bytes,
    .pack = avx2_pack_winograd_row,
};

const qx_conv_method qx_avx2_winograd_4_3 = {
    .name = "avx2_winograd_4_3",
    .takes = takes_winograd_row,
    .format = &panels,
    .stages = &qx_avx2_fitted_stages,
    .band = &qx_avx2_s16_band,
    .plan = qx_plan_winograd_row,
    .run = qx_run_winograd_row,
    .winograd = {.row_inputs = avx2_winograd_row_inputs,
                 .accumulate = qx_avx2_accumulate_s16,
                 .outputs = avx2_winograd_row_outputs,
                 .requantize = qx_avx2_requantize},
    .sizes = {QX_AVX2_WINOGRAD_SIZES},
};
