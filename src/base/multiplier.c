#include "base/multiplier.h"

#include "base/error.h"
#include "base/float_mode.h"

#include <math.h>

qx_multiplier qx_quantize_multiplier(double real)
{
    int shift = 0;
    double mantissa = round(frexp(real, &shift) * 0x1p31);
    if (mantissa == 0x1p31) {
        mantissa = 0x1p30;
        shift++;
    }
    return shift < -31 ? (qx_multiplier){0, 0} : (qx_multiplier){(int32_t)mantissa, shift};
}

static qx_status split_within(double real, int most, qx_multiplier *multiplier, qx_message *why)
{
    qx_multiplier split =
        isfinite(real) ? qx_quantize_multiplier(real) : (qx_multiplier){0, INT32_MAX};
    if (split.shift > most)
        return QX_FAIL(why, QX_INVALID, "the multiplier %g is not a number below 2^%d", real, most);
    *multiplier = split;
    return QX_OK;
}

qx_status qx_derive_multiplier(double real, qx_multiplier *multiplier, qx_message *why)
{
    /* Even divided by the count of a mean, this takes any accumulator but 0 out of int32. */
    const double largest = 0x1p64;
    if (isnan(real))
        return QX_FAIL(why, QX_INVALID, "its scales give a multiplier that is not a number");
    *multiplier = qx_quantize_multiplier(fmax(-largest, fmin(real, largest)));
    return QX_OK;
}

qx_status qx_multiplier_from_real(double real, qx_multiplier *multiplier, qx_message *why)
{
    if (!multiplier)
        return QX_FAIL(why, QX_INVALID, "multiplier is NULL");
    volatile double held = real; /* see QX_IN_DEFAULT_FLOAT_MODE */
    qx_status status = QX_OK;
    QX_IN_DEFAULT_FLOAT_MODE(status = split_within(held, 31, multiplier, why));
    return status;
}

static qx_status split_scales(float input_scale, const float *weight_scales, size_t channels,
                              float output_scale, qx_multiplier *multipliers, qx_message *why)
{
    /* The first pass only checks, so that a failure writes nothing. */
    for (int writing = 0; writing < 2; writing++) {
        for (size_t i = 0; i < channels; i++) {
            qx_multiplier unused;
            double real = (double)input_scale * weight_scales[i] / output_scale;
            if (split_within(real, QX_MOST_STAGE_SHIFT, writing ? &multipliers[i] : &unused, why) !=
                QX_OK) {
                qx_message_locate(why, "channel %zu", i);
                return QX_INVALID;
            }
        }
    }
    return QX_OK;
}

qx_status qx_multipliers_from_scales(float input_scale, const float *weight_scales, size_t channels,
                                     float output_scale, qx_multiplier *multipliers,
                                     qx_message *why)
{
    if (!weight_scales || !multipliers)
        return QX_FAIL(why, QX_INVALID, "weight_scales or multipliers is NULL");
    volatile float in = input_scale, out = output_scale;
    qx_status status = QX_OK;
    QX_IN_DEFAULT_FLOAT_MODE(status =
                                 split_scales(in, weight_scales, channels, out, multipliers, why));
    return status;
}
