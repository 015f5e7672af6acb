/* StableHLO's operators on windows of any rank. */
#ifndef QX_PRIMITIVES_ROUTINES_WINDOWS_H
#define QX_PRIMITIVES_ROUTINES_WINDOWS_H

#include "primitives/routines/scatter.h"

/* A list of windows of an operand, each of which starts where a vector of indices says. Each axis
 * of the list runs either along an axis of the operand, or through the vectors. */
typedef struct {
    uint32_t type, element_bytes, index_type;
    uint32_t function;                       /* as for qx_scatter_args */
    uint32_t count, rank, dims[QX_MAX_RANK]; /* of the list */
    uint32_t operand_axes[QX_MAX_RANK];      /* by axis of the list; QX_MAX_RANK for none */
    uint32_t index_strides[QX_MAX_RANK];     /* likewise; 0 for an axis along the operand */

    uint32_t operand_rank, operand_dims[QX_MAX_RANK];
    uint32_t last_starts[QX_MAX_RANK]; /* at which a window fits */

    /* Index k of a vector is k * vector_stride from its first, and starts axis started_axes[k]. */
    uint32_t vector_length, vector_stride, started_axes[QX_MAX_RANK];
} qx_indexed_windows;

/* Finds an element of the list in the operand. If `clamps`, its window is first moved to where it
 * fits. False if the element is outside. */
static inline bool qx_locate_in_window(const qx_indexed_windows *p, qx_in indices, uint32_t element,
                                       bool clamps, uint32_t *found)
{
    int64_t place[QX_MAX_RANK + 1] = {0};
    uint32_t vector = 0;
    for (uint32_t axis = p->rank; axis-- > 0; element /= p->dims[axis]) {
        place[p->operand_axes[axis]] = element % p->dims[axis];
        vector += element % p->dims[axis] * p->index_strides[axis];
    }
    for (uint32_t k = 0; k < p->vector_length; k++) {
        uint32_t axis = p->started_axes[k];
        int64_t start = qx_get_wide(indices, vector + k * p->vector_stride, p->index_type);
        place[axis] += clamps ? qx_clamp(start, 0, (int32_t)p->last_starts[axis])
                              : qx_clamp(start, INT32_MIN, INT32_MAX);
    }
    bool inside = true;
    *found = 0;
    for (uint32_t axis = 0; axis < p->operand_rank; axis++) {
        inside = inside && (uint64_t)place[axis] < p->operand_dims[axis];
        *found = *found * p->operand_dims[axis] + (uint32_t)place[axis];
    }
    return inside;
}

typedef qx_indexed_windows qx_gather_windows_args, qx_scatter_windows_args;

/* The output is the list, and a column is one of its elements. Inputs: the operand and the indices.
 */
QX_INLINE void qx_gather_windows_routine(const qx_gather_windows_args *p, qx_span s)
{
    for (uint32_t i = s.first, at = 0; i < s.end; i++) {
        qx_locate_in_window(p, s.in[1], i, true, &at);
        qx_copy_run(s.out + (size_t)i * p->element_bytes, s.in[0] + (size_t)at * p->element_bytes,
                    p->element_bytes, 0);
    }
}

/* Combines the list's elements, in order, into an output that already holds the operand. The grid
 * is one cell, since any two may meet. Inputs: the list and the indices. */
QX_INLINE void qx_scatter_windows_routine(const qx_scatter_windows_args *p, qx_span s)
{
    for (uint32_t i = 0, at = 0; i < p->count; i++)
        if (qx_locate_in_window(p, s.in[1], i, false, &at))
            qx_combine_element(p->function, p->type, s.out, at, s.in[0], i);
}

/* The input has its padding written out. Strides are in its elements. */
typedef struct {
    uint32_t type, function, rank, taps;              /* `taps` is the elements in a window */
    uint32_t dims[QX_MAX_RANK], strides[QX_MAX_RANK]; /* of the output, and between its windows */
    uint32_t window[QX_MAX_RANK], tap_strides[QX_MAX_RANK];
} qx_reduce_window_args;

static inline uint32_t qx_strided_offset(uint32_t index, uint32_t rank, const uint32_t *dims,
                                         const uint32_t *strides)
{
    uint32_t offset = 0;
    for (uint32_t axis = rank; axis-- > 0; index /= dims[axis])
        offset += index % dims[axis] * strides[axis];
    return offset;
}

/* Combines each window's elements, in order, into an output that already has its first values. A
 * row runs along the output's last axis. */
QX_INLINE void qx_reduce_window_routine(const qx_reduce_window_args *p, qx_span s)
{
    uint32_t last = p->rank - 1, row = qx_strided_offset(s.row, last, p->dims, p->strides);
    for (uint32_t t = 0; t < p->taps; t++) {
        uint32_t tap = row + qx_strided_offset(t, p->rank, p->window, p->tap_strides);
        for (uint32_t i = s.first; i < s.end; i++)
            qx_combine_element(p->function, p->type, s.out, (size_t)s.row * p->dims[last] + i,
                               s.in[0], tap + i * p->strides[last]);
    }
}

#endif
