/* Softmax. For 8-bit inputs E is looked up with scalar loads, since vpgatherdd is slow on Zen. */
#include "cpu/kernels/x86/avx2.h"

enum { SHORT_ROW = 48, GROUP_ROWS = 8 };

QX_TEMPLATE int32_t row_max(size_t length, const uint8_t *in, qx_type type)
{
    if (length < 8) {
        int32_t largest = qx_load(in, 0, type);
        for (size_t i = 1; i < length; i++)
            largest = qx_load(in, i, type) > largest ? qx_load(in, i, type) : largest;
        return largest;
    }
    __m128i flip =
        _mm_set1_epi8((char)qx_type_max(type)); /* to the distance below the type's top */
    __m128i ends = length >= 16 ? load128(in + length - 16)
                                : _mm_unpacklo_epi64(load64(in), load64(in + length - 8));
    __m128i gap = _mm_xor_si128(ends, flip);
    for (size_t i = 0; i + 16 < length; i += 16)
        gap = _mm_min_epu8(gap, _mm_xor_si128(load128(in + i), flip));
    gap = _mm_minpos_epu16(_mm_min_epu8(gap, _mm_srli_epi16(gap, 8)));
    return qx_type_max(type) - (_mm_cvtsi128_si32(gap) & 0xFF);
}

/* D(H(reciprocal, E), shift) for values that are never negative: one shift, as in the output
 * stage. */
typedef struct {
    __m256i reciprocal, rounding, shift;
} share8;

static inline __m256i shares(__m256i e, const share8 *scale)
{
    __m256i even = _mm256_add_epi64(_mm256_mul_epu32(e, scale->reciprocal), scale->rounding);
    __m256i odd =
        _mm256_add_epi64(_mm256_mul_epu32(odd_lanes(e), scale->reciprocal), scale->rounding);
    return _mm256_srlv_epi32(_mm256_blend_epi32(odd_lanes(even), odd, 0xAA), scale->shift);
}

/* RECIP */
static inline __m256i reciprocal8(__m256i a)
{
    __m256i half = _mm256_add_epi32(_mm256_srai_epi32(a, 1), _mm256_set1_epi32(1 << 30));
    __m256i x = _mm256_add_epi32(_mm256_set1_epi32(1515870810),
                                 high_mul8(half, _mm256_set1_epi32(-1010580540)));
    for (int i = 0; i < 3; i++) {
        __m256i error = _mm256_sub_epi32(_mm256_set1_epi32(1 << 29), high_mul8(half, x));
        x = _mm256_add_epi32(x, _mm256_slli_epi32(high_mul8(x, error), 2));
    }
    return _mm256_min_epu32(_mm256_add_epi32(x, x), _mm256_set1_epi32(INT32_MAX));
}

/* Rows go GROUP_ROWS at a time, so that their reciprocals share a vector. */
typedef struct {
    int32_t largest[GROUP_ROWS], reciprocal[GROUP_ROWS], shift[GROUP_ROWS];
} row_group;

static inline share8 share_of(const row_group *group, size_t r)
{
    return (share8){_mm256_set1_epi32(group->reciprocal[r]),
                    _mm256_set1_epi64x((1LL << 30) + (1LL << (30 + group->shift[r]))),
                    _mm256_set1_epi32(group->shift[r] - 1)};
}

/* Short rows keep each E from the first pass. A row's last vector spills over the next row, which
 * is written after it. */
QX_TEMPLATE void short_rows(size_t count, const qx_softmax *softmax, const uint8_t *in,
                            uint8_t *out, qx_type type)
{
    size_t length = softmax->length;
    const int32_t *exps = softmax->exps;
    qx_type out_type = softmax->out_type;
    int32_t e[GROUP_ROWS * SHORT_ROW + 8];
    uint8_t results[2 * QX_COUNT(e)];
    row_group group = {0};
    for (size_t r = 0; r < count; r++) {
        ptrdiff_t largest = row_max(length, in + r * length, type);
        uint32_t sum = 0;
        for (size_t i = r * length; i < (r + 1) * length; i++) {
            e[i] = exps[largest - qx_load(in, i, type)];
            sum += ((uint32_t)e[i] + 2048) >> 12;
            __asm__("" : "+r"(sum)); /* keeps the loop scalar */
        }
        group.reciprocal[r] = qx_softmax_normalize(sum, out_type, &group.shift[r]);
    }
    store256(e + count * length, _mm256_setzero_si256());
    store256(group.reciprocal, reciprocal8(load256(group.reciprocal)));
    for (size_t r = 0; r < count; r++) {
        share8 scale = share_of(&group, r);
        for (size_t i = r * length; i < (r + 1) * length; i += 8)
            store8(results, i, out_type,
                   _mm256_add_epi32(shares(load256(e + i), &scale),
                                    _mm256_set1_epi32(qx_type_min(out_type))));
    }
    memcpy(out, results, count * length * (out_type == QX_INT16 ? 2 : 1));
}

