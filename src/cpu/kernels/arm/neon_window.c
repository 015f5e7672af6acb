/* Sums and maxima over windows. A last block of channels overlaps the one before, and fewer than
 * eight go to the portable kernels. */
#include "cpu/kernels/arm/neon.h"

enum { NARROW_TERMS = 128 }; /* bytes of either type whose sum fits int16 */

static inline const uint8_t *pixel_at(const qx_window *in, size_t y, size_t x)
{
    return in->data + y * in->row_stride + x * in->col_stride;
}

/* `width` x 8 channels. */
QX_TEMPLATE void sum_block(size_t width, const qx_window *in, size_t channel, qx_type type,
                           int32_t start, int32_t *sums)
{
    int32x4_t sum[8];
    for (size_t v = 0; v < 2 * width; v++)
        sum[v] = vdupq_n_s32(start);
    for (size_t y = 0; y < in->rows; y++) {
        for (size_t x = 0; x < in->cols;) {
            int16x8_t part[4] = {0};
            for (size_t end = qx_min(in->cols, x + NARROW_TERMS); x < end; x++)
                for (size_t v = 0; v < width; v++)
                    part[v] = vaddq_s16(
                        part[v], widen_bytes(vld1_u8(pixel_at(in, y, x) + channel + 8 * v), type));
            for (size_t v = 0; v < width; v++) {
                sum[2 * v] = vaddw_s16(sum[2 * v], vget_low_s16(part[v]));
                sum[2 * v + 1] = vaddw_high_s16(sum[2 * v + 1], part[v]);
            }
        }
    }
    for (size_t v = 0; v < 2 * width; v++)
        vst1q_s32(sums + channel + 4 * v, sum[v]);
}

QX_TEMPLATE void sum_blocks(size_t channels, qx_window in, qx_type type, int32_t start,
                            int32_t *sums)
{
    size_t c = 0;
    for (; c + 32 <= channels; c += 32)
        sum_block(4, &in, c, type, start, sums);
    for (; c < channels; c += 8)
        sum_block(1, &in, qx_min(c, channels - 8), type, start, sums);
}

void qx_neon_window_sum(size_t channels, const qx_window *in, int32_t start, int32_t *sums)
{
    if (channels < 8)
        qx_portable_window_sum(channels, in, start, sums);
    else if (in->type == QX_INT8)
        sum_blocks(channels, *in, QX_INT8, start, sums);
    else
        sum_blocks(channels, *in, QX_UINT8, start, sums);
}

static inline uint8x16_t larger(uint8x16_t a, uint8x16_t b, qx_type type)
{
    return type == QX_UINT8
               ? vmaxq_u8(a, b)
               : vreinterpretq_u8_s8(vmaxq_s8(vreinterpretq_s8_u8(a), vreinterpretq_s8_u8(b)));
}

/* `width` channels: 8, 16 or 64. Inverting the bits reverses the order in either type. */
QX_TEMPLATE void max_block(size_t width, const qx_window *in, size_t channel, qx_type type,
                           uint8x16_t min, uint8x16_t max, uint8_t *out)
{
    uint8x16_t largest[4] = {min, min, min, min};
    for (size_t y = 0; y < in->rows; y++) {
        for (size_t x = 0; x < in->cols; x++) {
            const uint8_t *at = pixel_at(in, y, x) + channel;
            for (size_t v = 0; 16 * v < width; v++)
                largest[v] = larger(largest[v],
                                    width == 8 ? vcombine_u8(vld1_u8(at), vdup_n_u8(0))
                                               : vld1q_u8(at + 16 * v),
                                    type);
        }
    }
    for (size_t v = 0; 16 * v < width; v++) {
        uint8x16_t y = vmvnq_u8(larger(vmvnq_u8(largest[v]), vmvnq_u8(max), type));
        memcpy(out + channel + 16 * v, &y, qx_min(width, 16));
    }
}

QX_TEMPLATE void max_blocks(size_t channels, qx_window in, qx_type type, int32_t min, int32_t max,
                            uint8_t *out)
{
    uint8x16_t low = vdupq_n_u8((uint8_t)min), high = vdupq_n_u8((uint8_t)max);
    size_t c = 0;
    for (; c + 64 <= channels; c += 64)
        max_block(64, &in, c, type, low, high, out);
    for (; c + 16 <= channels; c += 16)
        max_block(16, &in, c, type, low, high, out);
    for (; c < channels; c += 8)
        max_block(8, &in, qx_min(c, channels - 8), type, low, high, out);
}

void qx_neon_window_max(size_t channels, const qx_window *in, int32_t min, int32_t max,
                        uint8_t *out)
{
    if (channels < 8)
        qx_portable_window_max(channels, in, min, max, out);
    else if (in->type == QX_INT8)
        max_blocks(channels, *in, QX_INT8, min, max, out);
    else
        max_blocks(channels, *in, QX_UINT8, min, max, out);
}

/* A quotient below 256 that is not a tie is at least 1 / (2 * count) from one. Up to this count
 * that is a float's last place or more, so rounding a float division is exact. */
enum { FLOAT_COUNT = 1 << 15 };

static inline int32x4_t mean4(const int32_t *sums, float count, int32_t min, int32_t max)
{
    float32x4_t mean = vdivq_f32(vcvtq_f32_s32(vld1q_s32(sums)), vdupq_n_f32(count));
    return clamp4(vcvtaq_s32_f32(mean), vdupq_n_s32(min), vdupq_n_s32(max));
}

void qx_neon_average(size_t channels, const int32_t *sums, size_t count, int32_t min, int32_t max,
                     uint8_t *out)
{
    if (channels < 8 || count > FLOAT_COUNT) {
        qx_portable_average(channels, sums, count, min, max, out);
        return;
    }
    for (size_t done = 0; done < channels; done += 8) {
        size_t c = qx_min(done, channels - 8);
        int16x8_t means = narrow_words(mean4(sums + c, (float)count, min, max),
                                       mean4(sums + c + 4, (float)count, min, max));
        vst1_u8(out + c, vreinterpret_u8_s8(vmovn_s16(means)));
    }
}

int32_t qx_neon_row_sum(size_t count, const uint8_t *in, qx_type type)
{
    if (count < 16)
        return qx_portable_row_sum(count, in, type);
    int8x16_t flip = vdupq_n_s8((int8_t)flip_of(type));
    int8x16_t last = veorq_s8(load_bytes(in + count - 16), flip);
    int32x4_t sum =
        vpaddlq_s16(vpaddlq_s8(vbicq_s8(last, vreinterpretq_s8_u8(first_bytes(16 - count % 16)))));
    for (size_t i = 0; i + 16 <= count; i += 16)
        sum = vpadalq_s16(sum, vpaddlq_s8(veorq_s8(load_bytes(in + i), flip)));
    return qx_wrap((int64_t)count * flip_of(type) + vaddvq_s32(sum));
}
