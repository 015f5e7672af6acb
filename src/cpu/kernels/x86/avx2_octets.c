/* The product of octets.h. */
#include "cpu/kernels/x86/octets.h"

enum {
    WEIGHT_STEP_BYTES = OCTET * QX_LANES,
    SAMPLE_BYTES = 256,
    WHOLE_TILE_ROWS = 12, /* a multiple of this product's tile, and of the widened one's */

    /* Sums of four, or of two, are used if at most one in so many octets is an outlier. */
    FOURS_ONE_IN = 6,
    TWOS_ONE_IN = 4
};

static size_t panel_bytes(size_t taps, size_t depth)
{
    return qx_quad_panel_bytes(1, qx_round_up(taps * depth, OCTET));
}

/* For centred inputs the weights are then made uint8, which adds 128 to their zero point. */
static void pack(const qx_weights *weights, void *packed)
{
    qx_weights w = *weights;
    int32_t centre = centre_of(w.in_type, w.in_zero);
    w.in_zero -= centre; /* what is left of it goes into the bias */
    uint8_t *end = (uint8_t *)packed + panel_bytes(w.taps, w.depth);
    memset(end - QUAD_BYTES, 0, QUAD_BYTES); /* there may be one quad more than is packed */
    qx_pack_joined_quads(&w, packed);
    for (uint8_t *at = ((quad_panel *)packed)->weights; centre && at != end; at += sizeof(__m256i))
        store256(at, _mm256_xor_si256(load256(at), _mm256_set1_epi8(INT8_MIN)));
}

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
} form;

QX_TEMPLATE __m256i multiply_quad(form is, const uint8_t *values, __m256i w)
{
    __m256i x = _mm256_set1_epi32(load_quad(values));
    return is.centred ? _mm256_maddubs_epi16(w, x) : _mm256_maddubs_epi16(x, w);
}

/* Takes a quad of each row, and widens each sum of two products. */
QX_TEMPLATE void add_quad(size_t rows, form is, const uint8_t *values, size_t stride,
                          const uint8_t *weights, __m256i sum[][2])
{
    __m256i w[2] = {load256(weights), load256(weights + 32)}, ones = _mm256_set1_epi16(1);
#pragma GCC unroll 4
    for (size_t i = 0; i < rows; i++, values += stride)
        for (size_t h = 0; h < is.halves; h++)
            sum[i][h] =
                accumulate(sum[i][h], _mm256_madd_epi16(multiply_quad(is, values, w[h]), ones));
}

/* Takes an octet, and widens each sum of four. That needs one register too many, so an operand
 * stays in memory: a vector of weights, which is read less often, if the instruction allows. */
QX_TEMPLATE void add_octet(size_t rows, form is, const uint8_t *values, size_t stride,
                           const uint8_t *weights, __m256i sum[][2])
{
    static const _Alignas(32) int16_t ones[16] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    bool crowded = rows * is.halves == 2 * TILE_ROWS;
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
            sum[i][h] = accumulate(sum[i][h], term);
        }
    }
}

/* One panel against a block's rows. */
typedef struct {
    size_t rows, stride;
    const uint8_t *values, *weights;
    const int32_t *terms, *bias;
    const outlier *outliers, *outliers_end;
    uintptr_t next;    /* the next panel, which is fetched a part for each tile */
    size_t next_bytes; /* of a part */
    int32_t *sums;
} operands;

/* Stores the sums of `rows` rows, but for the high parts of outliers, and moves `at` on. */
QX_TEMPLATE void tile(size_t rows, form is, operands *at)
{
    __m256i sum[TILE_ROWS][2];
    for (size_t i = 0; i < rows; i++)
        for (size_t h = 0; h < is.halves; h++)
            sum[i][h] =
                _mm256_add_epi32(_mm256_set1_epi32(at->terms[i]), load256(at->bias + 8 * h));
    const uint8_t *x = at->values, *weights = at->weights, *end = x + at->stride;
    do {
        if (is.products == 4) {
            add_octet(rows, is, x, at->stride, weights, sum);
        } else {
            add_quad(rows, is, x, at->stride, weights, sum);
            add_quad(rows, is, x + 4, at->stride, weights + QUAD_BYTES, sum);
        }
        x += OCTET;
        weights += WEIGHT_STEP_BYTES;
        __asm__("" : "+r"(x)); /* or GCC moves a pointer for each row */
    } while (x != end);
    for (size_t i = 0; i < rows; i++)
        for (size_t h = 0; h < is.halves; h++)
            store256(at->sums + i * QX_LANES + 8 * h, sum[i][h]);
    at->values += TILE_ROWS * at->stride;
    at->terms += TILE_ROWS;
    at->sums += TILE_ROWS * QX_LANES;
}

QX_TEMPLATE void add_outliers(form is, operands at)
{
    for (const outlier *one = at.outliers; one != at.outliers_end; one++) {
        const uint8_t *w = at.weights + one->weights;
        uint8_t *sums = (uint8_t *)at.sums + one->sums;
        __m256i terms[2];
        for (size_t h = 0; h < is.halves; h++)
            terms[h] = _mm256_madd_epi16(
                _mm256_add_epi16(
                    multiply_quad(is, one->high, load256(w + 32 * h)),
                    multiply_quad(is, one->high + 4, load256(w + QUAD_BYTES + 32 * h))),
                _mm256_set1_epi16(1 << HIGH_SHIFT));
        for (size_t h = 0; h < is.halves; h++)
            store256(sums + 32 * h, _mm256_add_epi32(terms[h], load256(sums + 32 * h)));
    }
}

