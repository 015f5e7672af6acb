/* Softmax. For 8-bit inputs E is looked up with scalar loads, since vpgatherdd is slow on Zen. */
#include "cpu/kernels/x86/avx2.h"

enum { SHORT_ROW = 128, GROUP_ROWS = 8 };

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
    __m128i ends = length >= 16
                       ? load128(in + length - 16)
                       : _mm_unpacklo_epi64(_mm_loadl_epi64((const void *)in),
                                            _mm_loadl_epi64((const void *)(in + length - 8)));
    __m128i gap = _mm_xor_si128(ends, flip);
    for (size_t i = 0; i + 16 < length; i += 16)
        gap = _mm_min_epu8(gap, _mm_xor_si128(load128(in + i), flip));
    gap = _mm_minpos_epu16(_mm_min_epu8(gap, _mm_srli_epi16(gap, 8)));
    return qx_type_max(type) - (_mm_cvtsi128_si32(gap) & 0xFF);
}

/* D(H(reciprocal, E), shift) for values that are never negative: one shift, as in the output stage.
 */
typedef struct {
    __m256i reciprocal, rounding, shift;
} share8;

static inline share8 share_of(qx_softmax_scale scale)
{
    return (share8){_mm256_set1_epi32(scale.reciprocal),
                    _mm256_set1_epi64x((1LL << 30) + (1LL << (30 + scale.shift))),
                    _mm256_set1_epi32(scale.shift - 1)};
}

static inline __m256i shares(__m256i e, const share8 *scale)
{
    __m256i even = _mm256_add_epi64(_mm256_mul_epu32(e, scale->reciprocal), scale->rounding);
    __m256i odd =
        _mm256_add_epi64(_mm256_mul_epu32(odd_lanes(e), scale->reciprocal), scale->rounding);
    return _mm256_srlv_epi32(_mm256_blend_epi32(odd_lanes(even), odd, 0xAA), scale->shift);
}

/* A few short rows at a time, so that their reciprocals, each a long chain, overlap. */
QX_TEMPLATE void short_rows(size_t rows, const qx_softmax *softmax, const uint8_t *in, uint8_t *out,
                            qx_type type)
{
    size_t length = softmax->length, size = softmax->out_type == QX_INT16 ? 2 : 1;
    const int32_t *exps = softmax->exps;
    qx_type out_type = softmax->out_type;
    __m256i low = _mm256_set1_epi32(qx_type_min(out_type));
    int32_t e[GROUP_ROWS * SHORT_ROW + 8];
    uint8_t results[2 * QX_COUNT(e)];
    for (size_t first = 0; first < rows; first += GROUP_ROWS) {
        size_t count = qx_min(GROUP_ROWS, rows - first);
        uint32_t sums[GROUP_ROWS];
        qx_softmax_scale scales[GROUP_ROWS];
        for (size_t r = 0; r < count; r++) {
            const uint8_t *row = in + (first + r) * length;
            ptrdiff_t largest = row_max(length, row, type);
            uint32_t sum = 0;
#pragma GCC unroll 4
            for (size_t i = 0; i < length; i++) {
                int32_t value = exps[largest - qx_load(row, i, type)];
                e[r * length + i] = value;
                sum += ((uint32_t)value + 2048) >> 12;
            }
            sums[r] = sum;
        }
        store256(e + count * length, _mm256_setzero_si256());
        for (size_t r = 0; r < count; r++)
            scales[r] = qx_softmax_scale_of(sums[r], out_type);
        for (size_t r = 0; r < count;
             r++) { /* each row's last vector is overwritten by the next row */
            share8 scale = share_of(scales[r]);
            for (size_t i = r * length; i < (r + 1) * length; i += 8)
                store8(results, i, out_type, _mm256_add_epi32(shares(load256(e + i), &scale), low));
        }
        memcpy(out + first * length * size, results, count * length * size);
    }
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

QX_TEMPLATE void long_rows(size_t rows, const qx_softmax *softmax, const uint8_t *in, uint8_t *out,
                           qx_type type)
{
    size_t length = softmax->length;
    const int32_t *exps = softmax->exps;
    uint32_t terms[256]; /* D(E, 12), in reverse so that a value indexes it directly */
    for (size_t d = 0; d < 256; d++)
        terms[255 - d] = ((uint32_t)exps[d] + 2048) >> 12;
    for (size_t first = 0; first < rows * length; first += length) {
        const uint8_t *row = in + first;
        int32_t largest = row_max(length, row, type);
        ptrdiff_t top = 255 - largest;
        uint64_t sum = 0;
        size_t i = 0;
        for (; i + 8 <= length; i += 8) {
            uint32_t part = 0;
            for (size_t k = 0; k < 8; k++) {
                part += terms[top + qx_load(row, i + k, type)];
                __asm__("" : "+r"(part)); /* keeps the loop scalar */
            }
            sum += part;
        }
        for (; i < length; i++)
            sum += terms[top + qx_load(row, i, type)];

        share8 scale = share_of(qx_softmax_scale_of(sum, softmax->out_type));
        if (softmax->out_type != QX_INT16) {
            write_bytes(length, row, largest, exps, &scale, type, out + first);
            continue;
        }
        int16_t table[256];
        for (size_t d = 0; d < 256; d += 8)
            store8(
                (uint8_t *)table, d, QX_INT16,
                _mm256_add_epi32(shares(load256(exps + d), &scale), _mm256_set1_epi32(INT16_MIN)));
        for (i = 0; i < length; i++)
            qx_store(out, first + i, QX_INT16, table[largest - qx_load(row, i, type)]);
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

static void softmax(size_t rows, const qx_softmax *softmax, const uint8_t *in, uint8_t *out)
{
    size_t length = softmax->length;
    if (softmax->in_type == QX_INT16 && length < 8)
        qx_portable_softmax(rows, softmax, in, out);
    else if (softmax->in_type == QX_INT16)
        for (size_t i = 0; i < rows; i++)
            softmax16_row(softmax, in + 2 * i * length, out + 2 * i * length);
    else if (length <= SHORT_ROW && softmax->in_type == QX_INT8)
        short_rows(rows, softmax, in, out, QX_INT8);
    else if (length <= SHORT_ROW)
        short_rows(rows, softmax, in, out, QX_UINT8);
    else if (softmax->in_type == QX_INT8)
        long_rows(rows, softmax, in, out, QX_INT8);
    else
        long_rows(rows, softmax, in, out, QX_UINT8);
}

void qx_install_avx2_softmax(qx_kernels *kernels)
{
    kernels->softmax = softmax;
}
