/* GEMM with 256-bit VNNI. It reads the band where it lies, and shares AVX2's output
 * stage. */
#include "cpu/kernels/x86/quads.h"

enum {
    MICROTILE_ROWS = 6,   /* 12 of the 16 registers accumulate, and 3 hold operands */
    STRIP_ROWS = 96,      /* 6 KiB, which stays in the first-level cache until it is requantized */
    PREFETCH_BYTES = 2048 /* along the weights: about what arrives during one trip to memory */
};

/* `rows` rows of `halves` vectors. A microtile of one or two rows takes `ways` quads at a time,
 * into separate accumulators, which hides the latency of vpdpbusd. */
QX_TEMPLATE void microtile(size_t rows, size_t halves, const qx_band_view *in,
                           const uint32_t *starts, const quad_panel *panel, int32_t *strip)
{
    size_t ways = rows <= 2 ? 4 / rows : 1, bytes = (in->depth + 3) / 4 * 4;
    __m256i acc[MICROTILE_ROWS][2];
    const uint8_t *row[MICROTILE_ROWS], *weights = panel->weights;
    for (size_t i = 0; i < rows; i++)
        row[i] = in->band + starts[i];
    for (size_t i = 0; i < rows * ways; i++)
        for (size_t h = 0; h < halves; h++)
            acc[i][h] = i < rows ? load256(panel->bias + 8 * h) : _mm256_setzero_si256();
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
                        acc[way * rows + i][h] = add_quads8(acc[way * rows + i][h], x, w[h]);
                }
                weights += QUAD_BYTES;
                __asm__("prefetcht0 %c1(%0)" : : "r"(weights), "i"(PREFETCH_BYTES));
                k += 4;
            }
        } while (k != end);
    } while (++tap != last);
    for (size_t h = 0; h < halves; h++) {
        for (size_t i = rows; i < rows * ways; i++)
            acc[i % rows][h] = _mm256_add_epi32(acc[i % rows][h], acc[i][h]);
        for (size_t i = 0; i < rows; i++)
            store256(strip + i * QX_PANEL_COLS + 8 * h, acc[i][h]);
    }
}

QX_TEMPLATE void microtiles(size_t rows, size_t halves, qx_band_view in, const quad_panel *panel,
                            int32_t *strip)
{
    for (; rows >= MICROTILE_ROWS;
         rows -= MICROTILE_ROWS, in.rows += MICROTILE_ROWS, strip += MICROTILE_ROWS * QX_PANEL_COLS)
        microtile(MICROTILE_ROWS, halves, &in, in.rows, panel, strip);
    if (rows & 4) {
        microtile(4, halves, &in, in.rows, panel, strip);
        in.rows += 4;
        strip += 4 * QX_PANEL_COLS;
    }
    if (rows % 4 == 3)
        microtile(3, halves, &in, in.rows, panel, strip);
    else if (rows % 4 == 2)
        microtile(2, halves, &in, in.rows, panel, strip);
    else if (rows % 4 == 1)
        microtile(1, halves, &in, in.rows, panel, strip);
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
        __m256i acc = _mm256_setzero_si256();
        for (size_t t = 0; t < in->tap_count; t++) {
            const uint8_t *x = in->band + in->rows[i] + in->taps[t];
            for (size_t k = 0; k < last; k += 32)
                acc = add_quads8(acc, load256(x + k), all);
            acc = add_quads8(acc, load256(x + last), some);
        }
        terms[i] = qx_wrap(-(int64_t)zero * sum_lanes(acc));
    }
}

static size_t scratch_bytes(size_t rows, size_t depth)
{
    (void)depth;
    return (STRIP_ROWS * QX_PANEL_COLS + qx_round_up(rows, QX_PANEL_COLS)) * sizeof(int32_t);
}

static void avxvnni_gemm(const qx_block *block)
{
    QX_ASSERT(qx_is_block(block));
    const qx_panel_stage *stage = block->stages;
    size_t size = qx_type_size(stage->type);
    int32_t *strip = block->scratch, *terms = strip + STRIP_ROWS * QX_PANEL_COLS;
    if (block->weight_zero)
        find_row_terms(block->rows, &block->in, block->weight_zero, terms);
    for (size_t col = 0; col < block->cols; col += QX_PANEL_COLS, stage++) {
        const quad_panel *panel =
            (const void *)qx_read_panels(&block->panels, col / QX_PANEL_COLS, 1);
        size_t cols = qx_min(QX_PANEL_COLS, block->cols - col);
        for (size_t row = 0; row < block->rows; row += STRIP_ROWS) {
            size_t rows = qx_min(STRIP_ROWS, block->rows - row);
            qx_band_view in = block->in;
            in.rows += row;
            if (cols > 8)
                microtiles(rows, 2, in, panel, strip);
            else
                microtiles(rows, 1, in, panel, strip);
            for (size_t i = 0; block->weight_zero && i < rows; i++) {
                __m256i term = _mm256_set1_epi32(terms[row + i]);
                for (int32_t *at = strip + i * QX_PANEL_COLS; at < strip + (i + 1) * QX_PANEL_COLS;
                     at += 8)
                    store256(at, _mm256_add_epi32(load256(at), term));
            }
            qx_avx2_requantize(rows, cols, strip, stage,
                               block->out + row * block->out_stride + col * size,
                               block->out_stride);
        }
    }
}

static const qx_panel_format panels = {
    .placement = QX_PANELS_BY_GROUP,
    .taps = QX_TAPS_BY_ROW,
    .panel_bytes = qx_quad_panel_bytes,
    .pack = qx_avx2_pack_quads,
    .nibbles = {.header_bytes = sizeof(quad_panel)},
};

const qx_conv_method qx_avxvnni_gemm = {
    .name = "avxvnni_gemm",
    .takes = qx_takes_any,
    .format = &panels,
    .stages = &qx_avx2_fitted_stages,
    .band = &qx_avx2_u8_band,
    .plan = qx_plan_blocks,
    .run = qx_run_blocks,
    .block = {.compute = avxvnni_gemm, .scratch_bytes = scratch_bytes},
    .sizes = {QX_VNNI_BLOCK_SIZES, .microtile_rows = MICROTILE_ROWS, .depth_per_cycle = 4},
};
