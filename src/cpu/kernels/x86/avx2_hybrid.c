/* The hybrid kernels of runs.h whose time does not depend on the values.
 *
 * int4 weights are small enough for any values: a sum is at most 16 * 8 * 128. For int8 weights
 * each row is *split* in two, of its low nibbles and its high ones: a sum is at most 16 * 128 * 15.
 */
#include "cpu/kernels/x86/runs.h"

typedef struct {
    bool nibbles; /* the words hold those */
    bool split;
    bool blocks;
    bool streams; /* the weights are read once, so they are fetched just ahead */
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

/* The int32 sums of one run. A tile of split rows has only one. */
QX_TEMPLATE void run_sums(variant is, size_t rows, const uint8_t *record, size_t stride,
                          const uint8_t *words, __m256i sums[][2])
{
    size_t bytes = (size_t)RUN_QUADS * QUAD_BYTES / (is.nibbles ? 2 : 1);
    for (size_t at = 0; is.streams && at < bytes; at += QX_ALIGNMENT)
        prefetch((uintptr_t)words + at + WEIGHTS_AHEAD_BYTES);
    add_up_run(is.split ? 2 : rows, RUN_QUADS, is.nibbles, record, is.split ? RUN_RECORD : stride,
               words, sums);
#pragma GCC unroll 4
    for (size_t i = 0; i < rows; i++)
        for (size_t h = 0; h < 2; h++)
            sums[i][h] =
                is.split ? _mm256_add_epi32(widen_sums(sums[0][h], 1), widen_sums(sums[1][h], 16))
                         : widen_sums(sums[i][h], 1);
}

QX_TEMPLATE void add_scaled(size_t rows, __m256i sums[][2], const uint8_t *scales,
                            size_t scale_bytes, __m256i results[][2])
{
    for (size_t h = 0; h < 2; h++) {
        __m256 scale = scale_bytes == sizeof(float) ? _mm256_castsi256_ps(load256(scales + 32 * h))
                                                    : _mm256_cvtph_ps(load128(scales + 16 * h));
#pragma GCC unroll 4
        for (size_t i = 0; i < rows; i++)
            results[i][h] = _mm256_castps_si256(
                _mm256_add_ps(_mm256_castsi256_ps(results[i][h]),
                              _mm256_mul_ps(_mm256_cvtepi32_ps(sums[i][h]), scale)));
    }
}

QX_TEMPLATE void tile(variant is, size_t rows, const qx_hybrid_block *block, size_t top, size_t p)
{
    const qx_matmul_layout *at = block->layout;
    const uint8_t *record = block->in + top * block->in_stride, *words = block->words[p];
    const uint8_t *scales = block->block_scales[p];
    size_t stride = block->in_stride, scale_bytes = at->scale_bytes;
    size_t block_runs = at->block_size / QX_MATMUL_RUN, runs_left = block_runs;
    __m256i results[RUN_TILE_ROWS][2] = {0}, earlier[RUN_TILE_ROWS][2]; /* runs of this block */
    for (size_t runs = qx_div_up(at->depth, QX_MATMUL_RUN); runs; runs--) {
        __m256i sums[RUN_TILE_ROWS][2];
        run_sums(is, rows, record, stride, words, sums);
        record += is.split ? 2 * RUN_RECORD : RUN_RECORD;
        words += RUN_QUADS * QUAD_BYTES / (is.nibbles ? 2 : 1);
        __asm__("" : "+r"(record)); /* or GCC moves a pointer for each row */
        if (!is.blocks) {
            for (size_t i = 0; i < rows; i++)
                for (size_t h = 0; h < 2; h++)
                    results[i][h] = _mm256_add_epi32(results[i][h], sums[i][h]);
            continue;
        }
        for (size_t i = 0; runs_left != block_runs && i < rows; i++)
            for (size_t h = 0; h < 2; h++)
                sums[i][h] = _mm256_add_epi32(sums[i][h], earlier[i][h]);
        if (--runs_left) {
            for (size_t i = 0; i < rows; i++)
                for (size_t h = 0; h < 2; h++)
                    earlier[i][h] = sums[i][h];
            __asm__("" : "+m"(earlier)); /* which keeps them out of the registers */
            continue;
        }
        add_scaled(rows, sums, scales, scale_bytes, results);
        scales += QX_MATMUL_LANES * scale_bytes;
        runs_left = block_runs;
    }
    uint8_t *out = block->accumulators + top * block->accumulator_stride + p * QX_MATMUL_LINE_BYTES;
    for (size_t i = 0; i < rows; i++)
        for (size_t h = 0; h < 2; h++)
            store256(out + i * block->accumulator_stride + 32 * h, results[i][h]);
}

QX_TEMPLATE void tiles(variant is, const qx_hybrid_block *block)
{
    size_t height = is.split ? 1 : RUN_TILE_ROWS, left = QX_PAIR * qx_div_up(block->rows, height);
    qx_bytes next = block->next;
    for (size_t p = 0; p < QX_PAIR; p++) {
        for (size_t top = 0; top < block->rows; top += height) {
            if (!is.streams)
                qx_prefetch_part(&next, left--);
#pragma GCC unroll 4
            for (size_t rows = 1; rows <= height; rows++)
                if (rows == qx_min(height, block->rows - top))
                    tile(is, rows, block, top, p);
        }
    }
}

QX_TEMPLATE void multiply(variant is, const qx_hybrid_block *block)
{
    variant in_blocks = is;
    in_blocks.blocks = true;
    if (block->layout->block_size)
        tiles(in_blocks, block);
    else
        tiles(is, block);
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
