/* The output stage of a hybrid operator, which takes int32 accumulators to float32. */
#ifndef QX_PRIMITIVES_ROUTINES_HYBRID_STAGE_H
#define QX_PRIMITIVES_ROUTINES_HYBRID_STAGE_H

#include "primitives/routines/float_stage.h"

/* How the reference scales an accumulator a. The run has scale s and zero point z, and the channel
 * has scale s_w and weights that add up to t. Each float32 operation rounds, so the order shows. */
typedef enum {
    QX_HYBRID_JOINT_SCALE,   /* f32[a - z * t] * (s * s_w) */
    QX_HYBRID_WEIGHTS_FIRST, /* (f32[a - z * t] * s_w) * s */
    QX_HYBRID_FLOAT_OFFSET,  /* (f32[a] - f32[z] * f32[t]) * (s * s_w) */
    QX_HYBRID_EACH_TERM,     /* there is no int32 accumulator: see gemm_scaled_terms */

    /* These two add f32[a] * (s * s_w) last, after taking f * f32[t] from the addend. */
    QX_HYBRID_SPARSE,         /* f = (s * s_w) * f32[z] */
    QX_HYBRID_SPARSE_CHANNELS /* f = (s * f32[z]) * s_w */
} qx_hybrid_scaling;

typedef struct {
    uint32_t run_pixels, set_pixels; /* how many share a run, and how many a set of weights */
    uint32_t scaling;
    qx_float_stage stage;
} qx_hybrid_stage_args;

/* For the first three scalings. */
QX_INLINE float qx_hybrid_value(qx_hybrid_scaling scaling, uint32_t a, float scale, uint32_t zero,
                                float weight_scale, uint32_t total)
{
    float y = scaling == QX_HYBRID_FLOAT_OFFSET
                  ? qx_sub(qx_to_float((int32_t)a),
                           qx_mul(qx_to_float((int32_t)zero), qx_to_float((int32_t)total)))
                  : qx_to_float((int32_t)(a - zero * total));
    return scaling == QX_HYBRID_WEIGHTS_FIRST ? qx_mul(qx_mul(y, weight_scale), scale)
                                              : qx_mul(y, qx_mul(scale, weight_scale));
}

/* (a - z * t) * s + addend of section 6.7, for weights in blocks. */
QX_INLINE float qx_blockwise_result(float a, float scale, uint32_t zero, float total, float addend)
{
    return qx_fma(qx_sub(a, qx_mul(qx_to_float((int32_t)zero), total)), scale, addend);
}

QX_INLINE void qx_hybrid_stage_span(qx_float_stage stage, qx_hybrid_scaling scaling,
                                    qx_out restrict out, qx_in restrict accumulators,
                                    qx_in restrict totals, qx_in restrict scales,
                                    qx_in restrict addend, float scale, uint32_t zero, qx_span s)
{
    for (size_t j = s.first; j < s.end; j++) {
        uint32_t a = QX_ELEMENT(uint32_t, accumulators, (size_t)s.row * stage.channels + j);
        float y = qx_hybrid_value(scaling, a, scale, zero, qx_get_float(scales, j),
                                  QX_ELEMENT(uint32_t, totals, j));
        qx_stage_float(stage, out, addend, s.row, j, y);
    }
}

QX_INLINE void qx_sparse_stage_span(const qx_hybrid_stage_args *p, qx_in totals, float scale,
                                    float zero, qx_span s)
{
    qx_float_stage stage = p->stage;
    for (size_t j = s.first; j < s.end; j++) {
        float a = qx_to_float(QX_ELEMENT(int32_t, s.in[0], (size_t)s.row * stage.channels + j));
        float weight_scale = qx_get_float(s.in[3], j), joint = qx_mul(scale, weight_scale);
        float factor = p->scaling == QX_HYBRID_SPARSE ? qx_mul(joint, zero)
                                                      : qx_mul(qx_mul(scale, zero), weight_scale);
        float start = qx_sub(qx_stage_addend(stage, s.in[4], s.row, j),
                             qx_mul(factor, qx_to_float(QX_ELEMENT(int32_t, totals, j))));
        qx_stage_store(stage, s.out, s.row, j, qx_mul_add(a, joint, start));
    }
}

/* A row is a pixel, and a column is a channel. Inputs: the accumulators, the runs' scales and zero
 * points, the total and the scale of each channel's weights, and the addend. */
QX_INLINE void qx_hybrid_stage_routine(const qx_hybrid_stage_args *p, qx_span s)
{
    size_t run = s.row / p->run_pixels, set = s.row / p->set_pixels;
    qx_in totals = s.in[2] + set * p->stage.channels * sizeof(int32_t);
    float scale = qx_get_float(s.in[1], 2 * run);
    uint32_t zero = QX_ELEMENT(uint32_t, s.in[1], 2 * run + 1);
    /* A constant argument gives each scaling a loop of its own. */
    if (p->scaling == QX_HYBRID_JOINT_SCALE)
        qx_hybrid_stage_span(p->stage, QX_HYBRID_JOINT_SCALE, s.out, s.in[0], totals, s.in[3],
                             s.in[4], scale, zero, s);
    else if (p->scaling == QX_HYBRID_WEIGHTS_FIRST)
        qx_hybrid_stage_span(p->stage, QX_HYBRID_WEIGHTS_FIRST, s.out, s.in[0], totals, s.in[3],
                             s.in[4], scale, zero, s);
    else if (p->scaling == QX_HYBRID_FLOAT_OFFSET)
        qx_hybrid_stage_span(p->stage, QX_HYBRID_FLOAT_OFFSET, s.out, s.in[0], totals, s.in[3],
                             s.in[4], scale, zero, s);
    else
        qx_sparse_stage_span(p, totals, scale, qx_to_float((int32_t)zero), s);
}

#endif