/* A long row's results are a table of the distance below its maximum. Usually all but the first
 * few entries are 0, so only the rows of 16 entries before those are looked up. */
static void write_bytes(size_t length, const uint8_t *in, int32_t largest, const int32_t *exps,
                        const share8 *scale, qx_type type, uint8_t *out)
{
    __m256i table[16];
    size_t used = 0;
    for (; used < 16; used++) {
        __m256i halves = _mm256_packs_epi32(shares(load256(exps + 16 * used), scale),
                                            shares(load256(exps + 16 * used + 8), scale));
        if (_mm256_testz_si256(halves, halves))
            break;
        table[used] = _mm256_permutevar8x32_epi32(_mm256_packus_epi16(halves, halves),
                                                  _mm256_setr_epi32(0, 4, 1, 5, 0, 4, 1, 5));
    }
    for (size_t done = 0; done < length; done += 32) {
        size_t i = qx_min(done, length - 32);
        __m256i below = _mm256_sub_epi8(_mm256_set1_epi8((char)largest), load256(in + i));
        __m256i y = _mm256_set1_epi8((char)qx_type_min(type));
        for (size_t r = 0; r < used; r++) { /* only indices under 16 keep their top bit clear */
            y = _mm256_xor_si256(
                y, _mm256_shuffle_epi8(table[r], _mm256_adds_epu8(below, _mm256_set1_epi8(0x70))));
            below = _mm256_sub_epi8(below, _mm256_set1_epi8(16));
        }
        store256(out + i, y);
    }
}

QX_TEMPLATE void write_halves(size_t length, const uint8_t *in, int32_t largest,
                              const int32_t *exps, const share8 *scale, qx_type type, uint8_t *out)
{
    int16_t table[256];
    for (size_t d = 0; d < 256; d += 8)
        store8((uint8_t *)table, d, QX_INT16,
               _mm256_add_epi32(shares(load256(exps + d), scale), _mm256_set1_epi32(INT16_MIN)));
    for (size_t i = 0; i < length; i++)
        qx_store(out, i, QX_INT16, table[largest - qx_load(in, i, type)]);
}

/* `terms` is D(E, 12) in reverse, so that once it is offset by a row's maximum a value indexes
 * it. */
QX_TEMPLATE void long_rows(size_t count, const qx_softmax *softmax, const uint32_t *terms,
                           const uint8_t *in, uint8_t *out, qx_type type)
{
    size_t length = softmax->length;
    row_group group = {0};
    for (size_t r = 0; r < count; r++) {
        const uint8_t *row = in + r * length;
        group.largest[r] = row_max(length, row, type);
        const uint32_t *own = terms + (qx_type_max(type) - group.largest[r] - qx_type_min(type));
        uint64_t sum = 0;
        size_t i = 0;
        for (; i + 8 <= length; i += 8) {
            uint32_t part = 0;
            for (size_t k = 0; k < 8; k++) {
                part += own[qx_load(row, i + k, type)];
                __asm__("" : "+r"(part)); /* keeps the loop scalar */
            }
            sum += part;
        }
        for (; i < length; i++)
            sum += own[qx_load(row, i, type)];
        group.reciprocal[r] = qx_softmax_normalize(sum, softmax->out_type, &group.shift[r]);
    }
    store256(group.reciprocal, reciprocal8(load256(group.reciprocal)));
    for (size_t r = 0; r < count; r++) {
        share8 scale = share_of(&group, r);
        if (softmax->out_type == QX_INT16)
            write_halves(length, in + r * length, group.largest[r], softmax->exps, &scale, type,
                         out + 2 * r * length);
        else
            write_bytes(length, in + r * length, group.largest[r], softmax->exps, &scale, type,
                        out + r * length);
    }
}

