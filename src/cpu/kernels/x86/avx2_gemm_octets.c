/* The GEMM of octets.h. */
#include "cpu/kernels/x86/octets.h"

enum {
    WEIGHT_STEP_BYTES = OCTET * QX_PANEL_COLS,
    SAMPLE_BYTES = 256, /* of a block, which are tested first: 32 octets tell a full range apart */

    /* Sums of four, or of two, are used if at most one in so many octets is an outlier. */
    FOURS_ONE_IN = 6,
    TWOS_ONE_IN = 4
};

static size_t octet_panel_bytes(const qx_weights *weights)
{
    return quad_panel_bytes(1, qx_round_up(weights->depth, OCTET));
}

/* For centred inputs the weights are made uint8, which adds 128 to them and their zero point. */
static uint8_t weight_offset(const qx_weights *weights)
{
    return centre_of(weights->in_type, weights->in_zero) ? 128 : 0;
}

static void avx2_pack_octets(const qx_weights *weights, void *packed)
{
    qx_weights w = *weights;
    int32_t centre = centre_of(w.in_type, w.in_zero);
    w.in_zero -= centre; /* what is left of it goes into the bias */
    uint8_t *end = (uint8_t *)packed + octet_panel_bytes(&w);
    memset(end - QUAD_BYTES, 0, QUAD_BYTES); /* there may be one quad more than is packed */
    qx_avx2_pack_quads(&w, packed);
    for (uint8_t *at = ((quad_panel *)packed)->weights; centre && at != end; at += sizeof(__m256i))
        store256(at, _mm256_xor_si256(load256(at), _mm256_set1_epi8(INT8_MIN)));
}

const qx_panel_format qx_avx2_octet_panels = {
    .placement = QX_PANELS_BY_GROUP,
    .taps = QX_TAPS_JOINED,
    .panel_bytes = octet_panel_bytes,
    .pack = avx2_pack_octets,
    .nibbles = {.header_bytes = sizeof(quad_panel), .offset = weight_offset},
};

/* vpmaddubsw and vpmaddwd with an operand that the compiler must leave in memory. */
static inline __m256i multiply_bytes_at(__m256i x, const void *w)
{
    __asm__("vpmaddubsw %1, %0, %0" : "+x"(x) : "m"(*(const uint8_t(*)[32])w));
    return x;
}

static inline __m256i multiply_pairs_at(__m256i x, const void *w)
{
    __asm__("vpmaddwd %1, %0, %0" : "+x"(x) : "m"(*(const uint8_t(*)[32])w));
    return x;
}

/* What a kernel is specialized for. */
typedef struct {
    size_t halves;   /* vectors of eight channels */
    size_t products; /* in a 16-bit sum */
    bool centred;
} variant;

QX_TEMPLATE __m256i multiply_quad(variant is, const uint8_t *values, __m256i w)
{
    __m256i x = _mm256_set1_epi32(load_quad(values));
    return is.centred ? _mm256_maddubs_epi16(w, x) : _mm256_maddubs_epi16(x, w);
}

/* Takes a quad of each row, and widens each sum of two products. */
QX_TEMPLATE void add_quad(size_t rows, variant is, const uint8_t *values, size_t stride,
                          const uint8_t *weights, __m256i acc[][2])
{
    __m256i w[2] = {load256(weights), load256(weights + 32)}, ones = _mm256_set1_epi16(1);
#pragma GCC unroll 4
    for (size_t i = 0; i < rows; i++, values += stride)
        for (size_t h = 0; h < is.halves; h++)
            acc[i][h] =
                accumulate(acc[i][h], _mm256_madd_epi16(multiply_quad(is, values, w[h]), ones));
}

/* Takes an octet, and widens each sum of four. That needs one register too many, so an operand
 * stays in memory: a vector of weights, which is read less often, if the instruction allows. */
QX_TEMPLATE void add_octet(size_t rows, variant is, const uint8_t *values, size_t stride,
                           const uint8_t *weights, __m256i acc[][2])
{
    static const _Alignas(32) int16_t ones[16] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    bool crowded = rows * is.halves == 2 * MICROTILE_ROWS;
    __m256i w[2][2];
    for (size_t q = 0; q < 2; q++)
        for (size_t h = 0; h < is.halves; h++)
            w[q][h] = load256(weights + q * QUAD_BYTES + 32 * h);
#pragma GCC unroll 4
    for (size_t i = 0; i < rows; i++, values += stride) {
        for (size_t h = 0; h < is.halves; h++) {
            __m256i second = crowded && !is.centred && h
                                 ? multiply_bytes_at(_mm256_set1_epi32(load_quad(values + 4)),
                                                     weights + QUAD_BYTES + 32)
                                 : multiply_quad(is, values + 4, w[1][h]);
            __m256i term = _mm256_add_epi16(multiply_quad(is, values, w[0][h]), second);
            term = crowded && is.centred ? multiply_pairs_at(term, ones)
                                         : _mm256_madd_epi16(term, load256(ones));
            acc[i][h] = accumulate(acc[i][h], term);
        }
    }
}

