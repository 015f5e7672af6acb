/* A routine is a function that is written once, in the common subset of C and OpenCL C, and that
 * every back end compiles. It serves an operator that needs no kernel tuned for each machine.
 *
 *   typedef struct { uint32_t length; } qx_NAME_args;
 *   QX_INLINE void qx_NAME_routine(const qx_NAME_args *p, qx_span s)
 *
 * It computes one span of a grid of rows and columns, whose meaning is its own affair. Spans run in
 * any order and at once, so each writes only its own part of the output. The arguments hold only
 * numbers of 32 or 64 bits, arrays and structs of them, and at most QX_ROUTINE_ARGS bytes. They
 * have no hidden padding and no array of arrays, whose sizes some OpenCL drivers get wrong. Tables
 * are operands. Floats are computed by the functions of float32.h alone. A device sees no double,
 * and there is no recursion and no call to the C library. all.h lists the routines. */
#ifndef QX_PRIMITIVES_ROUTINES_ROUTINE_H
#define QX_PRIMITIVES_ROUTINES_ROUTINE_H

#include "qexact/fixedpoint.h"

#ifdef __OPENCL_VERSION__
typedef char int8_t;
typedef uchar uint8_t;
typedef short int16_t;
typedef ushort uint16_t;
typedef ulong uint64_t;
#define INT16_MAX SHRT_MAX
#define INT16_MIN SHRT_MIN
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define INT64_MAX LONG_MAX
#define INT64_MIN LONG_MIN
enum { QX_INT8 = 1, QX_UINT8, QX_INT16, QX_INT32, QX_INT64, QX_FLOAT32, QX_BOOL };
#define QX_MAX_RANK 8
#define QX_GLOBAL global
#else
#include "base/tensor.h"
#define QX_GLOBAL
#endif

/* A vector level inlines everything, so a call with a constant type or stride becomes a loop of its
 * own there. The portable level keeps one small copy. */
#ifdef QX_VECTOR_ROUTINES
#define QX_INLINE static inline __attribute__((always_inline))
#else
#define QX_INLINE static inline
#endif

/* For a function that is large, or too seldom run to be worth copying. */
#ifdef __OPENCL_VERSION__
#define QX_COMPACT static inline
#else
#define QX_COMPACT static __attribute__((noinline, unused))
#endif

#define QX_ROUTINE_ARGS 512

typedef QX_GLOBAL uint8_t *qx_out;
typedef QX_GLOBAL const uint8_t *qx_in;

/* Columns [first, end) of a row. An absent input is not to be read. */
typedef struct {
    qx_out out;
    qx_in in[5];
    uint32_t row, first, end;
} qx_span;

/* Element i of an array: at any alignment on a CPU, and aligned to its size on a device. There a
 * batch's copies of a buffer lie end to end, so its size must be a multiple of its widest type. */
#ifdef __OPENCL_VERSION__
#define QX_ELEMENT(type, data, i) (((global type *)(data))[i])
#else
#define QX_ELEMENT(type, data, i) (((qx_loose_##type *)(data))[i])
typedef int8_t qx_loose_int8_t;
typedef uint8_t qx_loose_uint8_t;
typedef int16_t qx_loose_int16_t __attribute__((aligned(1), may_alias));
typedef uint16_t qx_loose_uint16_t __attribute__((aligned(1), may_alias));
typedef int32_t qx_loose_int32_t __attribute__((aligned(1), may_alias));
typedef uint32_t qx_loose_uint32_t __attribute__((aligned(1), may_alias));
typedef int64_t qx_loose_int64_t __attribute__((aligned(1), may_alias));
typedef uint64_t qx_loose_uint64_t __attribute__((aligned(1), may_alias));
typedef float qx_loose_float __attribute__((aligned(1), may_alias));
#endif

/* These two take int8, uint8, bool, int16 or int32. */
QX_INLINE int32_t qx_get(qx_in data, size_t i, uint32_t type)
{
    return type == QX_INT8    ? QX_ELEMENT(int8_t, data, i)
           : type == QX_INT16 ? QX_ELEMENT(int16_t, data, i)
           : type == QX_INT32 ? QX_ELEMENT(int32_t, data, i)
                              : data[i];
}

QX_INLINE void qx_put(qx_out data, size_t i, uint32_t type, int32_t value)
{
    if (type == QX_INT32)
        QX_ELEMENT(int32_t, data, i) = value;
    else if (type == QX_INT16)
        QX_ELEMENT(int16_t, data, i) = (int16_t)value;
    else
        data[i] = (uint8_t)value;
}

/* These take int64 too. */
QX_INLINE int64_t qx_get_wide(qx_in data, size_t i, uint32_t type)
{
    return type == QX_INT64 ? QX_ELEMENT(int64_t, data, i) : qx_get(data, i, type);
}

QX_INLINE void qx_put_wide(qx_out data, size_t i, uint32_t type, int64_t value)
{
    if (type == QX_INT64)
        QX_ELEMENT(int64_t, data, i) = value;
    else
        qx_put(data, i, type, qx_wrap(value));
}

/* For x other than 0. */
QX_INLINE int32_t qx_leading_zeros(uint64_t x)
{
#ifdef __OPENCL_VERSION__
    return (int32_t)clz(x);
#else
    return __builtin_clzll(x);
#endif
}

/* The top half of a 128-bit product. */
static inline uint64_t qx_high_product(uint64_t a, uint64_t b)
{
    uint64_t a0 = (uint32_t)a, b0 = (uint32_t)b, cross = (a >> 32) * b0 + (a0 * b0 >> 32);
    return (a >> 32) * (b >> 32) + (cross >> 32) + ((a0 * (b >> 32) + (uint32_t)cross) >> 32);
}

#endif
