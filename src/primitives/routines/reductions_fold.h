/* Folding windows of a dense image, channel by channel: pools, and reductions along an axis. A row
 * is an output pixel, and a column is a channel. */
#ifndef QX_PRIMITIVES_ROUTINES_REDUCTIONS_FOLD_H
#define QX_PRIMITIVES_ROUTINES_REDUCTIONS_FOLD_H

#include "primitives/routines/real.h"

enum { QX_FOLD_SUM, QX_FOLD_MEAN, QX_FOLD_MAX, QX_FOLD_MIN, QX_FOLD_PRODUCT, QX_FOLD_RMS };

/* Channels that are folded together. A device's span is one, whose total then stays in a register.
 */
#ifdef __OPENCL_VERSION__
enum { QX_FOLD_BLOCK = 1 };
#else
enum { QX_FOLD_BLOCK = 64 };
#endif

typedef struct {
    uint32_t in, out, taps, stride, pad;
} qx_fold_axis;

/* An integer sum of int32 or int64 is taken in 64 bits, and its mean truncates. A narrower one
 * begins at `start` and wraps at 32 bits; its mean has ties away from zero, and is clamped, as are
 * its extremes. Floats are taken in order, and always clamped. */
typedef struct {
    qx_fold_axis y, x;
    uint32_t channels, function, type, out_type;
    int32_t start, low, high;
    float real_low, real_high;
} qx_fold_args;

typedef qx_fold_args qx_fold_integers_args, qx_fold_reals_args;

/* The part of a window that is inside the image. */
typedef struct {
    size_t first, row_step; /* in elements */
    uint32_t rows, cols;
} qx_fold_window;

QX_INLINE uint32_t qx_fold_clip(qx_fold_axis axis, uint32_t output, uint32_t *count)
{
    uint32_t at = output * axis.stride, first = at > axis.pad ? at - axis.pad : 0;
    uint32_t end = at + axis.taps - axis.pad;
    *count = (end < axis.in ? end : axis.in) - first;
    return first;
}

QX_INLINE qx_fold_window qx_fold_window_of(const qx_fold_args *p, uint32_t pixel)
{
    qx_fold_window w = {0, (size_t)p->x.in * p->channels, 0, 0};
    uint32_t line = pixel / p->x.out, y = qx_fold_clip(p->y, line % p->y.out, &w.rows);
    uint32_t x = qx_fold_clip(p->x, pixel % p->x.out, &w.cols);
    w.first = (line / p->y.out * p->y.in + y) * w.row_step + (size_t)x * p->channels;
    return w;
}

/* The least of some values is the complement of the greatest complement. */
QX_INLINE int32_t qx_fold_in(int32_t total, int32_t x, bool sums, int32_t flip)
{
    return sums ? (int32_t)((uint32_t)total + (uint32_t)x) : total > (x ^ flip) ? total : x ^ flip;
}

QX_INLINE void qx_fold_narrow(const qx_fold_args *p, qx_in in, qx_fold_window w, uint32_t count,
                              int32_t *restrict totals, uint32_t type, bool sums)
{
    int32_t flip = -(p->function == QX_FOLD_MIN);
    for (size_t y = 0, at = w.first; y < w.rows; y++, at += w.row_step) {
        if (p->channels == 1) {
            for (size_t x = 0; x < w.cols; x++)
                *totals = qx_fold_in(*totals, qx_get(in, at + x, type), sums, flip);
            continue;
        }
        for (size_t x = 0; x < w.cols; x++)
            for (size_t c = 0; c < count; c++)
                totals[c] =
                    qx_fold_in(totals[c], qx_get(in, at + x * p->channels + c, type), sums, flip);
    }
}

QX_INLINE int64_t qx_fold_wide(const qx_fold_args *p, qx_in in, qx_fold_window w)
{
    int64_t total = qx_get_wide(in, w.first, p->type);
    for (size_t j = 1; j < w.cols; j++) {
        int64_t x = qx_get_wide(in, w.first + j * p->channels, p->type);
        if (p->function == QX_FOLD_MAX || p->function == QX_FOLD_MIN)
            total = (x > total) == (p->function == QX_FOLD_MAX) ? x : total;
        else if (p->function == QX_FOLD_PRODUCT)
            total = (int64_t)((uint64_t)total * (uint64_t)x);
        else
            total = (int64_t)((uint64_t)total + (uint64_t)x);
    }
    return p->function == QX_FOLD_MEAN ? total / (int64_t)w.cols : total;
}

QX_INLINE int32_t qx_fold_result(const qx_fold_args *p, int32_t total, int64_t count)
{
    if (p->function == QX_FOLD_SUM)
        return total;
    if (p->function == QX_FOLD_MEAN)
        return qx_clamp((total + (total > 0 ? count : -count) / 2) / count, p->low, p->high);
    return qx_clamp(p->function == QX_FOLD_MIN ? ~total : total, p->low, p->high);
}

