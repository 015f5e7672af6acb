/* GEMM of a few rows by int4 weights, with 512-bit VNNI. So few rows would not repay expanding a
 * panel, so this multiplies the nibbles where they are held, as weights with a zero point. */
#include "cpu/kernels/x86/avx512_block.h"

enum {
    MOST_ROWS = 7, /* with more, AMX is faster even on expanded panels */
    LINE_DEPTH = 8 /* a cache line of nibbles is two quads */
};

/* The first `rows` rows. Up to four have accumulators for each of the two quads, which hides the
 * latency of vpdpbusd. Nibbles past the depth meet zeros in the sheet. */
QX_TEMPLATE void microtile(const square *p, size_t rows, size_t panels)
{
    size_t ways = rows <= 4 ? 2 : 1;
    __m512i acc[8][2], low = _mm512_set1_epi8(15);
    for (size_t i = 0; i < rows * ways; i++)
        for (size_t n = 0; n < panels; n++)
            acc[i][n] = i < rows ? _mm512_add_epi32(load512(p->panels[n]->bias), all16(p->terms[i]))
                                 : all16(0);
    const uint8_t *nibbles[2] = {p->panels[0]->weights, p->panels[panels - 1]->weights};
    for (size_t k = 0, depth = p->depth; k < depth; k += LINE_DEPTH) {
        const uint8_t *x = p->sheets[0] + k / SHEET_DEPTH * SHEET_BYTES + k % SHEET_DEPTH;
        for (size_t n = 0; n < panels; n++) {
            const uint8_t *line = nibbles[n] + k / LINE_DEPTH * QX_ALIGNMENT;
            prefetch_to_read((uintptr_t)line + NIBBLES_AHEAD_BYTES);
            __m512i both = load512(line);
            __m512i w[2] = {_mm512_and_si512(both, low),
                            _mm512_and_si512(_mm512_srli_epi16(both, 4), low)};
            for (size_t q = 0; q < 2; q++)
                for (size_t i = 0; i < rows; i++)
                    acc[q % ways * rows + i][n] =
                        add_quads16(acc[q % ways * rows + i][n],
                                    all16(load_quad(x + i * SHEET_DEPTH + 4 * q)), w[q]);
        }
    }
    for (size_t n = 0; n < panels; n++)
        for (size_t i = 0; i < rows; i++)
            store512(p->strip + n * STRIP_VALUES + i * QX_PANEL_COLS,
                     ways == 2 ? _mm512_add_epi32(acc[i][n], acc[rows + i][n]) : acc[i][n]);
}

/* A microtile may take in rows past the last, which the sheets and the strips have room for. */
QX_TEMPLATE void microtile_for_rows(const square *p, size_t panels)
{
    if (p->rows == 1)
        microtile(p, 1, panels);
    else if (p->rows == 2)
        microtile(p, 2, panels);
    else if (p->rows <= 4)
        microtile(p, 4, panels);
    else
        microtile(p, MOST_ROWS, panels);
}

static void int4_square(const square *p, const strips *earlier, lookahead *ahead)
{
    (void)ahead; /* there are too few rows to be worth fetching */
    QX_ASSERT(p->terms);
    if (earlier->rows)
        qx_avx512_epilogue(earlier);
    if (p->cols > QX_PANEL_COLS)
        microtile_for_rows(p, 2);
    else
        microtile_for_rows(p, 1);
}

static void avx512_gemm_int4(const qx_block *block)
{
    QX_ASSERT(qx_is_block(block) && block->rows <= MOST_ROWS && !block->panels.ready);
    qx_block as_held = *block;
    as_held.weight_zero = QX_NIBBLE_ZERO;
    as_held.panels.ready = true;
    as_held.panels.panel_bytes = block->panels.stored_bytes;
    for_each_square(&as_held, int4_square, true);
}

static bool takes_int4(const qx_conv_request *request)
{
    return request->conv->weight_type == QX_INT4 && request->rows <= MOST_ROWS;
}

const qx_conv_method qx_avx512_gemm_int4 = {
    .name = "avx512_gemm_int4",
    .takes = takes_int4,
    .format = &qx_avx512_panels,
    .stages = &qx_avx512_stages,
    .band = &qx_avx2_u8_band,
    .plan = qx_plan_blocks,
    .run = qx_run_blocks,
    .block = {.compute = avx512_gemm_int4,
              .scratch_bytes = qx_avx512_block_scratch_bytes,
              .reads_image = true},
    .sizes = {QX_VNNI_BLOCK_SIZES, .microtile_rows = SHEET_ROWS, .depth_per_cycle = 8},
};
