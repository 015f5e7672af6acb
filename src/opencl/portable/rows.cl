/* What softmax.cl and norm.cl share. Neighbouring work-items share a row, and each
 * writes only the elements that it read. */
#include "portable/access.cl"

/* This work-item's part of a row: elements first, first + step, ... below end. */
typedef struct {
    long row; /* the index of the row's first element */
    uint first, step, end;
} portion;

static inline portion portion_of(qx_cl_rows rows)
{
    uint id = get_global_id(0), row = id >> rows.portion_bits, step = 1u << rows.portion_bits;
    portion s = {(long)row * rows.length, id & (step - 1), step,
                 row < rows.count ? rows.length : 0};
    return s;
}

/* Gives every work-item the parts of all that share its row. Each call needs its own array. */
static inline local const long *share(local long *parts, portion s, long part)
{
    parts[get_local_id(0)] = part;
    barrier(CLK_LOCAL_MEM_FENCE);
    return parts + get_local_id(0) - s.first;
}

static inline long total(local const long *parts, portion s)
{
    long sum = 0;
    for (uint i = 0; i < s.step; i++)
        sum += parts[i];
    return sum;
}
