/* The matrix product. vpmaddwd multiplies one pair of a row's values, broadcast, by that pair of
 * weights for eight channels, so sums never cross lanes. (vpmaddubsw would take bytes, but it
 * saturates.) A panel is the bias, then the weights as [tap][pair][channel][2]: int16 less their
 * zero point, or for the thin product int8, which halves what it reads. */
#include "cpu/kernels/x86/avx2.h"

enum { TILE_ROWS = 6, THIN_TILE_ROWS = 4, PREFETCH_BYTES = 2048 };

typedef struct {
    int32_t bias[QX_LANES];
    int16_t weights[];
} wide_panel;

typedef struct {
    int32_t bias[QX_LANES];
    int32_t zero[QX_LANES]; /* what is still to be taken from each weight */
    int8_t weights[];
} thin_panel;

QX_TEMPLATE void load_run(size_t count, const uint8_t *in, qx_type type, int32_t zero, int16_t *out)
{
    __m256i zeros = _mm256_set1_epi16((short)zero);
    if (count >= 16) {
#pragma GCC unroll 2
        for (size_t i = 0; i < count - 16; i += 16)
            store256(out + i, _mm256_sub_epi16(widen16(load128(in + i), type), zeros));
        store256(out + count - 16,
                 _mm256_sub_epi16(widen16(load128(in + count - 16), type), zeros));
    } else if (count >= 8) {
        __m128i ends = _mm_unpacklo_epi64(_mm_loadl_epi64((const void *)in),
                                          _mm_loadl_epi64((const void *)(in + count - 8)));
        __m256i wide = _mm256_sub_epi16(widen16(ends, type), zeros);
        store128(out, low_half(wide));
        store128(out + count - 8, high_half(wide));
    } else {
        for (size_t i = 0; i < count; i++)
            out[i] = (int16_t)(qx_load(in, i, type) - zero);
    }
}

void qx_avx2_load_band(size_t pixels, size_t channels, const uint8_t *in, size_t in_stride,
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
    for (size_t i = 0; i < pixels; i++) {
        if (type == QX_INT8)
            load_run(channels, in + i * in_stride, QX_INT8, zero, out + i * channels);
        else
            load_run(channels, in + i * in_stride, QX_UINT8, zero, out + i * channels);
    }
}

static size_t weight_count(size_t taps, size_t depth)
{
    return taps * qx_round_up(depth, 2) * QX_LANES;
}

static size_t wide_panel_bytes(size_t taps, size_t depth)
{
    return sizeof(wide_panel) + weight_count(taps, depth) * sizeof(int16_t);
}

static size_t thin_panel_bytes(size_t taps, size_t depth)
{
    return qx_round_up(sizeof(thin_panel) + weight_count(taps, depth), QX_ALIGNMENT);
}

/* What the thin panel takes from its weights to make them int8. */
static int32_t thin_shift(const qx_weights *w)
{
    return w->type == QX_UINT8 ? 128 : 0;
}

/* Stores one pair for eight channels, given as they are in the source, at element `at`. */
QX_TEMPLATE void put_pairs(void *weights, size_t at, __m128i bytes, const qx_weights *w, bool thin)
{
    if (thin)
        store128((int8_t *)weights + at, _mm_xor_si128(bytes, _mm_set1_epi8((char)thin_shift(w))));
    else
        store256((int16_t *)weights + at,
                 _mm256_sub_epi16(widen16(bytes, w->type), _mm256_set1_epi16((short)w->zero)));
}

/* Eight pairs of eight channels whose weights are consecutive: a transposition of 16-bit units. */
QX_TEMPLATE void put_transposed(void *weights, size_t at, const uint8_t *from, const qx_weights *w,
                                bool thin)
{
    __m128i x[8], y[8];
    for (size_t j = 0; j < 8; j++)
        x[j] = load128(from + j * w->channel);
#pragma GCC unroll 3
    for (int round = 0; round < 3; round++) {
        for (size_t j = 0; j < 4; j++) {
            y[2 * j] = _mm_unpacklo_epi16(x[j], x[j + 4]);
            y[2 * j + 1] = _mm_unpackhi_epi16(x[j], x[j + 4]);
        }
        for (size_t j = 0; j < 8; j++)
            x[j] = y[j];
    }
    for (size_t pair = 0; pair < 8; pair++)
        put_pairs(weights, at + pair * 2 * QX_LANES, x[pair], w, thin);
}

