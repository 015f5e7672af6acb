/* Sums and maxima over windows. */
#include "cpu/kernels/portable/portable.h"

void qx_portable_window_sum(size_t channels, const qx_window *in, int32_t start, int32_t *sums)
{
    for (size_t c = 0; c < channels; c++)
        sums[c] = start;
    for (size_t y = 0; y < in->rows; y++) {
        for (size_t x = 0; x < in->cols; x++) {
            const uint8_t *pixel = in->data + y * in->row_stride + x * in->col_stride;
            for (size_t c = 0; c < channels; c++)
                sums[c] = qx_wrap((int64_t)sums[c] + qx_load(pixel, c, in->type));
        }
    }
}

void qx_portable_window_max(size_t channels, const qx_window *in, int32_t min, int32_t max,
                            uint8_t *out)
{
    for (size_t c = 0; c < channels; c++) {
        int32_t largest = min;
        for (size_t y = 0; y < in->rows; y++) {
            for (size_t x = 0; x < in->cols; x++) {
                int32_t value =
                    qx_load(in->data + y * in->row_stride + x * in->col_stride, c, in->type);
                largest = value > largest ? value : largest;
            }
        }
        out[c] = (uint8_t)qx_clamp(largest, min, max);
    }
}

void qx_portable_average(size_t channels, const int32_t *sums, size_t count, int32_t min,
                         int32_t max, uint8_t *out)
{
    int64_t divisor = (int64_t)count;
    for (size_t c = 0; c < channels; c++)
        out[c] = (uint8_t)qx_clamp((sums[c] + (sums[c] < 0 ? -divisor : divisor) / 2) / divisor,
                                   min, max);
}

int32_t qx_portable_row_sum(size_t count, const uint8_t *in, qx_type type)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (uint32_t)qx_load(in, i, type);
    return (int32_t)sum;
}
