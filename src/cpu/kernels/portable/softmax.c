#include "cpu/kernels/portable/portable.h"

static qx_softmax_scale scale_of(uint64_t sum, qx_type out_type)
{
    qx_softmax_scale scale = {0};
    scale.reciprocal = qx_reciprocal(qx_softmax_normalize(sum, out_type, &scale.shift), 32);
    return scale;
}

/* LOOK */
static int32_t look_up(const int32_t *curve, int32_t v)
{
    int32_t word = curve[256 + (v >> 7)];
    return (int16_t)word + (((word >> 16) * (v & 127) + 64) >> 7);
}

qx_softmax_scale qx_softmax16_scale_of(uint64_t sum, const qx_softmax *softmax)
{
    int bits = 64 - __builtin_clzll(sum); /* 32 - h; the largest element alone makes it 15 */
    int64_t normal = (int64_t)(bits > 31 ? sum >> (bits - 31) : sum << (31 - bits));
    int32_t fraction = qx_saturate(qx_divide_pow2_up(normal, 14) - 98304, 16);
    return (qx_softmax_scale){look_up(softmax->reciprocals, fraction), bits - 1};
}

/* E for a value `below` its row's maximum. */
static int32_t exp_of(const qx_softmax *softmax, int32_t below)
{
    if (softmax->in_type != QX_INT16)
        return softmax->exps[below];
    return look_up(
        softmax->exps,
        qx_saturate((int64_t)32767 + qx_multiply_double(-below, softmax->multiplier), 16));
}

void qx_portable_softmax(size_t rows, const qx_softmax *softmax, const uint8_t *in, uint8_t *out)
{
    size_t length = softmax->length;
    qx_type in_type = softmax->in_type, out_type = softmax->out_type;
    bool wide = in_type == QX_INT16;
    int32_t low = wide ? 0 : qx_type_min(out_type), high = qx_type_max(out_type);
    for (size_t first = 0; first < rows * length; first += length) {
        int32_t largest = INT32_MIN;
        for (size_t i = first; i < first + length; i++)
            largest = qx_clamp(qx_load(in, i, in_type), largest, INT32_MAX);
        uint64_t sum = 0;
        for (size_t i = first; i < first + length; i++)
            sum += (uint64_t)qx_divide_pow2(exp_of(softmax, largest - qx_load(in, i, in_type)),
                                            wide ? 0 : 12);

        qx_softmax_scale scale =
            wide ? qx_softmax16_scale_of(sum, softmax) : scale_of(sum, out_type);
        for (size_t i = first; i < first + length; i++) {
            int32_t e = exp_of(softmax, largest - qx_load(in, i, in_type));
            int32_t share = wide ? e * scale.reciprocal : qx_high_mul(scale.reciprocal, e, 32);
            qx_store(out, i, out_type,
                     qx_clamp(low + qx_divide_pow2_up(share, scale.shift), low, high));
        }
    }
}
