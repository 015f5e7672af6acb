/* Sums and maxima over windows. Channels that do not fill a vector go to the portable kernels. */
#include "cpu/kernels/x86/avx2.h"

static qx_window from_channel(const qx_window *window, size_t channel)
{
    qx_window rest = *window;
    rest.data += channel;
    return rest;
}

/* `vectors` x 8 channels. */
QX_TEMPLATE void sum_block(size_t vectors, const qx_window *in, size_t channel, qx_type type,
                           int32_t start, int32_t *sums)
{
    __m256i sum[8];
    for (size_t v = 0; v < vectors; v++)
        sum[v] = _mm256_set1_epi32(start);
    for (size_t y = 0; y < in->rows; y++)
        for (size_t x = 0; x < in->cols; x++)
            for (size_t v = 0; v < vectors; v++)
                sum[v] = _mm256_add_epi32(sum[v],
                                          load8(in->data + y * in->row_stride + x * in->col_stride,
                                                channel + 8 * v, type));
    for (size_t v = 0; v < vectors; v++)
        store256(sums + channel + 8 * v, sum[v]);
}

QX_TEMPLATE size_t sum_blocks(size_t channels, const qx_window *in, qx_type type, int32_t start,
                              int32_t *sums)
{
    size_t c = 0;
    for (; c + 64 <= channels; c += 64)
        sum_block(8, in, c, type, start, sums);
    for (; c + 8 <= channels; c += 8)
        sum_block(1, in, c, type, start, sums);
    return c;
}

void qx_avx2_window_sum(size_t channels, const qx_window *in, int32_t start, int32_t *sums)
{
    size_t done = in->type == QX_INT8 ? sum_blocks(channels, in, QX_INT8, start, sums)
                                      : sum_blocks(channels, in, QX_UINT8, start, sums);
    qx_window rest = from_channel(in, done);
    if (done < channels)
        qx_portable_window_sum(channels - done, &rest, start, sums + done);
}

/* `width` channels: 8, 16 or 32. Signed bytes are compared with their top bits flipped. */
QX_TEMPLATE void max_block(size_t width, const qx_window *in, size_t channel, int32_t min,
                           int32_t max, uint8_t *out)
{
    __m256i flip = _mm256_set1_epi8((char)qx_type_min(in->type));
    __m256i largest = _mm256_xor_si256(_mm256_set1_epi8((char)min), flip);
    for (size_t y = 0; y < in->rows; y++) {
        for (size_t x = 0; x < in->cols; x++) {
            const void *at = in->data + y * in->row_stride + x * in->col_stride + channel;
            __m256i bytes = width == 32 ? load256(at)
                                        : _mm256_castsi128_si256(width == 16 ? load128(at)
                                                                             : _mm_loadl_epi64(at));
            largest = _mm256_max_epu8(largest, _mm256_xor_si256(bytes, flip));
        }
    }
    largest = _mm256_min_epu8(largest, _mm256_xor_si256(_mm256_set1_epi8((char)max), flip));
    largest = _mm256_xor_si256(largest, flip);
    memcpy(out + channel, &largest, width);
}

void qx_avx2_window_max(size_t channels, const qx_window *in, int32_t min, int32_t max,
                        uint8_t *out)
{
    size_t c = 0;
    for (; c + 32 <= channels; c += 32)
        max_block(32, in, c, min, max, out);
    for (; c + 16 <= channels; c += 16)
        max_block(16, in, c, min, max, out);
    for (; c + 8 <= channels; c += 8)
        max_block(8, in, c, min, max, out);
    qx_window rest = from_channel(in, c);
    if (c < channels)
        qx_portable_window_max(channels - c, &rest, min, max, out + c);
}

/* A quotient below 256 that is not whole is at least 1 / count from a whole number. Up to this
 * count that is more than a float's last place, so truncating a float division is exact. */
enum { FLOAT_COUNT = 1 << 15 };

void qx_avx2_average(size_t channels, const int32_t *sums, size_t count, int32_t min, int32_t max,
                     uint8_t *out)
{
    size_t c = 0;
    for (; count <= FLOAT_COUNT && c + 8 <= channels; c += 8) {
        __m256i sum = load256(sums + c);
        __m256i size =
            _mm256_add_epi32(_mm256_abs_epi32(sum), _mm256_set1_epi32((int32_t)count / 2));
        size = _mm256_cvttps_epi32(
            _mm256_div_ps(_mm256_cvtepi32_ps(size), _mm256_set1_ps((float)count)));
        store8(
            out, c, min < 0 ? QX_INT8 : QX_UINT8,
            clamp8(_mm256_sign_epi32(size, sum), _mm256_set1_epi32(min), _mm256_set1_epi32(max)));
    }
    if (c < channels)
        qx_portable_average(channels - c, sums + c, count, min, max, out + c);
}

int32_t qx_avx2_row_sum(size_t count, const uint8_t *in, qx_type type)
{
    __m256i flip = _mm256_set1_epi8((char)qx_type_min(type)), sum = _mm256_setzero_si256();
    size_t i = 0;
    for (; i + 32 <= count; i += 32)
        sum = _mm256_add_epi32(
            sum, _mm256_sad_epu8(_mm256_xor_si256(load256(in + i), flip), _mm256_setzero_si256()));
    return qx_wrap((int64_t)i * qx_type_min(type) + sum_lanes(sum) +
                   qx_portable_row_sum(count - i, in + i, type));
}
