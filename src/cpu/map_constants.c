/* Working out the constants of elementwise functions, for every level. */
#include "cpu/kernels.h"

#include <math.h>

static double value_of(qx_multiplier m)
{
    return ldexp(m.mantissa, m.shift - 31);
}

/* Whether an ADD's last rounding is its only one, as when the scales are in ratios of powers of
 * two. Its results are full of ties, which an estimate with any error could not settle. */
static bool rounds_once(const qx_binary *sum, const double factor[2], int shift)
{
    for (size_t i = 0; i < 2; i++) {
        double scaled = ldexp(value_of(sum->scale[i]), sum->shift);
        double steps[] = {scaled, ldexp(scaled * sum->stage.multiplier.mantissa, -31),
                          ldexp(factor[i], shift)};
        for (size_t k = 0; k < QX_COUNT(steps); k++)
            if (steps[k] != floor(steps[k]))
                return false;
    }
    return true;
}

/* The defined result differs from the unrounded one, before its last rounding, by under one unit
 * for each scaled input and half a unit for the high multiply: under 2.5 units of 2^shift in all.
 * Rounding the factors adds at most 255 / 2 units of their last place each. Only a value that close
 * to a tie can round the other way. */
static void estimate_sum(qx_map_constants *constants, const qx_binary *sum)
{
    double factor[2], scale = ldexp(value_of(sum->stage.multiplier), sum->shift);
    for (size_t i = 0; i < 2; i++)
        factor[i] = value_of(sum->scale[i]) * scale;

    if (sum->subtract)
        factor[1] = -factor[1];

    int bits = 0; /* of the largest result */
    frexp(256 * (fabs(factor[0]) + fabs(factor[1])) + 1, &bits);
    int shift = 31 - bits;
    double error = 257 + ceil(ldexp(2.5, shift + sum->stage.multiplier.shift));
    if (ldexp(error, -shift) > 0x1p-9) /* too often in doubt to be worth trying */
        return;

    bool exact = rounds_once(sum, factor, shift);
    int64_t constant = exact ? 0 : ((int64_t)1 << (shift - 1)) + (int64_t)error;
    for (size_t i = 0; i < 2; i++) {
        constants->estimate.factor[i] = (int32_t)round(ldexp(factor[i], shift));
        constant -= (int64_t)constants->estimate.factor[i] * sum->zero[i];
    }
    constants->estimate.constant = qx_wrap(constant);
    constants->estimate.shift = shift;
    constants->estimate.doubt = exact ? 0 : 2 * (int32_t)error;
}

void qx_map_constants_init(qx_map_constants *constants, const qx_map *map)
{
    *constants = (qx_map_constants){.map = map};
    qx_panel_stage_init(&constants->stage, &map->binary.stage, 0, 1);
    if (map->kind == QX_MAP_ADD && constants->stage.form != QX_FORM_GENERAL &&
        map->in_type == map->out_type && map->second_type == map->out_type)
        estimate_sum(constants, &map->binary);
}
