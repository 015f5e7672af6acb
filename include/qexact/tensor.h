/* Descriptions of tensors. These structs are plain values, and their layout is final. */
#ifndef QEXACT_TENSOR_H
#define QEXACT_TENSOR_H

#include "qexact/status.h"

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define QX_MAX_RANK 8

/* Element types. A graph can hold any of them; each operator says which it computes with. */
typedef enum {
    QX_NO_TYPE = 0, /* marks an optional tensor that is absent */
    QX_INT8 = 1,
    QX_UINT8 = 2,
    QX_INT16 = 3,
    QX_INT32 = 4,
    QX_INT64 = 5,
    QX_FLOAT32 = 6,
    QX_BOOL = 7,
    QX_INT4 = 8, /* two to a byte, low half first */
    QX_UINT16 = 9,
    QX_UINT32 = 10,
    QX_UINT64 = 11,
    QX_FLOAT16 = 12,
    QX_FLOAT64 = 13,
    QX_OPAQUE = 14,    /* strings, resources and the like: has no bytes */
    QX_COMPLEX64 = 15, /* two float32: the real part, then the imaginary one */
    QX_INT2 = 16       /* four to a byte, lowest bits first */
} qx_type;

typedef struct {
    size_t rank; /* 0 for a scalar */
    size_t dims[QX_MAX_RANK];
} qx_shape;

/* A stored value q means scale * (q - zero_point). Zero points are given as a model stores them,
 * never negated. A tensor with scale 0 and no channel_scales is not quantized. */
typedef struct {
    qx_type type;
    qx_shape shape;
    float scale;
    int32_t zero_point;

    /* Per-channel quantization, when channel_scales is not NULL: one value for each index along
     * channel_axis, in place of `scale`. Without channel_zero_points all use `zero_point`. */
    const float *channel_scales;
    const int32_t *channel_zero_points;
    size_t channel_axis;

    /* Elements between neighbours along each axis. All zero means dense, last axis fastest.
     * Tensors of graphs and sessions are always dense. */
    size_t strides[QX_MAX_RANK];
} qx_tensor;

typedef enum {
    QX_PADDING_VALID = 0, /* none: windows stay inside the input */
    QX_PADDING_SAME = 1   /* output size = ceil(input size / stride); any odd unit goes last */
} qx_padding;

typedef enum {
    QX_ACTIVATION_NONE = 0,
    QX_ACTIVATION_RELU = 1,
    QX_ACTIVATION_RELU_N1_TO_1 = 2,
    QX_ACTIVATION_RELU6 = 3
} qx_activation;

/* NumPy's name for a type, such as "int8". Never NULL. */
QX_API const char *qx_type_name(qx_type type);

/* Bytes in one element; 0 for QX_NO_TYPE, QX_INT2, QX_INT4 and QX_OPAQUE. */
QX_API size_t qx_type_size(qx_type type);

/* The product of the dimensions, or SIZE_MAX if it does not fit or the rank is too high. */
QX_API size_t qx_shape_elements(const qx_shape *shape);

/* Bytes from the start of a tensor's first element to the end of its last, or SIZE_MAX if that
 * does not fit. */
QX_API size_t qx_tensor_bytes(const qx_tensor *tensor);

#ifdef __cplusplus
}
#endif
#endif
