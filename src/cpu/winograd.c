/* The driver of 3x3 convolutions by Winograd's F(2x2, 3x3), which takes 16 products for 36.
 *
 * With its weight transform doubled, everything is an integer and the result is four times the sum.
 * Sums may wrap on the way, so it is exact if that much fits 32 bits. A task is one tile of patches
 * and one part of the panels. Each point is a pointwise product of the tile's patches. */
#include "cpu/winograd.h"

enum {
    POINTS = 16,
    LEAST_DEPTH = 12, /* below these, the transforms or the larger weights cost what is saved */
    LEAST_PATCHES = 12,
    MOST_DEPTH = 4096
};

typedef struct {
    qx_winograd_plan shared;
    qx_band band;
    size_t height, width; /* of a tile, in patches */

    /* A thread's scratch is the strip of pixels, a strip for each point, the patches, the band. */
    size_t strip_sums, patch_bytes;
    uint32_t starts[QX_MANY_PATCHES];
} winograd_plan;

static bool is_plain(const qx_axis *axis)
{
    return axis->taps == 3 && axis->stride == 1 && axis->dilation == 1;
}

bool qx_suits_winograd(const qx_kernels *kernels, const qx_conv *conv, const void *const *constants)
{
    if (!kernels->winograd.inputs)
        return false;
    int64_t term = qx_largest_term(conv);
    return is_plain(&conv->y) && is_plain(&conv->x) && conv->groups == 1 &&
           qx_has_constant_weights(conv, constants) && !conv->weights.batch &&
           conv->depth >= LEAST_DEPTH && conv->depth <= MOST_DEPTH &&
           9 * (int64_t)conv->depth * term < 1 << 29 && conv->y.out > 3 && conv->x.out > 3 &&
           qx_div_up(conv->y.out, 2) * qx_div_up(conv->x.out, 2) >= LEAST_PATCHES;
}

static void run_tile(const qx_winograd_plan *shared, const qx_winograd_task *task)
{
    const winograd_plan *plan = (const winograd_plan *)shared;
    const qx_tile *tile = &task->tile;
    static const uint32_t one_tap = 0;
    const qx_conv *conv = &shared->conv;
    const qx_kernels *kernels = shared->base.kernels;
    size_t down = qx_div_up(tile->height, 2), across = qx_div_up(tile->width, 2);
    int32_t *sums = (int32_t *)task->scratch, *points = sums + 4 * plan->strip_sums;
    uint8_t *patches = (uint8_t *)(points + POINTS * plan->strip_sums);
    uint8_t *band = patches + plan->height * plan->width * plan->patch_bytes;

    qx_band_load(&plan->band, conv, &kernels->product,
                 &(qx_tile){tile->y, tile->x, 2 * down, 2 * across}, task->image, band);
    for (size_t y = 0; y < down; y++)
        kernels->winograd.inputs(across, conv->depth, band + 2 * y * plan->band.row_bytes,
                                 plan->band.row_bytes, patches + y * across * plan->patch_bytes,
                                 plan->patch_bytes);

    size_t size = qx_type_size(conv->stage.type), pixels = tile->height * tile->width;
    bool dense = tile->width == 2 * across && conv->out.row == tile->width * conv->out.pixel;
    const uint8_t *panel =
        (const uint8_t *)shared->base.packed + task->first * POINTS * shared->point_bytes;
    uint8_t *out = task->out + (tile->y * conv->out.row + tile->x * conv->out.pixel) * size;
    for (size_t i = task->first; i < task->end; i++) {
        size_t cols = qx_min(QX_LANES, conv->channels - i * QX_LANES);
        qx_band_view view = {patches, plan->starts, &one_tap, 1, conv->depth, plan->patch_bytes};
        for (size_t p = 0; p < POINTS; p++, panel += shared->point_bytes) {
            view.band = patches + p * qx_round_up(conv->depth, QX_LANES) * sizeof(int16_t);
            kernels->product.run(down * across, cols, &view, panel, points + p * plan->strip_sums);
        }
        for (size_t y = 0; y < down; y++)
            kernels->winograd.outputs(across, points + y * across * QX_LANES, plan->strip_sums,
                                      shared->endings[i].bias, sums + 4 * y * across * QX_LANES);
        for (size_t y = 0; y < (dense ? 1 : tile->height); y++)
            kernels->stage(dense ? pixels : tile->width, cols, sums + 2 * y * across * QX_LANES,
                           &shared->endings[i].stage,
                           out + (y * conv->out.row + i * QX_LANES) * size, conv->out.pixel * size);
    }
}

