/* The matrix product with 256-bit VNNI. It reads the band where it lies, and shares AVX2's output
 * stage. */
#include "cpu/kernels/x86/quads.h"

enum { TILE_ROWS = 6, STRIP_ROWS = 96, PREFETCH_BYTES = 2048 };

/* `rows` rows of `halves` vectors. A tile of one or two rows takes `ways` quads at a time, into
 * sums of their own, so as not to wait on each. */
QX_TEMPLATE void tile(size_t rows, size_t halves, const qx_band_view *in, const uint32_t *starts,
                      const quad_panel *panel, int32_t *sums)
{
    size_t ways = rows <= 2 ? 4 / rows : 1, bytes = (in->depth + 3) / 4 * 4;
    __m256i sum[TILE_ROWS][2];
    const uint8_t *row[TILE_ROWS], *weights = panel->weights;
    for (size_t i = 0; i < rows; i++)
        row[i] = in->band + starts[i];
    for (size_t i = 0; i < rows * ways; i++)
        for (size_t h = 0; h < halves; h++)
            sum[i][h] = i < rows ? load256(panel->bias + 8 * h) : _mm256_setzero_si256();
    const uint32_t *tap = in->taps, *last = tap + in->tap_count;
    do {
        size_t k = *tap, end = k + bytes;
        do {
#pragma GCC unroll 4
            for (size_t way = 0; way < ways; way++) {
                if (way && k == end)
                    break;
                __m256i w[2];
                for (size_t h = 0; h < halves; h++)
                    w[h] = load256(weights + 32 * h);
                for (size_t i = 0; i < rows; i++) {
                    __m256i x = _mm256_set1_epi32(load_quad(row[i] + k));
                    for (size_t h = 0; h < halves; h++)
                        sum[way * rows + i][h] = add_quads8(sum[way * rows + i][h], x, w[h]);
                }
                weights += QUAD_BYTES;
                __asm__("prefetcht0 %c1(%0)" : : "r"(weights), "i"(PREFETCH_BYTES));
                k += 4;
            }
        } while (k != end);
    } while (++tap != last);
    for (size_t h = 0; h < halves; h++) {
        for (size_t i = rows; i < rows * ways; i++)
            sum[i % rows][h] = _mm256_add_epi32(sum[i % rows][h], sum[i][h]);
        for (size_t i = 0; i < rows; i++)
            store256(sums + i * QX_LANES + 8 * h, sum[i][h]);
    }
}

QX_TEMPLATE void tiles(size_t rows, size_t halves, qx_band_view in, const quad_panel *panel,
                       int32_t *sums)
{
    for (; rows >= TILE_ROWS; rows -= TILE_ROWS, in.rows += TILE_ROWS, sums += TILE_ROWS * QX_LANES)
        tile(TILE_ROWS, halves, &in, in.rows, panel, sums);
    if (rows & 4) {
        tile(4, halves, &in, in.rows, panel, sums);
        in.rows += 4;
        sums += 4 * QX_LANES;
    }
    if (rows % 4 == 3)
        tile(3, halves, &in, in.rows, panel, sums);
    else if (rows % 4 == 2)
        tile(2, halves, &in, in.rows, panel, sums);
    else if (rows % 4 == 1)
        tile(1, halves, &in, in.rows, panel, sums);
}

/* terms[i] = -zero times the sum of row i's window. */
static void find_row_terms(size_t rows, const qx_band_view *in, int32_t zero, int32_t *terms)
{
    /* Ones and then zeros, so that a load from the right place keeps only the first bytes. */
    static const uint8_t ones[64] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                                     1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    size_t last = (in->depth - 1) / 32 * 32;
    __m256i all = load256(ones), some = load256(ones + 32 - (in->depth - last));
    for (size_t i = 0; i < rows; i++) {
        __m256i sum = _mm256_setzero_si256();
        for (size_t t = 0; t < in->tap_count; t++) {
            const uint8_t *x = in->band + in->rows[i] + in->taps[t];
            for (size_t k = 0; k < last; k += 32)
                sum = add_quads8(sum, load256(x + k), all);
            sum = add_quads8(sum, load256(x + last), some);
        }
        terms[i] = qx_wrap(-(int64_t)zero * sum_lanes(sum));
    }
}

static size_t scratch_bytes(size_t rows, size_t depth)
{
    (void)depth;
    return (STRIP_ROWS * QX_LANES + qx_round_up(rows, QX_LANES)) * sizeof(int32_t);
}

static void run(const qx_block *block)
{
    const qx_stage_block *stage = block->stages;
    size_t size = qx_type_size(stage->type);
    int32_t *sums = block->scratch, *terms = sums + STRIP_ROWS * QX_LANES;
    if (block->weight_zero)
        find_row_terms(block->rows, &block->in, block->weight_zero, terms);
    for (size_t col = 0; col < block->cols; col += QX_LANES, stage++) {
        const quad_panel *panel =
            (const void *)(block->panels + col / QX_LANES * block->panel_bytes);
        size_t cols = qx_min(QX_LANES, block->cols - col);
        for (size_t row = 0; row < block->rows; row += STRIP_ROWS) {
            size_t rows = qx_min(STRIP_ROWS, block->rows - row);
            qx_band_view in = block->in;
            in.rows += row;
            if (cols > 8)
                tiles(rows, 2, in, panel, sums);
            else
                tiles(rows, 1, in, panel, sums);
            for (size_t i = 0; block->weight_zero && i < rows; i++) {
                __m256i term = _mm256_set1_epi32(terms[row + i]);
                for (int32_t *at = sums + i * QX_LANES; at < sums + (i + 1) * QX_LANES; at += 8)
                    store256(at, _mm256_add_epi32(load256(at), term));
            }
            qx_avx2_stage(rows, cols, sums, stage,
                          block->out + row * block->out_stride + col * size, block->out_stride);
        }
    }
}

void qx_install_avxvnni_product(qx_kernels *kernels)
{
    kernels->block_products[0] = (qx_block_product){
        .format = {qx_load_unsigned, qx_quad_panel_bytes, qx_pack_quads, NULL, 1, TILE_ROWS},
        .stage_bytes = sizeof(qx_stage_block),
        .pack_stage = qx_copy_stage,
        .scratch_bytes = scratch_bytes,
        .run = run,
        .depth_per_cycle = 4,
    };
}
