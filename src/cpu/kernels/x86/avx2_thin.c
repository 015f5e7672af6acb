/* The product of a few rows, where reading the weights is most of the cost, so they stay bytes.
 *
 * vpmaddubsw would saturate on large inputs. With each split into two nibbles, eight of its results
 * add up in 16 bits, which makes a run of 32 inputs. A run with no outliers, in the sense of
 * octets.h, is multiplied whole, in half the time. Splitting copies each row anyway, so it reads
 * the image in place, and makes one tap of them all. */
#include "cpu/kernels/x86/quads.h"

enum { MOST_ROWS = 4, RUN_QUADS = 8, STRIP_COLS = 8 * QX_LANES };

/* A run of a row. */
typedef struct {
    uint8_t parts[2][4 * RUN_QUADS]; /* its low nibbles, and its high ones */
    _Alignas(32) bool whole;         /* it has no outliers, and parts[0] is the run itself */
} split_run;

static size_t run_count(size_t depth)
{
    return qx_div_up(depth, 4 * RUN_QUADS);
}

static size_t scratch_bytes(size_t rows, size_t depth)
{
    size_t runs = run_count(depth);
    return qx_round_up(rows * (STRIP_COLS * sizeof(int32_t) + runs * sizeof(split_run)) +
                           runs * sizeof(__m256i),
                       QX_ALIGNMENT);
}

/* Fills in a row's runs, and gives its term for the weights' zero point. `joined` is room for the
 * row with its taps end to end. */
static inline int32_t split_row(const qx_block *block, size_t row, size_t runs, uint8_t *joined,
                                split_run *to)
{
    const qx_band_view *in = &block->in;
    const uint8_t *from = in->band + in->rows[row] + in->taps[0];
    __m256i flip = _mm256_set1_epi8((char)unsigned_shift(block->in_type));
    __m256i zero = _mm256_setzero_si256(), sum = zero, nibble = _mm256_set1_epi8(15);
    if (in->tap_count > 1 || in->depth != runs * sizeof flip) {
        store256(joined + (runs - 1) * sizeof flip, flip);
        for (size_t t = 0; t < in->tap_count; t++)
            memcpy(joined + t * in->depth, in->band + in->rows[row] + in->taps[t], in->depth);
        from = joined;
    }
    size_t full_runs = qx_div_up(in->tap_count * in->depth, 4) / RUN_QUADS;
    for (size_t k = 0; k < runs; k++) {
        __m256i x = _mm256_xor_si256(load256(from + k * sizeof x), flip);
        __m256i pairs = _mm256_maddubs_epi16(x, _mm256_set1_epi8(1));
        __m256i fours = _mm256_add_epi16(pairs, odd_lanes(pairs));
        to[k].whole = k < full_runs && _mm256_testz_si256(fours, _mm256_set1_epi64x(0xFF00FF00));
        sum = _mm256_add_epi64(sum, _mm256_sad_epu8(x, zero));
        store256(to[k].parts[0], to[k].whole ? x : _mm256_and_si256(x, nibble));
        store256(to[k].parts[1], _mm256_and_si256(_mm256_srli_epi16(x, 4), nibble));
    }
    return block->weight_zero ? qx_wrap(-block->weight_zero * sum_wide_lanes(sum)) : 0;
}

/* Adds the products of a whole run of RUN_QUADS quads. */
static inline void add_whole_run(const uint8_t *x, const uint8_t *weights, __m256i sum[2])
{
    /* Without this, GCC shares work with the other branch, and spills. */
    __asm__ volatile("" : "+r"(x), "+r"(weights));
#pragma GCC unroll 4
    for (size_t q = 0; q < RUN_QUADS; q += 2) {
        for (size_t h = 0; h < 2; h++) {
            __m256i terms[2];
            for (size_t k = 0; k < 2; k++)
                terms[k] = _mm256_maddubs_epi16(_mm256_set1_epi32(load_quad(x + 4 * (q + k))),
                                                load256(weights + (q + k) * QUAD_BYTES + 32 * h));
            sum[h] = accumulate(sum[h], _mm256_madd_epi16(_mm256_add_epi16(terms[0], terms[1]),
                                                          _mm256_set1_epi16(1)));
        }
    }
}

