#include "cpu/kernels/portable/portable.h"

qx_softmax_scale qx_softmax_scale_of(uint64_t sum, qx_type out_type)
{
    /* From 2^32 up, every result is far below one half. */
    if (sum > UINT32_MAX)
        return (qx_softmax_scale){0, 0};
    int zeros = 0;
    while (!(sum << zeros & 0x80000000))
        zeros++;
    int shift = 43 - zeros - 8 * (int)qx_type_size(out_type);
    if (shift > 31)
        return (qx_softmax_scale){0, 0};
    return (qx_softmax_scale){qx_reciprocal((int32_t)(sum << zeros & 0x7FFFFFFF), 32), shift};
}

void qx_portable_softmax(size_t rows, const qx_softmax *softmax, const uint8_t *in, uint8_t *out)
{
    size_t length = softmax->length;
    qx_type in_type = softmax->in_type, out_type = softmax->out_type;
    int32_t low = qx_type_min(out_type), high = qx_type_max(out_type);
    for (size_t first = 0; first < rows * length; first += length) {
        int32_t largest = INT32_MIN;
        for (size_t i = first; i < first + length; i++)
            largest = qx_clamp(qx_load(in, i, in_type), largest, INT32_MAX);
        uint64_t sum = 0;
        for (size_t i = first; i < first + length; i++)
            sum += (uint64_t)qx_divide_pow2(softmax->exps[largest - qx_load(in, i, in_type)], 12);

        qx_softmax_scale scale = qx_softmax_scale_of(sum, out_type);
        for (size_t i = first; i < first + length; i++) {
            int32_t share =
                qx_high_mul(scale.reciprocal, softmax->exps[largest - qx_load(in, i, in_type)], 32);
            qx_store(out, i, out_type,
                     qx_clamp((int64_t)low + qx_divide_pow2(share, scale.shift), low, high));
        }
    }
}
