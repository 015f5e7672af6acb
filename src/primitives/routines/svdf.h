/* SVDF's memory: for each row of the batch and each filter, its latest features, oldest first. */
#ifndef QX_PRIMITIVES_ROUTINES_SVDF_H
#define QX_PRIMITIVES_ROUTINES_SVDF_H

#include "primitives/routines/gemm_float.h"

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
    uint32_t memory, partial_sums; /* for float32: a filter's elements, and how they are added */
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

/* One filter's memory times its weights. It adds as gemm_partial_sums does. */
QX_INLINE float qx_svdf_filter(qx_in memory, qx_in weights, size_t length)
{
    size_t tail = length - length % QX_PARTIAL_SUMS;
    float parts[QX_PARTIAL_SUMS] = {0};
    for (size_t k = 0; k < tail; k += QX_PARTIAL_SUMS) {
#pragma GCC unroll 1 /* so that it becomes one vector operation */
        for (size_t i = 0; i < QX_PARTIAL_SUMS; i++)
            parts[i] =
                qx_mul_add(qx_get_float(weights, k + i), qx_get_float(memory, k + i), parts[i]);
    }
    float sum = qx_add(qx_add(qx_add(parts[0], parts[1]), parts[2]), parts[3]);
    for (size_t k = 0; k < length % QX_PARTIAL_SUMS; k++)
        sum = qx_mul_add(qx_get_float(weights, tail + k), qx_get_float(memory, tail + k), sum);
    return sum;
}

/* A unit adds its filters' results in the same way as they add their terms, and then its bias. */
QX_INLINE void qx_svdf_partial_sums(qx_svdf_sum_args p, qx_span s, size_t rank)
{
    size_t bytes = p.memory * sizeof(float), tail = rank - rank % QX_PARTIAL_SUMS;
    for (size_t j = s.first; j < s.end; j++) {
        size_t unit = (size_t)s.row * p.units + j;
        qx_in memory = s.in[0] + unit * rank * bytes, weights = s.in[1] + j * rank * bytes;
        float sum = 0;
        for (size_t i = 0; tail && i < QX_PARTIAL_SUMS; i++) {
            float part = 0;
            for (size_t r = i; r < tail; r += QX_PARTIAL_SUMS)
                part =
                    qx_add(part, qx_svdf_filter(memory + r * bytes, weights + r * bytes, p.memory));
            sum = qx_add(sum, part);
        }
        for (size_t r = tail; r < rank; r++)
            sum = qx_add(sum, qx_svdf_filter(memory + r * bytes, weights + r * bytes, p.memory));
        qx_put_float(s.out, unit, p.has_bias ? qx_add(sum, qx_get_float(s.in[2], j)) : sum);
    }
}

/* Without partial sums a unit starts from its bias, and adds each filter's result in order. */
QX_INLINE void qx_svdf_in_order(qx_svdf_sum_args p, qx_span s)
{
    for (size_t j = s.first; j < s.end; j++) {
        size_t unit = (size_t)s.row * p.units + j;
        float sum = p.has_bias ? qx_get_float(s.in[2], j) : 0.0F;
        for (size_t first = 0; first < p.length; first += p.memory) {
            float filter = 0;
            for (size_t k = first; k < first + p.memory; k++)
                filter = qx_mul_add(qx_get_float(s.in[1], j * p.length + k),
                                    qx_get_float(s.in[0], unit * p.length + k), filter);
            sum = qx_add(sum, filter);
        }
        qx_put_float(s.out, unit, sum);
    }
}

/* A short sum is worth its own code, which has no loop. */
QX_INLINE void qx_svdf_sum_routine(const qx_svdf_sum_args *p, qx_span s)
{
    bool usual = p->type == QX_INT16 && !p->zero;
    if (p->type == QX_FLOAT32 && !p->partial_sums)
        qx_svdf_in_order(*p, s);
    else if (p->type == QX_FLOAT32 && p->length == p->memory)
        qx_svdf_partial_sums(*p, s, 1);
    else if (p->type == QX_FLOAT32)
        qx_svdf_partial_sums(*p, s, p->length / p->memory);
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
