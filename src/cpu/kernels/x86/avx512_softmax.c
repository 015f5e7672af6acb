/* Softmax. E is the exponential of a value less the largest of its row. */
#include "cpu/kernels/x86/avx512.h"

enum {
    LONGEST_ROW = 1024, /* of bytes; beyond it the AVX2 kernel's table of results is faster */
    GROUP_ROWS = 16,    /* whose reciprocals share a vector */
    GROUP_VALUES = 4096 /* whose E is kept between the passes */
};

static inline int32_t row_max(size_t length, const uint8_t *in, qx_type type)
{
    int32_t shift = unsigned_shift(type);
    __m512i flip = _mm512_set1_epi8((char)shift), most = all16(0);
    for (size_t i = 0; i < length; i += 64)
        most = _mm512_max_epu8(
            most, load_adding(all16(0), first_lanes(length - i), (uintptr_t)(in + i), flip));
    __m256i half = _mm512_castsi512_si256(most);
    if (length > 32)
        half = _mm256_max_epu8(half, _mm512_extracti64x4_epi64(most, 1));
    __m128i gap = _mm_xor_si128(_mm_max_epu8(low_half(half), high_half(half)), _mm_set1_epi8(-1));
    gap = _mm_minpos_epu16(_mm_min_epu8(gap, _mm_srli_epi16(gap, 8)));
    return qx_type_max(type) - (_mm_cvtsi128_si32(gap) & 0xFF);
}

/* RECIP */
static inline __m512i reciprocal16(__m512i a)
{
    __m512i half = _mm512_add_epi32(_mm512_srai_epi32(a, 1), all16(1 << 30));
    __m512i x = _mm512_add_epi32(all16(1515870810), high_mul16(half, all16(-1010580540)));
    for (int i = 0; i < 3; i++) {
        __m512i error = _mm512_sub_epi32(all16(1 << 29), high_mul16(half, x));
        x = _mm512_add_epi32(x, _mm512_slli_epi32(high_mul16(x, error), 2));
    }
    return _mm512_min_epu32(_mm512_add_epi32(x, x), all16(INT32_MAX));
}

/* Stores each E of a row, and 0 after them to fill a vector. Returns the sum of D(E, 12), which for
 * LONGEST_ROW of them still fits 32 bits. */
static inline uint32_t look_up_row(const qx_softmax *softmax, const uint8_t *in, int32_t *e)
{
    size_t length = softmax->length;
    __m128i largest = _mm_set1_epi8((char)row_max(length, in, softmax->in_type));
    __m512i sum = all16(0);
    for (size_t i = 0; i < length; i += 16) {
        __mmask16 mask = (__mmask16)first_lanes(length - i);
        __m128i below = _mm_sub_epi8(largest, _mm_maskz_loadu_epi8(mask, in + i));
        __m512i x = _mm512_mask_i32gather_epi32(all16(0), mask, _mm512_cvtepu8_epi32(below),
                                                softmax->exps, 4);
        store512(e + i, x);
        sum = _mm512_add_epi32(sum, _mm512_srli_epi32(_mm512_add_epi32(x, all16(2048)), 12));
    }
    return (uint32_t)sum_lanes16(sum);
}

/* D(H(reciprocal, E), shift) of values that are never negative is one shift. */
QX_TEMPLATE void write_row(size_t length, const int32_t *e, int32_t reciprocal, int32_t shift,
                           qx_type type, size_t size, uint8_t *out)
{
    __m512i rounding = _mm512_set1_epi64((1LL << 30) + (1LL << (30 + shift)));
    __m512i factor = all16(reciprocal), most = all16(size == 1 ? UINT8_MAX : UINT16_MAX);
    for (size_t i = 0; i < length; i += 16) {
        __m512i x = load512(e + i);
        x = upper_halves16(_mm512_add_epi64(_mm512_mul_epi32(x, factor), rounding),
                           _mm512_add_epi64(_mm512_mul_epi32(odd_lanes16(x), factor), rounding));
        x = _mm512_min_epu32(_mm512_srlv_epi32(x, all16(shift - 1)), most);
        store16(out, i, size == 1 ? QX_INT8 : QX_INT16, (__mmask16)first_lanes(length - i),
                _mm512_add_epi32(x, all16(qx_type_min(type))));
    }
}

