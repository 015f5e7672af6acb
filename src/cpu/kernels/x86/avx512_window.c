/* Sums and maxima over windows. */
#include "cpu/kernels/x86/avx512.h"

/* `vectors` x 16 channels, the last of them masked. */
QX_TEMPLATE void sum_block(size_t vectors, __mmask16 last, const qx_window *in, size_t channel,
                           qx_type type, int32_t start, int32_t *sums)
{
    __m512i sum[4];
    for (size_t v = 0; v < vectors; v++)
        sum[v] = all16(start);
    for (size_t y = 0; y < in->rows; y++) {
        const uint8_t *row = in->data + y * in->row_stride;
        for (size_t x = 0; x < in->cols; x++)
            for (size_t v = 0; v < vectors; v++)
                sum[v] = _mm512_add_epi32(sum[v], load16(row + x * in->col_stride, channel + 16 * v,
                                                         type, v + 1 < vectors ? 0xFFFF : last));
    }
    for (size_t v = 0; v < vectors; v++)
        store16((uint8_t *)sums, channel + 16 * v, QX_INT32, v + 1 < vectors ? 0xFFFF : last,
                sum[v]);
}

QX_TEMPLATE void sum_blocks(size_t channels, const qx_window *in, qx_type type, int32_t start,
                            int32_t *sums)
{
    size_t c = 0;
    for (; c + 64 <= channels; c += 64)
        sum_block(4, 0xFFFF, in, c, type, start, sums);
    for (; c < channels; c += 16)
        sum_block(1, (__mmask16)first_lanes(channels - c), in, c, type, start, sums);
}

void qx_avx512_window_sum(size_t channels, const qx_window *in, int32_t start, int32_t *sums)
{
    if (in->type == QX_INT8)
        sum_blocks(channels, in, QX_INT8, start, sums);
    else
        sum_blocks(channels, in, QX_UINT8, start, sums);
}

/* Bytes are compared unsigned. */
void qx_avx512_window_max(size_t channels, const qx_window *in, int32_t min, int32_t max,
                          uint8_t *out)
{
    int32_t shift = unsigned_shift(in->type);
    __m512i flip = _mm512_set1_epi8((char)shift);
    for (size_t c = 0; c < channels; c += 64) {
        __mmask64 mask = first_lanes(channels - c);
        __m512i largest = _mm512_set1_epi8((char)(min + shift));
        for (size_t y = 0; y < in->rows; y++) {
            uintptr_t at = (uintptr_t)(in->data + y * in->row_stride + c);
            for (size_t x = 0; x < in->cols; x++, at += in->col_stride)
                largest = _mm512_max_epu8(largest, load_adding(flip, mask, at, flip));
        }
        largest = _mm512_min_epu8(largest, _mm512_set1_epi8((char)(max + shift)));
        _mm512_mask_storeu_epi8(out + c, mask, _mm512_xor_si512(largest, flip));
    }
}

int32_t qx_avx512_row_sum(size_t count, const uint8_t *in, qx_type type)
{
    __m512i flip = _mm512_set1_epi8((char)unsigned_shift(type)), zero = all16(0), sum = zero;
    for (size_t i = 0; i < count; i += 64) {
        __m512i x = load_adding(zero, first_lanes(count - i), (uintptr_t)(in + i), flip);
        sum = _mm512_add_epi32(sum, _mm512_sad_epu8(x, zero));
    }
    return qx_wrap((int64_t)count * qx_type_min(type) + sum_lanes16(sum));
}
