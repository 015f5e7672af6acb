/* Indices, loads and stores. Nothing here needs alignment or touches a byte beyond those asked for.
 * A driver defines ALIGNED if every access is complete and aligned to its size, to drop the tests.
 */
#include "portable/arguments.cl.h"

#ifndef ALIGNED
#define ALIGNED 0
#endif

/* A device may have as little as 256 bytes for all of a kernel's arguments. A kernel that could
 * need more declares its structs with LARGE_STRUCT, and starts with a LOAD_LARGE_STRUCT for each.
 */
#ifdef STRUCTS_IN_MEMORY
#define LARGE_STRUCT(type, name) constant type *name##_in_memory
#define LOAD_LARGE_STRUCT(type, name) type name = *name##_in_memory
#else
#define LARGE_STRUCT(type, name) type name
#define LOAD_LARGE_STRUCT(type, name)
#endif

/* A compiler for a CPU may vectorize a work-item's own loops, and Intel's then reorders the float
 * additions in them. No option or pragma for a whole program stops that, so such loops get one. */
#ifdef SCALAR_LOOPS
#define NOT_VECTORIZED _Pragma("clang loop vectorize(disable) interleave(disable)")
#else
#define NOT_VECTORIZED
#endif

/* The group's number in the whole launch. The runtime may cut a launch into slices by giving each a
 * global offset, which get_global_id() includes and get_group_id() does not. */
static inline uint group_number(void)
{
    return (uint)get_group_id(0) + (uint)get_global_offset(0) / (uint)get_local_size(0);
}

/* Ends a kernel whose loops can be long, and notes if the driver has stopped running loops to their
 * end (see opencl/loop_guard.h). The guard is NULL on most devices. */
static inline void check_loops(global qx_cl_loop_guard *guard)
{
    if (!guard)
        return;
    uint passes = 0;
    while (passes < guard->passes)
        passes++;
    if (passes != guard->passes)
        guard->cut_short = 1;
}

/* Divides *n, and gives the remainder. */
static inline uint split(uint *n, qx_cl_divisor by)
{
    uint dividend = *n;
    *n = (mul_hi(dividend, by.magic) + dividend) >> by.shift;
    return dividend - *n * by.value;
}

static inline bool fits_one_access(global const uchar *p, uint count, uint size)
{
    return ALIGNED || (count >= size && ((uintptr_t)p & (size - 1)) == 0);
}

/* The first min(count, 4) bytes, and zeros above them. */
static inline uint load_word(global const uchar *p, uint count)
{
    if (fits_one_access(p, count, 4))
        return *(global const uint *)p;
    uint word = 0;
#pragma unroll
    for (uint i = 0; i < 4; i++)
        if (i < count)
            word |= (uint)p[i] << 8 * i;
    return word;
}

static inline void store_word(global uchar *p, uint count, uint word)
{
    if (fits_one_access(p, count, 4)) {
        *(global uint *)p = word;
        return;
    }
#pragma unroll
    for (uint i = 0; i < 4; i++)
        if (i < count)
            p[i] = (uchar)(word >> 8 * i);
}

/* The first min(count, 16) bytes, and zeros above them. */
static inline uint4 load_vector(global const uchar *p, uint count)
{
    if (fits_one_access(p, count, 16))
        return *(global const uint4 *)p;
    return (uint4)(load_word(p, count), load_word(p + 4, sub_sat(count, 4u)),
                   load_word(p + 8, sub_sat(count, 8u)), load_word(p + 12, sub_sat(count, 12u)));
}

static inline void store_vector(global uchar *p, uint count, uint4 words)
{
    if (fits_one_access(p, count, 16)) {
        *(global uint4 *)p = words;
        return;
    }
    store_word(p, count, words.x);
    store_word(p + 4, sub_sat(count, 4u), words.y);
    store_word(p + 8, sub_sat(count, 8u), words.z);
    store_word(p + 12, sub_sat(count, 12u), words.w);
}

/* The low `size` bytes, 1 to 4, as a signed number. */
static inline int extend(uint word, uint size)
{
    return as_int(word << (32 - 8 * size)) >> (32 - 8 * size);
}

static inline int load_element(global const uchar *p, uint size, uint flip)
{
    uint word = size == 4 ? load_word(p, 4) : size == 2 ? p[0] | (uint)p[1] << 8 : p[0];
    return extend(word ^ flip, size);
}

static inline void store_element(global uchar *p, uint size, int value)
{
    if (size == 4) {
        store_word(p, 4, as_uint(value));
        return;
    }
    p[0] = (uchar)value;
    if (size == 2)
        p[1] = (uchar)(value >> 8);
}

static inline int4 unpack_bytes(uint word)
{
    return (int4)(extend(word, 1), extend(word >> 8, 1), extend(word >> 16, 1), as_int(word) >> 24);
}

static inline uint pack_bytes(int4 values)
{
    uint4 v = as_uint4(values);
    return (v.x & 0xFF) | (v.y & 0xFF) << 8 | (v.z & 0xFF) << 16 | v.w << 24;
}

/* Stores the first min(count, 4) values as consecutive elements of 1, 2 or 4 bytes. */
static inline void store_quad(global uchar *p, uint count, uint size, int4 values)
{
    uint4 v = as_uint4(values);
    uint bytes = min(count, 4u) * size;
    if (size == 1) {
        store_word(p, bytes, pack_bytes(values));
    } else if (size == 2) {
        store_word(p, bytes, (v.x & 0xFFFF) | v.y << 16);
        store_word(p + 4, sub_sat(bytes, 4u), (v.z & 0xFFFF) | v.w << 16);
    } else {
        store_vector(p, bytes, v);
    }
}

static inline int wrapping_add(int a, int b)
{
    return as_int(as_uint(a) + as_uint(b));
}

static inline int wrapping_sub(int a, int b)
{
    return as_int(as_uint(a) - as_uint(b));
}

static inline int wrapping_mul(int a, int b)
{
    return as_int(as_uint(a) * as_uint(b));
}

static inline int wrapping_shift(int a, int left)
{
    return as_int(as_uint(a) << left);
}
