/* The hybrid kernel of runs.h for many rows of int8 weights.
 *
 * A row is scaled by its largest value, so most of its values are near its zero point. Here that is
 * subtracted, and runs are half as long. A run is small enough for any weights if
 *
 *   each value fits a byte,
 *   each pair adds up to at most 128 in size, since 255 * 128 does not saturate, and
 *   the sizes of each sum's eight values total at most 255, since 128 * 255 fits.
 *
 * Any other run is an *outlier*. It keeps its low nibbles, and the rest is multiplied apart:
 *
 *   row   | row_header | a record for each run | an `outlier` for each that is one | */
#include "cpu/kernels/x86/runs.h"

enum {
    HALF_RUN = QX_MATMUL_RUN / 2,
    HALF_QUADS = HALF_RUN / 4,
    RUN_BYTES = HALF_QUADS * QUAD_BYTES, /* of a panel */
    RECORD = TERM_BYTES + HALF_RUN
};

typedef struct {
    int32_t zero;
    uint32_t outliers;
} row_header;

typedef struct {
    uint32_t run;
    uint8_t record[RECORD]; /* the values, less their low nibbles, over 16 */
} outlier;

static size_t run_count(const qx_matmul_layout *layout)
{
    return qx_div_up(layout->depth, HALF_RUN);
}

static size_t row_bytes(const qx_matmul_layout *layout)
{
    return sizeof(row_header) + run_count(layout) * (RECORD + sizeof(outlier));
}

static inline void store_record(__m256i values, uint8_t *record)
{
    __m128i bytes = _mm_packs_epi16(low_half(values), high_half(values));
    store_terms(_mm_maddubs_epi16(_mm_set1_epi8(INT8_MIN), bytes), record);
    store128(record + TERM_BYTES, bytes);
}

/* Of 16 values as int16. */
static inline bool is_outlier(__m256i values)
{
    __m256i ones = _mm256_set1_epi16(1), sizes = _mm256_abs_epi16(values);
    __m256i pairs = _mm256_abs_epi32(_mm256_madd_epi16(values, ones));
    __m256i totals = _mm256_madd_epi16(sizes, ones);
    totals = _mm256_add_epi32(totals, _mm256_permute2x128_si256(totals, totals, 1));
    totals = _mm256_add_epi32(totals, _mm256_unpackhi_epi64(totals, _mm256_setzero_si256()));
    __m256i excess = _mm256_or_si256(_mm256_cmpgt_epi16(sizes, _mm256_set1_epi16(INT8_MAX)),
                                     _mm256_cmpgt_epi32(pairs, _mm256_set1_epi32(128)));
    excess = _mm256_or_si256(excess, _mm256_cmpgt_epi32(totals, _mm256_set1_epi32(255)));
    return _mm256_movemask_epi8(excess) != 0;
}

/* Outliers come at random, so this has no branch: it writes one for every run, and keeps some. */
static void prepare_row(const qx_matmul_layout *layout, const int8_t *values, int32_t zero,
                        uint8_t *row)
{
    size_t runs = run_count(layout);
    uint8_t *records = row + sizeof(row_header);
    outlier *list = (void *)(records + runs * RECORD);
    row_header header = {.zero = qx_clamp(zero, INT8_MIN, INT8_MAX)};
    __m256i centre = _mm256_set1_epi16((short)header.zero);
    for (size_t run = 0; run < runs; run++) {
        __m256i x =
            _mm256_sub_epi16(_mm256_cvtepi8_epi16(load128(values + run * HALF_RUN)), centre);
        int is_large = is_outlier(x);
        store_record(_mm256_and_si256(x, _mm256_set1_epi16((short)(15 | (is_large - 1)))),
                     records + run * RECORD);
        list[header.outliers].run = (uint32_t)run;
        store_record(_mm256_srai_epi16(x, 4), list[header.outliers].record);
        header.outliers += (uint32_t)is_large;
    }
    memcpy(row, &header, sizeof header);
}

