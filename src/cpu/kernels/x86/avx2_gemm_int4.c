/* GEMM of up to four rows by int4 weights. So few rows would not repay expanding a panel, so this
 * multiplies the nibbles where they are held, and they are too small to saturate vpmaddubsw.
 *
 * The panels are those of octets.h, whose bias expects the inputs u - centre. A nibble n is its
 * weight plus 8, and is the unsigned operand. The signed one is s = u - 128. With d = 128 - centre,
 *
 *   sum (u - centre)(n - 8) = sum s n + d sum n - 8 sum (s + d). */
#include "cpu/kernels/x86/octets.h"

enum { RUN_OCTETS = 4 }; /* an octet adds at most 4 * 15 * 128 to a 16-bit lane, so four fit */

static size_t scratch_bytes(size_t rows, size_t depth)
{
    size_t values = qx_size_mul(FEW_ROWS, qx_round_up(depth, OCTET));
    return rows * FEW_ROWS_COLS * sizeof(int32_t) + qx_round_up(values, QX_ALIGNMENT) +
           QX_ALIGNMENT;
}

/* Adds the products of 1 to RUN_OCTETS octets. */
QX_TEMPLATE void add_run(size_t octets, const uint8_t *s, const uint8_t *nibbles, bool has_d,
                         __m256i d, __m256i acc[2])
{
    __m256i low = _mm256_set1_epi8(15), zero = _mm256_setzero_si256();
    __m256i products[2] = {zero, zero}, totals[2] = {zero, zero};
    for (size_t k = 0; k < octets; k++, s += OCTET, nibbles += QX_ALIGNMENT) {
        prefetch((uintptr_t)nibbles + NIBBLES_AHEAD_BYTES);
        __m256i x[2] = {_mm256_set1_epi32(load_quad(s)), _mm256_set1_epi32(load_quad(s + 4))};
        for (size_t h = 0; h < 2; h++) {
            __m256i both = load256(nibbles + 32 * h);
            __m256i n[2] = {_mm256_and_si256(both, low),
                            _mm256_and_si256(_mm256_srli_epi16(both, 4), low)};
            products[h] =
                _mm256_add_epi16(products[h], _mm256_add_epi16(_mm256_maddubs_epi16(n[0], x[0]),
                                                               _mm256_maddubs_epi16(n[1], x[1])));
            if (has_d)
                totals[h] = _mm256_add_epi8(totals[h], _mm256_add_epi8(n[0], n[1]));
        }
    }
    for (size_t h = 0; h < 2; h++) {
        acc[h] = accumulate(acc[h], _mm256_madd_epi16(products[h], _mm256_set1_epi16(1)));
        if (has_d)
            acc[h] = accumulate(
                acc[h], _mm256_madd_epi16(_mm256_maddubs_epi16(totals[h], _mm256_set1_epi8(1)), d));
    }
}

QX_TEMPLATE void accumulate_row(size_t octets, const uint8_t *s, int32_t term,
                                const quad_panel *panel, bool has_d, int32_t d, int32_t *strip)
{
    __m256i acc[2], ds = _mm256_set1_epi16((short)d);
    for (size_t h = 0; h < 2; h++)
        acc[h] = _mm256_add_epi32(load256(panel->bias + 8 * h), _mm256_set1_epi32(term));
    size_t k = 0;
    for (; k + RUN_OCTETS <= octets; k += RUN_OCTETS)
        add_run(RUN_OCTETS, s + k * OCTET, panel->weights + k * QX_ALIGNMENT, has_d, ds, acc);
    if (k < octets)
        add_run(octets - k, s + k * OCTET, panel->weights + k * QX_ALIGNMENT, has_d, ds, acc);
    for (size_t h = 0; h < 2; h++)
        store256(strip + 8 * h, acc[h]);
}

static void avx2_gemm_int4(const qx_block *block)
{
    QX_ASSERT(qx_is_block(block) && block->rows <= FEW_ROWS && !block->panels.ready);
    int32_t *strip = block->scratch, terms[FEW_ROWS];
    int32_t d = 128 - centre_of(block->in_type, block->in_zero);
    octet_rows rows = {.count = block->rows,
                       .stride = qx_round_up(block->in.tap_count * block->in.depth, OCTET),
                       .centre = 128,
                       .values = (uint8_t *)(strip + block->rows * FEW_ROWS_COLS)};
    qx_gather_octets(block, &rows);
    qx_sum_octets(&rows, -QX_NIBBLE_ZERO, terms);
    for (size_t i = 0; i < rows.count; i++)
        terms[i] = qx_wrap(terms[i] - (int64_t)rows.stride * d * QX_NIBBLE_ZERO);

    const qx_panel_stage *stages = block->stages;
    for (size_t left = 0; left < block->cols; left += FEW_ROWS_COLS) {
        size_t cols = qx_min(FEW_ROWS_COLS, block->cols - left);
        for (size_t j = 0; j < cols; j += QX_PANEL_COLS) {
            const void *panel =
                block->panels.stored + (left + j) / QX_PANEL_COLS * block->panels.stored_bytes;
            for (size_t i = 0; i < rows.count; i++) {
                const uint8_t *s = rows.values + i * rows.stride;
                int32_t *to = strip + i * FEW_ROWS_COLS + j;
                if (d)
                    accumulate_row(rows.stride / OCTET, s, terms[i], panel, true, d, to);
                else
                    accumulate_row(rows.stride / OCTET, s, terms[i], panel, false, 0, to);
            }
        }
        for (size_t i = 0; i < rows.count; i++)
            qx_avx2_requantize_across(
                cols, strip + i * FEW_ROWS_COLS, stages + left / QX_PANEL_COLS,
                block->out + i * block->out_stride + left * qx_type_size(stages->type));
    }
}

static bool takes_int4(const qx_conv_request *request)
{
    return request->conv->weight_type == QX_INT4 && request->rows <= FEW_ROWS;
}

const qx_conv_method qx_avx2_gemm_int4 = {
    .name = "avx2_gemm_int4",
    .takes = takes_int4,
    .format = &qx_avx2_octet_panels,
    .stages = &qx_avx2_fitted_stages,
    .band = &qx_avx2_u8_band,
    .plan = qx_plan_blocks,
    .run = qx_run_blocks,
    .block = {.compute = avx2_gemm_int4, .scratch_bytes = scratch_bytes, .reads_image = true},
    .sizes = {QX_FEW_ROWS_SIZES},
};
