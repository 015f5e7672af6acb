/* Bilinear resizing of rows of `length` elements. Each input row comes as a pair: the left
 * neighbours of an output row's elements, then the right ones.
 *
 * Exact sums are separable, so `resize_across` weights each pair once, and `resize_down` weights
 * two of its results. They work on unsigned values, with a signed type's top bit flipped. Binary32
 * sums are not separable, and `resize_down` makes them from pairs of floats. */
#ifndef QX_PRIMITIVES_ROUTINES_RESIZE_H
#define QX_PRIMITIVES_ROUTINES_RESIZE_H

#include "primitives/routines/float_math.h"

#define QX_RESIZE_BITS 10

typedef enum {
    QX_RESIZE_16, /* 8-bit values, and x_bits + y_bits = 8 */
    QX_RESIZE_32, /* 8-bit values, and both QX_RESIZE_BITS */
    QX_RESIZE_64, /* int16 values, likewise */
    QX_RESIZE_FLOAT
} qx_resize_arithmetic;

typedef struct {
    uint32_t type, arithmetic, length, in_height, out_height;
    uint32_t x_bits, y_bits; /* the binary places of integer weights */

    /* The top bit for int8, or 0. Given the test of the type instead, LLVM 15 aborts on AVX-512. */
    uint32_t flip;
} qx_resize_args;

typedef qx_resize_args qx_resize_across_args, qx_resize_down_args;

/* Inputs: the pairs, and the right neighbours' weights. */
QX_INLINE void qx_resize_across_routine(const qx_resize_across_args *p, qx_span s)
{
    size_t n = p->length, row = s.row;
    uint16_t one = (uint16_t)(1 << p->x_bits);
    uint8_t flip = (uint8_t)p->flip;
    qx_in pair = s.in[0] + row * n * (p->arithmetic == QX_RESIZE_64 ? 4 : 2), weights = s.in[1];
    qx_out out = s.out + row * n * (p->arithmetic == QX_RESIZE_16 ? 2 : 4);
    if (p->arithmetic == QX_RESIZE_16) {
        for (size_t i = s.first; i < s.end; i++) {
            uint16_t w = QX_ELEMENT(uint16_t, weights, i);
            uint8_t left = pair[i] ^ flip, right = pair[n + i] ^ flip;
            QX_ELEMENT(uint16_t, out, i) = (uint16_t)(left * (one - w) + right * w);
        }
    } else if (p->arithmetic == QX_RESIZE_32) {
        for (size_t i = s.first; i < s.end; i++) {
            uint8_t left = pair[i] ^ flip, right = pair[n + i] ^ flip;
            QX_ELEMENT(int32_t, out, i) =
                (left << QX_RESIZE_BITS) + (right - left) * QX_ELEMENT(int16_t, weights, i);
        }
    } else {
        for (size_t i = s.first; i < s.end; i++) {
            int32_t left = QX_ELEMENT(int16_t, pair, i), right = QX_ELEMENT(int16_t, pair, n + i);
            QX_ELEMENT(int32_t, out, i) = ((left + 0x8000) << QX_RESIZE_BITS) +
                                          (right - left) * QX_ELEMENT(int16_t, weights, i);
        }
    }
}

/* Ties go away from zero: down, in a sum below that of the flipped zeros. */
QX_INLINE void qx_blend_integers(const qx_resize_args *p, qx_span s, qx_in top, qx_in bottom,
                                 uint32_t weight)
{
    uint32_t rest = (1U << p->y_bits) - weight;
    uint8_t flip = (uint8_t)p->flip;
    if (p->arithmetic == QX_RESIZE_16) {
        uint16_t zero = (uint16_t)(flip << 8), a = (uint16_t)rest, b = (uint16_t)weight;
        for (size_t i = s.first; i < s.end; i++) {
            uint16_t sum =
                (uint16_t)(QX_ELEMENT(uint16_t, top, i) * a + QX_ELEMENT(uint16_t, bottom, i) * b);
            s.out[i] = (uint8_t)((uint16_t)(sum + 127 + (sum >= zero)) >> 8) ^ flip;
        }
    } else if (p->arithmetic == QX_RESIZE_32) {
        int32_t zero = flip << 20;
        for (size_t i = s.first; i < s.end; i++) {
            int32_t sum = (int32_t)(QX_ELEMENT(uint32_t, top, i) * rest +
                                    QX_ELEMENT(uint32_t, bottom, i) * weight);
            s.out[i] = (uint8_t)((sum + (1 << 19) - (sum < zero)) >> 20) ^ flip;
        }
    } else {
        for (size_t i = s.first; i < s.end; i++) {
            uint64_t sum = (uint64_t)QX_ELEMENT(uint32_t, top, i) * rest +
                           (uint64_t)QX_ELEMENT(uint32_t, bottom, i) * weight;
            QX_ELEMENT(uint16_t, s.out, i) =
                (uint16_t)((sum + 0x7FFFF + (sum >> 35)) >> 20) ^ 0x8000;
        }
    }
}

QX_INLINE void qx_blend_floats(qx_span s, qx_in top, qx_in bottom, size_t n, float a, bool bytes)
{
    for (size_t i = s.first; i < s.end; i++) {
        float b = qx_get_float(s.in[2], i), up = qx_sub(1.0F, a), left = qx_sub(1.0F, b);
        float sum = qx_mul(qx_mul(qx_get_float(top, i), up), left);
        sum = qx_add(sum, qx_mul(qx_mul(qx_get_float(bottom, i), a), left));
        sum = qx_add(sum, qx_mul(qx_mul(qx_get_float(top, n + i), up), b));
        sum = qx_add(sum, qx_mul(qx_mul(qx_get_float(bottom, n + i), a), b));
        if (bytes)
            s.out[i] = (uint8_t)qx_truncate(qx_add(sum, 0.5F));
        else
            qx_put_float(s.out, i, qx_add(sum, 0.0F)); /* never -0 */
    }
}

/* Inputs: the rows from resize_across, or the pairs; for each output row, the rows above and below
 * it and the latter's weight; and the right neighbours' weights. */
QX_INLINE void qx_resize_down_routine(const qx_resize_down_args *p, qx_span s)
{
    size_t n = p->length, size = p->type == QX_FLOAT32 ? 4 : p->type == QX_INT16 ? 2 : 1;
    bool is_float = p->arithmetic == QX_RESIZE_FLOAT;
    size_t row_bytes = n * (is_float ? 8 : p->arithmetic == QX_RESIZE_16 ? 2 : 4);
    size_t entry = (size_t)(s.row % p->out_height) * 3;
    qx_in image = s.in[0] + row_bytes * p->in_height * (s.row / p->out_height);
    qx_in top = image + QX_ELEMENT(uint32_t, s.in[1], entry) * row_bytes;
    qx_in bottom = image + QX_ELEMENT(uint32_t, s.in[1], entry + 1) * row_bytes;
    uint32_t weight = QX_ELEMENT(uint32_t, s.in[1], entry + 2);
    s.out += s.row * n * size;
    if (!is_float)
        qx_blend_integers(p, s, top, bottom, weight);
    else if (size == 4)
        qx_blend_floats(s, top, bottom, n, qx_float_of(weight), false);
    else
        qx_blend_floats(s, top, bottom, n, qx_float_of(weight), true);
}

#endif
