/* Making the rows of octets.h. */
#include "cpu/kernels/x86/octets.h"

void qx_gather_octets(const qx_block *block, const octet_rows *rows)
{
    const qx_band_view in = block->in;
    __m256i terms = _mm256_set1_epi8((char)(unsigned_shift(block->in_type) - rows->centre));
    size_t count = rows->count, stride = rows->stride;
    uint8_t *to = rows->values;
    if (in.tap_count == 1 && in.row_step == stride && in.depth == stride) {
        copy_adding(count * stride, in.band, terms, to);
    } else {
        for (size_t i = 0; i < count; i++) {
            memset(to + (i + 1) * stride - OCTET, 0, OCTET);
            for (size_t t = 0; t < in.tap_count; t++)
                copy_adding(in.depth, in.band + in.rows[i] + in.taps[t], terms,
                            to + i * stride + t * in.depth);
        }
    }
    memset(to + count * stride, 0, QX_ALIGNMENT);
}

/* Totals the unsigned bytes that go into each 16-bit sum, for two vectors of four octets. An octet
 * gets a 32-bit lane, in the order 0 1 4 5 2 3 6 7, which holds its two totals of four. Its four
 * totals of two are ORed into that room, since only their high bits matter. */
QX_TEMPLATE __m256i total_bits(size_t products, __m256i first, __m256i second)
{
    __m256i a = _mm256_maddubs_epi16(first, _mm256_set1_epi8(1));
    __m256i b = _mm256_maddubs_epi16(second, _mm256_set1_epi8(1));
    return products == 4 ? _mm256_add_epi16(lower_halves(a, b), upper_halves(a, b))
                         : _mm256_or_si256(lower_halves(a, b), upper_halves(a, b));
}

static size_t flag_words(const octet_rows *rows)
{
    return qx_div_up(rows->count * rows->stride / OCTET, 64);
}

QX_TEMPLATE void flag(const octet_rows *rows, size_t products, bool centred)
{
    __m256i centre = _mm256_set1_epi8((char)rows->centre);
    const uint8_t *from = rows->values;
    uint8_t *flags = (uint8_t *)rows->flags;
    const uint8_t *end = flags + qx_div_up(rows->count * rows->stride, 8 * OCTET);
    rows->flags[flag_words(rows) - 1] = 0;
    for (; flags != end; flags++, from += 8 * OCTET) {
        __m256i a = load256(from), b = load256(from + 4 * OCTET), excess;
        if (centred) {
            a = _mm256_add_epi8(a, centre);
            b = _mm256_add_epi8(b, centre);
            __m256i above =
                total_bits(products, _mm256_subs_epu8(a, centre), _mm256_subs_epu8(b, centre));
            __m256i below =
                total_bits(products, _mm256_subs_epu8(centre, a), _mm256_subs_epu8(centre, b));
            excess = _mm256_srli_epi16(_mm256_or_si256(above, below), 7);
        } else {
            excess = _mm256_srli_epi16(total_bits(products, a, b), 8);
        }
        excess = _mm256_cmpgt_epi32(_mm256_permute4x64_epi64(excess, 0xD8), _mm256_setzero_si256());
        *flags = (uint8_t)_mm256_movemask_ps(_mm256_castsi256_ps(excess));
    }
}

size_t qx_flag_outliers(const octet_rows *rows, size_t products)
{
    if (rows->centre && products == 4)
        flag(rows, 4, true);
    else if (rows->centre)
        flag(rows, 2, true);
    else if (products == 4)
        flag(rows, 4, false);
    else
        flag(rows, 2, false);
    size_t count = 0;
    for (size_t i = 0; i < flag_words(rows); i++)
        count += (size_t)__builtin_popcountll(rows->flags[i]);
    return count;
}

void qx_sum_octets(const octet_rows *rows, int32_t factor, int32_t *terms)
{
    size_t stride = rows->stride, last = (stride - 1) / 32 * 32;
    __m256i zero = _mm256_setzero_si256(), centre = _mm256_set1_epi8((char)rows->centre);
    __m256i in_row = _mm256_cmpgt_epi64(_mm256_set1_epi64x((int64_t)(stride - last)),
                                        _mm256_setr_epi64x(0, 8, 16, 24));
    __m128i centres = _mm_set1_epi32(qx_wrap((int64_t)stride * rows->centre));
    const uint8_t *x = rows->values, *end = x + rows->count * stride;
    for (; x < end; x += MICROTILE_ROWS * stride, terms += MICROTILE_ROWS) {
        __m256i sum[MICROTILE_ROWS];
        for (size_t i = 0; i < MICROTILE_ROWS; i++)
            sum[i] = _mm256_sad_epu8(_mm256_add_epi8(load256(x + i * stride + last), centre), zero);
        for (size_t i = 0; i < MICROTILE_ROWS; i++)
            sum[i] = _mm256_and_si256(sum[i], in_row);
        for (size_t k = 0; k < last; k += 32)
            for (size_t i = 0; i < MICROTILE_ROWS; i++)
                sum[i] = _mm256_add_epi32(
                    sum[i],
                    _mm256_sad_epu8(_mm256_add_epi8(load256(x + i * stride + k), centre), zero));
        __m256i halves =
            _mm256_hadd_epi32(lower_halves(sum[0], sum[1]), lower_halves(sum[2], sum[3]));
        __m128i four = _mm_sub_epi32(_mm_add_epi32(low_half(halves), high_half(halves)), centres);
        store128(terms, _mm_mullo_epi32(four, _mm_set1_epi32(factor)));
    }
}

/* Outliers come in clusters. Those of one row are listed apart, so that adding one to the row's
 * accumulators need not wait for the one before: the list is filled every APART places, in APART
 * passes. */
void qx_split_outliers(const octet_rows *rows, size_t count, outlier *list)
{
    enum { LOW_BITS = (1 << HIGH_SHIFT) - 1, APART = 4 };
    __m128i centre = _mm_set1_epi8((char)rows->centre), low = _mm_set1_epi8(LOW_BITS);
    __m128i low_centre = _mm_and_si128(centre, low);
    __m128i high_centre = _mm_set1_epi8((char)(rows->centre >> HIGH_SHIFT));
    uint32_t octets = (uint32_t)(rows->stride / OCTET);
    uint8_t *values = rows->values;
    for (size_t i = 0, words = flag_words(rows), at = 0; i < words; i++) {
        for (uint64_t word = rows->flags[i]; word; word &= word - 1) {
            uint32_t index = (uint32_t)(64 * i) + (uint32_t)__builtin_ctzll(word);
            uint8_t *octet = values + (size_t)index * OCTET;
            __m128i u = _mm_add_epi8(load64(octet), centre);
            __m128i high = _mm_srli_epi16(_mm_andnot_si128(low, u), HIGH_SHIFT);
            store64(octet, _mm_sub_epi8(_mm_and_si128(u, low), low_centre));
            store64(list[at].high, _mm_sub_epi8(high, high_centre));
            list[at].row = index / octets * QX_PANEL_COLS * (uint32_t)sizeof(int32_t);
            list[at].weights = index % octets * OCTET * QX_PANEL_COLS;
            at = at + APART < count ? at + APART : at % APART + 1;
        }
    }
}
