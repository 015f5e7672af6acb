/* GEMM of up to four rows, where reading the weights is most of the cost.
 *
 * It reads the panels of octets.h, with unsigned or centred inputs as there, and cuts each row into
 * *runs* of 32 inputs. A run with no outliers is multiplied as it is. Any other is split into its
 * low and high nibbles, which are too small to saturate vpmaddubsw, and takes twice as long. That
 * needs no list of outliers, which so few rows would not repay. */
#include "cpu/kernels/x86/octets.h"

enum { RUN_QUADS = 8 };

typedef struct {
    uint8_t parts[2][4 * RUN_QUADS]; /* its low nibbles, and its high ones */
    _Alignas(32) bool unsplit;       /* it has no outliers, and parts[0] is the run itself */
} split_run;

static size_t run_count(size_t depth)
{
    return qx_div_up(depth, 4 * RUN_QUADS);
}

static size_t scratch_bytes(size_t rows, size_t depth)
{
    size_t runs = run_count(depth);
    return qx_round_up(rows * (FEW_ROWS_COLS * sizeof(int32_t) + runs * sizeof(split_run)) +
                           runs * sizeof(__m256i),
                       QX_ALIGNMENT);
}

/* The totals of the four unsigned bytes that go into each 16-bit sum, in the even 32-bit lanes. */
static inline __m256i total_fours(__m256i x)
{
    __m256i pairs = _mm256_maddubs_epi16(x, _mm256_set1_epi8(1));
    return _mm256_add_epi16(pairs, odd_lanes(pairs));
}

QX_TEMPLATE bool has_no_outliers(__m256i u, __m256i centres, bool centred)
{
    if (!centred)
        return _mm256_testz_si256(total_fours(u), _mm256_set1_epi64x(0xFF00FF00));
    __m256i totals = _mm256_or_si256(total_fours(_mm256_subs_epu8(u, centres)),
                                     total_fours(_mm256_subs_epu8(centres, u)));
    return _mm256_testz_si256(totals, _mm256_set1_epi64x(0xFF80FF80));
}

/* Fills in a row's runs, and gives its term for the weights' zero point. `joined` is room for the
 * row with its taps end to end. A centred nibble is that of the input less that of the centre. */
QX_TEMPLATE int32_t prepare_row(const qx_block *block, size_t row, int32_t centre, size_t runs,
                                uint8_t *joined, split_run *to)
{
    const qx_band_view *in = &block->in;
    const uint8_t *from = in->band + in->rows[row] + in->taps[0];
    __m256i flip = _mm256_set1_epi8((char)unsigned_shift(block->in_type));
    __m256i centres = _mm256_set1_epi8((char)centre), nibble = _mm256_set1_epi8(15);
    __m256i zero = _mm256_setzero_si256(), sum = zero;
    if (in->tap_count > 1 || in->depth != runs * sizeof flip) {
        store256(joined + (runs - 1) * sizeof flip, _mm256_xor_si256(centres, flip));
        for (size_t t = 0; t < in->tap_count; t++)
            memcpy(joined + t * in->depth, in->band + in->rows[row] + in->taps[t], in->depth);
        from = joined;
    }
    size_t full_runs = qx_div_up(in->tap_count * in->depth, 4) / RUN_QUADS;
    for (size_t k = 0; k < runs; k++) {
        __m256i u = _mm256_xor_si256(load256(from + k * sizeof u), flip);
        __m256i low =
            _mm256_sub_epi8(_mm256_and_si256(u, nibble), _mm256_and_si256(centres, nibble));
        __m256i high = _mm256_sub_epi8(_mm256_and_si256(_mm256_srli_epi16(u, 4), nibble),
                                       _mm256_set1_epi8((char)(centre >> 4)));
        to[k].unsplit = k < full_runs && has_no_outliers(u, centres, centre);
        sum = _mm256_add_epi64(sum, _mm256_sad_epu8(u, zero));
        store256(to[k].parts[0], to[k].unsplit ? _mm256_sub_epi8(u, centres) : low);
        store256(to[k].parts[1], high);
    }
    int32_t weight_zero = panel_zero(block, centre);
    int64_t all_centres = (int64_t)(runs * sizeof flip) * centre;
    return weight_zero ? qx_wrap(weight_zero * (all_centres - sum_wide_lanes(sum))) : 0;
}

QX_TEMPLATE __m256i multiply_quads(__m256i x, __m256i w, bool centred)
{
    return centred ? _mm256_maddubs_epi16(w, x) : _mm256_maddubs_epi16(x, w);
}

QX_TEMPLATE void add_unsplit_run(const uint8_t *x, const uint8_t *weights, bool centred,
                                 __m256i acc[2])
{
    /* Without this, GCC shares work with the other branch, and spills. */
    __asm__ volatile("" : "+r"(x), "+r"(weights));
#pragma GCC unroll 4
    for (size_t q = 0; q < RUN_QUADS; q += 2) {
        for (size_t h = 0; h < 2; h++) {
            __m256i terms[2];
            for (size_t k = 0; k < 2; k++)
                terms[k] =
                    multiply_quads(_mm256_set1_epi32(load_quad(x + 4 * (q + k))),
                                   load256(weights + (q + k) * QUAD_BYTES + 32 * h), centred);
            acc[h] = accumulate(acc[h], _mm256_madd_epi16(_mm256_add_epi16(terms[0], terms[1]),
                                                          _mm256_set1_epi16(1)));
        }
    }
}