/* One panel against a block's rows. */
typedef struct {
    size_t rows, stride;
    const uint8_t *values, *weights;
    const int32_t *terms, *bias;
    const outlier *outliers, *outliers_end;
    uintptr_t next;    /* the next panel, which is fetched a part for each microtile */
    size_t next_bytes; /* of a part */
    int32_t *strip;
} operands;

/* Stores the accumulators of `rows` rows, but for the high parts of outliers, and moves `at` on. */
QX_TEMPLATE void microtile(size_t rows, variant is, operands *at)
{
    __m256i acc[MICROTILE_ROWS][2];
    for (size_t i = 0; i < rows; i++)
        for (size_t h = 0; h < is.halves; h++)
            acc[i][h] =
                _mm256_add_epi32(_mm256_set1_epi32(at->terms[i]), load256(at->bias + 8 * h));
    const uint8_t *x = at->values, *weights = at->weights, *end = x + at->stride;
    do {
        if (is.products == 4) {
            add_octet(rows, is, x, at->stride, weights, acc);
        } else {
            add_quad(rows, is, x, at->stride, weights, acc);
            add_quad(rows, is, x + 4, at->stride, weights + QUAD_BYTES, acc);
        }
        x += OCTET;
        weights += WEIGHT_STEP_BYTES;
        __asm__("" : "+r"(x)); /* or GCC moves a pointer for each row */
    } while (x != end);
    for (size_t i = 0; i < rows; i++)
        for (size_t h = 0; h < is.halves; h++)
            store256(at->strip + i * QX_PANEL_COLS + 8 * h, acc[i][h]);
    at->values += MICROTILE_ROWS * at->stride;
    at->terms += MICROTILE_ROWS;
    at->strip += MICROTILE_ROWS * QX_PANEL_COLS;
}

QX_TEMPLATE void add_outliers(variant is, operands at)
{
    for (const outlier *one = at.outliers; one != at.outliers_end; one++) {
        const uint8_t *w = at.weights + one->weights;
        uint8_t *strip = (uint8_t *)at.strip + one->row;
        __m256i terms[2];
        for (size_t h = 0; h < is.halves; h++)
            terms[h] = _mm256_madd_epi16(
                _mm256_add_epi16(
                    multiply_quad(is, one->high, load256(w + 32 * h)),
                    multiply_quad(is, one->high + 4, load256(w + QUAD_BYTES + 32 * h))),
                _mm256_set1_epi16(1 << HIGH_SHIFT));
        for (size_t h = 0; h < is.halves; h++)
            store256(strip + 32 * h, _mm256_add_epi32(terms[h], load256(strip + 32 * h)));
    }
}

QX_TEMPLATE void microtiles(variant is, const operands *first)
{
    operands at = *first;
    for (; at.rows >= MICROTILE_ROWS; at.rows -= MICROTILE_ROWS) {
        for (uintptr_t end = at.next + at.next_bytes; at.next != end; at.next += QX_ALIGNMENT)
            prefetch(at.next);
        microtile(MICROTILE_ROWS, is, &at);
    }
#pragma GCC unroll 3
    for (size_t count = 1; count < MICROTILE_ROWS; count++)
        if (at.rows == count)
            microtile(count, is, &at);
    add_outliers(is, *first);
}

QX_TEMPLATE void multiply_as(size_t products, bool centred, size_t cols, const operands *at)
{
    if (cols > 8)
        microtiles((variant){.halves = 2, .products = products, .centred = centred}, at);
    else
        microtiles((variant){.halves = 1, .products = products, .centred = centred}, at);
}

static __attribute__((noinline)) void avx2_accumulate_octets(size_t products, bool centred,
                                                             size_t cols, const operands *at)
{
    if (products == 4 && centred)
        multiply_as(4, true, cols, at);
    else if (products == 4)
        multiply_as(4, false, cols, at);
    else if (centred)
        multiply_as(2, true, cols, at);
    else
        multiply_as(2, false, cols, at);
}

/* Byte offsets in the scratch, after the strip. */
typedef struct {
    size_t terms, flags, values, outliers, end;
} scratch_layout;

static scratch_layout lay_out(size_t rows, size_t stride)
{
    rows = qx_round_up(rows, MICROTILE_ROWS);
    size_t values = qx_round_up(rows * stride, QX_ALIGNMENT), octets = values / OCTET;
    scratch_layout at = {.terms = rows * QX_PANEL_COLS * sizeof(int32_t)};
    at.flags = at.terms + rows * sizeof(int32_t);
    at.values = qx_round_up(at.flags + octets / 8 + sizeof(uint64_t), QX_ALIGNMENT);
    at.outliers = at.values + values + QX_ALIGNMENT;
    at.end = at.outliers + qx_round_up(octets / TWOS_ONE_IN * sizeof(outlier), QX_ALIGNMENT);
    return at;
}

