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

static void softmax(size_t rows, const qx_softmax *softmax, const uint8_t *in, uint8_t *out)
{
    if (softmax->length < 16)
        qx_portable_softmax(rows, softmax, in, out);
    else if (softmax->in_type == QX_INT8)
        softmax_rows(rows, softmax, in, out, QX_INT8);
    else
        softmax_rows(rows, softmax, in, out, QX_UINT8);
}

void qx_install_avx2_softmax(qx_kernels *kernels)
{
    kernels->softmax = softmax;
}
