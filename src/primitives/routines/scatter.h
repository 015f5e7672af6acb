/* Writes that are steered by indices. */
#ifndef QX_PRIMITIVES_ROUTINES_SCATTER_H
#define QX_PRIMITIVES_ROUTINES_SCATTER_H

#include "primitives/routines/elementwise_function.h"
#include "primitives/routines/float_math.h"
#include "primitives/routines/gather.h"

/* Overwrites a block of the output with the first input, at the start that the second gives. Each
 * index of the start is clamped to [0, last_starts[axis]]. The block is rows of `bytes` consecutive
 * bytes, and a row's number counts through dims[0] to dims[rank - 2]. Strides are in bytes. */
typedef struct {
    uint32_t rank, bytes, index_type;
    uint32_t dims[QX_MAX_RANK], strides[QX_MAX_RANK], last_starts[QX_MAX_RANK];
} qx_update_slice_args;

QX_INLINE void qx_update_slice_routine(const qx_update_slice_args *p, qx_span s)
{
    uint32_t offset = 0, rest = s.row;
    for (uint32_t axis = p->rank; axis-- > 0;) {
        int64_t start = qx_get_wide(s.in[1], axis, p->index_type);
        uint32_t index = (uint32_t)qx_clamp(start, 0, (int32_t)p->last_starts[axis]);
        if (axis + 1 < p->rank) {
            index += rest % p->dims[axis];
            rest /= p->dims[axis];
        }
        offset += index * p->strides[axis];
    }
    qx_copy_run(s.out + offset + s.first, s.in[0] + (size_t)s.row * p->bytes + s.first,
                s.end - s.first, 0);
}

/* Combines `count` updates, in order, into an output that already has its first values. Both are
 * rows of `cols` elements, and a span takes some columns of all the rows. An update goes to the row
 * that its `depth` indices choose, or nowhere if one is outside its limit.
 *
 * Inputs: the updates, the indices, and with `is_bounded` an int32 in place of `count`. */
typedef struct {
    uint32_t count, is_bounded, depth, cols, type, index_type;
    uint32_t update_stride; /* `cols`, or 0 if all the updates are the same */
    uint32_t function;      /* QX_FN_ADD, _MUL, _MINIMUM or _MAXIMUM, or _IDENTITY to overwrite */
    uint32_t limits[QX_MAX_RANK];
} qx_scatter_args;

/* These two let the first operand stand unless the second is strictly better. */
QX_INLINE float qx_combine_floats(uint32_t function, float old, float x)
{
    if (function == QX_FN_ADD)
        return qx_add(old, x);
    if (function == QX_FN_MUL)
        return qx_mul(old, x);
    return (function == QX_FN_MINIMUM ? qx_less(x, old) : qx_less(old, x)) ? x : old;
}

QX_INLINE int64_t qx_combine_integers(uint32_t function, int64_t old, int64_t x)
{
    if (function == QX_FN_ADD)
        return (int64_t)((uint64_t)old + (uint64_t)x);
    if (function == QX_FN_MUL)
        return (int64_t)((uint64_t)old * (uint64_t)x);
    return (function == QX_FN_MINIMUM ? x < old : old < x) ? x : old;
}

/* Joins in[from] to out[to]. */
QX_INLINE void qx_combine_element(uint32_t function, uint32_t type, qx_out out, size_t to, qx_in in,
                                  size_t from)
{
    uint32_t carrier = type == QX_FLOAT32 ? (uint32_t)QX_INT32 : type;
    int64_t x = qx_get_wide(in, from, carrier), old = qx_get_wide(out, to, carrier);
    if (function == QX_FN_IDENTITY)
        qx_put_wide(out, to, carrier, x);
    else if (type == QX_FLOAT32)
        qx_put_float(
            out, to,
            qx_combine_floats(function, qx_float_of((uint32_t)old), qx_float_of((uint32_t)x)));
    else
        qx_put_wide(out, to, carrier, qx_combine_integers(function, old, x));
}

QX_INLINE void qx_scatter_routine(const qx_scatter_args *p, qx_span s)
{
    size_t count = p->is_bounded ? QX_ELEMENT(uint32_t, s.in[2], 0) : p->count;
    for (size_t i = 0; i < count; i++) {
        size_t row = 0;
        bool inside = true;
        for (uint32_t k = 0; k < p->depth; k++) {
            uint64_t index = (uint64_t)qx_get_wide(s.in[1], i * p->depth + k, p->index_type);
            inside = inside && index < p->limits[k];
            row = row * p->limits[k] + (size_t)index;
        }
        for (size_t j = s.first; inside && j < s.end; j++)
            qx_combine_element(p->function, p->type, s.out, row * p->cols + j, s.in[0],
                               i * p->update_stride + j);
    }
}

#endif
