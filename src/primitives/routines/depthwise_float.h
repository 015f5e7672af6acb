/* Depthwise convolution in float32. Taps are added in order, and vectors run across channels. */
#ifndef QX_PRIMITIVES_ROUTINES_DEPTHWISE_FLOAT_H
#define QX_PRIMITIVES_ROUTINES_DEPTHWISE_FLOAT_H

#include "primitives/routines/float_stage.h"

/* Compilers do not keep accumulators in registers unless they are written as vectors. These have
 * at most 8 lanes, because channels that fill no vector are computed one by one. */
#ifdef __OPENCL_VERSION__
#define QX_FLOAT_LANES 1
typedef float qx_floats;
#else
#ifdef __AVX__
#define QX_FLOAT_LANES 8
#else
#define QX_FLOAT_LANES 4
#endif
typedef float qx_floats __attribute__((vector_size(QX_FLOAT_LANES * 4)));
typedef qx_floats qx_loose_qx_floats __attribute__((aligned(1), may_alias));
#endif

/* Independent accumulators enough to hide the latency of an addition. */
enum { QX_DEPTHWISE_VECTORS = 4, QX_DEPTHWISE_BLOCK = QX_DEPTHWISE_VECTORS * QX_FLOAT_LANES };

/* Steps are in bytes: between the taps of a window, and between the weights of those. */
typedef struct {
    uint32_t row_step, pixel_step, weights_row_step;
    qx_float_stage stage;
} qx_depthwise_float_args;

/* The part of a window that is inside the image, and where its first tap and weights are. */
typedef struct {
    uint32_t rows, pixels, image_at, weights_at;
} qx_clipped_window;

/* Computes `vectors` vectors of channels from j on or, if that is 0, channel j alone. */
QX_INLINE void qx_depthwise_block(const qx_depthwise_float_args *p, qx_clipped_window window,
                                  size_t j, size_t vectors, qx_span s)
{
    qx_floats accumulators[QX_DEPTHWISE_VECTORS] = {0};
    float single = 0;
    for (size_t y = 0; y < window.rows; y++) {
        size_t at = window.image_at + y * p->row_step + j * sizeof(float);
        size_t weight = window.weights_at + y * p->weights_row_step + j * sizeof(float);
        for (size_t x = 0; x < window.pixels; x++) {
#pragma GCC unroll 4
            for (size_t v = 0; v < vectors; v++)
                accumulators[v] =
                    qx_mul_add(QX_ELEMENT(qx_floats, s.in[0] + at, v),
                               QX_ELEMENT(qx_floats, s.in[1] + weight, v), accumulators[v]);
            if (!vectors)
                single = qx_mul_add(qx_get_float(s.in[0] + at, 0),
                                    qx_get_float(s.in[1] + weight, 0), single);
            at += p->pixel_step;
            weight += p->stage.channels * sizeof(float);
        }
    }
    if (!vectors)
        qx_stage_float(p->stage, s.out, s.in[2], s.row, j, single);
#pragma GCC unroll 4
    for (size_t v = 0; v < vectors; v++) {
        union {
            qx_floats vector;
            float lanes[QX_FLOAT_LANES];
        } result = {accumulators[v]};
        qx_stage_floats(p->stage, s.out, s.in[2], s.row, j + v * QX_FLOAT_LANES, result.lanes,
                        QX_FLOAT_LANES);
    }
}

/* A row is a pixel, and a column is a channel. Inputs: an image, weights [tap][channel], the
 * addend, and each pixel's qx_clipped_window. */
QX_INLINE void qx_depthwise_float_routine(const qx_depthwise_float_args *p, qx_span s)
{
    qx_in entry = s.in[3] + s.row * sizeof(qx_clipped_window);
    qx_clipped_window window = {.rows = QX_ELEMENT(uint32_t, entry, 0),
                                .pixels = QX_ELEMENT(uint32_t, entry, 1),
                                .image_at = QX_ELEMENT(uint32_t, entry, 2),
                                .weights_at = QX_ELEMENT(uint32_t, entry, 3)};
    size_t j = s.first;
#ifdef QX_VECTOR_ROUTINES
    for (; j + QX_DEPTHWISE_BLOCK <= s.end; j += QX_DEPTHWISE_BLOCK)
        qx_depthwise_block(p, window, j, QX_DEPTHWISE_VECTORS, s);
#endif
    for (; j + QX_FLOAT_LANES <= s.end; j += QX_FLOAT_LANES)
        qx_depthwise_block(p, window, j, 1, s);
    for (; j < s.end; j++)
        qx_depthwise_block(p, window, j, 0, s);
}

#endif