QX_TEMPLATE void tiles(form is, const operands *first)
{
    operands at = *first;
    for (; at.rows >= TILE_ROWS; at.rows -= TILE_ROWS) {
        for (uintptr_t end = at.next + at.next_bytes; at.next != end; at.next += QX_ALIGNMENT)
            prefetch(at.next);
        tile(TILE_ROWS, is, &at);
    }
#pragma GCC unroll 3
    for (size_t count = 1; count < TILE_ROWS; count++)
        if (at.rows == count)
            tile(count, is, &at);
    add_outliers(is, *first);
}

QX_TEMPLATE void multiply_as(size_t products, bool centred, size_t cols, const operands *at)
{
    if (cols > 8)
        tiles((form){2, products, centred}, at);
    else
        tiles((form){1, products, centred}, at);
}

static __attribute__((noinline)) void multiply(size_t products, bool centred, size_t cols,
                                               const operands *at)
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
    rows = qx_round_up(rows, TILE_ROWS);
    size_t values = qx_round_up(rows * stride, QX_ALIGNMENT), octets = values / OCTET;
    scratch_layout at = {.terms = rows * QX_LANES * sizeof(int32_t)};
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
    size_t panels = qx_div_up(cols, QX_LANES), one_in = products == 4 ? FOURS_ONE_IN : TWOS_ONE_IN;
    return rows->count * rows->stride / OCTET / one_in * panels / (panels + 1);
}

/* Gathers and flags the rows, and gives the products in a 16-bit sum, or 0 to widen them. A sample
 * comes first, so that inputs which fill their range cost little more than widening at once. */
static size_t choose_products(const qx_block *block, const octet_rows *rows, size_t *outliers)
{
    octet_rows sample = *rows;
    sample.count = qx_min(rows->count, qx_div_up(SAMPLE_BYTES, rows->stride));
    qx_gather_octets(block, &sample);
    if (qx_flag_outliers(&sample, 2) * OCTET > sample.count * sample.stride * 2 / 3)
        return 0;
    qx_gather_octets(block, rows);
    for (size_t products = 4; products; products -= 2) {
        *outliers = qx_flag_outliers(rows, products);
        if (*outliers <= most_outliers(rows, products, block->cols))
            return products;
    }
    return 0;
}

static void run(const qx_block *block)
{
    uint8_t *scratch = block->scratch;
    size_t stride = qx_round_up(block->in.tap_count * block->in.depth, OCTET);
    scratch_layout layout = lay_out(block->rows, stride);
    octet_rows rows = {block->rows, stride, centre_of(block->in_type, block->in_zero),
                       scratch + layout.values, (uint64_t *)(scratch + layout.flags)};
    size_t count = 0, products = choose_products(block, &rows, &count);
    if (!products) {
        qx_run_widened(block);
        return;
    }

    int32_t *terms = (int32_t *)(scratch + layout.terms);
    int32_t weight_zero = block->weight_zero + (rows.centre ? 128 : 0);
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
                   .next_bytes =
                       qx_round_up(block->panel_bytes * TILE_ROWS / rows.count, QX_ALIGNMENT),
                   .sums = block->scratch};
    const qx_stage_block *stage = block->stages;
    const uint8_t *panel = block->panels;
    for (size_t j = 0; j < block->cols; j += QX_LANES, panel += block->panel_bytes, stage++) {
        size_t cols = qx_min(QX_LANES, block->cols - j);
        at.bias = ((const quad_panel *)panel)->bias;
        at.weights = ((const quad_panel *)panel)->weights;
        at.next = (uintptr_t)panel + block->panel_bytes;
        multiply(products, rows.centre, cols, &at);
        qx_avx2_stage(block->rows, cols, at.sums, stage, block->out + j * qx_type_size(stage->type),
                      block->out_stride);
    }
}

/* Gathering and testing a row must be repaid over the output channels, and cost more if the row is
 * in several taps. Fewer input channels are likely an image, which fills its range. */
static bool takes(const qx_conv *conv, size_t rows)
{
    enum { MOST_DEPTH = 1 << 16 }; /* which keeps the offsets in a block far within 32 bits */
    size_t depth = qx_window_depth(conv), cols = conv->channels / conv->groups;
    return rows > TILE_ROWS && conv->depth >= OCTET && depth >= 2 * OCTET && depth <= MOST_DEPTH &&
           cols > (depth == conv->depth ? QX_LANES / 2 : QX_LANES);
}

void qx_install_avx2_octets(qx_kernels *kernels)
{
    kernels->block_products[1] = (qx_block_product){
        .format = {qx_load_unsigned, panel_bytes, pack, NULL, 1, WHOLE_TILE_ROWS},
        .stage_bytes = sizeof(qx_stage_block),
        .pack_stage = qx_copy_stage,
        .scratch_bytes = scratch_bytes,
        .run = run,
        .in_place = true,
        .uses_strip = true,
        .depth_per_cycle = 2,
        .takes = takes,
    };
}