static void byte_rows(size_t rows, const qx_softmax *softmax, const uint8_t *in, uint8_t *out)
{
    size_t length = softmax->length, padded = qx_round_up(length, 16);
    size_t most = qx_min(GROUP_ROWS, GROUP_VALUES / padded);
    qx_type type = softmax->out_type;
    _Alignas(QX_ALIGNMENT) int32_t e[GROUP_VALUES], reciprocal[GROUP_ROWS] = {0}, shift[GROUP_ROWS];
    for (size_t first = 0; first < rows; first += most) {
        size_t count = qx_min(most, rows - first);
        for (size_t r = 0; r < count; r++) {
            uint32_t sum = look_up_row(softmax, in + (first + r) * length, e + r * padded);
            reciprocal[r] = qx_softmax_normalize(sum, type, &shift[r]);
        }
        store512(reciprocal, reciprocal16(load512(reciprocal)));
        for (size_t r = 0; r < count; r++) {
            size_t at = (first + r) * length;
            if (type == QX_INT16)
                write_row(length, e + r * padded, reciprocal[r], shift[r], type, 2, out + 2 * at);
            else
                write_row(length, e + r * padded, reciprocal[r], shift[r], type, 1, out + at);
        }
    }
}

/* E of sixteen int16 values. */
static inline __m512i exp16(const int32_t *curve, __m512i differences, multiplier16 m)
{
    __m512i v = _mm512_add_epi32(clamp16(multiply16(differences, m), all16(-65535), all16(0)),
                                 all16(65535));
    __m512i words = gather16(curve, _mm512_srli_epi32(v, 7));
    __m512i weights = _mm512_or_si512(_mm512_srli_epi32(_mm512_slli_epi32(v, 25), 9), all16(128));
    return _mm512_srai_epi32(_mm512_dpwssd_epi32(all16(64), words, weights), 7);
}

/* The output holds E between the passes. */
static void int16_row(const qx_softmax *softmax, const uint8_t *in, uint8_t *out)
{
    size_t length = softmax->length;
    __m512i largest = all16(INT16_MIN), sums = all16(0);
    for (size_t i = 0; i < length; i += 16) {
        __mmask16 mask = (__mmask16)first_lanes(length - i);
        largest = _mm512_mask_max_epi32(largest, mask, largest, load16(in, i, QX_INT16, mask));
    }
    largest = all16(_mm512_reduce_max_epi32(largest));

    multiplier16 m = multiplier16_of(softmax->multiplier);
    for (size_t i = 0; i < length; i += 16) {
        __mmask16 mask = (__mmask16)first_lanes(length - i);
        __m512i e =
            exp16(softmax->exps, _mm512_sub_epi32(load16(in, i, QX_INT16, mask), largest), m);
        store16(out, i, QX_INT16, mask, e);
        sums = add_widening(sums, _mm512_maskz_mov_epi32(mask, e));
    }

    qx_softmax_scale scale = qx_softmax16_scale_of((uint64_t)sum_wide_lanes16(sums), softmax);
    for (size_t i = 0; i < length; i += 16) {
        __mmask16 mask = (__mmask16)first_lanes(length - i);
        __m512i share = _mm512_madd_epi16(load16(out, i, QX_INT16, mask), all16(scale.reciprocal));
        store16(out, i, QX_INT16, mask,
                saturate16(divide_pow2_16(share, all16(scale.shift)), QX_INT16));
    }
}

void qx_avx512_softmax(size_t rows, const qx_softmax *softmax, const uint8_t *in, uint8_t *out)
{
    size_t length = softmax->length;
    if (softmax->in_type == QX_INT16)
        for (size_t i = 0; i < rows; i++)
            int16_row(softmax, in + 2 * i * length, out + 2 * i * length);
    else if (length <= LONGEST_ROW)
        byte_rows(rows, softmax, in, out);
    else
        qx_avx2_softmax(rows, softmax, in, out);
}
