/* The plan of a matrix product: conv_plan.c and conv_divide.c make it, and conv_run.c follows it.
 *
 * The output is cut into tiles of pixels and panels of up to QX_LANES channels. A task is one tile
 * and one part of the panels. Panels that read the same input channels form a slab, which is loaded
 * into the band once: a group of a convolution, or a few panels of a depthwise one. */
#ifndef QX_CPU_CONV_H
#define QX_CPU_CONV_H

#include "cpu/band.h"
#include "cpu/driver.h"

typedef struct {
    qx_stage_block stage;
    size_t channel, cols; /* of the output */
    size_t slab;          /* the first input channel in the band */
    size_t band_offset;   /* bytes from there to the panel's own */
} qx_panel;

typedef struct {
    qx_cpu_plan base;
    qx_conv conv; /* the primitive, with its pixels in one row if their positions do not matter */

    const qx_product *kernel;       /* NULL for the 3x3 depthwise kernel, which has no band */
    const qx_block_product *blocks; /* if `kernel` is the format of one */
    bool in_place;                  /* the image serves as the band */
    qx_band band;
    qx_band_view view;

    size_t tile_height, tile_width, tiles_down, tiles_across; /* of each sample */
    size_t parts, grain; /* parts of the panels, which start at multiples of `grain` */
    size_t strip_bytes;  /* a thread's scratch is the strip or a block's, then the band */

    /* Weights are in base.packed, or if they change, in the shared scratch: for each of
     * weight_sets samples, panel_bytes for each panel. */
    qx_panel *panels;
    size_t panel_count, panel_bytes, weight_sets;
    uint8_t *stages; /* of a block product, for each panel */
} qx_conv_plan;

static inline bool qx_is_depthwise(const qx_conv *conv)
{
    return conv->groups > 1 && conv->depth == 1 && conv->groups == conv->channels;
}

/* A depthwise slab is a cache line of each pixel. */
static inline size_t qx_slab_channels(const qx_conv *conv)
{
    return qx_is_depthwise(conv) ? qx_min(conv->channels, QX_ALIGNMENT) : conv->depth;
}

/* Whether the weights and any bias are known before a run, given a step's constant operands. */
static inline bool qx_has_constant_weights(const qx_conv *conv, const void *const *constants)
{
    return constants[2] && (constants[3] || !conv->has_bias);
}

/* The size of the equal pieces, none above `most`, that cut `length` into a multiple of `ways`. */
static inline size_t qx_even_piece(size_t length, size_t most, size_t ways)
{
    return qx_div_up(length, qx_round_up(qx_div_up(length, most), ways));
}

/* The same convolution, but an image of one column, as models of sound have, becomes one row, which
 * loads in one piece. */
qx_conv qx_column_as_row(const qx_conv *conv);

/* The weights and bias of `cols` channels from `first` on, with every tap apart. */
qx_weights qx_conv_weights(const qx_conv *conv, const uint8_t *weights, const uint8_t *bias,
                           size_t first, size_t cols);

/* Chooses the tiles, band, parts and tasks of a plan that has its kernel and panel_count. */
void qx_conv_divide(qx_conv_plan *plan, const qx_cpu *cpu);

/* Packs panels [first, end), counted through all the weight sets. */
void qx_conv_pack(const qx_conv_plan *plan, const uint8_t *weights, const uint8_t *bias,
                  size_t first, size_t end, uint8_t *packed);

qx_task_fn qx_conv_pack_tasks, qx_conv_tasks;

/* Serves the depthwise convolutions that suit it, in place of qx_cpu_conv. */
extern const qx_cpu_driver qx_cpu_columns;
bool qx_suits_columns(const qx_kernels *kernels, const qx_conv *conv, const void *const *constants);

/* Serves the 3x3 convolutions that suit it, in place of qx_cpu_conv. */
extern const qx_cpu_driver qx_cpu_winograd;
bool qx_suits_winograd(const qx_kernels *kernels, const qx_conv *conv,
                       const void *const *constants);

/* And this, those along one axis. */
extern const qx_cpu_driver qx_cpu_winograd_row;
bool qx_suits_winograd_row(const qx_kernels *kernels, const qx_conv *conv,
                           const void *const *constants);

#endif
