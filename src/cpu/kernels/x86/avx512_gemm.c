/* GEMM with 512-bit VNNI. */
#include "cpu/kernels/x86/avx512_block.h"

/* By two panels, which is 16 of the 32 registers: enough to hide the latency of vpdpbusd. */
enum { MICROTILE_ROWS = 8 };

size_t qx_avx512_block_scratch_bytes(size_t rows, size_t depth)
{
    size_t row_bytes = qx_round_up(depth, SHEET_DEPTH) + sizeof(int32_t);
    return qx_size_add(sizeof(block_scratch),
                       qx_size_mul(qx_round_up(rows, SHEET_ROWS), row_bytes));
}

/* Each part of a tap that falls in one sheet is read from an address that puts it in its place.
 * Rows past the last repeat it. */
QX_TEMPLATE void copy_windows(size_t rows, size_t most, const uint32_t *starts,
                              const qx_band_view *in, __m512i flip, uint8_t *sheet)
{
    size_t own[MICROTILE_ROWS];
    for (size_t i = 0; i < most; i++)
        own[i] = starts[qx_min(i, rows - 1)];
    const uint32_t *tap = in->taps;
    size_t left = in->depth, total = in->tap_count * left;
    uintptr_t from = (uintptr_t)in->band + *tap;
    for (size_t done = 0; done < total; done += SHEET_DEPTH, sheet += SHEET_BYTES) {
        __m512i x[MICROTILE_ROWS];
        for (size_t i = 0; i < most; i++)
            x[i] = all16(0);
        for (size_t lane = 0, end = qx_min(total - done, SHEET_DEPTH); lane < end;) {
            if (!left) {
                from = (uintptr_t)in->band + *++tap;
                left = in->depth;
            }
            size_t count = qx_min(left, SHEET_DEPTH - lane);
            __mmask64 mask = UINT64_MAX >> (SHEET_DEPTH - count) << lane;
            for (size_t i = 0; i < most; i++)
                x[i] = load_adding(x[i], mask, from - lane + own[i], flip);
            from += count;
            left -= count;
            lane += count;
        }
        for (size_t i = 0; i < most; i++)
            store512(sheet + i * SHEET_DEPTH, x[i]);
    }
}

/* The sum of each of sixteen rows. */
static inline __m512i sum_rows(const uint8_t *sheets, size_t bytes)
{
    __m512i x[SHEET_ROWS], ones = _mm512_set1_epi8(1);
    for (size_t i = 0; i < SHEET_ROWS; i++)
        x[i] = all16(0);
    for (size_t at = 0; at < bytes; at += SHEET_BYTES)
        for (size_t i = 0; i < SHEET_ROWS; i++)
            x[i] = add_quads16(x[i], load512(sheets + at + i * SHEET_DEPTH), ones);
#pragma GCC unroll 4
    for (size_t count = SHEET_ROWS / 2; count; count /= 2)
        for (size_t i = 0; i < count; i++)
            x[i] = _mm512_add_epi32(alternate_lanes(x[2 * i], x[2 * i + 1], 0),
                                    alternate_lanes(x[2 * i], x[2 * i + 1], 1));
    return x[0];
}

const int32_t *qx_avx512_fill_sheets(const qx_block *block)
{
    const qx_band_view in = block->in;
    size_t bytes = qx_round_up(in.tap_count * in.depth, SHEET_DEPTH) * SHEET_ROWS;
    uint8_t *sheets = ((block_scratch *)block->scratch)->sheets;
    int32_t *terms = (int32_t *)(sheets + qx_div_up(block->rows, SHEET_ROWS) * bytes);
    __m512i flip = _mm512_set1_epi8((char)unsigned_shift(block->in_type));
    for (size_t row = 0; row < block->rows; row += SHEET_ROWS, sheets += bytes) {
        for (size_t i = 0; i < SHEET_ROWS && row + i < block->rows; i += MICROTILE_ROWS) {
            size_t left = block->rows - row - i;
            const uint32_t *starts = in.rows + row + i;
            if (left >= MICROTILE_ROWS)
                copy_windows(MICROTILE_ROWS, MICROTILE_ROWS, starts, &in, flip,
                             sheets + i * SHEET_DEPTH);
            else if (left > 1)
                copy_windows(left, MICROTILE_ROWS, starts, &in, flip, sheets + i * SHEET_DEPTH);
            else
                copy_windows(1, 1, starts, &in, flip, sheets + i * SHEET_DEPTH);
        }
        if (block->weight_zero)
            store512(terms + row,
                     _mm512_mullo_epi32(sum_rows(sheets, bytes), all16(-block->weight_zero)));
    }
    return block->weight_zero ? terms : NULL;
}

/* `rows` rows from row `first` on. Fewer rows take more quads at a time, into separate
 * accumulators, which hides the latency of vpdpbusd. The quads past the depth meet zeros in the
 * sheet. */
