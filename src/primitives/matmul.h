/* What back ends share for a qx_matmul: its addressing, and the packed form of its weights. */
#ifndef QX_PRIMITIVES_MATMUL_H
#define QX_PRIMITIVES_MATMUL_H

#include "primitives/pack.h"
#include "primitives/routines/hybrid_quantize.h"

static inline bool qx_is_hybrid_matmul(const qx_matmul *matmul)
{
    return matmul->arithmetic != QX_MATMUL_FLOATS;
}

static inline bool qx_has_dense_rows(const qx_matmul *matmul)
{
    return matmul->in.line_rows == matmul->rows && matmul->in.row == matmul->depth &&
           matmul->in.piece == matmul->depth;
}

static inline qx_run_form qx_run_form_of(const qx_matmul *hybrid)
{
    return hybrid->weights.block_size                  ? QX_RUN_FOR_BLOCKS
           : hybrid->arithmetic == QX_MATMUL_SYMMETRIC ? QX_RUN_SYMMETRIC
                                                       : QX_RUN_ASYMMETRIC;
}

/* Of the output. */
size_t qx_matmul_matrices(const qx_matmul *matmul);

/* For matrix n of the output: the element at which its input starts, or the number of its matrix of
 * weights. `operand` is QX_OPERAND_INPUT or QX_OPERAND_WEIGHTS. */
size_t qx_matmul_offset(const qx_matmul *matmul, size_t n, size_t operand);

/* Of all the input's matrices together, if they are dense. */
size_t qx_matmul_input_rows(const qx_matmul *matmul);

/* Packed weights are 32-bit words. A word holds one float32 of a channel, or four consecutive
 * bytes, or eight nibbles: the first four in the low halves of its bytes. A panel is the words of
 * QX_MATMUL_LANES channels, which lie side by side:
 *
 *   matrix   | panel | panel | ... | term of each channel | scale of each channel |
 *   panel    | scale [block][lane] | word [along the depth][lane] |
 *
 * A quantized weight w is stored as w + zero, modulo its size. Zeros fill the last panel, and the
 * depth up to a multiple of QX_MATMUL_RUN. A hybrid has an even number of panels.
 *
 * A channel's term is an int32: the total of its weights for a hybrid, and otherwise the stored
 * value that stands for 0. For a hybrid with blocks it is the float32 t of section 6.7. Float32
 * weights have only words. */
enum {
    QX_MATMUL_LANES = 16,
    QX_MATMUL_LINE_BYTES = QX_MATMUL_LANES * 4, /* a word of each lane */
    QX_MATMUL_RUN = 32,
    QX_MATMUL_SLACK_BYTES = 8 * QX_MATMUL_LINE_BYTES /* after the last matrix, for tiles to read */
};

typedef struct {
    size_t matrices, depth, channels, channel, element; /* as the operand has them */
    size_t type, is_hybrid, block_size, scale_bytes;

    size_t bits, zero; /* of a stored weight */
    size_t panels, words;
    size_t words_at, panel_bytes;             /* in a panel */
    size_t terms_at, scales_at, matrix_bytes; /* in a matrix */
} qx_matmul_layout;

/* Nibbles are always unsigned, and so are bytes unless a hybrid asks for `signed_bytes`. */
qx_matmul_layout qx_matmul_layout_of(const qx_matmul *matmul, bool signed_bytes);

/* Where quantized weight k is in its word. */
static inline unsigned qx_weight_shift(size_t bits, size_t k)
{
    return (unsigned)(k % 4 * 8 + (bits == 4 ? k & 4 : 0));
}

/* The scales of one of a panel's blocks. */
static inline void qx_block_scales_at(const qx_matmul_layout *layout, const uint8_t *panel,
                                      size_t block, float *restrict scales)
{
    const uint8_t *own = panel + block * QX_MATMUL_LANES * layout->scale_bytes;
    if (layout->scale_bytes == sizeof(float))
        memcpy(scales, own, QX_MATMUL_LINE_BYTES);
    else
#pragma GCC unroll 1 /* a short loop that is unrolled first is never vectorized */
        for (size_t j = 0; j < QX_MATMUL_LANES; j++)
            scales[j] = qx_widen_half(QX_ELEMENT(uint16_t, own, j));
}

/* For qx_pack(). It points to `layout`. */
qx_packing qx_matmul_packing(const qx_matmul_layout *layout);

#endif
