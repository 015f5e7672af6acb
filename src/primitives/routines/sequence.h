/* Operations along one axis: running sums, and reversing the start of each sequence. */
#ifndef QX_PRIMITIVES_ROUTINES_SEQUENCE_H
#define QX_PRIMITIVES_ROUTINES_SEQUENCE_H

#include "primitives/routines/float_math.h"
#include "primitives/routines/gather.h"

/* The input and the output are [rows][length][cols], of int32, int64 or float32. Integers wrap. */
typedef struct {
    uint32_t length, cols, type, exclusive, reverse;
} qx_running_sum_args;

/* Each sum is the one before it in the output, plus one element. */
QX_INLINE void qx_running_sum_routine(const qx_running_sum_args *p, qx_span s)
{
    size_t start = (size_t)s.row * p->length * p->cols, before = 0;
    for (size_t n = 0; n < p->length; n++) {
        size_t here = start + (p->reverse ? p->length - 1 - n : n) * p->cols;
        size_t term = p->exclusive ? before : here;
        bool has_term = n || !p->exclusive;
        if (p->type == QX_FLOAT32) {
            for (size_t i = s.first; i < s.end; i++)
                qx_put_float(s.out, here + i,
                             qx_add(n ? qx_get_float(s.out, before + i) : 0.0F,
                                    has_term ? qx_get_float(s.in[0], term + i) : 0.0F));
        } else {
            for (size_t i = s.first; i < s.end; i++) {
                uint64_t sum = n ? (uint64_t)qx_get_wide(s.out, before + i, p->type) : 0;
                sum += has_term ? (uint64_t)qx_get_wide(s.in[0], term + i, p->type) : 0;
                qx_put_wide(s.out, here + i, p->type, (int64_t)sum);
            }
        }
        before = here;
    }
}

/* The grid is runs by bytes. Along an axis, run r has the index r / stride % size. The second input
 * has a length for each index of the batch axis; one that is out of range reverses nothing. */
typedef struct {
    uint32_t bytes, index_type;
    uint32_t batch_size, batch_stride, sequence_size, sequence_stride;
} qx_reverse_sequence_args;

QX_INLINE void qx_reverse_sequence_routine(const qx_reverse_sequence_args *p, qx_span s)
{
    int64_t place = s.row / p->sequence_stride % p->sequence_size, from = s.row;
    int64_t length = qx_get_wide(s.in[1], s.row / p->batch_stride % p->batch_size, p->index_type);
    if (place < length && length <= p->sequence_size)
        from += (length - 1 - 2 * place) * p->sequence_stride;
    qx_copy_run(s.out + (size_t)s.row * p->bytes + s.first,
                s.in[0] + (size_t)from * p->bytes + s.first, s.end - s.first, 0);
}

#endif