QX_TEMPLATE void multiply_tile(size_t rows, const qx_hybrid_block *block, size_t top, size_t p)
{
    tile_shape tile = {.rows = rows, .vectors = 2};
    const uint8_t *record = block->in + top * block->in_stride + sizeof(row_header);
    const uint8_t *words = block->words[p];
    size_t stride = block->in_stride, end = run_count(block->layout) * RUN_BYTES;
    __m256i results[RUN_TILE_ROWS][RUN_TILE_VECTORS], sums[RUN_TILE_ROWS][RUN_TILE_VECTORS];
    for (size_t i = 0; i < rows; i++)
        results[i][0] = results[i][1] = _mm256_setzero_si256();
    for (size_t at = 0; at != end; at += RUN_BYTES, record += RECORD) {
        add_up_run(tile, HALF_QUADS, false, record, stride, &words, at, sums);
        for (size_t i = 0; i < rows; i++)
            for (size_t v = 0; v < 2; v++)
                results[i][v] = _mm256_add_epi32(results[i][v], widen_sums(sums[i][v], 1));
    }
    store_tile(tile, results, block, top, p);
}

/* Adds each row's outliers, and what its zero point would have given, for `panels` from p on. */
QX_TEMPLATE void complete_rows(const qx_hybrid_block *given, size_t p, size_t panels)
{
    const qx_hybrid_block block = *given; /* which no store can change */
    tile_shape tile = {.rows = 1, .vectors = 2 * panels};
    const uint8_t *words[] = {block.words[p], block.words[1]};
    size_t list_at = sizeof(row_header) + run_count(block.layout) * RECORD;
    for (size_t i = 0; i < block.rows; i++) {
        const uint8_t *row = block.in + i * block.in_stride;
        const row_header *header = (const void *)row;
        const outlier *one = (const void *)(row + list_at), *end = one + header->outliers;
        const uint8_t *out =
            block.accumulators + i * block.accumulator_stride + p * QX_MATMUL_LINE_BYTES;
        __m256i results[1][RUN_TILE_VECTORS], sums[1][RUN_TILE_VECTORS];
        for (size_t v = 0; v < tile.vectors; v++)
            results[0][v] = load256(out + 32 * v);
        for (size_t v = 0; header->zero && v < tile.vectors; v++) {
            __m256i totals = load256(block.totals + p * QX_MATMUL_LANES + 8 * v);
            results[0][v] = _mm256_add_epi32(
                results[0][v], _mm256_mullo_epi32(totals, _mm256_set1_epi32(header->zero)));
        }
        for (; one != end; one++) {
            add_up_run(tile, HALF_QUADS, false, one->record, 0, words, (size_t)one->run * RUN_BYTES,
                       sums);
            for (size_t v = 0; v < tile.vectors; v++)
                results[0][v] = _mm256_add_epi32(results[0][v], widen_sums(sums[0][v], 16));
        }
        store_tile(tile, results, &block, i, p);
    }
}

/* Outliers take both panels at once, if those fit the first-level cache together. */
static void avx2_hybrid_outliers(const qx_hybrid_block *block)
{
    enum { MOST_PAIRED_DEPTH = 768 };
    bool is_paired = block->layout->depth <= MOST_PAIRED_DEPTH;
    size_t left = QX_PAIR * qx_div_up(block->rows, RUN_TILE_ROWS);
    qx_bytes next = block->next;
    for (size_t p = 0; p < QX_PAIR; p++) {
        for (size_t top = 0; top < block->rows; top += RUN_TILE_ROWS) {
            qx_prefetch_part(&next, left--);
#pragma GCC unroll 4
            for (size_t rows = 1; rows <= RUN_TILE_ROWS; rows++)
                if (rows == qx_min(RUN_TILE_ROWS, block->rows - top))
                    multiply_tile(rows, block, top, p);
        }
        if (!is_paired)
            complete_rows(block, p, 1);
    }
    if (is_paired)
        complete_rows(block, 0, QX_PAIR);
}

static bool takes_bytes(const qx_matmul *matmul)
{
    return matmul->weights.type == QX_INT8 && !matmul->weights.block_size;
}

const qx_hybrid_method qx_avx2_hybrid_outliers = {
    .name = "avx2_hybrid_outliers",
    .takes = takes_bytes,
    .row_bytes = row_bytes,
    .prepare_row = prepare_row,
    .multiply = avx2_hybrid_outliers,
};
