/* What pooling and reductions share. */
#include "portable/stage.cl"

/* The mean of stored bytes, with ties away from zero, from the sum of the flipped ones. */
static inline int4 average(uint4 sum, uint count, uint flip)
{
    int4 stored = as_int4(sum + count * (flip & 0x80));
    uint4 size = (abs(stored) + count / 2) / count;
    return as_int4(select(size, -size, stored < 0));
}
