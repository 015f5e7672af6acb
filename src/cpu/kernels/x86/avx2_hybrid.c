/* The hybrid kernels of runs.h whose time does not depend on the values.
 *
 * int4 weights are small enough for any values: a sum is at most 16 * 8 * 128. For int8 weights
 * each row is *split* in two, of its low nibbles and its high ones: a sum is at most 16 * 128 * 15.
 */
#include "cpu/kernels/x86/runs.h"

typedef struct {
    bool nibbles; /* the words hold those */
    bool split;
    bool blocks, long_blocks; /* the latter have several runs */
    bool streams; /* there are few rows, so a tile takes the pair, and fetches the next one */
} variant;

static size_t list_bytes(const qx_matmul_layout *layout)
{
    return qx_padded_depth(layout) / QX_MATMUL_RUN * RUN_RECORD;
}

static void prepare_whole(const qx_matmul_layout *layout, const int8_t *values, int32_t zero,
                          uint8_t *row)
{
    (void)zero;
    for (size_t k = 0; k < layout->depth; k += QX_MATMUL_RUN, row += RUN_RECORD)
        store_run(load256(values + k), layout->zero, row);
}

/* A row's records alternate between its low nibbles and its high ones. */
static size_t split_bytes(const qx_matmul_layout *layout)
{
    return 2 * list_bytes(layout);
}

static void prepare_split(const qx_matmul_layout *layout, const int8_t *values, int32_t zero,
                          uint8_t *row)
{
    (void)zero;
    __m256i low = _mm256_set1_epi8(15), sign = _mm256_set1_epi8(8);
    for (size_t k = 0; k < layout->depth; k += QX_MATMUL_RUN, row += (size_t)2 * RUN_RECORD) {
        __m256i x = load256(values + k), high = _mm256_and_si256(_mm256_srli_epi16(x, 4), low);
        store_run(_mm256_and_si256(x, low), layout->zero, row);
        store_run(_mm256_sub_epi8(_mm256_xor_si256(high, sign), sign), layout->zero,
                  row + RUN_RECORD);
    }
}

/* The int32 sums of the run at `at`. A tile of split rows has only one. */
QX_TEMPLATE void run_sums(variant is, tile_shape tile, const uint8_t *record, size_t stride,
                          const uint8_t *const *panels, size_t at, __m256i sums[][RUN_TILE_VECTORS])
{
    size_t bytes = (size_t)RUN_QUADS * QUAD_BYTES / (is.nibbles ? 2 : 1);
    for (size_t p = 0; is.streams && p < QX_PAIR; p++)
        for (size_t line = 0; line < bytes; line += QX_ALIGNMENT)
            prefetch((uintptr_t)panels[QX_PAIR + p] + at + line);
    add_up_run((tile_shape){is.split ? 2 : tile.rows, tile.vectors}, RUN_QUADS, is.nibbles, record,
               is.split ? RUN_RECORD : stride, panels, at, sums);
#pragma GCC unroll 4
    for (size_t i = 0; i < tile.rows; i++)
#pragma GCC unroll 4
        for (size_t v = 0; v < tile.vectors; v++)
            sums[i][v] =
                is.split ? _mm256_add_epi32(widen_sums(sums[0][v], 1), widen_sums(sums[1][v], 16))
                         : widen_sums(sums[i][v], 1);
}

QX_TEMPLATE void add_tiles(tile_shape tile, __m256i to[][RUN_TILE_VECTORS],
                           __m256i from[][RUN_TILE_VECTORS])
{
#pragma GCC unroll 4
    for (size_t i = 0; i < tile.rows; i++)
#pragma GCC unroll 4
        for (size_t v = 0; v < tile.vectors; v++)
            to[i][v] = _mm256_add_epi32(to[i][v], from[i][v]);
}

QX_TEMPLATE void add_scaled(tile_shape tile, __m256i sums[][RUN_TILE_VECTORS],
                            const uint8_t *const *scales, size_t at, size_t scale_bytes,
                            __m256i results[][RUN_TILE_VECTORS])
{
#pragma GCC unroll 4
    for (size_t v = 0; v < tile.vectors; v++) {
        const uint8_t *own = scales[v / 2] + at;
        __m256 scale = scale_bytes == sizeof(float) ? _mm256_castsi256_ps(load256(own + v % 2 * 32))
                                                    : _mm256_cvtph_ps(load128(own + v % 2 * 16));
#pragma GCC unroll 4
        for (size_t i = 0; i < tile.rows; i++)
            results[i][v] = _mm256_castps_si256(
                _mm256_add_ps(_mm256_castsi256_ps(results[i][v]),
                              _mm256_mul_ps(_mm256_cvtepi32_ps(sums[i][v]), scale)));
    }
}

