/* The output stage. */
#include "cpu/kernels/portable/portable.h"

#include <math.h>

int64_t qx_scale_float(int32_t acc, int32_t scale_bits, int32_t offset)
{
    float scale = 0;
    memcpy(&scale, &scale_bits, sizeof scale);
    float scaled = (float)acc * scale;
    return (int64_t)fmaxf(-0x1p31F, fminf(roundf(scaled + (float)offset), 0x1p31F));
}

QX_TEMPLATE void requantize_as(qx_scaling scaling, size_t rows, size_t cols, const int32_t *strip,
                               const qx_panel_stage *stage, uint8_t *out, size_t out_stride)
{
    qx_panel_stage own = *stage; /* so that stores of bytes cannot alias it */
    own.scaling = scaling;
    for (size_t j = 0; j < cols; j++)
        for (size_t i = 0; i < rows; i++)
            qx_store(out + i * out_stride, j, own.type,
                     qx_stage_apply(&own, j, strip[i * QX_PANEL_COLS + j]));
}

/* The usual kind of rounding gets a loop of its own. */
void qx_portable_requantize(size_t rows, size_t cols, const int32_t *strip,
                            const qx_panel_stage *stage, uint8_t *out, size_t out_stride)
{
    QX_ASSERT(cols <= QX_PANEL_COLS && !stage->linear);
    if (stage->scaling == QX_SCALE_DOUBLE)
        requantize_as(QX_SCALE_DOUBLE, rows, cols, strip, stage, out, out_stride);
    else
        requantize_as(stage->scaling, rows, cols, strip, stage, out, out_stride);
}

void qx_portable_fill_strip(size_t rows, size_t cols, const uint8_t *in, size_t in_stride,
                            const int32_t *col_terms, const int32_t *row_terms, int32_t *strip)
{
    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < cols; j++)
            strip[i * QX_PANEL_COLS + j] =
                qx_wrap((int64_t)qx_load(in + i * in_stride, j, QX_INT32) + col_terms[j] +
                        (row_terms ? row_terms[i] : 0));
}
