/* SVDF's memory: for each row of the batch and each filter, its latest features, oldest first. */
#ifndef QX_PRIMITIVES_ROUTINES_STATE_SVDF_H
#define QX_PRIMITIVES_ROUTINES_STATE_SVDF_H

#include "primitives/routines/real.h"

/* The grid has one row, with a column for each memory. The output is the memories, and the input a
 * new feature for each, to which `offset` is added, wrapping. */
typedef struct {
    uint32_t memory_bytes, feature_bytes, offset;
} qx_svdf_append_args;

QX_INLINE void qx_svdf_append_routine(const qx_svdf_append_args *p, qx_span s)
{
    size_t bytes = p->memory_bytes, size = p->feature_bytes;
    size_t first = s.first * bytes, end = s.end * bytes - size;
#ifdef __OPENCL_VERSION__
    for (size_t i = first; i < end; i++)
        s.out[i] = s.out[i + size];
#else
    memmove(s.out + first, s.out + first + size, end - first);
#endif
    uint32_t offset = p->offset, type = size == 1 ? QX_INT8 : size == 2 ? QX_INT16 : QX_INT32;
    for (size_t j = s.first; j < s.end; j++)
        qx_put(s.out + (j + 1) * bytes - size, 0, type,
               (int32_t)((uint32_t)qx_get(s.in[0], j, type) + offset));
}

/* The grid is [batch, units]. Inputs: the memories, time weights of their type, and optionally a
 * bias. A unit has `length` elements of each of the first two. In int32, or else in float32:
 *
 *   out = bias + sum of weight * (memory - zero) */
typedef struct {
    uint32_t units, length, type, has_bias;
    int32_t zero;
} qx_svdf_sum_args;

QX_INLINE void qx_svdf_sum_integers(const qx_svdf_sum_args *p, qx_span s, size_t length,
                                    uint32_t type, int32_t zero)
{
    size_t start = (size_t)s.row * p->units;
    bool has_bias = p->has_bias;
    for (size_t j = s.first; j < s.end; j++) {
        uint32_t sum = 0;
        for (size_t k = 0; k < length; k++)
            sum += (uint32_t)(qx_get(s.in[1], j * length + k, type) *
                              (qx_get(s.in[0], (start + j) * length + k, type) - zero));
        QX_ELEMENT(uint32_t, s.out, start + j) =
            has_bias ? sum + QX_ELEMENT(uint32_t, s.in[2], j) : sum;
    }
}

QX_INLINE void qx_svdf_sum_reals(const qx_svdf_sum_args *p, qx_span s)
{
    size_t start = (size_t)s.row * p->units, length = p->length;
    for (size_t j = s.first; j < s.end; j++) {
        float sum = 0;
        for (size_t k = 0; k < length; k++)
            sum += qx_get_real(s.in[1], j * length + k) *
                   qx_get_real(s.in[0], (start + j) * length + k);
        qx_put_real(s.out, start + j, p->has_bias ? sum + qx_get_real(s.in[2], j) : sum);
    }
}

/* A short sum is worth its own code, which has no loop. */
QX_INLINE void qx_svdf_sum_routine(const qx_svdf_sum_args *p, qx_span s)
{
    bool usual = p->type == QX_INT16 && !p->zero;
    if (p->type == QX_FLOAT32)
        qx_svdf_sum_reals(p, s);
    else if (usual && p->length == 8)
        qx_svdf_sum_integers(p, s, 8, QX_INT16, 0);
    else if (usual)
        qx_svdf_sum_integers(p, s, p->length, QX_INT16, 0);
    else if (p->type == QX_INT8)
        qx_svdf_sum_integers(p, s, p->length, QX_INT8, p->zero);
    else
        qx_svdf_sum_integers(p, s, p->length, QX_INT16, p->zero);
}

#endif
