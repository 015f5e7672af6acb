/* Primitives: everything that a back end must be able to compute.
 *
 * A primitive is a plain description with every multiplier and table already worked out, so a back
 * end knows nothing of operators, scales or file formats. Its operands are the output, then the
 * inputs in the order given here. Strides are in elements. Sums wrap modulo 2^32. No primitive has
 * an empty output. Sections are those of docs/arithmetic.md. */
#ifndef QX_PRIMITIVES_PRIMITIVE_H
#define QX_PRIMITIVES_PRIMITIVE_H

#include "base/tensor.h"
#include "qexact/fixedpoint.h"

#define QX_MAX_OPERANDS 6

/* How a 32-bit sum v becomes t (section 2.2). Rounding is data: a new rule is a new kind. */
typedef enum {
    QX_SCALE_NONE,   /* t = v + offset */
    QX_SCALE_DOUBLE, /* t = M2(v, multiplier) + offset */
} qx_scaling;

/* The output stage: t clamped to [min, max], a range within `type`. */
typedef struct {
    qx_scaling scaling;
    qx_type type;                     /* int8, uint8, int16 or int32 */
    qx_multiplier multiplier;         /* for all channels, unless ... */
    const qx_multiplier *per_channel; /* ... this is not NULL */
    int32_t offset, min, max;
} qx_stage;

/* A window sliding along one axis: tap t of output o is input o * stride + t * dilation - pad. */
typedef struct {
    size_t in, out, taps, stride, dilation, pad;
} qx_axis;

/* Where pixel [n][y][x] of an image starts. Its channels follow one another. */
typedef struct {
    size_t batch, row, pixel;
} qx_image_strides;

/* The one matrix product: convolutions, depthwise ones, dense layers and GEMM. Inputs: image,
 * weights, and optionally an int32 bias. With g = j / (channels / groups):
 *
 *   out[n][oy][ox][j] = stage(bias[j] + sum over taps ty, tx inside the image, and c < depth, of
 *       (image[n][y][x][g * depth + c] - in_zero) *
 *       (weights[n * batch + j * channel + ((ty * x.taps + tx) * depth + c) * element] -
 * weight_zero))
 */
typedef struct {
    size_t batch, groups, depth, channels;
    qx_axis y, x;
    qx_type in_type, weight_type; /* int8 or uint8 */
    int32_t in_zero, weight_zero; /* within their types */
    qx_image_strides in, out;
    struct {
        size_t batch, channel, element;
    } weights;
    bool has_bias;
    qx_stage stage;
} qx_conv;

/* The largest, or the mean with ties away from zero, of the taps inside the image, clamped. Every
 * window has such a tap, and dilation 1. The image and the output are 8-bit, and of one type. */
typedef struct {
    bool average;
    size_t batch, channels;
    qx_axis y, x;
    qx_type type;
    qx_image_strides in, out;
    int32_t min, max;
} qx_pooling;

/* out[i][k] = stage(start + sum over j < length of in[i][j][k]), for an 8-bit input. Both are
 * dense, and the stage has one multiplier. */
typedef struct {
    size_t outer, length, inner;
    qx_type type;
    int32_t start;
    qx_stage stage;
} qx_reduce;

/* Softmax of dense 8-bit rows (section 4.1). exps[d] is E for a value d below its row's maximum. */
typedef struct {
    size_t rows, length;
    qx_type in_type, out_type;
    const int32_t *exps;
} qx_softmax;

/* A loop nest over the elements of an output and up to two inputs. A stride of 0 broadcasts. The
 * rank is at least 1, and no axis could be dropped or merged with the next. */
typedef struct {
    size_t rank;
    size_t dims[QX_MAX_RANK];
    ptrdiff_t strides[3][QX_MAX_RANK];
} qx_walk;

/* Brings a loop nest to that form. */
void qx_walk_simplify(qx_walk *walk);

/* y = stage(M2((a - zero[0]) << shift, scale[0]) + M2((b - zero[1]) << shift, scale[1])), with
 * scales below 1 (section 3.2). The inputs have the stage's type, and it has one multiplier. */
typedef struct {
    int32_t zero[2], shift;
    qx_multiplier scale[2];
    qx_stage stage;
} qx_binary;

typedef struct {
    float scale;
    int32_t zero;
} qx_affine;

typedef enum {
    QX_MAP_COPY,       /* y = a, for any type */
    QX_MAP_LOOKUP,     /* y = table[a as an unsigned byte], for 8-bit types */
    QX_MAP_REQUANTIZE, /* y = stage(a - zero[0]), with `binary` */
    QX_MAP_QUANTIZE, /* from float32 (section 6.4), with `affine` or else a second input of them */
    QX_MAP_DEQUANTIZE, /* to float32, likewise */
    QX_MAP_ADD,        /* see qx_binary */
    QX_MAP_KINDS
} qx_map_kind;

/* An elementwise function. The output may be an input, if their strides are the same. */
typedef struct {
    qx_map_kind kind;
    qx_type in_type, out_type;
    qx_walk walk;
    const uint8_t *table;
    qx_affine affine; /* scale 0 if there is one for each element */
    qx_binary binary;
} qx_map;

/* Bytes in an element of each of a map's operands; 0 for an input that it does not have. */
size_t qx_map_element_size(const qx_map *map, size_t operand);

typedef enum {
    QX_PRIMITIVE_CONV,
    QX_PRIMITIVE_POOLING,
    QX_PRIMITIVE_REDUCE,
    QX_PRIMITIVE_SOFTMAX,
    QX_PRIMITIVE_MAP,
    QX_PRIMITIVE_KINDS
} qx_primitive_kind;

typedef struct {
    qx_primitive_kind kind;
    union {
        qx_conv conv;
        qx_pooling pooling;
        qx_reduce reduce;
        qx_softmax softmax;
        qx_map map;
    };
} qx_primitive;

#endif
