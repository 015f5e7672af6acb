/* The output stage of float32 and hybrid convolutions. */
#ifndef QX_PRIMITIVES_ROUTINES_FLOAT_STAGE_H
#define QX_PRIMITIVES_ROUTINES_FLOAT_STAGE_H

#include "primitives/routines/float_math.h"

/* out[pixel][j] = clamp(accumulator + addend[pixel * addend_stride + j]). */
typedef struct {
    uint32_t channels, addend_stride;
    float low, high;
} qx_float_stage;

QX_INLINE float qx_stage_addend(qx_float_stage stage, qx_in addend, size_t pixel, size_t j)
{
    return qx_get_float(addend, pixel * stage.addend_stride + j);
}

QX_INLINE void qx_stage_store(qx_float_stage stage, qx_out out, size_t pixel, size_t j, float y)
{
    qx_put_float(out, pixel * stage.channels + j, qx_clamp_float(y, stage.low, stage.high));
}

QX_INLINE void qx_stage_float(qx_float_stage stage, qx_out restrict out, qx_in restrict addend,
                              size_t pixel, size_t j, float accumulator)
{
    qx_stage_store(stage, out, pixel, j,
                   qx_add(accumulator, qx_stage_addend(stage, addend, pixel, j)));
}

/* The same for `count` channels from `first` on. */
QX_INLINE void qx_stage_floats(qx_float_stage stage, qx_out restrict out, qx_in restrict addend,
                               size_t pixel, size_t first, const float *restrict accumulators,
                               size_t count)
{
#pragma GCC unroll 1 /* a short loop that is unrolled first is never vectorized */
    for (size_t j = 0; j < count; j++)
        qx_stage_float(stage, out, addend, pixel, first + j, accumulators[j]);
}

#endif