/* Channels [j, j + 8) of one tap. A weight that only fills out a pair or a panel has no effect. */
QX_TEMPLATE void pack_tap(const qx_weights *w, size_t tap, size_t j, void *weights, bool thin)
{
    size_t at = weight_count(tap, w->depth) + 2 * j,
           start = tap * w->depth * w->element + j * w->channel, k = 0;
    if (j + 8 <= w->cols && w->element == 1) {
        for (; k + 16 <= w->depth; k += 16)
            put_transposed(weights, at + k * QX_LANES, w->data + start + k, w, thin);
    } else if (j + 8 <= w->cols && w->channel == 1) {
        for (; k + 2 <= w->depth; k += 2) {
            const uint8_t *row = w->data + start + k * w->element;
            __m128i pairs = _mm_unpacklo_epi8(_mm_loadl_epi64((const void *)row),
                                              _mm_loadl_epi64((const void *)(row + w->element)));
            put_pairs(weights, at + k * QX_LANES, pairs, w, thin);
        }
    }
    for (; k < w->depth; k += 2) {
        for (size_t i = 0; i < 16; i++) {
            size_t n = i / 2, index = tap * w->depth + k + i % 2;
            bool real = j + n < w->cols && k + i % 2 < w->depth;
            int32_t weight = real ? qx_weight_at(w, j + n, index) : 0;
            if (thin)
                ((int8_t *)weights)[at + k * QX_LANES + i] =
                    (int8_t)(real ? weight + w->zero - thin_shift(w) : 0);
            else
                ((int16_t *)weights)[at + k * QX_LANES + i] = (int16_t)weight;
        }
    }
}

QX_TEMPLATE void pack(const qx_weights *source, int32_t *bias, void *weights, bool thin)
{
    qx_weights w = *source; /* which the stores then cannot alias */
    for (size_t j = 0; j < QX_LANES; j++)
        bias[j] = qx_bias_at(&w, j);
    for (size_t tap = 0; tap < w.taps; tap++)
        for (size_t j = 0; j < QX_LANES; j += 8)
            pack_tap(&w, tap, j, weights, thin);
}

static void pack_wide(const qx_weights *w, void *packed)
{
    wide_panel *panel = packed;
    pack(w, panel->bias, panel->weights, false);
}

static void pack_thin(const qx_weights *w, void *packed)
{
    thin_panel *panel = packed;
    for (size_t j = 0; j < QX_LANES; j++)
        panel->zero[j] = w->zero - thin_shift(w);
    pack(w, panel->bias, panel->weights, true);
}

static inline __m256i broadcast_pair(const uint8_t *at)
{
    int32_t pair = 0;
    memcpy(&pair, at, sizeof pair);
    return _mm256_set1_epi32(pair);
}

/* Keeps a sum in its register. Left alone, compilers regroup the additions and spill. */
static inline __m256i accumulate(__m256i sum, __m256i term)
{
    __asm__("vpaddd %1, %0, %0" : "+x"(sum) : "x"(term));
    return sum;
}