static size_t scratch_bytes(size_t rows, size_t depth)
{
    return qx_max(lay_out(rows, qx_round_up(depth, OCTET)).end,
                  qx_widened_scratch_bytes(rows, depth));
}

/* The most that leave a kernel faster than the next one down. An outlier costs about as much as two
 * octets in each panel, and as much again to list. */
static size_t most_outliers(const octet_rows *rows, size_t products, size_t cols)
{
    size_t panels = qx_div_up(cols, QX_PANEL_COLS),
           one_in = products == 4 ? FOURS_ONE_IN : TWOS_ONE_IN;
    return rows->count * rows->stride / OCTET / one_in * panels / (panels + 1);
}

/* Gathers and flags the rows, and gives the products in a 16-bit sum, or 0 to widen them. A sample
 * comes first, so that inputs which fill their range cost little more than widening at once. */
static size_t choose_products(const qx_block *block, const octet_rows *rows, size_t *outliers)
{
    octet_rows sample = *rows;
    sample.count = qx_min(rows->count, qx_div_up(SAMPLE_BYTES, rows->stride));
    qx_gather_octets(block, &sample);
    size_t hopeless = sample.count * sample.stride * 2 / 3; /* two octets in three */
    if (qx_flag_outliers(&sample, 2) * OCTET > hopeless)
        return 0;
    qx_gather_octets(block, rows);
    for (size_t products = 4; products; products -= 2) {
        *outliers = qx_flag_outliers(rows, products);
        if (*outliers <= most_outliers(rows, products, block->cols))
            return products;
    }
    return 0;
}

static void avx2_gemm_octets(const qx_block *block)
{
    QX_ASSERT(qx_is_block(block));
    uint8_t *scratch = block->scratch;
    size_t stride = qx_round_up(block->in.tap_count * block->in.depth, OCTET);
    scratch_layout layout = lay_out(block->rows, stride);
    octet_rows rows = {.count = block->rows,
                       .stride = stride,
                       .centre = centre_of(block->in_type, block->in_zero),
                       .values = scratch + layout.values,
                       .flags = (uint64_t *)(scratch + layout.flags)};
    size_t count = 0, products = choose_products(block, &rows, &count);
    if (!products) {
        qx_avx2_compute_widened(block);
        return;
    }

    int32_t *terms = (int32_t *)(scratch + layout.terms);
    int32_t weight_zero = panel_zero(block, rows.centre);
    if (weight_zero)
        qx_sum_octets(&rows, -weight_zero, terms);
    else
        memset(terms, 0, rows.count * sizeof *terms);
    outlier *outliers = (outlier *)(scratch + layout.outliers);
    if (count)
        qx_split_outliers(&rows, count, outliers);

    operands at = {.rows = rows.count,
                   .stride = stride,
                   .values = rows.values,
                   .terms = terms,
                   .outliers = outliers,
                   .outliers_end = outliers + count,
                   .next_bytes = qx_round_up(
                       block->panels.stored_bytes * MICROTILE_ROWS / rows.count, QX_ALIGNMENT),
                   .strip = block->scratch};
    const qx_panel_stage *stage = block->stages;
    for (size_t j = 0; j < block->cols; j += QX_PANEL_COLS, stage++) {
        const quad_panel *panel =
            (const void *)qx_read_panels(&block->panels, j / QX_PANEL_COLS, 1);
        size_t cols = qx_min(QX_PANEL_COLS, block->cols - j);
        at.bias = panel->bias;
        at.weights = panel->weights;
        at.next = qx_panel_address(&block->panels, j / QX_PANEL_COLS + 1);
        avx2_accumulate_octets(products, rows.centre, cols, &at);
        qx_avx2_requantize(block->rows, cols, at.strip, stage,
                           block->out + j * qx_type_size(stage->type), block->out_stride);
    }
}

/* Gathering and testing a row must be repaid over the output channels, and cost more if the row is
 * in several taps. Fewer input channels are likely an image, which fills its range. */
static bool takes_octets(const qx_conv_request *request)
{
    const qx_conv *conv = request->conv;
    enum { MOST_DEPTH = 1 << 16 }; /* which keeps the offsets in a block far within 32 bits */
    size_t depth = qx_window_depth(conv), cols = conv->channels / conv->groups;
    return conv->depth >= OCTET && depth >= 2 * OCTET && depth <= MOST_DEPTH &&
           cols > (depth == conv->depth ? QX_PANEL_COLS / 2 : QX_PANEL_COLS);
}

const qx_conv_method qx_avx2_gemm_octets = {
    .name = "avx2_gemm_octets",
    .takes = takes_octets,
    .format = &qx_avx2_octet_panels,
    .stages = &qx_avx2_fitted_stages,
    .band = &qx_avx2_u8_band,
    .plan = qx_plan_blocks,
    .run = qx_run_blocks,
    .block = {.compute = avx2_gemm_octets, .scratch_bytes = scratch_bytes, .reads_image = true},
    .sizes = {QX_OCTET_BLOCK_SIZES, .least_rows = 12, .uncached_input_bytes = (size_t)128 * 1024},
};
