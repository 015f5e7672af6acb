/* The total of each channel's weights, which a hybrid layer multiplies by its input's zero point.
 */
#ifndef QX_PRIMITIVES_ROUTINES_WEIGHT_TOTALS_H
#define QX_PRIMITIVES_ROUTINES_WEIGHT_TOTALS_H

#include "primitives/routines/routine.h"

typedef struct {
    uint32_t channels, length;      /* `length` weights to a channel */
    uint32_t set, channel, element; /* strides, in weights */
    uint32_t nibbles;               /* they are int4, and not int8 */
} qx_weight_totals_args;

/* A loop of fixed length is vectorized even at the portable level, where constants are folded. */
#define QX_TOTALS_BLOCK 64

/* The total of the weights in a block of bytes. Each is made unsigned by flipping its sign bit. */
QX_INLINE uint32_t qx_total_block(qx_in bytes, uint32_t nibbles)
{
    uint16_t total = 0;
    if (nibbles) {
        for (size_t i = 0; i < QX_TOTALS_BLOCK; i++)
            total = (uint16_t)(total + (uint8_t)(((bytes[i] & 15) ^ 8) + ((bytes[i] >> 4) ^ 8)));
        return total - 16u * QX_TOTALS_BLOCK;
    }
    for (size_t i = 0; i < QX_TOTALS_BLOCK; i++)
        total = (uint16_t)(total + (uint8_t)(bytes[i] ^ 128));
    return total - 128u * QX_TOTALS_BLOCK;
}

/* A row for each set of weights, and a column for each channel. The totals are int32, and wrap. */
QX_INLINE void qx_weight_totals_routine(const qx_weight_totals_args *p, qx_span s)
{
    size_t block = (size_t)QX_TOTALS_BLOCK << p->nibbles; /* in weights */
    for (size_t j = s.first; j < s.end; j++) {
        size_t start = (size_t)s.row * p->set + j * p->channel, k = 0;
        uint32_t total = 0;
        if (p->element == 1 && !(start & p->nibbles))
            for (; p->length - k >= block; k += block)
                total += qx_total_block(s.in[0] + ((start + k) >> p->nibbles), p->nibbles);
        for (; k < p->length; k++) {
            size_t at = start + k * p->element;
            total += (uint32_t)(p->nibbles ? ((s.in[0][at / 2] >> at % 2 * 4 & 15) ^ 8) - 8
                                           : QX_ELEMENT(int8_t, s.in[0], at));
        }
        QX_ELEMENT(uint32_t, s.out, (size_t)s.row * p->channels + j) = total;
    }
}

#endif
