/* Copies that are steered by indices. */
#ifndef QX_PRIMITIVES_ROUTINES_GATHER_H
#define QX_PRIMITIVES_ROUTINES_GATHER_H

#include "primitives/routines/routine.h"

/* Most runs are too short to pay for a call, so a CPU moves the first `width` bytes and the last,
 * which cover the run. Any run may have width 0. */
QX_INLINE void qx_copy_run(qx_out to, qx_in from, size_t bytes, size_t width)
{
#ifdef __OPENCL_VERSION__
    for (size_t i = 0; i < bytes; i++)
        to[i] = from[i];
#else
    memcpy(to, from, width ? width : bytes);
    if (width > 1)
        memcpy(to + bytes - width, from + bytes - width, width);
#endif
}

/* The fields are those of qx_gather (ops/movement/gather.h). Inputs: the data and the indices. */
typedef struct {
    uint32_t count, depth, bytes, row_stride, rows_per_list, index_type;
    uint32_t by_bytes; /* the grid is runs by bytes, and not rows by runs */
    uint32_t strides[QX_MAX_RANK], limits[QX_MAX_RANK];
} qx_gather_args;

/* 0 if an index is out of range. */
QX_INLINE uint32_t qx_gather_offset(const qx_gather_args *p, qx_in indices, size_t run)
{
    uint32_t offset = 0;
    for (uint32_t k = 0; k < p->depth; k++) {
        uint64_t index = (uint64_t)qx_get_wide(indices, run * p->depth + k, p->index_type);
        if (index >= p->limits[k])
            return 0;
        offset += (uint32_t)index * p->strides[k];
    }
    return offset;
}

/* Runs that are each chosen by one int32. */
QX_INLINE void qx_gather_listed(const qx_gather_args *p, qx_span s, size_t width)
{
    size_t bytes = p->bytes, limit = p->limits[0], stride = p->strides[0];
    for (size_t i = s.first; i < s.end; i++) {
        size_t index = QX_ELEMENT(uint32_t, s.in[1], i);
        qx_copy_run(s.out + i * bytes, s.in[0] + (index < limit ? index : 0) * stride, bytes,
                    width);
    }
}

QX_INLINE void qx_gather_routine(const qx_gather_args *p, qx_span s)
{
    size_t row = p->by_bytes ? s.row / p->count : s.row, bytes = p->bytes;
    size_t list = p->rows_per_list ? row / p->rows_per_list * p->count : 0;
    s.in[0] += row * p->row_stride;
    s.out += s.row * bytes * (p->by_bytes ? 1 : p->count);
    if (p->by_bytes) {
        s.in[0] += qx_gather_offset(p, s.in[1], list + s.row % p->count);
        qx_copy_run(s.out + s.first, s.in[0] + s.first, s.end - s.first, 0);
    } else if (p->depth != 1 || p->index_type != QX_INT32 || bytes > 64) {
        for (size_t i = s.first; i < s.end; i++)
            qx_copy_run(s.out + i * bytes, s.in[0] + qx_gather_offset(p, s.in[1], list + i), bytes,
                        0);
    } else {
        s.in[1] += list * sizeof(int32_t);
        if (bytes > 32)
            qx_gather_listed(p, s, 32);
        else if (bytes >= 16)
            qx_gather_listed(p, s, 16);
        else if (bytes >= 8)
            qx_gather_listed(p, s, 8);
        else if (bytes >= 4)
            qx_gather_listed(p, s, 4);
        else if (bytes >= 2)
            qx_gather_listed(p, s, 2);
        else
            qx_gather_listed(p, s, 1);
    }
}

/* out[row][d][i] is the second input if indices[row][i] is d, and otherwise the third. */
typedef struct {
    uint32_t depth, inner, bytes, index_type;
} qx_one_hot_args;

QX_INLINE void qx_one_hot_routine(const qx_one_hot_args *p, qx_span s)
{
    size_t first = (size_t)s.row * p->inner;
    for (uint32_t i = s.first; i < s.end; i++) {
        bool hot = qx_get_wide(s.in[0], first + i % p->inner, p->index_type) == i / p->inner;
        qx_copy_run(s.out + (first * p->depth + i) * p->bytes, hot ? s.in[1] : s.in[2], p->bytes,
                    0);
    }
}

#endif
