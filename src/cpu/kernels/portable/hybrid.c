/* The hybrid matmul that takes any format, and the usual form of rows. */
#include "cpu/kernels/portable/portable.h"

size_t qx_plain_row_bytes(const qx_matmul_layout *layout)
{
    return qx_row_terms_at(layout) +
           qx_div_up(layout->depth, qx_sum_depth(layout)) * sizeof(int32_t);
}

void qx_prepare_plain_row(const qx_matmul_layout *layout, const int8_t *values, int32_t zero,
                          uint8_t *row)
{
    (void)zero;
    size_t terms_at = qx_row_terms_at(layout), length = qx_sum_depth(layout);
    memcpy(row, values, terms_at);
    for (size_t first = 0, b = 0; first < layout->depth; first += length, b++) {
        uint32_t total = 0;
        for (size_t k = first; layout->zero && k < first + length; k++)
            total += (uint32_t)values[k];
        QX_ELEMENT(uint32_t, row + terms_at, b) = 0 - (uint32_t)layout->zero * total;
    }
}

/* Adds to each lane's sum its weights [first, end) times the row's. Each of a word's four bytes has
 * a sum of its own until the end, so that the loop vectorizes. */
static void add_products(const int8_t *row, const int8_t *words, size_t first, size_t end,
                         uint32_t *restrict sums)
{
    uint32_t parts[QX_MATMUL_LINE_BYTES] = {0};
    for (size_t k = first / 4 * 4; k < end; k += 4) {
        int16_t x[4];
        for (size_t i = 0; i < 4; i++)
            x[i] = (int16_t)(k + i >= first && k + i < end ? row[k + i] : 0);
        const int8_t *line = words + k * QX_MATMUL_LANES;
#pragma GCC unroll 1 /* a short loop that is unrolled first is never vectorized */
        for (size_t j = 0; j < QX_MATMUL_LINE_BYTES; j += 4)
            for (size_t i = 0; i < 4; i++)
                parts[j + i] += (uint32_t)(int16_t)(x[i] * line[j + i]);
    }
    for (size_t j = 0; j < QX_MATMUL_LANES; j++)
        sums[j] += parts[4 * j] + parts[4 * j + 1] + parts[4 * j + 2] + parts[4 * j + 3];
}

static void multiply_row(const qx_hybrid_block *block, const uint8_t *row, size_t p, uint8_t *out)
{
    const qx_matmul_layout *at = block->layout;
    size_t length = qx_sum_depth(at);
    uint32_t sums[QX_MATMUL_LANES] = {0};
    float scaled[QX_MATMUL_LANES] = {0}, scales[QX_MATMUL_LANES];
    for (size_t first = 0, b = 0; first < at->depth; first += length, b++) {
        for (size_t j = 0; j < QX_MATMUL_LANES; j++)
            sums[j] = QX_ELEMENT(uint32_t, row + qx_row_terms_at(at), b);
        add_products((const int8_t *)row, (const int8_t *)block->words[p], first, first + length,
                     sums);
        if (!at->block_size)
            break;
        qx_block_scales_at(at, block->block_scales[p], b, scales);
        for (size_t j = 0; j < QX_MATMUL_LANES; j++)
            scaled[j] = qx_mul_add(qx_to_float(sums[j]), scales[j], scaled[j]);
    }
    memcpy(out, at->block_size ? (void *)scaled : sums, QX_MATMUL_LINE_BYTES);
}

static void portable_hybrid(const qx_hybrid_block *block)
{
    for (size_t p = 0; p < QX_PAIR; p++)
        for (size_t i = 0; i < block->rows; i++)
            multiply_row(block, block->in + i * block->in_stride, p,
                         block->accumulators + i * block->accumulator_stride +
                             p * QX_MATMUL_LINE_BYTES);
}

static bool takes_any(const qx_matmul *matmul)
{
    (void)matmul;
    return true;
}

const qx_hybrid_method qx_portable_hybrid = {
    .name = "portable_hybrid",
    .takes = takes_any,
    .signed_bytes = true,
    .row_bytes = qx_plain_row_bytes,
    .prepare_row = qx_prepare_plain_row,
    .multiply = portable_hybrid,
};
