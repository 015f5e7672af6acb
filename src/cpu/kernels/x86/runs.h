/* What AVX2's hybrid kernels share: adding up a run of products in 16 bits.
 *
 * vpmaddubsw multiplies the unsigned weights by signed values, and adds neighbours. So a channel
 * has two 16-bit sums: of values 0 and 1 of each quad, and of values 2 and 3. They start from terms
 * that take the weights' zero off again. On the way they may wrap. They end up exact if no pair
 * saturates, and if the true sums fit. Small weights or small values make sure of both.
 *
 * A row is a list of records: the two terms, and then the values of a run. */
#ifndef QX_CPU_KERNELS_X86_RUNS_H
#define QX_CPU_KERNELS_X86_RUNS_H

#include "cpu/kernels/x86/quads.h"

enum {
    TERM_BYTES = 4,
    RUN_QUADS = QX_MATMUL_RUN / 4,
    RUN_RECORD = TERM_BYTES + QX_MATMUL_RUN,
    RUN_TILE_ROWS = 4, /* 8 registers of sums, which leaves room for weights and values */
    WEIGHTS_AHEAD_BYTES = NIBBLES_AHEAD_BYTES
};

/* Writes the terms, from vpmaddubsw of the weights' zero and the values. */
static inline void store_terms(__m128i pairs, uint8_t *record)
{
    pairs = _mm_add_epi16(pairs, _mm_unpackhi_epi64(pairs, pairs));
    pairs = _mm_add_epi16(pairs, _mm_srli_epi64(pairs, 32));
    qx_store(record, 0, QX_INT32, _mm_cvtsi128_si32(_mm_sub_epi16(_mm_setzero_si128(), pairs)));
}

static inline void store_run(__m256i values, size_t zero, uint8_t *record)
{
    __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi8((char)zero), values);
    store_terms(_mm_add_epi16(low_half(pairs), high_half(pairs)), record);
    store256(record + TERM_BYTES, values);
}

/* Being volatile, these stay in their order. Otherwise compilers start all of a run's
 * multiplications at once, and spill them. */
static inline __m256i add_in_turn(__m256i sum, __m256i term)
{
    __asm__ volatile("vpaddw %1, %0, %0" : "+x"(sum) : "x"(term));
    return sum;
}

/* The sums of `rows` records, of `quads` quads each, with a panel's words. */
QX_TEMPLATE void add_up_run(size_t rows, size_t quads, bool nibbles, const uint8_t *record,
                            size_t stride, const uint8_t *words, __m256i sums[][2])
{
#pragma GCC unroll 4
    for (size_t i = 0; i < rows; i++)
        sums[i][0] = sums[i][1] = _mm256_set1_epi32(load_quad(record + i * stride));
#pragma GCC unroll 8
    for (size_t q = 0; q < quads; q++) {
        __m256i w[2];
        for (size_t h = 0; h < 2; h++) {
            w[h] = load256(words + (nibbles ? q / 2 : q) * QUAD_BYTES + 32 * h);
            if (nibbles)
                w[h] = _mm256_and_si256(q % 2 ? _mm256_srli_epi16(w[h], 4) : w[h],
                                        _mm256_set1_epi8(15));
        }
#pragma GCC unroll 4
        for (size_t i = 0; i < rows; i++) {
            __m256i x = _mm256_set1_epi32(load_quad(record + i * stride + TERM_BYTES + 4 * q));
            for (size_t h = 0; h < 2; h++)
                sums[i][h] = add_in_turn(sums[i][h], _mm256_maddubs_epi16(w[h], x));
        }
    }
}

/* Each channel's two sums added in 32 bits, times `factor`. */
static inline __m256i widen_sums(__m256i sums, short factor)
{
    return _mm256_madd_epi16(sums, _mm256_set1_epi16(factor));
}

#endif
