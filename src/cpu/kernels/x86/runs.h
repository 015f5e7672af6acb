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
    RUN_TILE_ROWS = 4, /* A tile has at most 8 sums, which leaves registers for the rest. */
    RUN_TILE_VECTORS = 2 * QX_PAIR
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
    __asm__ volatile("vpaddw %2, %1, %0" : "=x"(sum) : "x"(sum), "x"(term));
    return sum;
}

/* A tile is rows by vectors of eight channels: one panel's two, or the pair's four. */
typedef struct {
    size_t rows, vectors;
} tile_shape;

/* The sums of a record of each row, of `quads` quads, with the words at `at` in each panel. */
QX_TEMPLATE void add_up_run(tile_shape tile, size_t quads, bool nibbles, const uint8_t *record,
                            size_t stride, const uint8_t *const *panels, size_t at,
                            __m256i sums[][RUN_TILE_VECTORS])
{
    const uint8_t *records[RUN_TILE_ROWS], *words[QX_PAIR];
#pragma GCC unroll 4
    for (size_t i = 0; i < tile.rows; i++) {
        records[i] = record + i * stride;
        __asm__("" : "+r"(records[i])); /* or GCC keeps an offset for every quad, on the stack */
        for (size_t v = 0; v < tile.vectors; v++)
            sums[i][v] = _mm256_set1_epi32(load_quad(records[i]));
    }
    words[0] = panels[0] + at;
    words[1] = tile.vectors > 2 ? panels[1] + at : words[0];
    __asm__("" : "+r"(words[0]));
    if (tile.vectors > 2)
        __asm__("" : "+r"(words[1]));
#pragma GCC unroll 8
    for (size_t q = 0; q < quads; q++) {
        __m256i w[RUN_TILE_VECTORS];
#pragma GCC unroll 4
        for (size_t v = 0; v < tile.vectors; v++) {
            w[v] = load256(words[v / 2] + (nibbles ? q / 2 : q) * QUAD_BYTES + v % 2 * 32);
            if (nibbles)
                w[v] = _mm256_and_si256(q % 2 ? _mm256_srli_epi16(w[v], 4) : w[v],
                                        _mm256_set1_epi8(15));
        }
#pragma GCC unroll 4
        for (size_t i = 0; i < tile.rows; i++) {
            __m256i x = _mm256_set1_epi32(load_quad(records[i] + TERM_BYTES + 4 * q));
#pragma GCC unroll 4
            for (size_t v = 0; v < tile.vectors; v++)
                sums[i][v] = add_in_turn(sums[i][v], _mm256_maddubs_epi16(w[v], x));
        }
    }
}

QX_TEMPLATE void store_tile(tile_shape tile, __m256i results[][RUN_TILE_VECTORS],
                            const qx_hybrid_block *block, size_t top, size_t p)
{
    size_t stride = block->accumulator_stride;
    uint8_t *out = block->accumulators + top * stride + p * QX_MATMUL_LINE_BYTES;
#pragma GCC unroll 4
    for (size_t i = 0; i < tile.rows; i++)
        for (size_t v = 0; v < tile.vectors; v++)
            store256(out + i * stride + 32 * v, results[i][v]);
}

/* Each channel's two sums added in 32 bits, times `factor`. */
static inline __m256i widen_sums(__m256i sums, short factor)
{
    return _mm256_madd_epi16(sums, _mm256_set1_epi16(factor));
}

#endif
