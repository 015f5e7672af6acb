/* What winograd.c and winograd_row.c share. Both cut the output into patches, and run the level's
 * product once for each point of their transform. */
#ifndef QX_CPU_WINOGRAD_H
#define QX_CPU_WINOGRAD_H

#include "cpu/conv.h"

enum { QX_FEW_PATCHES = 24, QX_MANY_PATCHES = 48, QX_CACHED_POINT_BYTES = 256 * 1024 };

/* The most in a tile. A small one's points stay in level 1, but every tile reads all the weights.
 */
static inline size_t qx_most_patches(size_t weight_bytes)
{
    return weight_bytes <= QX_CACHED_POINT_BYTES ? QX_FEW_PATCHES : QX_MANY_PATCHES;
}

/* How far a value can be from the zero point. */
static inline int32_t qx_reach(qx_type type, int32_t zero)
{
    int32_t below = zero - qx_type_min(type), above = qx_type_max(type) - zero;
    return below > above ? below : above;
}

/* The largest size that an input times a weight can have. */
static inline int32_t qx_largest_term(const qx_conv *conv)
{
    return qx_reach(conv->in_type, conv->in_zero) * qx_reach(conv->weight_type, conv->weight_zero);
}

/* What follows a panel's output transform. */
typedef struct {
    int32_t bias[QX_LANES];
    qx_stage_block stage;
} qx_panel_ending;

/* Fills in the ending of a panel, and gives its weights, now without their bias. */
static inline qx_weights qx_end_panel(const qx_cpu_plan *plan, const void *const *constants,
                                      size_t index, qx_panel_ending *ending)
{
    const qx_conv *conv = &plan->primitive->conv;
    size_t first = index * QX_LANES, cols = qx_min(QX_LANES, conv->channels - first);
    qx_weights weights = qx_conv_weights(conv, constants[2], constants[3], first, cols);
    qx_prepare_stage(plan->kernels, &ending->stage, &conv->stage, first, cols);
    for (size_t j = 0; j < QX_LANES; j++)
        ending->bias[j] = qx_bias_at(&weights, j);
    weights.bias = NULL;
    return weights;
}

#endif
