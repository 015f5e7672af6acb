/* Convolutions and GEMMs that accumulate in float32.
 *
 * Float addition is not associative, so each output adds its terms in the reference's order, and
 * no multiplication is fused with an addition. Vectors therefore run across output channels, never
 * along the depth. The references have three orders, and there is a routine for each.
 *
 * All three have one grid. A row is a tile of QX_TILE_PIXELS pixels, and a column is a panel of
 * QX_FLOAT_PANEL output channels. Their inputs are:
 *
 *   0  the image, with its padding written out
 *   1  the weights, as [set][panel][tap][depth][QX_FLOAT_PANEL]
 *   2  the output stage's addend
 *   3  for each pixel, the offset in bytes of its window in the image
 *   4  for each tap, its offset in bytes in a window. A tap is `depth` consecutive elements. */
#ifndef QX_PRIMITIVES_ROUTINES_GEMM_FLOAT_H
#define QX_PRIMITIVES_ROUTINES_GEMM_FLOAT_H

#include "primitives/routines/float_stage.h"

/* Compilers do not keep a tile of accumulators in registers unless it is written as vectors. */
#ifdef __OPENCL_VERSION__
#define QX_PANEL_LANES 1
typedef float qx_panel_vector;
#else
#if defined(__AVX512F__)
#define QX_PANEL_LANES 16
#elif defined(__AVX__)
#define QX_PANEL_LANES 8
#else
#define QX_PANEL_LANES 4
#endif
typedef float qx_panel_vector __attribute__((vector_size(QX_PANEL_LANES * 4)));
typedef qx_panel_vector qx_loose_qx_panel_vector __attribute__((aligned(1), may_alias));
#endif

/* With AVX2 a tile's accumulators take 12 of the 16 vector registers. */
enum {
    QX_TILE_PIXELS = 6,
    QX_FLOAT_PANEL = 16,
    QX_PANEL_VECTORS = QX_FLOAT_PANEL / QX_PANEL_LANES
};

/* The partial sums of the references' dot products: the lanes of an SSE register. */
enum { QX_PARTIAL_SUMS = 4 };

typedef union {
    qx_panel_vector vectors[QX_PANEL_VECTORS];
    float lanes[QX_FLOAT_PANEL];
} qx_float_panel;

typedef struct {
    uint32_t taps, depth;
    uint32_t pixels, tiles, panels; /* for each set of weights */
    uint32_t group_panels, group_channels;
    uint32_t run_pixels, values_at; /* for gemm_scaled_terms */
    qx_float_stage stage;
} qx_gemm_float_args;

typedef qx_gemm_float_args qx_gemm_scaled_terms_args, qx_gemm_partial_sums_args;

/* The pixels of a row of the grid. Windows beyond `count` repeat the first. */
typedef struct {
    size_t set, first, count;
    qx_in windows[QX_TILE_PIXELS];
} qx_tile_pixels;

QX_INLINE qx_tile_pixels qx_tile_pixels_of(const qx_gemm_float_args *p, qx_span s)
{
    qx_tile_pixels tile;
    size_t pixel = (size_t)(s.row % p->tiles) * QX_TILE_PIXELS;
    tile.set = s.row / p->tiles;
    tile.first = tile.set * p->pixels + pixel;
    tile.count = p->pixels - pixel < QX_TILE_PIXELS ? p->pixels - pixel : QX_TILE_PIXELS;
    for (size_t i = 0; i < QX_TILE_PIXELS; i++)
        tile.windows[i] = s.in[0] + p->values_at +
                          QX_ELEMENT(uint32_t, s.in[3], tile.first + (i < tile.count ? i : 0));
    return tile;
}

QX_INLINE qx_in qx_panel_weights(const qx_gemm_float_args *p, qx_span s, size_t set, size_t panel)
{
    size_t bytes = (size_t)p->taps * p->depth * QX_FLOAT_PANEL * sizeof(float);
    return s.in[1] + (set * p->panels + panel) * bytes;
}

