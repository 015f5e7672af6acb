/* SVDF's memory: for each row of the batch and each filter, its latest features, oldest first. */
#ifndef QX_PRIMITIVES_ROUTINES_STATE_SVDF_H
#define QX_PRIMITIVES_ROUTINES_STATE_SVDF_H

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

/* One filter's memory, from element `at`, times its weights. With partial sums, as in
 * gemm_partial_sums. */
QX_INLINE float qx_svdf_filter(const qx_svdf_sum_args *p, qx_span s, size_t at, size_t weights_at)
{
    float parts[QX_PARTIAL_SUMS] = {0};
    size_t k = 0;
    for (; p->partial_sums && k + QX_PARTIAL_SUMS <= p->memory; k += QX_PARTIAL_SUMS)
        for (size_t i = 0; i < QX_PARTIAL_SUMS; i++)
            parts[i] = qx_mul_add(qx_get_real(s.in[1], weights_at + k + i),
                                  qx_get_real(s.in[0], at + k + i), parts[i]);
    float sum = qx_add(qx_add(qx_add(parts[0], parts[1]), parts[2]), parts[3]);
    for (; k < p->memory; k++)
        sum = qx_mul_add(qx_get_real(s.in[1], weights_at + k), qx_get_real(s.in[0], at + k), sum);
    return sum;
}

/* A unit adds its filters' results in the same way as they add their terms. The bias comes last
 * with partial sums, and otherwise first. */
QX_INLINE void qx_svdf_sum_floats(const qx_svdf_sum_args *p, qx_span s)
{
    size_t start = (size_t)s.row * p->units, memory = p->memory, rank = p->length / p->memory;
    size_t tail = p->partial_sums ? rank - rank % QX_PARTIAL_SUMS : 0;
    for (size_t j = s.first; j < s.end; j++) {
        size_t at = (start + j) * p->length, weights_at = j * p->length;
        float bias = p->has_bias ? qx_get_real(s.in[2], j) : 0.0F;
        float sum = p->partial_sums ? 0.0F : bias;
        for (size_t i = 0; tail && i < QX_PARTIAL_SUMS; i++) {
            float part = 0;
            for (size_t r = i; r < tail; r += QX_PARTIAL_SUMS)
                part = qx_add(part, qx_svdf_filter(p, s, at + r * memory, weights_at + r * memory));
            sum = qx_add(sum, part);
        }
        for (size_t r = tail; r < rank; r++)
            sum = qx_add(sum, qx_svdf_filter(p, s, at + r * memory, weights_at + r * memory));
        qx_put_real(s.out, start + j, p->partial_sums ? qx_add(sum, bias) : sum);
    }
}

/* A short sum is worth its own code, which has no loop. */
QX_INLINE void qx_svdf_sum_routine(const qx_svdf_sum_args *p, qx_span s)
{
    bool usual = p->type == QX_INT16 && !p->zero;
    if (p->type == QX_FLOAT32)
        qx_svdf_sum_floats(p, s);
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
