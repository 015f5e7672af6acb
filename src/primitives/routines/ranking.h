/* Finding the greatest and least elements. Of equal ones, the first counts as the better. */
#ifndef QX_PRIMITIVES_ROUTINES_RANKING_H
#define QX_PRIMITIVES_ROUTINES_RANKING_H

#include "primitives/routines/float_math.h"

QX_INLINE bool qx_is_above(qx_in in, size_t i, size_t j, uint32_t type)
{
    return type == QX_FLOAT32 ? qx_less(qx_get_float(in, j), qx_get_float(in, i))
                              : qx_get_wide(in, i, type) > qx_get_wide(in, j, type);
}

/* The input is [outer][count][inner], and the output [outer][inner] is the grid's one row. */
typedef struct {
    uint32_t outer, count, inner, type, out_type, least;
} qx_arg_extreme_args;

/* A value above its position's complement makes one number, whose maximum needs no branch. */
QX_INLINE uint32_t qx_arg_of_keys(const qx_arg_extreme_args *p, qx_in in, size_t at, uint32_t type)
{
    int32_t best = INT32_MIN, flip = -(int32_t)p->least, count = (int32_t)p->count;
    for (int32_t j = 0; j < count; j++) {
        int32_t key = (qx_get(in, at + (size_t)j, type) ^ flip) * 65536 + (65535 - j);
        best = key > best ? key : best;
    }
    return ~(uint32_t)best & 65535;
}

#ifdef QX_VECTOR_ROUTINES
/* The same for short rows of bytes, each in one vector that reaches into the rows after it. Here
 * the best key is the least, which x86 finds in one instruction. Returns the first row left. */
enum { QX_SHORT_ROW = 32 };

QX_INLINE uint32_t qx_arg_of_short_rows(const qx_arg_extreme_args *p, qx_span s)
{
    size_t count = p->count, i = s.first;
    uint16_t marks[QX_SHORT_ROW], past[QX_SHORT_ROW];
    for (size_t j = 0; j < QX_SHORT_ROW; j++) {
        marks[j] = (uint16_t)(((p->type == QX_INT8 ? 128 : 0) ^ (p->least ? 0 : 255)) << 8 | j);
        past[j] = j < count ? 0 : UINT16_MAX;
    }
    for (; i < s.end && i * count + QX_SHORT_ROW <= p->outer * count; i++) {
        uint16_t best = UINT16_MAX;
        for (size_t j = 0; j < QX_SHORT_ROW; j++) {
            uint16_t key = (uint16_t)((s.in[0][i * count + j] << 8 ^ marks[j]) | past[j]);
            best = key < best ? key : best;
        }
        qx_put_wide(s.out, i, p->out_type, best & 255);
    }
    return (uint32_t)i;
}
#endif

QX_INLINE uint32_t qx_arg_of(const qx_arg_extreme_args *p, qx_in in, size_t at)
{
    if (p->inner == 1 && p->count <= 65536) {
        if (p->type == QX_INT8)
            return qx_arg_of_keys(p, in, at, QX_INT8);
        if (p->type == QX_UINT8)
            return qx_arg_of_keys(p, in, at, QX_UINT8);
    }
    size_t best = at;
    uint32_t position = 0;
    for (uint32_t j = 1; j < p->count; j++) {
        at += p->inner;
        if (qx_is_above(in, p->least ? best : at, p->least ? at : best, p->type)) {
            best = at;
            position = j;
        }
    }
    return position;
}

QX_INLINE void qx_arg_extreme_routine(const qx_arg_extreme_args *p, qx_span s)
{
#ifdef QX_VECTOR_ROUTINES
    if (p->inner == 1 && p->count <= QX_SHORT_ROW && (p->type == QX_INT8 || p->type == QX_UINT8))
        s.first = qx_arg_of_short_rows(p, s);
#endif
    for (uint32_t i = s.first; i < s.end; i++) {
        size_t at = (size_t)(i - i % p->inner) * p->count + i % p->inner;
        qx_put_wide(s.out, i, p->out_type, qx_arg_of(p, s.in[0], at));
    }
}

/* The best k of each dense row of `count` elements. */
typedef struct {
    uint32_t count, k, type, size;
    uint32_t index_type; /* of top_results; 0 for the values */
} qx_top_args;

typedef qx_top_args qx_top_indices_args, qx_top_results_args;

QX_INLINE bool qx_is_better(const qx_top_args *p, qx_in row, uint32_t i, uint32_t j)
{
    return i < j ? !qx_is_above(row, j, i, p->type) : qx_is_above(row, i, j, p->type);
}

/* Puts `index` into a heap of `count`, whose root is its worst, from a hole at `at`. */
QX_INLINE void qx_sift(const qx_top_args *p, qx_in row, qx_out heap, uint32_t count, uint32_t at,
                       uint32_t index)
{
    for (uint32_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && qx_is_better(p, row, QX_ELEMENT(uint32_t, heap, child),
                                                   QX_ELEMENT(uint32_t, heap, child + 1));
        if (!qx_is_better(p, row, index, QX_ELEMENT(uint32_t, heap, child)))
            break;
        QX_ELEMENT(uint32_t, heap, at) = QX_ELEMENT(uint32_t, heap, child);
    }
    QX_ELEMENT(uint32_t, heap, at) = index;
}

/* Has one column. Gives int32 positions, best first. */
QX_INLINE void qx_top_indices_routine(const qx_top_args *p, qx_span s)
{
    qx_in row = s.in[0] + (size_t)s.row * p->count * p->size;
    qx_out heap = s.out + (size_t)s.row * p->k * 4;
    for (uint32_t i = p->k; i-- > 0;)
        qx_sift(p, row, heap, p->k, i, i);
    for (uint32_t i = p->k; i < p->count; i++)
        if (qx_is_above(row, i, QX_ELEMENT(uint32_t, heap, 0), p->type))
            qx_sift(p, row, heap, p->k, 0, i);
    for (uint32_t left = p->k - 1; left > 0; left--) {
        uint32_t last = QX_ELEMENT(uint32_t, heap, left);
        QX_ELEMENT(uint32_t, heap, left) = QX_ELEMENT(uint32_t, heap, 0);
        qx_sift(p, row, heap, left, 0, last);
    }
}

/* From the rows and those positions. */
QX_INLINE void qx_top_results_routine(const qx_top_args *p, qx_span s)
{
    for (size_t to = (size_t)s.row * p->k + s.first; s.first < s.end; s.first++, to++) {
        uint32_t index = QX_ELEMENT(uint32_t, s.in[1], to);
        if (p->index_type)
            qx_put(s.out, to, p->index_type, (int32_t)index);
        for (uint32_t i = 0; !p->index_type && i < p->size; i++)
            s.out[to * p->size + i] = s.in[0][((size_t)s.row * p->count + index) * p->size + i];
    }
}

typedef struct {
    uint32_t count;
} qx_bucketize_args;

/* Counts the boundaries that each float32 is not below. The second input has them, rising. */
QX_INLINE void qx_bucketize_routine(const qx_bucketize_args *p, qx_span s)
{
    for (size_t i = s.first; i < s.end; i++) {
        uint32_t low = 0, high = p->count;
        while (low < high) {
            uint32_t middle = low + (high - low) / 2;
            if (qx_less(qx_get_float(s.in[0], i), qx_get_float(s.in[1], middle)))
                high = middle;
            else
                low = middle + 1;
        }
        QX_ELEMENT(uint32_t, s.out, i) = low;
    }
}

#endif
