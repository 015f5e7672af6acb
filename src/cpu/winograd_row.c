/* The driver of convolutions along one axis, as in models of sound, by Winograd's F(4, 3), which
 * takes 6 products for 12.
 *
 * Each `stride` pixels count as one deeper pixel, which leaves a stride of 1. The taps are then cut
 * into triples, with zeros to fill the last. A point is a product over the tile's patches that has
 * one tap for each triple. Triple g of patch i reads from pixel 4i + 3g on, so triples that are
 * four apart read one run of transformed inputs, three patches apart.
 *
 * With the weight transform scaled to integers, the result is 24 times the sum. Sums may wrap on
 * the way, and 3 has an inverse, so it is exact if eight times the sum fits 32 bits. */
#include "cpu/winograd.h"

#include <string.h>

enum {
    POINTS = 6,
    PATCH = 4, /* outputs, and so also the most runs */
    TRIPLE = 3,
    LEAST_DEPTH = 24, /* below these, the transforms or the larger weights cost what is saved */
    LEAST_CHANNELS = QX_LANES + 1,
    LEAST_PATCHES = 12
};

typedef struct {
    qx_winograd_plan shared; /* its conv is along a row, with the last triple filled */
    size_t depth, triples;
    qx_band band;
    size_t width; /* of a tile, in patches */

    /* A thread's scratch is the strip of pixels, a strip for each point, the runs of each point,
     * and the band. */
    size_t strip_sums, run_bytes, runs_bytes;
    uint32_t starts[QX_MANY_PATCHES], *taps;
} row_plan;

static size_t count_triples(const qx_axis *axis)
{
    return qx_div_up(qx_div_up(axis->taps, axis->stride), TRIPLE);
}

bool qx_suits_winograd_row(const qx_kernels *kernels, const qx_conv *conv,
                           const void *const *constants)
{
    if (!kernels->winograd_row.inputs || conv->groups != 1 || conv->weights.batch ||
        !qx_has_constant_weights(conv, constants))
        return false;
    qx_conv row = qx_column_as_row(conv);
    const qx_axis *x = &row.x;
    if (row.y.taps != 1 || x->dilation != 1 || x->stride > x->taps ||
        qx_window_depth(conv) > (size_t)(((1 << 28) - 1) / qx_largest_term(conv)))
        return false;
    bool can_fill = conv->weight_zero >= qx_type_min(conv->weight_type) &&
                    conv->weight_zero <= qx_type_max(conv->weight_type);

    /* With more zeros than one tap in eight, a product of bytes is as fast. */
    bool few_zeros = 7 * TRIPLE * count_triples(x) * x->stride <= 8 * x->taps;
    return can_fill && few_zeros && conv->depth * x->stride >= LEAST_DEPTH &&
           conv->channels >= LEAST_CHANNELS && x->out >= PATCH * LEAST_PATCHES;
}

/* How many more patches than the tile a run has. */
static size_t overhang(const row_plan *plan, size_t run)
{
    return (plan->triples - 1 - run) / PATCH * TRIPLE;
}

static void run_tile(const qx_winograd_plan *shared, const qx_winograd_task *task)
{
    const row_plan *plan = (const row_plan *)shared;
    const qx_tile *tile = &task->tile;
    const qx_conv *conv = &shared->conv;
    const qx_kernels *kernels = shared->base.kernels;
    size_t patches = qx_div_up(tile->width, PATCH), size = qx_type_size(conv->stage.type);
    int32_t *sums = (int32_t *)task->scratch, *points = sums + PATCH * plan->strip_sums;
    uint8_t *runs = (uint8_t *)(points + POINTS * plan->strip_sums);
    uint8_t *band = runs + POINTS * plan->runs_bytes;

    qx_band_load(&plan->band, conv, &kernels->product,
                 &(qx_tile){tile->y, tile->x, 1, PATCH * patches}, task->image, band);
    for (size_t run = 0; run < qx_min(plan->triples, PATCH); run++)
        kernels->winograd_row.inputs(patches + overhang(plan, run), plan->depth,
                                     band + run * TRIPLE * plan->depth * sizeof(int16_t),
                                     runs + run * plan->run_bytes, plan->runs_bytes);

    const uint8_t *panel =
        (const uint8_t *)shared->base.packed + task->first * POINTS * shared->point_bytes;
    uint8_t *out = task->out + (tile->y * conv->out.row + tile->x * conv->out.pixel) * size;
    for (size_t i = task->first; i < task->end; i++) {
        size_t cols = qx_min(QX_LANES, conv->channels - i * QX_LANES);
        qx_band_view view = {runs, plan->starts, plan->taps, plan->triples, plan->depth, 0};
        for (size_t p = 0; p < POINTS; p++, panel += shared->point_bytes) {
            view.band = runs + p * plan->runs_bytes;
            kernels->product.run(patches, cols, &view, panel, points + p * plan->strip_sums);
        }
        kernels->winograd_row.outputs(patches, points, plan->strip_sums, shared->endings[i].bias,
                                      sums);
        kernels->stage(tile->width, cols, sums, &shared->endings[i].stage,
                       out + i * QX_LANES * size, conv->out.pixel * size);
    }
}