/* As for any product, threads divide whichever is larger, the pixels or the weights. */
static void divide_work(winograd_plan *plan, const qx_cpu *cpu, const qx_conv *conv, size_t bytes)
{
    size_t down = qx_div_up(conv->y.out, 2), across = qx_div_up(conv->x.out, 2);
    size_t patches = conv->batch * down * across;
    size_t most = qx_most_patches(bytes);
    size_t threads = qx_useful_threads(cpu, qx_size_mul(patches, bytes / QX_ALIGNMENT));
    bool by_weights = patches < conv->channels / 2;
    plan->width = qx_even_piece(across, most, 1);
    plan->height =
        qx_even_piece(down, most / plan->width, by_weights || conv->batch >= threads ? 1 : threads);
    qx_winograd_divide(&plan->shared, 2 * plan->height, 2 * plan->width, threads, by_weights);
}

/* Strips and patches take an odd number of cache lines, so as to spread over the cache's sets. */
static void lay_out_scratch(winograd_plan *plan, const qx_conv *conv)
{
    size_t patches = plan->height * plan->width;
    plan->strip_sums = (patches | 1) * QX_LANES;
    plan->patch_bytes =
        POINTS * qx_round_up(conv->depth, QX_LANES) * sizeof(int16_t) + QX_ALIGNMENT;
    for (size_t i = 0; i < patches; i++)
        plan->starts[i] = (uint32_t)(i * plan->patch_bytes);
    plan->band = qx_band_layout(conv, &plan->shared.base.kernels->product, 2 * plan->height,
                                2 * plan->width, conv->depth);
    plan->shared.base.thread_scratch = (4 + POINTS) * plan->strip_sums * sizeof(int32_t) +
                                       patches * plan->patch_bytes +
                                       qx_round_up(plan->band.bytes + QX_BAND_SLACK, QX_ALIGNMENT);
}

static void pack_panel(winograd_plan *plan, const qx_conv *conv, const void *const *constants,
                       size_t index)
{
    qx_weights tap = qx_end_panel(&plan->shared, constants, index);
    uint8_t *panels =
        (uint8_t *)plan->shared.base.packed + index * POINTS * plan->shared.point_bytes;
    const uint8_t *data = tap.data;
    tap.taps = 1;
    for (size_t t = 0; t < 9; t++) {
        tap.data = data + t * conv->depth * tap.element;
        plan->shared.base.kernels->product.pack(&tap, panels + (t / 3 * 4 + t % 3) *
                                                                   plan->shared.point_bytes);
    }
    plan->shared.base.kernels->winograd.weights(plan->shared.point_bytes, panels);
}

static qx_status prepare(const qx_cpu *cpu, qx_cpu_plan *base, const void *const *constants,
                         qx_message *why)
{
    winograd_plan *plan = (winograd_plan *)base;
    const qx_conv *conv = &base->primitive->conv;
    plan->shared.conv = *conv;
    plan->shared.run = run_tile;
    QX_TRY(qx_winograd_allocate(&plan->shared, cpu, POINTS,
                                base->kernels->product.panel_bytes(1, conv->depth), why));
    for (size_t i = 0; i < plan->shared.panel_count; i++)
        pack_panel(plan, conv, constants, i);
    divide_work(plan, cpu, conv, plan->shared.weight_bytes);
    lay_out_scratch(plan, conv);
    return QX_OK;
}

const qx_cpu_driver qx_cpu_winograd = {sizeof(winograd_plan), prepare};