/* Adds quads [first, end) of a split run, at least one and at most `most`, in 16 bits. */
QX_TEMPLATE void add_split_quads(size_t first, size_t end, size_t most, const split_run *x,
                                 const uint8_t *weights, bool centred, __m256i acc[2])
{
    __m256i part[2][2];
#pragma GCC unroll 8
    for (size_t q = first; q < first + most; q++) {
        if (q > first && q == end)
            break;
        __m256i w[2] = {load256(weights + q * QUAD_BYTES), load256(weights + q * QUAD_BYTES + 32)};
        if (centred) /* they must be in registers, and GCC would load each twice */
            __asm__("" : "+x"(w[0]), "+x"(w[1]));
        for (size_t n = 0; n < 2; n++) {
            __m256i nibbles = _mm256_set1_epi32(load_quad(x->parts[n] + 4 * q));
            for (size_t h = 0; h < 2; h++) {
                __m256i term = multiply_quads(nibbles, w[h], centred);
                part[n][h] = q > first ? accumulate16(part[n][h], term) : term;
            }
        }
    }
    for (size_t n = 0; n < 2; n++)
        for (size_t h = 0; h < 2; h++)
            acc[h] =
                accumulate(acc[h], _mm256_madd_epi16(part[n][h], _mm256_set1_epi16(n ? 16 : 1)));
}

/* A quad adds at most 2 * 15 * 128 to a 16-bit lane, so eight fit. With uint8 weights, four do. */
QX_TEMPLATE void add_split_run(size_t quads, const split_run *x, const uint8_t *weights,
                               bool centred, __m256i acc[2])
{
    size_t most = centred ? RUN_QUADS / 2 : RUN_QUADS;
    add_split_quads(0, quads, most, x, weights, centred, acc);
    if (centred && quads > most)
        add_split_quads(most, quads, most, x, weights, centred, acc);
}

QX_TEMPLATE void accumulate_row(size_t quads, const split_run *x, int32_t term,
                                const quad_panel *panel, bool centred, int32_t *strip)
{
    __m256i acc[2];
    for (size_t h = 0; h < 2; h++)
        acc[h] = _mm256_add_epi32(load256(panel->bias + 8 * h), _mm256_set1_epi32(term));
    const uint8_t *weights = panel->weights;
    for (; quads >= RUN_QUADS; quads -= RUN_QUADS, x++, weights += RUN_QUADS * QUAD_BYTES) {
        if (x->unsplit)
            add_unsplit_run(x->parts[0], weights, centred, acc);
        else
            add_split_run(RUN_QUADS, x, weights, centred, acc);
    }
    if (quads)
        add_split_run(quads, x, weights, centred, acc);
    for (size_t h = 0; h < 2; h++)
        store256(strip + 8 * h, acc[h]);
}

/* Each has its own function, in which the accumulators stay in registers. */
static __attribute__((noinline)) void avx2_accumulate_unsigned_row(size_t quads, const split_run *x,
                                                                   int32_t term,
                                                                   const quad_panel *panel,
                                                                   int32_t *strip)
{
    accumulate_row(quads, x, term, panel, false, strip);
}

static __attribute__((noinline)) void avx2_accumulate_centred_row(size_t quads, const split_run *x,
                                                                  int32_t term,
                                                                  const quad_panel *panel,
                                                                  int32_t *strip)
{
    accumulate_row(quads, x, term, panel, true, strip);
}

QX_TEMPLATE void compute_rows(size_t rows, const qx_block *block, int32_t centre, bool centred)
{
    size_t depth = block->in.tap_count * block->in.depth, runs = run_count(depth);
    int32_t *strip = block->scratch, terms[FEW_ROWS];
    split_run *split = (split_run *)(strip + rows * FEW_ROWS_COLS);
    for (size_t i = 0; i < rows; i++)
        terms[i] =
            prepare_row(block, i, centre, runs, (uint8_t *)(split + rows * runs), split + i * runs);

    const qx_panel_stage *stages = block->stages;
    for (size_t left = 0; left < block->cols; left += FEW_ROWS_COLS) {
        size_t cols = qx_min(FEW_ROWS_COLS, block->cols - left);
        for (size_t j = 0; j < cols; j += QX_PANEL_COLS) {
            const void *panel = qx_read_panels(&block->panels, (left + j) / QX_PANEL_COLS, 1);
            for (size_t i = 0; i < rows; i++)
                (centred ? avx2_accumulate_centred_row : avx2_accumulate_unsigned_row)(
                    qx_div_up(depth, 4), split + i * runs, terms[i], panel,
                    strip + i * FEW_ROWS_COLS + j);
        }
        for (size_t i = 0; i < rows; i++)
            qx_avx2_requantize_across(
                cols, strip + i * FEW_ROWS_COLS, stages + left / QX_PANEL_COLS,
                block->out + i * block->out_stride + left * qx_type_size(stages->type));
    }
}

static void avx2_gemm_few_rows(const qx_block *block)
{
    QX_ASSERT(qx_is_block(block) && block->rows <= FEW_ROWS);
    int32_t centre = centre_of(block->in_type, block->in_zero);
    if (centre && block->rows == 1)
        compute_rows(1, block, centre, true);
    else if (centre)
        compute_rows(block->rows, block, centre, true);
    else if (block->rows == 1)
        compute_rows(1, block, 0, false);
    else
        compute_rows(block->rows, block, 0, false);
}

static bool takes_few_rows(const qx_conv_request *request)
{
    return request->rows <= FEW_ROWS;
}

const qx_conv_method qx_avx2_gemm_few_rows = {
    .name = "avx2_gemm_few_rows",
    .takes = takes_few_rows,
    .format = &qx_avx2_octet_panels,
    .stages = &qx_avx2_fitted_stages,
    .band = &qx_avx2_u8_band,
    .plan = qx_plan_blocks,
    .run = qx_run_blocks,
    .block = {.compute = avx2_gemm_few_rows, .scratch_bytes = scratch_bytes, .reads_image = true},
    .sizes = {QX_FEW_ROWS_SIZES},
};