/* Threads divide the pixels, unless those are few and the weights are too large to stay cached. */
static void divide_work(row_plan *plan, const qx_cpu *cpu, size_t bytes)
{
    const qx_conv *conv = &plan->shared.conv;
    size_t rows = conv->batch * conv->y.out, across = qx_div_up(conv->x.out, PATCH);
    size_t threads = qx_useful_threads(cpu, qx_size_mul(rows * across, bytes / QX_ALIGNMENT));
    bool by_weights = rows * across < conv->channels / 2 && bytes > QX_CACHED_POINT_BYTES;
    plan->width =
        qx_even_piece(across, qx_most_patches(bytes), by_weights || rows >= threads ? 1 : threads);
    qx_winograd_divide(&plan->shared, 1, PATCH * plan->width, threads, by_weights);
}

/* Strips and points take an odd number of cache lines, so as to spread over the cache's sets. */
static void lay_out_scratch(row_plan *plan)
{
    size_t patch_bytes = qx_round_up(plan->depth, QX_LANES) * sizeof(int16_t);
    plan->strip_sums = (plan->width | 1) * QX_LANES;
    plan->run_bytes = (plan->width + overhang(plan, 0)) * patch_bytes;
    size_t lines = qx_div_up(qx_min(plan->triples, PATCH) * plan->run_bytes, QX_ALIGNMENT);
    plan->runs_bytes = (lines | 1) * QX_ALIGNMENT;
    for (size_t i = 0; i < plan->width; i++)
        plan->starts[i] = (uint32_t)(i * patch_bytes);
    for (size_t g = 0; g < plan->triples; g++)
        plan->taps[g] = (uint32_t)(g % PATCH * plan->run_bytes + g / PATCH * TRIPLE * patch_bytes);
    plan->band = qx_band_layout(&plan->shared.conv, &plan->shared.base.kernels->product, 1,
                                PATCH * plan->width, plan->shared.conv.depth);
    plan->shared.base.thread_scratch = (PATCH + POINTS) * plan->strip_sums * sizeof(int32_t) +
                                       POINTS * plan->runs_bytes +
                                       qx_round_up(plan->band.bytes + QX_BAND_SLACK, QX_ALIGNMENT);
}

/* The weights of tap `tap` of every triple, which it copies to `room`. */
static qx_weights gather_tap(const row_plan *plan, const qx_weights *all, size_t tap, uint8_t *room)
{
    qx_weights some = *all;
    some.data = room;
    some.taps = plan->triples;
    some.depth = plan->depth;
    some.channel = plan->triples * plan->depth;
    some.element = 1;
    size_t count = all->taps * all->depth, element = all->element, depth = plan->depth;
    memset(room, all->zero, all->cols * some.channel);
    for (size_t j = 0; j < all->cols; j++) {
        const uint8_t *from = all->data + j * all->channel;
        uint8_t *to = room + j * some.channel;
        for (size_t at = tap * depth; at < count; at += TRIPLE * depth, to += depth)
            for (size_t k = 0, end = qx_min(depth, count - at); k < end; k++)
                to[k] = from[(at + k) * element];
    }
    return some;
}

static void pack_panel(row_plan *plan, const void *const *constants, size_t index)
{
    const qx_kernels *kernels = plan->shared.base.kernels;
    qx_weights all = qx_end_panel(&plan->shared, constants, index);
    uint8_t *panels =
        (uint8_t *)plan->shared.base.packed + index * POINTS * plan->shared.point_bytes;
    uint8_t *room = panels + TRIPLE * plan->shared.point_bytes; /* unused until the transform */
    for (size_t t = 0; t < TRIPLE; t++) {
        qx_weights tap = gather_tap(plan, &all, t, room);
        kernels->product.pack(&tap, panels + t * plan->shared.point_bytes);
    }
    kernels->winograd_row.weights(plan->shared.point_bytes, panels);
}

static qx_status prepare(const qx_cpu *cpu, qx_cpu_plan *base, const void *const *constants,
                         qx_message *why)
{
    row_plan *plan = (row_plan *)base;
    qx_conv *conv = &plan->shared.conv;
    *conv = qx_column_as_row(&base->primitive->conv);
    plan->depth = conv->x.stride * conv->depth;
    plan->triples = count_triples(&conv->x);
    conv->x.taps = plan->triples * TRIPLE * conv->x.stride;

    plan->shared.run = run_tile;
    QX_TRY(qx_winograd_allocate(&plan->shared, cpu, POINTS,
                                base->kernels->product.panel_bytes(plan->triples, plan->depth),
                                why));
    plan->taps = qx_region_alloc(&base->memory, plan->triples, sizeof *plan->taps);
    if (!plan->taps)
        return QX_FAIL_MEMORY(why);
    for (size_t i = 0; i < plan->shared.panel_count; i++)
        pack_panel(plan, constants, i);
    divide_work(plan, cpu, plan->shared.weight_bytes);
    lay_out_scratch(plan);
    return QX_OK;
}

const qx_cpu_driver qx_cpu_winograd_row = {sizeof(row_plan), prepare};
