#include "cpu/kernels/x86/avx2.h"

/* Of at least 16 bytes. */
static int32_t row_max(size_t length, const uint8_t *in, qx_type type)
{
    __m128i flip = _mm_set1_epi8((char)qx_type_min(type));
    __m128i largest = _mm_xor_si128(load128(in + length - 16), flip);
    for (size_t i = 0; i < length - 16; i += 16)
        largest = _mm_max_epu8(largest, _mm_xor_si128(load128(in + i), flip));
    __m128i gap = _mm_xor_si128(largest, _mm_set1_epi8(-1)); /* 255 less each */
    gap = _mm_minpos_epu16(_mm_min_epu8(gap, _mm_srli_epi16(gap, 8)));
    return qx_type_max(type) - (_mm_cvtsi128_si32(gap) & 0xFF);
}

QX_TEMPLATE void softmax_rows(size_t rows, const qx_softmax *softmax, const uint8_t *in,
                              uint8_t *out, qx_type type)
{
    size_t length = softmax->length;
    const int32_t *exps = softmax->exps;
    qx_type out_type = softmax->out_type;
    __m256i low = _mm256_set1_epi32(qx_type_min(out_type));
    for (size_t first = 0; first < rows * length; first += length) {
        int32_t largest = row_max(length, in + first, type);
        uint64_t sum = 0;
        for (size_t i = first; i < first + length; i++)
            sum += ((uint32_t)exps[largest - qx_load(in, i, type)] + 2048) >> 12;

        qx_softmax_scale scale = qx_softmax_scale_of(sum, out_type);
        multiplier8 m = broadcast_multiplier((qx_multiplier){scale.reciprocal, -scale.shift});
        for (size_t done = 0; done < length; done += 8) {
            size_t i = first + qx_min(done, length - 8);
            __m256i e = _mm256_i32gather_epi32(
                exps, _mm256_sub_epi32(_mm256_set1_epi32(largest), load8(in, i, type)), 4);
            store8(out, i, out_type, _mm256_add_epi32(multiply8(e, m), low));
        }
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
    if (softmax->length < 16)
        qx_portable_softmax(rows, softmax, in, out);
    else if (softmax->in_type == QX_INT16)
        for (size_t i = 0; i < rows; i++)
            softmax16_row(softmax, in + 2 * i * softmax->length, out + 2 * i * softmax->length);
    else if (softmax->in_type == QX_INT8)
        softmax_rows(rows, softmax, in, out, QX_INT8);
    else
        softmax_rows(rows, softmax, in, out, QX_UINT8);
}

void qx_install_avx2_softmax(qx_kernels *kernels)
{
    kernels->softmax = softmax;
}