/* What gemm_scaled_terms multiplies each term by. */
typedef struct {
    qx_in channels;
    float pixels[QX_TILE_PIXELS];
} qx_term_scales;

/* Accumulates the first `rows` windows, whose elements start at `skip`, with one panel. `scales`
 * is read only if `scaled`. */
QX_INLINE void qx_float_tile(const qx_gemm_float_args *p, size_t rows, const qx_in *windows,
                             size_t skip, qx_in taps, qx_in weights, bool scaled,
                             const qx_term_scales *scales, qx_float_panel *tile)
{
    qx_panel_vector accumulators[QX_TILE_PIXELS][QX_PANEL_VECTORS] = {0};
    for (size_t t = 0; t < p->taps; t++) {
        size_t at = QX_ELEMENT(uint32_t, taps, t) + skip, end = at + p->depth * sizeof(float);
        do {
#pragma GCC unroll 6
            for (size_t i = 0; i < rows; i++) {
#pragma GCC unroll 4
                for (size_t v = 0; v < QX_PANEL_VECTORS; v++) {
                    qx_panel_vector term = qx_mul(qx_get_float(windows[i] + at, 0),
                                                  QX_ELEMENT(qx_panel_vector, weights, v));
                    if (scaled)
                        term =
                            qx_mul(qx_mul(term, QX_ELEMENT(qx_panel_vector, scales->channels, v)),
                                   scales->pixels[i]);
                    accumulators[i][v] = qx_add(accumulators[i][v], term);
                }
            }
            weights += QX_FLOAT_PANEL * sizeof(float);
            at += sizeof(float);
        } while (at != end);
    }
#pragma GCC unroll 6
    for (size_t i = 0; i < rows; i++)
#pragma GCC unroll 4
        for (size_t v = 0; v < QX_PANEL_VECTORS; v++)
            tile[i].vectors[v] = accumulators[i][v];
}

QX_INLINE void qx_gemm_in_order(const qx_gemm_float_args *p, qx_span s, bool scaled)
{
    qx_tile_pixels pixels = qx_tile_pixels_of(p, s);
    qx_term_scales scales = {0};
    for (size_t i = 0; scaled && i < pixels.count; i++)
        scales.pixels[i] = qx_get_float(s.in[0], 2 * ((pixels.first + i) / p->run_pixels));

    for (uint32_t panel = s.first; panel < s.end; panel++) {
        size_t group = panel / p->group_panels, skip = group * p->depth * sizeof(float);
        size_t within = (size_t)(panel % p->group_panels) * QX_FLOAT_PANEL;
        size_t first = group * p->group_channels + within, left = p->group_channels - within;
        qx_in weights = qx_panel_weights(p, s, pixels.set, panel);
        if (scaled)
            scales.channels = s.in[4] + (p->taps + first) * sizeof(float);
        qx_float_panel tile[QX_TILE_PIXELS];
        if (pixels.count == 1)
            qx_float_tile(p, 1, pixels.windows, skip, s.in[4], weights, scaled, &scales, tile);
        else
            qx_float_tile(p, QX_TILE_PIXELS, pixels.windows, skip, s.in[4], weights, scaled,
                          &scales, tile);
        for (size_t i = 0; i < pixels.count; i++) {
            size_t pixel = pixels.first + i;
            if (left >= QX_FLOAT_PANEL)
                qx_stage_floats(p->stage, s.out, s.in[2], pixel, first, tile[i].lanes,
                                QX_FLOAT_PANEL);
            else
                qx_stage_floats(p->stage, s.out, s.in[2], pixel, first, tile[i].lanes, left);
        }
    }
}

/* Adds the terms x * w one by one, from 0, in the order of the weights. The addend comes last. */
QX_INLINE void qx_gemm_float_routine(const qx_gemm_float_args *p, qx_span s)
{
    qx_gemm_in_order(p, s, false);
}