QX_TEMPLATE void multiply_tile(variant is, tile_shape tile, const qx_hybrid_block *block,
                               size_t top, size_t p)
{
    const qx_matmul_layout *layout = block->layout;
    const uint8_t *record = block->in + top * block->in_stride;
    const uint8_t *next = (const uint8_t *)block->next.data + layout->words_at;
    const uint8_t *panels[] = {block->words[p], block->words[1], next, next + layout->panel_bytes};
    const uint8_t *scales[] = {block->block_scales[p], block->block_scales[1]};
    size_t stride = block->in_stride, scale_bytes = layout->scale_bytes, scales_at = 0;
    size_t run_bytes = (size_t)RUN_QUADS * QUAD_BYTES / (is.nibbles ? 2 : 1);
    size_t end = qx_div_up(layout->depth, QX_MATMUL_RUN) * run_bytes;
    size_t block_bytes = layout->block_size / QX_MATMUL_RUN * run_bytes;
    size_t record_bytes = is.split ? 2 * RUN_RECORD : RUN_RECORD;
    __m256i results[RUN_TILE_ROWS][RUN_TILE_VECTORS], sums[RUN_TILE_ROWS][RUN_TILE_VECTORS];
    for (size_t i = 0; i < tile.rows; i++)
        for (size_t v = 0; v < tile.vectors; v++)
            results[i][v] = _mm256_setzero_si256();
    for (size_t at = 0; at != end;) {
        size_t block_end = at + block_bytes;
        run_sums(is, tile, record, stride, panels, at, sums);
        for (at += run_bytes, record += record_bytes; is.long_blocks && at != block_end;
             at += run_bytes, record += record_bytes) {
            __m256i more[RUN_TILE_ROWS][RUN_TILE_VECTORS];
            run_sums(is, tile, record, stride, panels, at, more);
            add_tiles(tile, sums, more);
        }
        if (is.blocks)
            add_scaled(tile, sums, scales, scales_at, scale_bytes, results);
        else
            add_tiles(tile, results, sums);
        scales_at += QX_MATMUL_LANES * scale_bytes;
    }
    store_tile(tile, results, block, top, p);
}

QX_TEMPLATE void tiles(variant is, const qx_hybrid_block *block)
{
    size_t height = is.split     ? 1
                    : is.streams ? 2
                                 : RUN_TILE_ROWS,
           panels = is.streams ? QX_PAIR : 1;
    size_t left = QX_PAIR * qx_div_up(block->rows, height);
    qx_bytes next = block->next;
    for (size_t p = 0; is.streams && p < QX_PAIR; p++) /* the next pair's scales */
        for (size_t at = 0; at < block->layout->words_at; at += QX_ALIGNMENT)
            prefetch((uintptr_t)next.data + p * block->layout->panel_bytes + at);
    for (size_t p = 0; p < QX_PAIR; p += panels) {
        for (size_t top = 0; top < block->rows; top += height) {
            if (!is.streams)
                qx_prefetch_part(&next, left--);
#pragma GCC unroll 4
            for (size_t rows = 1; rows <= height; rows++)
                if (rows == qx_min(height, block->rows - top))
                    multiply_tile(is, (tile_shape){rows, 2 * panels}, block, top, p);
        }
    }
}

QX_TEMPLATE void multiply(variant is, const qx_hybrid_block *block)
{
    variant in_runs = is, in_long_blocks = is;
    in_runs.blocks = in_long_blocks.blocks = in_long_blocks.long_blocks = true;
    if (!block->layout->block_size)
        tiles(is, block);
    else if (block->layout->block_size == QX_MATMUL_RUN)
        tiles(in_runs, block);
    else
        tiles(in_long_blocks, block);
}

static void avx2_hybrid_int4_few_rows(const qx_hybrid_block *block)
{
    multiply((variant){.nibbles = true, .streams = true}, block);
}

static void avx2_hybrid_int4(const qx_hybrid_block *block)
{
    multiply((variant){.nibbles = false}, block);
}

static void avx2_hybrid_split(const qx_hybrid_block *block)
{
    multiply((variant){.split = true, .streams = true}, block);
}

static bool takes_int4(const qx_matmul *matmul)
{
    return matmul->weights.type == QX_INT4 && qx_has_whole_runs(matmul);
}

static bool takes_few_int4(const qx_matmul *matmul)
{
    return takes_int4(matmul) && matmul->rows <= RUN_TILE_ROWS;
}

static bool takes_split(const qx_matmul *matmul)
{
    return qx_has_whole_runs(matmul) &&
           (matmul->rows <= RUN_TILE_ROWS || matmul->weights.block_size);
}

const qx_hybrid_method qx_avx2_hybrid_int4_few_rows = {
    .name = "avx2_hybrid_int4_few_rows",
    .takes = takes_few_int4,
    .reads_nibbles = true,
    .row_bytes = list_bytes,
    .prepare_row = prepare_whole,
    .multiply = avx2_hybrid_int4_few_rows,
};

const qx_hybrid_method qx_avx2_hybrid_int4 = {
    .name = "avx2_hybrid_int4",
    .takes = takes_int4,
    .row_bytes = list_bytes,
    .prepare_row = prepare_whole,
    .multiply = avx2_hybrid_int4,
};

const qx_hybrid_method qx_avx2_hybrid_split = {
    .name = "avx2_hybrid_split",
    .takes = takes_split,
    .row_bytes = split_bytes,
    .prepare_row = prepare_split,
    .multiply = avx2_hybrid_split,
};
