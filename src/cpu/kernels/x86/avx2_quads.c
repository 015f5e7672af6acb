/* Making the bands and panels of quads.h. */
#include "cpu/kernels/x86/quads.h"

static void avx2_load_u8(size_t pixels, size_t channels, const uint8_t *in, size_t in_stride,
                         qx_type type, int32_t zero, void *band)
{
    if (!in) {
        memset(band, zero + unsigned_shift(type), pixels * channels);
        return;
    }
    if (in_stride == channels) {
        channels *= pixels;
        pixels = 1;
    }
    for (size_t i = 0; i < pixels; i++)
        copy_adding(channels, in + i * in_stride, _mm256_set1_epi8((char)unsigned_shift(type)),
                    (uint8_t *)band + i * channels);
}

const qx_band_format qx_avx2_u8_band = {.load = avx2_load_u8, .element_bytes = 1};

size_t qx_quad_panel_bytes(const qx_weights *weights)
{
    return quad_panel_bytes(weights->taps, weights->depth);
}

/* Four quads of eight channels whose weights are consecutive. */
static inline void transpose_quads(const uint8_t *from, size_t channel, __m256i flip, uint8_t *to)
{
    __m256i x[4], y[4];
    for (size_t j = 0; j < 4; j++)
        x[j] = _mm256_set_m128i(load128(from + (j + 4) * channel), load128(from + j * channel));
    for (size_t j = 0; j < 2; j++) {
        y[2 * j] = _mm256_unpacklo_epi32(x[j], x[j + 2]);
        y[2 * j + 1] = _mm256_unpackhi_epi32(x[j], x[j + 2]);
    }
    for (size_t j = 0; j < 2; j++, to += 2 * QUAD_BYTES) {
        store256(to, _mm256_xor_si256(_mm256_unpacklo_epi32(y[j], y[j + 2]), flip));
        store256(to + QUAD_BYTES, _mm256_xor_si256(_mm256_unpackhi_epi32(y[j], y[j + 2]), flip));
    }
}

/* One quad of eight consecutive channels. */
static inline void interleave_rows(const uint8_t *from, size_t element, __m256i flip, uint8_t *to)
{
    __m128i pairs[2];
    for (size_t k = 0; k < 2; k++, from += 2 * element)
        pairs[k] = _mm_unpacklo_epi8(load64(from), load64(from + element));
    store256(to, _mm256_xor_si256(_mm256_set_m128i(_mm_unpackhi_epi16(pairs[0], pairs[1]),
                                                   _mm_unpacklo_epi16(pairs[0], pairs[1])),
                                  flip));
}

/* Channels [j, j + 8) of one tap. */
static inline void pack_tap(const qx_weights *w, size_t tap, size_t j, int32_t flip, uint8_t *to)
{
    size_t start = tap * w->depth * w->element + j * w->channel, k = 0;
    __m256i flips = _mm256_set1_epi8((char)flip);
    if (j + 8 <= w->cols && w->element == 1)
        for (; k + 16 <= w->depth; k += 16) {
            /* The next eight channels arrive meanwhile, if they follow these in memory. */
            uintptr_t next = (uintptr_t)w->data + start + 8 * w->channel + 8 * k;
            prefetch(next);
            prefetch(next + QX_ALIGNMENT);
            transpose_quads(w->data + start + k, w->channel, flips, to + k * QX_PANEL_COLS);
        }
    else if (j + 8 <= w->cols && w->channel == 1)
        for (; k + 4 <= w->depth; k += 4)
            interleave_rows(w->data + start + k * w->element, w->element, flips,
                            to + k * QX_PANEL_COLS);
    for (; k < w->depth; k += 4) {
        store256(to + k * QX_PANEL_COLS, _mm256_setzero_si256());
        for (size_t n = 0; n < 8 && j + n < w->cols; n++)
            for (size_t i = 0; i < 4 && k + i < w->depth; i++)
                to[k * QX_PANEL_COLS + 4 * n + i] =
                    (uint8_t)(w->data[start + n * w->channel + (k + i) * w->element] ^ flip);
    }
}

void qx_avx2_pack_quads(const qx_weights *weights, void *packed)
{
    qx_weights w = *weights; /* which the stores then cannot alias */
    quad_panel *panel = packed;
    size_t quads = qx_div_up(w.depth, 4);
    int32_t flip = 128 - unsigned_shift(w.type), in_zero = w.in_zero + unsigned_shift(w.in_type);
    for (size_t j = 0; j < QX_PANEL_COLS; j++)
        panel->bias[j] = qx_bias_at(&w, j);
    for (size_t j = 0; j < QX_PANEL_COLS; j += 8) {
        uint8_t *first = panel->weights + 4 * j;
        for (size_t tap = 0; tap < w.taps; tap++)
            pack_tap(&w, tap, j, flip, first + tap * quads * QUAD_BYTES);
        if (!in_zero) /* as it is after most ReLUs */
            continue;
        __m256i sum = _mm256_set1_epi32(qx_wrap((int64_t)(w.taps * w.depth) * (flip - w.zero)));
        for (size_t q = 0; q < w.taps * quads; q++) {
            __m256i pairs =
                _mm256_maddubs_epi16(_mm256_set1_epi8(1), load256(first + q * QUAD_BYTES));
            sum = _mm256_add_epi32(sum, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
        }
        sum = _mm256_mullo_epi32(sum, _mm256_set1_epi32(in_zero));
        store256(panel->bias + j, _mm256_sub_epi32(load256(panel->bias + j), sum));
    }
}

void qx_avx2_expand_nibbles(size_t bytes, const uint8_t *nibbles, uint8_t base, uint8_t *out)
{
    QX_ASSERT(bytes % QX_ALIGNMENT == 0);
    __m256i low = _mm256_set1_epi8(15), bases = _mm256_set1_epi8((char)base);
    for (size_t at = 0; at < bytes; at += QX_ALIGNMENT, out += 2 * QX_ALIGNMENT) {
        prefetch((uintptr_t)nibbles + at + NIBBLES_AHEAD_BYTES);
        for (size_t h = 0; h < QX_ALIGNMENT; h += sizeof(__m256i)) {
            __m256i x = load256(nibbles + at + h);
            store256(out + h, _mm256_add_epi8(_mm256_and_si256(x, low), bases));
            store256(out + QX_ALIGNMENT + h,
                     _mm256_add_epi8(_mm256_and_si256(_mm256_srli_epi16(x, 4), low), bases));
        }
    }
}
