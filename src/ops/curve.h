/* The interpolated 16-bit tables of section 4.2. */
#ifndef QX_OPS_CURVE_H
#define QX_OPS_CURVE_H

#include "primitives/primitive.h"

typedef struct qx_curve {
    double (*g)(double x, const struct qx_curve *curve);
    double in_scale, in_zero, out_scale;
    bool single; /* every operation is rounded to binary32 */
} qx_curve;

/* x in the curve's precision. After one operation on binary32 values, that is f32[...]. */
static inline double qx_curve_round(const qx_curve *curve, double x)
{
    return curve->single ? (float)x : x;
}

/* Writes the table as QX_CURVE_WORDS words. */
void qx_tabulate_curve(const qx_curve *curve, int32_t *words);

/* LOOK: the value of such a table at an int16. */
static inline int32_t qx_curve_look_up(const int32_t *words, int32_t x)
{
    int32_t word = words[QX_CURVE_WORDS / 2 + (x >> 7)];
    return (int16_t)word + (((word >> 16) * (x & 127) + 64) >> 7);
}

#endif
