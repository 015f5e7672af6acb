/* The hybrid kernels of both levels that have vpdpbusd, on plain rows. A tile is six rows by two
 * vectors: one panel with AVX-VNNI, and the pair with AVX-512. The file that includes this defines
 * QX_LEVEL, and gets qx_<level>_hybrid and qx_<level>_hybrid_int4_few_rows. */
#ifndef QX_CPU_KERNELS_X86_VNNI_HYBRID_H
#define QX_CPU_KERNELS_X86_VNNI_HYBRID_H

#include "cpu/kernels/level_names.h"
#include "cpu/kernels/x86/quads.h"

#ifdef __AVX512F__
typedef __m512i bytes;
typedef __m512 floats;
#define VECTOR(name) _mm512_##name
#define add_quads add_quads16
#define widen_halves(from) _mm512_cvtph_ps(load256(from))
#else
typedef __m256i bytes;
typedef __m256 floats;
#define VECTOR(name) _mm256_##name
#define add_quads add_quads8
#define widen_halves(from) _mm256_cvtph_ps(load128(from))
#endif

typedef bytes loose_bytes __attribute__((aligned(1), may_alias));
typedef floats loose_floats __attribute__((aligned(1), may_alias));

enum {
    TILE_ROWS = 6,
    VECTOR_LANES = sizeof(bytes) / 4,
    TILES_ACROSS = QX_PAIR_LANES / VECTOR_LANES / 2
};

/* One vector's share of the pair. */
typedef struct {
    const uint8_t *words, *scales;
} column;

static inline column column_at(const qx_hybrid_block *block, size_t lane)
{
    size_t p = lane / QX_MATMUL_LANES, within = lane % QX_MATMUL_LANES;
    return (column){block->words[p] + 4 * within,
                    block->block_scales[p] + within * block->layout->scale_bytes};
}

/* Adds the run that starts at k. One tile is all the rows if the weights `stream`. */
QX_TEMPLATE void add_run(size_t rows, bool nibbles, bool streams, const uint8_t *in, size_t stride,
                         const column columns[2], size_t k, bytes sums[][2])
{
    size_t at = k * QX_MATMUL_LANES / (nibbles ? 2 : 1);
#pragma GCC unroll 8
    for (size_t q = 0; q < QX_MATMUL_RUN / 4; q++) {
        bytes w[2];
        for (size_t h = 0; h < 2; h++) {
            const uint8_t *words = columns[h].words + at + (nibbles ? q / 2 : q) * QUAD_BYTES;
            if (streams && !(nibbles && q % 2) && (!h || TILES_ACROSS == 1))
                prefetch((uintptr_t)words + NIBBLES_AHEAD_BYTES);
            w[h] = *(const loose_bytes *)words;
            if (nibbles)
                w[h] = (q % 2 ? VECTOR(srli_epi16)(w[h], 4) : w[h]) & VECTOR(set1_epi8)(15);
        }
#pragma GCC unroll 6
        for (size_t i = 0; i < rows; i++) {
            bytes x = VECTOR(set1_epi32)(load_quad(in + i * stride + k + 4 * q));
            for (size_t h = 0; h < 2; h++)
                sums[i][h] = add_quads(sums[i][h], w[h], x);
        }
    }
}

QX_TEMPLATE void tile(size_t rows, bool nibbles, const qx_hybrid_block *block, size_t top,
                      size_t lane)
{
    const qx_matmul_layout at = *block->layout;
    const column columns[2] = {column_at(block, lane), column_at(block, lane + VECTOR_LANES)};
    size_t stride = block->in_stride, out_stride = block->accumulator_stride;
    const uint8_t *in = block->in + top * stride, *terms = in + qx_row_terms_at(&at);
    uint8_t *out = block->accumulators + top * out_stride + 4 * lane;
    for (size_t i = 0; at.block_size && i < rows; i++)
        memset(out + i * out_stride, 0, 2 * sizeof(bytes));

    size_t length = qx_sum_depth(&at);
    for (size_t k = 0, b = 0; k < at.depth; b++) {
        bytes sums[TILE_ROWS][2];
#pragma GCC unroll 6
        for (size_t i = 0; i < rows; i++)
            sums[i][0] = sums[i][1] = VECTOR(set1_epi32)(load_quad(terms + i * stride + 4 * b));
        for (size_t end = k + length; k < end; k += QX_MATMUL_RUN)
            add_run(rows, nibbles, nibbles || rows < 3, in, stride, columns, k, sums);
#pragma GCC unroll 2
        for (size_t h = 0; h < 2; h++) {
            if (!at.block_size) {
#pragma GCC unroll 6
                for (size_t i = 0; i < rows; i++)
                    ((loose_bytes *)(out + i * out_stride))[h] = sums[i][h];
                continue;
            }
            const uint8_t *scales = columns[h].scales + b * QX_MATMUL_LANES * at.scale_bytes;
            floats scale = at.scale_bytes == sizeof(float) ? *(const loose_floats *)scales
                                                           : widen_halves(scales);
#pragma GCC unroll 6
            for (size_t i = 0; i < rows; i++)
                ((loose_floats *)(out + i * out_stride))[h] +=
                    VECTOR(cvtepi32_ps)(sums[i][h]) * scale;
        }
    }
}

QX_TEMPLATE void tiles(bool nibbles, const qx_hybrid_block *block)
{
    size_t left = TILES_ACROSS * qx_div_up(block->rows, TILE_ROWS);
    qx_bytes next = block->next;
    for (size_t lane = 0; lane < QX_PAIR_LANES; lane += (size_t)2 * VECTOR_LANES) {
        for (size_t top = 0; top < block->rows; top += TILE_ROWS) {
            if (block->rows > TILE_ROWS)
                qx_prefetch_part(&next, left--);
#pragma GCC unroll 6
            for (size_t rows = 1; rows <= TILE_ROWS; rows++)
                if (rows == qx_min(TILE_ROWS, block->rows - top))
                    tile(rows, nibbles, block, top, lane);
        }
    }
}

static void multiply_bytes(const qx_hybrid_block *block)
{
    tiles(false, block);
}

static void multiply_nibbles(const qx_hybrid_block *block)
{
    tiles(true, block);
}

static bool takes_few_int4(const qx_matmul *matmul)
{
    return matmul->weights.type == QX_INT4 && qx_has_whole_runs(matmul) &&
           matmul->rows <= TILE_ROWS;
}

const qx_hybrid_method QX_JOIN(qx_, QX_LEVEL, _hybrid_int4_few_rows) = {
    .name = QX_QUOTE(QX_LEVEL) "_hybrid_int4_few_rows",
    .takes = takes_few_int4,
    .reads_nibbles = true,
    .row_bytes = qx_plain_row_bytes,
    .prepare_row = qx_prepare_plain_row,
    .multiply = multiply_nibbles,
};

const qx_hybrid_method QX_JOIN(qx_, QX_LEVEL, _hybrid) = {
    .name = QX_QUOTE(QX_LEVEL) "_hybrid",
    .takes = qx_has_whole_runs,
    .row_bytes = qx_plain_row_bytes,
    .prepare_row = qx_prepare_plain_row,
    .multiply = multiply_bytes,
};

#endif
