/* Weights that have a scale for each block of a row (section 6.7 of docs/arithmetic.md). These
 * routines read the weights and the scales as a file stores them, so neither is ever copied. */
#ifndef QX_PRIMITIVES_ROUTINES_BLOCKWISE_H
#define QX_PRIMITIVES_ROUTINES_BLOCKWISE_H

#include "primitives/routines/float_stage.h"

enum {
    QX_BLOCKWISE_ROWS = 4, /* of the input, which share the work of unpacking the weights */
    QX_BLOCKWISE_RUN = 32  /* weights unpacked at once: converters' blocks are multiples of it */
};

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

/* With constant `bits`, this and the loops that read a run become vectors. */
QX_INLINE void qx_unpack_run(qx_in weights, uint32_t bits, uint64_t first, int16_t *restrict run)
{
    size_t per_byte = 8 / bits;
    qx_in bytes = weights + first / per_byte;
#pragma GCC unroll 1 /* a short loop that is unrolled first is never vectorized */
    for (size_t i = 0; i < QX_BLOCKWISE_RUN / per_byte; i++)
        for (uint32_t part = 0; part < per_byte; part++)
            run[i * per_byte + part] = qx_signed_field(bytes[i], bits, part);
}

/* In the functions below, `run_bits` is that of a weight if blocks are whole runs, and otherwise 0.
 * A block starts at weight `first`. */
QX_INLINE int32_t qx_block_total(qx_block_format format, uint32_t run_bits, qx_in weights,
                                 uint64_t first)
{
    uint32_t total = 0;
    for (size_t k = 0; !run_bits && k < format.block_size; k++)
        total += (uint32_t)qx_packed_weight(weights, format.bits, first + k);
    for (size_t k = 0; run_bits && k < format.block_size; k += QX_BLOCKWISE_RUN) {
        int16_t run[QX_BLOCKWISE_RUN];
        qx_unpack_run(weights, run_bits, first + k, run);
#pragma GCC unroll 1
        for (size_t i = 0; i < QX_BLOCKWISE_RUN; i++)
            total += (uint32_t)run[i];
    }
    return (int32_t)total;
}

typedef qx_block_format qx_blockwise_totals_args;

/* Writes the float32 total of each channel's weights. Inputs: the weights and their scales. */
QX_INLINE void qx_blockwise_totals_routine(const qx_blockwise_totals_args *p, qx_span s)
{
    bool is_usual = p->bits == 4 && p->block_size % QX_BLOCKWISE_RUN == 0;
    for (size_t j = s.first; j < s.end; j++) {
        float total = 0;
        for (size_t block = j * p->blocks; block < (j + 1) * p->blocks; block++) {
            uint64_t first = (uint64_t)block * p->block_size;
            int32_t own = is_usual ? qx_block_total(*p, 4, s.in[0], first)
                                   : qx_block_total(*p, 0, s.in[0], first);
            total = qx_mul_add(qx_to_float(own), qx_block_scale(*p, s.in[1], block), total);
        }
        qx_put_float(s.out, j, total);
    }
}

/* Adds the dot products of a block with `rows` rows of x. */
QX_INLINE void qx_block_dots(qx_block_format format, uint32_t run_bits, qx_in weights,
                             uint64_t first, qx_in x, uint32_t rows, uint32_t *dots)
{
    size_t depth = (size_t)format.blocks * format.block_size;
    for (size_t k = 0; !run_bits && k < format.block_size; k++) {
        int32_t weight = qx_packed_weight(weights, format.bits, first + k);
        for (size_t r = 0; r < rows; r++)
            dots[r] += (uint32_t)(weight * QX_ELEMENT(int8_t, x, r * depth + k));
    }
    for (size_t k = 0; run_bits && k < format.block_size; k += QX_BLOCKWISE_RUN) {
        int16_t run[QX_BLOCKWISE_RUN];
        qx_unpack_run(weights, run_bits, first + k, run);
        for (size_t r = 0; r < rows; r++) {
            int32_t dot = 0;
#pragma GCC unroll 1
            for (size_t i = 0; i < QX_BLOCKWISE_RUN; i++)
                dot += run[i] * (int16_t)QX_ELEMENT(int8_t, x, r * depth + k + i);
            dots[r] += (uint32_t)dot;
        }
    }
}

typedef struct {
    qx_block_format format;
    uint32_t rows, values_at;
    qx_float_stage stage;
} qx_gemm_blockwise_args;

/* Computes `rows` rows of the output, from `top` on. */
QX_INLINE void qx_blockwise_rows(const qx_gemm_blockwise_args *p, qx_span s, uint32_t run_bits,
                                 size_t top, uint32_t rows)
{
    qx_block_format format = p->format;
    for (size_t j = s.first; j < s.end; j++) {
        float accumulators[QX_BLOCKWISE_ROWS] = {0};
        for (size_t b = 0; b < format.blocks; b++) {
            size_t block = j * format.blocks + b;
            qx_in x = s.in[0] + p->values_at + (top * format.blocks + b) * format.block_size;
            uint32_t dots[QX_BLOCKWISE_ROWS] = {0};
            qx_block_dots(format, run_bits, s.in[1], (uint64_t)block * format.block_size, x, rows,
                          dots);
            float scale = qx_block_scale(format, s.in[2], block);
            for (size_t r = 0; r < rows; r++)
                accumulators[r] = qx_mul_add(qx_to_float((int32_t)dots[r]), scale, accumulators[r]);
        }
        for (size_t row = top; row < top + rows; row++) {
            float zero = qx_to_float(QX_ELEMENT(int32_t, s.in[0], 2 * row + 1));
            float y = qx_sub(accumulators[row - top], qx_mul(zero, qx_get_float(s.in[3], j)));
            qx_stage_float(p->stage, s.out, s.in[4], row, j,
                           qx_mul(y, qx_get_float(s.in[0], 2 * row)));
        }
    }
}

QX_INLINE void qx_blockwise_tile(const qx_gemm_blockwise_args *p, qx_span s, uint32_t run_bits)
{
    size_t top = (size_t)s.row * QX_BLOCKWISE_ROWS;
    if (top + QX_BLOCKWISE_ROWS <= p->rows)
        qx_blockwise_rows(p, s, run_bits, top, QX_BLOCKWISE_ROWS);
    else
        for (; top < p->rows; top++)
            qx_blockwise_rows(p, s, run_bits, top, 1);
}

/* A row is QX_BLOCKWISE_ROWS of the output's, and a column is a channel. Inputs: the output of
 * hybrid_quantize, the weights, their scales, their totals and the bias. */
QX_INLINE void qx_gemm_blockwise_routine(const qx_gemm_blockwise_args *p, qx_span s)
{
    if (p->format.block_size % QX_BLOCKWISE_RUN)
        qx_blockwise_tile(p, s, 0);
    else if (p->format.bits == 2)
        qx_blockwise_tile(p, s, 2);
    else if (p->format.bits == 4)
        qx_blockwise_tile(p, s, 4);
    else
        qx_blockwise_tile(p, s, 8);
}

#endif