/* `rows` rows of `halves` vectors. */
QX_TEMPLATE void tile(size_t rows, size_t halves, bool thin, const qx_band_view *in,
                      const uint32_t *starts, const int32_t *bias, const uint8_t *weights,
                      int32_t *sums)
{
    __m256i sum[TILE_ROWS][2];
    const uint8_t *row[TILE_ROWS];
    size_t bytes = (in->depth + 1) / 2 * 4, step = thin ? 2 * QX_LANES : 4 * QX_LANES;
    for (size_t i = 0; i < rows; i++) {
        row[i] = in->band + starts[i];
        for (size_t h = 0; h < halves; h++)
            sum[i][h] = load256(bias + 8 * h);
    }
    const uint32_t *tap = in->taps, *last = tap + in->tap_count;
    do {
        size_t k = *tap, end = k + bytes;
        do {
            __m256i w[2];
            for (size_t h = 0; h < halves; h++)
                w[h] = thin ? _mm256_cvtepi8_epi16(load128(weights + 16 * h))
                            : load256(weights + 32 * h);
            for (size_t i = 0; i < rows; i++) {
                __m256i x = broadcast_pair(row[i] + k), terms[2];
                for (size_t h = 0; h < halves; h++)
                    terms[h] = _mm256_madd_epi16(x, w[h]);
                for (size_t h = 0; h < halves; h++)
                    sum[i][h] = accumulate(sum[i][h], terms[h]);
            }
            weights += step;
            if (!thin) /* runs on into the next panel, so the address is not formed in C */
                __asm__("prefetcht0 %c1(%0)" : : "r"(weights), "i"(PREFETCH_BYTES));
            k += 4;
        } while (k != end);
    } while (++tap != last);
    for (size_t i = 0; i < rows; i++)
        for (size_t h = 0; h < halves; h++)
            store256(sums + i * QX_LANES + 8 * h, sum[i][h]);
}

QX_TEMPLATE void tiles(size_t rows, size_t most, size_t halves, bool thin, const qx_band_view *view,
                       const int32_t *bias, const void *weights, int32_t *sums)
{
    const qx_band_view in = *view;
    const uint32_t *starts = in.rows;
    for (; rows >= most; rows -= most, starts += most, sums += most * QX_LANES)
        tile(most, halves, thin, &in, starts, bias, weights, sums);
#pragma GCC unroll 5
    for (size_t rest = 1; rest < most; rest++)
        if (rows == rest)
            tile(rest, halves, thin, &in, starts, bias, weights, sums);
}

static void wide_product(size_t rows, size_t cols, const qx_band_view *in, const void *packed,
                         int32_t *sums)
{
    const wide_panel *panel = packed;
    if (cols > 8)
        tiles(rows, TILE_ROWS, 2, false, in, panel->bias, panel->weights, sums);
    else
        tiles(rows, TILE_ROWS, 1, false, in, panel->bias, panel->weights, sums);
}

static int32_t sum_row(const qx_band_view *in, size_t row)
{
    __m256i lanes = _mm256_setzero_si256();
    int64_t sum = 0;
    for (size_t t = 0; t < in->tap_count; t++) {
        const uint8_t *x = in->band + in->rows[row] + in->taps[t];
        size_t k = 0;
        for (; k + 16 <= in->depth; k += 16)
            lanes = _mm256_add_epi32(lanes,
                                     _mm256_madd_epi16(load256(x + 2 * k), _mm256_set1_epi16(1)));
        for (; k < in->depth; k++)
            sum += qx_load(x, k, QX_INT16);
    }
    return qx_wrap(sum + sum_lanes(lanes));
}

static void thin_product(size_t rows, size_t cols, const qx_band_view *in, const void *packed,
                         int32_t *sums)
{
    (void)cols;
    const thin_panel *panel = packed;
    tiles(rows, THIN_TILE_ROWS, 2, true, in, panel->bias, panel->weights, sums);
    for (size_t i = 0; panel->zero[0] && i < rows; i++) {
        __m256i excess =
            _mm256_mullo_epi32(_mm256_set1_epi32(sum_row(in, i)), load256(panel->zero));
        for (int32_t *at = sums + i * QX_LANES; at < sums + (i + 1) * QX_LANES; at += 8)
            store256(at, _mm256_sub_epi32(load256(at), excess));
    }
}

void qx_install_avx2_products(qx_kernels *kernels)
{
    kernels->product = (qx_product){qx_avx2_load_band, wide_panel_bytes, pack_wide,
                                    wide_product,      sizeof(int16_t),  TILE_ROWS};
    kernels->thin_product = (qx_product){qx_avx2_load_band, thin_panel_bytes, pack_thin,
                                         thin_product,      sizeof(int16_t),  THIN_TILE_ROWS};
}
