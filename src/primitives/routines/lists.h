/* Lists whose length a run decides. Each has room for its longest, and an int32 for its length. */
#ifndef QX_PRIMITIVES_ROUTINES_LISTS_H
#define QX_PRIMITIVES_ROUTINES_LISTS_H

#include "primitives/routines/gather.h"

/* Has one span. Lists the coordinates of those of `count` bools that are true, as `rank` int64
 * each. The length follows the room for them all. */
typedef struct {
    uint32_t count, rank, dims[QX_MAX_RANK];
} qx_find_true_args;

QX_INLINE void qx_find_true_routine(const qx_find_true_args *p, qx_span s)
{
    size_t found = 0;
    for (uint32_t i = 0; i < p->count; i++) {
        if (!s.in[0][i])
            continue;
        for (uint32_t axis = p->rank, rest = i; axis-- > 0; rest /= p->dims[axis])
            QX_ELEMENT(int64_t, s.out, found * p->rank + axis) = rest % p->dims[axis];
        found++;
    }
    QX_ELEMENT(uint32_t, s.out, (size_t)p->count * p->rank * 2) = (uint32_t)found;
}

/* Has one span. Finds the distinct values among `count`, by a hash table with linear probing. The
 * output's int32 are: for each element, the number of its value; for each such number, the first
 * element that has it; the length of the latter; and `slots` for the table. */
typedef struct {
    uint32_t count, type;
    uint32_t slots; /* a power of two, at least twice the count */
} qx_find_unique_args;

/* Equal elements have equal keys: both zeros of float32 give 0. */
QX_INLINE int64_t qx_unique_key(qx_in data, size_t i, uint32_t type)
{
    if (type != QX_FLOAT32)
        return qx_get_wide(data, i, type);
    uint32_t bits = QX_ELEMENT(uint32_t, data, i);
    return bits << 1 ? bits : 0;
}

QX_INLINE void qx_find_unique_routine(const qx_find_unique_args *p, qx_span s)
{
    const uint64_t golden_ratio = 0x9E3779B97F4A7C15U; /* spreads keys over the high bits */
    size_t count = p->count, found = 0;
    qx_out firsts = s.out + count * sizeof(int32_t);
    qx_out table = firsts + (count + 1) * sizeof(int32_t); /* an element's index, or -1 */
    for (size_t slot = 0; slot < p->slots; slot++)
        QX_ELEMENT(int32_t, table, slot) = -1;
    for (size_t i = 0; i < count; i++) {
        int64_t key = qx_unique_key(s.in[0], i, p->type);
        size_t slot = (size_t)qx_high_product((uint64_t)key * golden_ratio, p->slots);
        int32_t first = QX_ELEMENT(int32_t, table, slot);
        while (first >= 0 && qx_unique_key(s.in[0], (size_t)first, p->type) != key) {
            slot = (slot + 1) & (p->slots - 1);
            first = QX_ELEMENT(int32_t, table, slot);
        }
        if (first < 0)
            QX_ELEMENT(int32_t, table, slot) = QX_ELEMENT(int32_t, firsts, found) = (int32_t)i;
        QX_ELEMENT(int32_t, s.out, i) =
            first < 0 ? (int32_t)found++ : QX_ELEMENT(int32_t, s.out, first);
    }
    for (size_t i = found; i < count; i++)
        QX_ELEMENT(int32_t, firsts, i) = 0;
    QX_ELEMENT(int32_t, firsts, count) = (int32_t)found;
}

/* Has one row, of bytes. Copies as many entries as the second input says, and zeroes the rest. */
typedef struct {
    uint32_t entry_bytes;
} qx_clear_tail_args;

QX_INLINE void qx_clear_tail_routine(const qx_clear_tail_args *p, qx_span s)
{
    size_t used = (size_t)QX_ELEMENT(uint32_t, s.in[1], 0) * p->entry_bytes;
    size_t split = used < s.first ? s.first : used < s.end ? used : s.end;
    qx_copy_run(s.out + s.first, s.in[0] + s.first, split - s.first, 0);
    for (size_t i = split; i < s.end; i++)
        s.out[i] = 0;
}

#endif
