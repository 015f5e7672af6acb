/* Facts about element types and tensor descriptions. */
#ifndef QX_BASE_TENSOR_H
#define QX_BASE_TENSOR_H

#include "base/error.h"
#include "base/memory.h"
#include "qexact/fixedpoint.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#define QX_LAST_TYPE QX_INT2

/* A set of types is the union of these bits. */
#define QX_TYPE_BIT(type) (1u << (type))
#define QX_8_BIT (QX_TYPE_BIT(QX_INT8) | QX_TYPE_BIT(QX_UINT8))
#define QX_8_OR_16_BIT (QX_8_BIT | QX_TYPE_BIT(QX_INT16))
#define QX_PACKED_TYPES (QX_TYPE_BIT(QX_INT2) | QX_TYPE_BIT(QX_INT4)) /* several to a byte */
#define QX_SIGNED_WEIGHTS (QX_PACKED_TYPES | QX_TYPE_BIT(QX_INT8))

static inline bool qx_type_in(qx_type type, unsigned set)
{
    return (unsigned)type <= QX_LAST_TYPE && (set & QX_TYPE_BIT(type));
}

static inline size_t qx_type_bits(qx_type type)
{
    return type == QX_INT2 ? 2 : type == QX_INT4 ? 4 : CHAR_BIT * qx_type_size(type);
}

/* The functions from here to qx_store() take int8, uint8, int16 or int32. */
static inline int32_t qx_type_min(qx_type type)
{
    return type == QX_INT8    ? INT8_MIN
           : type == QX_UINT8 ? 0
           : type == QX_INT16 ? INT16_MIN
                              : INT32_MIN;
}

static inline int32_t qx_type_max(qx_type type)
{
    return type == QX_UINT8 ? UINT8_MAX : -(qx_type_min(type) + 1);
}

/* The stored value that is `steps` from the zero point, with ties away from zero, saturated. */
static inline int32_t qx_quantize_steps(float steps, int32_t zero_point, qx_type type)
{
    int64_t rounded = (int64_t)fmaxf(-0x1p40F, fminf(roundf(steps), 0x1p40F));
    return qx_clamp(zero_point + rounded, qx_type_min(type), qx_type_max(type));
}

/* Element i of an array at any alignment. */
static inline int32_t qx_load(const void *data, size_t i, qx_type type)
{
    if (type == QX_INT8)
        return ((const int8_t *)data)[i];
    if (type == QX_UINT8)
        return ((const uint8_t *)data)[i];
    if (type == QX_INT16) {
        int16_t half;
        memcpy(&half, (const char *)data + 2 * i, 2);
        return half;
    }
    int32_t word;
    memcpy(&word, (const char *)data + 4 * i, 4);
    return word;
}

static inline void qx_store(void *data, size_t i, qx_type type, int32_t value)
{
    int16_t half = (int16_t)value;
    if (type == QX_INT32)
        memcpy((char *)data + 4 * i, &value, 4);
    else if (type == QX_INT16)
        memcpy((char *)data + 2 * i, &half, 2);
    else
        ((uint8_t *)data)[i] = (uint8_t)value;
}

bool qx_shape_equal(const qx_shape *a, const qx_shape *b);

/* Checks that the rank and the size are within the library's limits. */
qx_status qx_shape_check(const qx_shape *shape, qx_message *why);

/* Checks the type, the shape, the extent and the axis of any per-channel scales. */
qx_status qx_tensor_check(const qx_tensor *tensor, qx_message *why);

/* The distance in elements along an axis, whether or not the description spells it out. */
size_t qx_tensor_stride(const qx_tensor *tensor, size_t axis);

bool qx_tensor_is_dense(const qx_tensor *tensor);

/* Whether two ranges of memory share a byte. */
static inline bool qx_overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes)
{
    uintptr_t x = (uintptr_t)a, y = (uintptr_t)b;
    return a_bytes && b_bytes && (x <= y ? y - x < a_bytes : x - y < b_bytes);
}

#endif