QX_TEMPLATE void byte_rows(size_t rows, const qx_softmax *softmax, const uint8_t *in, uint8_t *out,
                           qx_type type)
{
    size_t length = softmax->length, size = qx_type_size(softmax->out_type);
    uint32_t terms[256 + 128]; /* the rest only keeps an offset pointer within the array */
    for (size_t d = 0; d < 256 && length > SHORT_ROW; d++)
        terms[255 - d] = ((uint32_t)softmax->exps[d] + 2048) >> 12;
    for (size_t r = 0; r < rows; r += GROUP_ROWS) {
        if (length > SHORT_ROW)
            long_rows(qx_min(GROUP_ROWS, rows - r), softmax, terms, in + r * length,
                      out + r * length * size, type);
        else
            short_rows(qx_min(GROUP_ROWS, rows - r), softmax, in + r * length,
                       out + r * length * size, type);
    }
}

/* E of eight int16 values. */
static inline __m256i exp16(const int32_t *curve, __m256i differences, multiplier8 m)
{
    __m256i v =
        clamp8(multiply8(differences, m), _mm256_set1_epi32(-65535), _mm256_setzero_si256());
    v = _mm256_add_epi32(v, _mm256_set1_epi32(65535));
    __m256i words = _mm256_i32gather_epi32(curve, _mm256_srli_epi32(v, 7), 4);
    __m256i weights =
        _mm256_or_si256(_mm256_srli_epi32(_mm256_slli_epi32(v, 25), 9), _mm256_set1_epi32(128));
    return _mm256_srai_epi32(
        _mm256_add_epi32(_mm256_madd_epi16(words, weights), _mm256_set1_epi32(64)), 7);
}

/* The output holds E between the passes. A row's last vector overlaps the one before. */
static void softmax16_row(const qx_softmax *softmax, const uint8_t *in, uint8_t *out)
{
    size_t length = softmax->length, last = length - 8;
    __m128i flip = _mm_set1_epi16(INT16_MAX), most = load128(in + 2 * last);
    for (size_t i = 0; i < last; i += 8)
        most = _mm_max_epi16(most, load128(in + 2 * i));
    __m256i largest = _mm256_set1_epi32(
        INT16_MAX - (_mm_cvtsi128_si32(_mm_minpos_epu16(_mm_xor_si128(most, flip))) & 0xFFFF));

    multiplier8 m = broadcast_multiplier(softmax->multiplier);
    __m256i sums = _mm256_setzero_si256(), lane = _mm256_setr_epi32(1, 2, 3, 4, 5, 6, 7, 8),
            e = sums;
    for (size_t done = 0; done < length; done += 8) {
        size_t i = qx_min(done, last);
        e = exp16(softmax->exps, _mm256_sub_epi32(load8(in, i, QX_INT16), largest), m);
        store8(out, i, QX_INT16, e);
        __m256i fresh =
            _mm256_and_si256(e, _mm256_cmpgt_epi32(lane, _mm256_set1_epi32((int32_t)(done - i))));
        sums = _mm256_add_epi64(sums, _mm256_blend_epi32(_mm256_add_epi32(fresh, odd_lanes(fresh)),
                                                         _mm256_setzero_si256(), 0xAA));
    }

    qx_softmax_scale scale = qx_softmax16_scale_of((uint64_t)sum_wide_lanes(sums), softmax);
    __m256i reciprocal = _mm256_set1_epi32(scale.reciprocal),
            shift = _mm256_set1_epi32(scale.shift);
    for (size_t i = 0; i < last; i += 8)
        store8(out, i, QX_INT16,
               divide_pow2_8(_mm256_madd_epi16(load8(out, i, QX_INT16), reciprocal), shift));
    store8(out, last, QX_INT16, divide_pow2_8(_mm256_madd_epi16(e, reciprocal), shift));
}

void qx_avx2_softmax(size_t rows, const qx_softmax *softmax, const uint8_t *in, uint8_t *out)
{
    size_t length = softmax->length;
    if (softmax->in_type == QX_INT16 && length < 8)
        qx_portable_softmax(rows, softmax, in, out);
    else if (softmax->in_type == QX_INT16)
        for (size_t i = 0; i < rows; i++)
            softmax16_row(softmax, in + 2 * i * length, out + 2 * i * length);
    else if (softmax->in_type == QX_INT8)
        byte_rows(rows, softmax, in, out, QX_INT8);
    else
        byte_rows(rows, softmax, in, out, QX_UINT8);
}
