/* Packing the weights of a convolution, in the common subset of C and OpenCL C: the host does it
 * once for constants, and the device in every run for weights or a bias that change.
 *
 * A packed matrix is words + 1 rows of `pitch` words, with a column for each output channel. A word
 * holds four consecutive int8 weights of one tap, and zeros beyond the tap's depth. For a depthwise
 * convolution it is one weight, less its zero point. The last row is where each accumulator starts:
 *
 *   bias - in_zero * sum of (weight - weight_zero)
 *
 * so kernels multiply the stored inputs, and read padding as in_zero.
 *
 * int4 weights, unless they are depthwise, take half as many rows: word 2i is in the low nibbles of
 * row i, and word 2i + 1 in the high ones. They are constant, so only the host packs them. */
#ifndef QX_OPENCL_PORTABLE_WEIGHTS_CL_H
#define QX_OPENCL_PORTABLE_WEIGHTS_CL_H

#include "qexact/fixedpoint.h"

#ifdef __OPENCL_VERSION__
#define QX_CL_GLOBAL global
#else
#define QX_CL_GLOBAL
#endif

typedef struct {
    int64_t batch, channel, element; /* strides of the weights as they are given */
    uint32_t matrices, groups, cols, pitch;
    uint32_t taps, depth, tap_words, words;
    uint32_t rows; /* of weights, in a packed matrix */
    uint32_t nibbles, depthwise, flip;
    int32_t in_zero, weight_zero;
} qx_cl_packing;

static inline int64_t qx_cl_packed_index(qx_cl_packing p, uint32_t matrix, uint32_t k, uint32_t col)
{
    return ((int64_t)matrix * (p.rows + 1) + k) * p.pitch + col;
}

static inline int32_t qx_cl_signed_byte(uint32_t word)
{
    return (int32_t)((word & 0xFF) ^ 0x80) - 0x80;
}

/* The four int8 weights whose low nibbles are those of a word's bytes. */
#define QX_CL_WIDEN_NIBBLES(word)                                                                  \
    (((((word)&0x0F0F0F0Fu) ^ 0x08080808u) + 0x78787878u) ^ 0x80808080u)

/* Word k of a column. */
static inline uint32_t qx_cl_weight_word(qx_cl_packing p, QX_CL_GLOBAL const unsigned char *weights,
                                         uint32_t matrix, uint32_t k, uint32_t col)
{
    if (col >= p.cols)
        return 0;
    uint32_t first = k % p.tap_words * 4, word = 0;
    int64_t at = matrix / p.groups * p.batch + (matrix % p.groups * p.cols + col) * p.channel +
                 ((int64_t)(k / p.tap_words) * p.depth + first) * p.element;
    for (uint32_t i = 0; i < 4 && first + i < p.depth; i++, at += p.element) {
        uint32_t stored = p.nibbles ? (uint32_t)weights[at >> 1] >> (at & 1) * 4 : weights[at];
        word |= ((stored ^ p.flip) & 0xFF) << 8 * i;
    }
    word = p.nibbles ? QX_CL_WIDEN_NIBBLES(word) : word;
    return p.depthwise ? (uint32_t)(qx_cl_signed_byte(word) - p.weight_zero) : word;
}

/* The last word of a column, once the others are packed. `bias` may be NULL. */
static inline uint32_t qx_cl_start_word(qx_cl_packing p, QX_CL_GLOBAL const uint32_t *packed,
                                        QX_CL_GLOBAL const unsigned char *bias, uint32_t matrix,
                                        uint32_t col)
{
    uint32_t sum = p.depthwise ? 0 : 0 - p.taps * p.depth * (uint32_t)p.weight_zero, start = 0;
    uint32_t halved = p.nibbles && !p.depthwise;
    for (uint32_t k = 0; p.in_zero && k < p.words; k++) {
        uint32_t word = packed[qx_cl_packed_index(p, matrix, halved ? k / 2 : k, col)];
        word = halved ? QX_CL_WIDEN_NIBBLES(word >> k % 2 * 4) : word;
        sum += p.depthwise
                   ? word
                   : (uint32_t)(qx_cl_signed_byte(word) + qx_cl_signed_byte(word >> 8) +
                                qx_cl_signed_byte(word >> 16) + qx_cl_signed_byte(word >> 24));
    }
    for (uint32_t i = 0; bias && col < p.cols && i < 4; i++)
        start |= (uint32_t)bias[(int64_t)(matrix % p.groups * p.cols + col) * 4 + i] << 8 * i;
    return start - (uint32_t)p.in_zero * sum;
}

#endif
