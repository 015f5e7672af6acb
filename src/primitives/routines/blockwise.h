/* Dequantizing weights that have a scale for each block of a row (section 6.7 of
 * docs/arithmetic.md). The weights and the scales are read as a file stores them. */
#ifndef QX_PRIMITIVES_ROUTINES_BLOCKWISE_H
#define QX_PRIMITIVES_ROUTINES_BLOCKWISE_H

#include "primitives/routines/float_math.h"

typedef struct {
    uint32_t bits;            /* of a weight: 2, 4 or 8 */
    uint32_t block_size;      /* in weights */
    uint32_t blocks;          /* in a row */
    uint32_t has_half_scales; /* float16, and not float32 */
} qx_block_format;

QX_INLINE float qx_block_scale(qx_block_format format, qx_in scales, size_t block)
{
    return format.has_half_scales ? qx_widen_half(QX_ELEMENT(uint16_t, scales, block))
                                  : qx_get_float(scales, block);
}

/* Field `part` of a byte of signed fields, counting from the lowest. */
QX_INLINE int16_t qx_signed_field(uint8_t byte, uint32_t bits, uint32_t part)
{
    int32_t sign = 1 << (bits - 1);
    return (int16_t)(((byte >> part * bits & (2 * sign - 1)) ^ sign) - sign);
}

QX_INLINE int16_t qx_packed_weight(qx_in weights, uint32_t bits, uint64_t index)
{
    return qx_signed_field(weights[index * bits / 8], bits, (uint32_t)(index % (8 / bits)));
}

typedef struct {
    qx_block_format format;
    uint32_t table_rows;
    uint32_t index_type; /* 0 if there are no indices, and every row is taken in turn */
} qx_dequantize_blocks_args;

/* A row is one of the output's, and a column is a block. Inputs: the table, its scales and the
 * indices. An index that is out of range, which a screen reports, reads row 0. */
QX_INLINE void qx_dequantize_blocks_routine(const qx_dequantize_blocks_args *p, qx_span s)
{
    qx_block_format format = p->format;
    uint64_t row = p->index_type ? (uint64_t)qx_get_wide(s.in[2], s.row, p->index_type) : s.row;
    row = row < p->table_rows ? row : 0;
    for (size_t b = s.first; b < s.end; b++) {
        uint64_t block = row * format.blocks + b;
        float scale = qx_block_scale(format, s.in[1], (size_t)block);
        size_t out = ((size_t)s.row * format.blocks + b) * format.block_size;
        for (size_t k = 0; k < format.block_size; k++) {
            int32_t weight = qx_packed_weight(s.in[0], format.bits, block * format.block_size + k);
            qx_put_float(s.out, out + k, qx_mul(qx_to_float(weight), scale));
        }
    }
}

#endif
