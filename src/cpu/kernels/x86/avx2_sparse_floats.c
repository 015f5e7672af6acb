/* One row at a time by four panels. A value that is not zero takes eight multiplications, whose
 * weights come straight from the first-level cache. */
#include "cpu/kernels/x86/avx2.h"

enum { LANES = 8, VECTORS = 2 * QX_SPARSE_PANELS };

/* Bit k is set if value k is not zero. */
static inline uint64_t find_values(const uint8_t *row, size_t length)
{
    uint64_t bits = 0;
    size_t k = 0;
#pragma GCC unroll 8
    for (; k + LANES <= length; k += LANES) {
        __m256 x = _mm256_castsi256_ps(load256(row + k * sizeof(float)));
        bits |= (uint64_t)_mm256_movemask_ps(_mm256_cmp_ps(x, _mm256_setzero_ps(), _CMP_NEQ_UQ))
                << k;
    }
    for (; k < length; k++)
        bits |= (uint64_t)(qx_get_float(row, k) != 0) << k;
    return bits;
}

void qx_avx2_multiply_sparse(const qx_sparse_block *given)
{
    const qx_sparse_block sparse = *given; /* which no store can change */
    const qx_float_block *block = &sparse.rows;
    QX_ASSERT(block->pieces == 1 && block->length <= QX_SPARSE_DEPTH);

    /* The next row's bits are found early, so that the end of its loop is known early too. */
    uint64_t next_bits = find_values(block->in + block->rows[0], block->length);
    for (size_t i = 0; i < block->count; i++) {
        const uint8_t *row = block->in + block->rows[i];
        uint8_t *out = block->accumulators + i * block->accumulator_stride;
        uint64_t bits = next_bits;
        if (i + 1 < block->count)
            next_bits = find_values(block->in + block->rows[i + 1], block->length);
        for (size_t p = 0; sparse.streams && 2 * i < block->length && p < QX_SPARSE_PANELS; p++)
            for (size_t line = 2 * i; line < 2 * i + 2; line++)
                __asm__("prefetcht1 (%0)"
                        :
                        : "r"((uintptr_t)sparse.weights[p] +
                              (block->length + line) * QX_MATMUL_LINE_BYTES));

        __m256 sums[VECTORS];
        for (size_t v = 0; v < VECTORS; v++)
            sums[v] =
                block->continues ? _mm256_castsi256_ps(load256(out + 32 * v)) : _mm256_setzero_ps();
        for (; bits; bits &= bits - 1) {
            size_t k = (size_t)__builtin_ctzll(bits);
            __m256 x = _mm256_set1_ps(qx_get_float(row, k));
#pragma GCC unroll 8
            for (size_t v = 0; v < VECTORS; v++) {
                const float *w = sparse.weights[v / 2] + k * QX_MATMUL_LANES + v % 2 * LANES;
                sums[v] = _mm256_add_ps(sums[v], _mm256_mul_ps(x, _mm256_loadu_ps(w)));
            }
        }
        for (size_t v = 0; v < VECTORS; v++)
            store256(out + 32 * v, _mm256_castps_si256(sums[v]));
    }
}