/* The same with terms (x * w * the channel's scale) * the run's scale, for a hybrid transposed
 * convolution. Input 0 is what hybrid_quantize writes. In input 4 the channels' scales follow the
 * taps, padded to whole panels. */
QX_INLINE void qx_gemm_scaled_terms_routine(const qx_gemm_scaled_terms_args *p, qx_span s)
{
    qx_gemm_in_order(p, s, true);
}

/* Term k of the first `depth`, a multiple of 4, goes to partial sum k mod 4. */
QX_INLINE void qx_add_partial_sums(qx_in row, qx_in weights, size_t depth, qx_float_panel *total)
{
    qx_panel_vector parts[QX_PARTIAL_SUMS][QX_PANEL_VECTORS] = {0};
    for (size_t k = 0; k < depth; k += QX_PARTIAL_SUMS) {
#pragma GCC unroll 4
        for (size_t i = 0; i < QX_PARTIAL_SUMS; i++)
#pragma GCC unroll 4
            for (size_t v = 0; v < QX_PANEL_VECTORS; v++)
                parts[i][v] =
                    qx_mul_add(qx_get_float(row, k + i),
                               QX_ELEMENT(qx_panel_vector, weights, (k + i) * QX_PANEL_VECTORS + v),
                               parts[i][v]);
    }
#pragma GCC unroll 4
    for (size_t v = 0; v < QX_PANEL_VECTORS; v++)
        total->vectors[v] =
            qx_add(qx_add(qx_add(parts[0][v], parts[1][v]), parts[2][v]), parts[3][v]);
}

/* `count` channels of one pixel, from `first` on. */
QX_INLINE void qx_partial_sums_panel(qx_float_stage stage, qx_out restrict out,
                                     qx_in restrict addend, qx_in row, qx_in weights, size_t depth,
                                     size_t pixel, size_t first, size_t count)
{
    size_t tail = depth - depth % QX_PARTIAL_SUMS;
    qx_float_panel y;
    qx_add_partial_sums(row, weights, tail, &y);
#pragma GCC unroll 1
    for (size_t j = 0; j < count; j++)
        y.lanes[j] = qx_add(y.lanes[j], qx_stage_addend(stage, addend, pixel, first + j));
    for (size_t k = tail; k < depth; k++)
        for (size_t v = 0; v < QX_PANEL_VECTORS; v++)
            y.vectors[v] = qx_mul_add(
                qx_get_float(row, k),
                QX_ELEMENT(qx_panel_vector, weights, k * QX_PANEL_VECTORS + v), y.vectors[v]);
#pragma GCC unroll 1
    for (size_t j = 0; j < count; j++)
        qx_stage_store(stage, out, pixel, first + j, y.lanes[j]);
}

/* For one tap and one group, in the order of RNN and SVDF: the four partial sums, then the addend,
 * and then the last depth mod 4 terms one by one. */
QX_INLINE void qx_gemm_partial_sums_routine(const qx_gemm_partial_sums_args *p, qx_span s)
{
    qx_tile_pixels pixels = qx_tile_pixels_of(p, s);
    for (size_t panel = s.first; panel < s.end; panel++) {
        qx_in weights = qx_panel_weights(p, s, pixels.set, panel);
        size_t first = panel * QX_FLOAT_PANEL, left = p->stage.channels - first;
        for (size_t i = 0; i < pixels.count; i++) {
            if (left >= QX_FLOAT_PANEL)
                qx_partial_sums_panel(p->stage, s.out, s.in[2], pixels.windows[i], weights,
                                      p->depth, pixels.first + i, first, QX_FLOAT_PANEL);
            else
                qx_partial_sums_panel(p->stage, s.out, s.in[2], pixels.windows[i], weights,
                                      p->depth, pixels.first + i, first, left);
        }
    }
}

#endif