/* Adds the products of a split run of 1 to RUN_QUADS quads. */
QX_TEMPLATE void add_split_run(size_t quads, const split_run *x, const uint8_t *weights,
                               __m256i sum[2])
{
    __m256i part[2][2];
#pragma GCC unroll 8
    for (size_t q = 0; q < RUN_QUADS; q++) {
        if (q && q == quads)
            break;
        for (size_t n = 0; n < 2; n++) {
            __m256i nibbles = _mm256_set1_epi32(load_quad(x->parts[n] + 4 * q));
            for (size_t h = 0; h < 2; h++) {
                __m256i term =
                    _mm256_maddubs_epi16(nibbles, load256(weights + q * QUAD_BYTES + 32 * h));
                part[n][h] = q ? _mm256_add_epi16(part[n][h], term) : term;
                __asm__("" : "+x"(part[n][h])); /* or compilers regroup the sums and spill */
            }
        }
    }
    for (size_t n = 0; n < 2; n++)
        for (size_t h = 0; h < 2; h++)
            sum[h] = _mm256_add_epi32(sum[h],
                                      _mm256_madd_epi16(part[n][h], _mm256_set1_epi16(n ? 16 : 1)));
}

static inline void multiply_row(size_t quads, const split_run *x, int32_t term,
                                const quad_panel *panel, int32_t *sums)
{
    __m256i sum[2];
    for (size_t h = 0; h < 2; h++)
        sum[h] = _mm256_add_epi32(load256(panel->bias + 8 * h), _mm256_set1_epi32(term));
    const uint8_t *weights = panel->weights;
    for (; quads >= RUN_QUADS; quads -= RUN_QUADS, x++, weights += RUN_QUADS * QUAD_BYTES) {
        if (x->whole)
            add_whole_run(x->parts[0], weights, sum);
        else
            add_split_run(RUN_QUADS, x, weights, sum);
    }
    if (quads)
        add_split_run(quads, x, weights, sum);
    for (size_t h = 0; h < 2; h++)
        store256(sums + 8 * h, sum[h]);
}

QX_TEMPLATE void multiply(size_t rows, const qx_block *block)
{
    size_t depth = block->in.tap_count * block->in.depth, runs = run_count(depth);
    int32_t *sums = block->scratch, terms[MOST_ROWS];
    split_run *split = (split_run *)(sums + rows * STRIP_COLS);
    for (size_t i = 0; i < rows; i++)
        terms[i] = split_row(block, i, runs, (uint8_t *)(split + rows * runs), split + i * runs);

    const qx_stage_block *stages = block->stages;
    const uint8_t *panel = block->panels;
    for (size_t left = 0; left < block->cols; left += STRIP_COLS) {
        size_t cols = qx_min(STRIP_COLS, block->cols - left);
        for (size_t j = 0; j < cols; j += QX_LANES, panel += block->panel_bytes)
            for (size_t i = 0; i < rows; i++)
                multiply_row(qx_div_up(depth, 4), split + i * runs, terms[i],
                             (const quad_panel *)panel, sums + i * STRIP_COLS + j);
        for (size_t i = 0; i < rows; i++)
            qx_avx2_stage_across(cols, sums + i * STRIP_COLS, stages + left / QX_LANES,
                                 block->out + i * block->out_stride +
                                     left * qx_type_size(stages->type));
    }
}

static void run(const qx_block *block)
{
    if (block->rows == 1)
        multiply(1, block);
    else
        multiply(block->rows, block);
}

static bool takes(const qx_conv *conv, size_t rows)
{
    (void)conv;
    return rows <= MOST_ROWS;
}

void qx_install_avx2_thin(qx_kernels *kernels)
{
    kernels->block_products[0] = (qx_block_product){
        .format = {qx_load_unsigned, qx_joined_quad_bytes, qx_pack_joined_quads, NULL, 1, 1},
        .stage_bytes = sizeof(qx_stage_block),
        .pack_stage = qx_copy_stage,
        .scratch_bytes = scratch_bytes,
        .run = run,
        .in_place = true,
        .depth_per_cycle = 2,
        .takes = takes,
    };
}
