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

/* One tile of one sample, which may end with part of a patch, for panels [first, end). */
typedef struct {
    qx_tile tile;
    size_t first, end;
    const uint8_t *image;
    uint8_t *out, *scratch;
} qx_winograd_task;

/* The start of either driver's plan. base.packed has a product's panel for each point of each. */
typedef struct qx_winograd_plan {
    qx_cpu_plan base;
    qx_conv conv;
    void (*run)(const struct qx_winograd_plan *plan, const qx_winograd_task *task);

    size_t panel_count, point_bytes, weight_bytes;
    qx_panel_ending *endings;
    size_t tile_height, tile_width, tiles_down, tiles_across, parts; /* sizes are in pixels */
} qx_winograd_plan;

/* Allocates the panels and their endings, for a plan that has its `conv`. */
qx_status qx_winograd_allocate(qx_winograd_plan *plan, const qx_cpu *cpu, size_t points,
                               size_t point_bytes, qx_message *why);

/* Fills in the ending of a panel, and gives its weights, now without their bias. */
qx_weights qx_end_panel(qx_winograd_plan *plan, const void *const *constants, size_t index);

/* Makes the tasks, for tiles of this many pixels. The threads divide the panels if `by_weights`, or
 * if there are too few tiles. */
void qx_winograd_divide(qx_winograd_plan *plan, size_t height, size_t width, size_t threads,
                        bool by_weights);

#endif