/* Products, and the two wide types, need windows of one row. */
QX_INLINE void qx_fold_integers_routine(const qx_fold_args *p, qx_span s)
{
    qx_fold_window w = qx_fold_window_of(p, s.row);
    size_t to = (size_t)s.row * p->channels;
    bool sums = p->function == QX_FOLD_SUM || p->function == QX_FOLD_MEAN;
    w.first += s.first;
    if (p->type == QX_INT32 || p->type == QX_INT64 || p->function == QX_FOLD_PRODUCT) {
        for (uint32_t c = s.first; c < s.end; c++, w.first++)
            qx_put_wide(s.out, to + c, p->out_type, qx_fold_wide(p, s.in[0], w));
        return;
    }
    for (uint32_t c = s.first; c < s.end; c += QX_FOLD_BLOCK, w.first += QX_FOLD_BLOCK) {
        uint32_t count = s.end - c < QX_FOLD_BLOCK ? s.end - c : QX_FOLD_BLOCK;
        int32_t totals[QX_FOLD_BLOCK];
        for (uint32_t i = 0; i < count; i++)
            totals[i] = sums ? p->start : INT32_MIN;
        if (sums) /* 8-bit sums have a primitive of their own */
            qx_fold_narrow(p, s.in[0], w, count, totals, QX_INT16, true);
        else if (p->type == QX_INT16)
            qx_fold_narrow(p, s.in[0], w, count, totals, QX_INT16, false);
        else if (p->type == QX_INT8)
            qx_fold_narrow(p, s.in[0], w, count, totals, QX_INT8, false);
        else
            qx_fold_narrow(p, s.in[0], w, count, totals, QX_UINT8, false);
        for (uint32_t i = 0; i < count; i++)
            qx_put(s.out, to + c + i, p->out_type,
                   qx_fold_result(p, totals[i], (int64_t)w.rows * w.cols));
    }
}

QX_INLINE float qx_fold_real(float total, float x, uint32_t function)
{
    return function == QX_FOLD_MAX   ? (qx_less(total, x) ? x : total)
           : function == QX_FOLD_MIN ? (qx_less(x, total) ? x : total)
           : function == QX_FOLD_PRODUCT
               ? qx_mul(total, x)
               : qx_add(total, function == QX_FOLD_RMS ? qx_mul(x, x) : x);
}

QX_INLINE void qx_fold_real_window(const qx_fold_args *p, qx_in in, qx_fold_window w,
                                   uint32_t count, float *restrict totals, uint32_t function)
{
    for (size_t y = 0, at = w.first; y < w.rows; y++, at += w.row_step) {
        if (p->channels == 1) {
            float total = *totals;
            for (size_t x = 0; x < w.cols; x++)
                total = qx_fold_real(total, qx_get_real(in, at + x), function);
            *totals = total;
            continue;
        }
        for (size_t x = 0; x < w.cols; x++)
            for (size_t c = 0; c < count; c++)
                totals[c] =
                    qx_fold_real(totals[c], qx_get_real(in, at + x * p->channels + c), function);
    }
}

QX_INLINE void qx_fold_reals_routine(const qx_fold_args *p, qx_span s)
{
    qx_fold_window w = qx_fold_window_of(p, s.row);
    uint32_t f = p->function;
    float start = f == QX_FOLD_MAX       ? -QX_LARGEST_REAL
                  : f == QX_FOLD_MIN     ? QX_LARGEST_REAL
                  : f == QX_FOLD_PRODUCT ? 1.0F
                                         : 0.0F;
    w.first += s.first;
    for (uint32_t c = s.first; c < s.end; c += QX_FOLD_BLOCK, w.first += QX_FOLD_BLOCK) {
        uint32_t count = s.end - c < QX_FOLD_BLOCK ? s.end - c : QX_FOLD_BLOCK;
        float totals[QX_FOLD_BLOCK];
        for (uint32_t i = 0; i < count; i++)
            totals[i] = start;
        if (f == QX_FOLD_SUM || f == QX_FOLD_MEAN)
            qx_fold_real_window(p, s.in[0], w, count, totals, QX_FOLD_SUM);
        else if (f == QX_FOLD_MAX)
            qx_fold_real_window(p, s.in[0], w, count, totals, QX_FOLD_MAX);
        else
            qx_fold_real_window(p, s.in[0], w, count, totals, f);
        for (uint32_t i = 0; i < count; i++) {
            float y = totals[i];
            if (f == QX_FOLD_MEAN || f == QX_FOLD_RMS)
                y = qx_divide(y, qx_to_float(w.rows * w.cols));
            y = qx_clamp_real(f == QX_FOLD_RMS ? qx_sqrt(y) : y, p->real_low, p->real_high);
            qx_put_real(s.out, (size_t)s.row * p->channels + c + i, y);
        }
    }
}

#endif