QX_TEMPLATE void microtile(const square *p, size_t first, size_t rows, size_t panels,
                           lookahead *ahead)
{
    size_t ways = rows < 4 ? 4 / rows : 1,
           apart = (size_t)((const uint8_t *)p->panels[1] - (const uint8_t *)p->panels[0]);
    const uint8_t *sheet = p->sheets[first / SHEET_ROWS] + first % SHEET_ROWS * SHEET_DEPTH;
    const uint8_t *weights = p->panels[0]->weights;
    __m512i acc[MICROTILE_ROWS][2];
    for (size_t i = 0; i < rows * ways; i++)
        for (size_t n = 0; n < panels; n++)
            acc[i][n] = i < rows ? load512(p->panels[n]->bias) : all16(0);
    const int32_t *terms = p->terms;
    if (terms)
        for (size_t i = 0; i < rows; i++)
            for (size_t n = 0; n < panels; n++)
                acc[i][n] = _mm512_add_epi32(acc[i][n], all16(terms[first + i]));
    for (size_t k = 0, depth = p->depth; k < depth; k += SHEET_DEPTH, sheet += SHEET_BYTES) {
        for (const uint8_t *x = sheet, *end = x + qx_min(depth - k, SHEET_DEPTH); x < end;) {
            for (size_t way = 0; way < ways; way++, x += 4, weights += QUAD_BYTES) {
                __m512i w[2];
                for (size_t n = 0; n < panels; n++)
                    w[n] = load512(weights + n * apart);
                for (size_t i = 0; i < rows; i++) {
                    __m512i quad = all16(load_quad(x + i * SHEET_DEPTH));
                    for (size_t n = 0; n < panels; n++)
                        acc[way * rows + i][n] = add_quads16(acc[way * rows + i][n], quad, w[n]);
                }
            }
        }
        if (first % SHEET_ROWS == 0)
            fetch_ahead(ahead);
    }
    int32_t *strip = p->strip + first * QX_PANEL_COLS;
    for (size_t n = 0; n < panels; n++) {
        for (size_t i = rows; i < rows * ways; i++)
            acc[i % rows][n] = _mm512_add_epi32(acc[i % rows][n], acc[i][n]);
        for (size_t i = 0; i < rows; i++)
            store512(strip + n * STRIP_VALUES + i * QX_PANEL_COLS, acc[i][n]);
    }
}

/* A microtile may take in rows past the last, which the sheets and the strips have room for. */
QX_TEMPLATE void microtiles(const square *p, size_t panels, lookahead *ahead)
{
    size_t first = 0;
    for (; first + 4 < p->rows; first += MICROTILE_ROWS)
        microtile(p, first, MICROTILE_ROWS, panels, ahead);
    if (first + 2 < p->rows)
        microtile(p, first, 4, panels, ahead);
    else if (first + 2 == p->rows)
        microtile(p, first, 2, panels, ahead);
    else if (first < p->rows)
        microtile(p, first, 1, panels, ahead);
}

static inline void vnni_square(const square *p, const strips *earlier, lookahead *ahead)
{
    if (earlier->rows)
        qx_avx512_epilogue(earlier);
    if (p->cols > QX_PANEL_COLS)
        microtiles(p, 2, ahead);
    else
        microtiles(p, 1, ahead);
}

static void avx512_gemm(const qx_block *block)
{
    QX_ASSERT(qx_is_block(block));
    for_each_square(block, vnni_square, true);
}

const qx_panel_format qx_avx512_panels = {
    .placement = QX_PANELS_BY_GROUP,
    .taps = QX_TAPS_JOINED,
    .panel_bytes = qx_quad_panel_bytes,
    .pack = qx_avx2_pack_quads,
    .nibbles = {.header_bytes = sizeof(quad_panel)},
};

const qx_conv_method qx_avx512_gemm = {
    .name = "avx512_gemm",
    .takes = qx_takes_any,
    .format = &qx_avx512_panels,
    .stages = &qx_avx512_stages,
    .band = &qx_avx2_u8_band,
    .plan = qx_plan_blocks,
    .run = qx_run_blocks,
    .block = {.compute = avx512_gemm,
              .scratch_bytes = qx_avx512_block_scratch_bytes,
              .reads_image = true},
    .sizes = {QX_VNNI_BLOCK_SIZES, .microtile_rows = SHEET_ROWS, .depth_per_cycle = 8},
};

void qx_avx512_expand_nibbles(size_t bytes, const uint8_t *nibbles, uint8_t base, uint8_t *out)
{
    QX_ASSERT(bytes % QX_ALIGNMENT == 0);
    __m512i low = _mm512_set1_epi8(15), bases = _mm512_set1_epi8((char)base);
    for (size_t at = 0; at < bytes; at += QX_ALIGNMENT, out += 2 * QX_ALIGNMENT) {
        prefetch_to_read((uintptr_t)nibbles + at + NIBBLES_AHEAD_BYTES);
        __m512i x = load512(nibbles + at);
        store512(out, _mm512_add_epi8(_mm512_and_si512(x, low), bases));
        store512(out + QX_ALIGNMENT,
                 _mm512_add_epi8(_mm512_and_si512(_mm512_srli_epi16(x, 4), low), bases));
    }
}
