#include "ops/curve.h"

#define R(x) qx_curve_round(curve, x)

static double multiply_add(const qx_curve *curve, double a, double b, double c)
{
    return R(R(a * b) + c);
}

static int32_t saturated(double x)
{
    return (int32_t)fmin(fmax(x, INT16_MIN), INT16_MAX);
}

void qx_tabulate_curve(const qx_curve *curve, int32_t *words)
{
    double s = R(curve->in_scale), t = R(curve->out_scale);
    double low = R(s * (-32768 - curve->in_zero)), high = R(s * (32767 - curve->in_zero));
    double step = R(R(high - low) / QX_CURVE_WORDS);
    double unit = R(65536 / multiply_add(curve, 32767, t, 32768 * t));
    int32_t next = saturated(round(R(R(curve->g(high, curve)) * unit)));
    for (int i = QX_CURVE_WORDS - 1; i >= 0; i--) {
        double at = multiply_add(curve, i, step, low);
        double value = round(R(R(curve->g(at, curve)) * unit));
        double after = R(curve->g(multiply_add(curve, i + 1, step, low), curve));
        double chord = round(multiply_add(curve, after, unit, value) / 2);
        double middle = round(R(R(curve->g(R(at + step / 2), curve)) * unit));
        int32_t entry = saturated(R(value - round(R(chord - middle) / 2)));
        words[i] = (int32_t)((uint32_t)(next - entry) << 16 | (uint16_t)entry);
        next = entry;
    }
}
