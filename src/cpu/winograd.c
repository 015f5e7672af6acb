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
    qx_cpu_plan base;
    qx_band band;
    size_t height, width; /* of a tile, in patches */
    size_t tiles_down, tiles_across, parts;

    size_t panel_count, point_bytes; /* base.packed has a product's panel for each point of each */
    qx_panel_ending *endings;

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

/* Panels [first, end) of a tile, which may end with half of a patch. */
static void run_tile(const winograd_plan *plan, const qx_tile *tile, size_t first, size_t end,
                     const uint8_t *image, uint8_t *out, uint8_t *scratch)
{
    static const uint32_t one_tap = 0;
    const qx_conv *conv = &plan->base.primitive->conv;
    const qx_kernels *kernels = plan->base.kernels;
    size_t down = qx_div_up(tile->height, 2), across = qx_div_up(tile->width, 2);
    int32_t *sums = (int32_t *)scratch, *points = sums + 4 * plan->strip_sums;
    uint8_t *patches = (uint8_t *)(points + POINTS * plan->strip_sums);
    uint8_t *band = patches + plan->height * plan->width * plan->patch_bytes;

    qx_band_load(&plan->band, conv, &kernels->product,
                 &(qx_tile){tile->y, tile->x, 2 * down, 2 * across}, image, band);
    for (size_t y = 0; y < down; y++)
        kernels->winograd.inputs(across, conv->depth, band + 2 * y * plan->band.row_bytes,
                                 plan->band.row_bytes, patches + y * across * plan->patch_bytes,
                                 plan->patch_bytes);

    size_t size = qx_type_size(conv->stage.type), pixels = tile->height * tile->width;
    bool dense = tile->width == 2 * across && conv->out.row == tile->width * conv->out.pixel;
    const uint8_t *panel = (const uint8_t *)plan->base.packed + first * POINTS * plan->point_bytes;
    out += (tile->y * conv->out.row + tile->x * conv->out.pixel) * size;
    for (size_t i = first; i < end; i++) {
        size_t cols = qx_min(QX_LANES, conv->channels - i * QX_LANES);
        qx_band_view view = {patches, plan->starts, &one_tap, 1, conv->depth, plan->patch_bytes};
        for (size_t p = 0; p < POINTS; p++, panel += plan->point_bytes) {
            view.band = patches + p * qx_round_up(conv->depth, QX_LANES) * sizeof(int16_t);
            kernels->product.run(down * across, cols, &view, panel, points + p * plan->strip_sums);
        }
        for (size_t y = 0; y < down; y++)
            kernels->winograd.outputs(across, points + y * across * QX_LANES, plan->strip_sums,
                                      plan->endings[i].bias, sums + 4 * y * across * QX_LANES);
        for (size_t y = 0; y < (dense ? 1 : tile->height); y++)
            kernels->stage(dense ? pixels : tile->width, cols, sums + 2 * y * across * QX_LANES,
                           &plan->endings[i].stage, out + (y * conv->out.row + i * QX_LANES) * size,
                           conv->out.pixel * size);
    }
}

static void winograd_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    const qx_cpu_job *job = argument;
    const winograd_plan *plan = (const winograd_plan *)job->plan;
    const qx_conv *conv = &plan->base.primitive->conv;
    size_t tiles = plan->tiles_down * plan->tiles_across;
    for (size_t i = first; i < end; i++) {
        size_t part = i / tiles / conv->batch, sample = i / tiles % conv->batch;
        size_t y = i % tiles / plan->tiles_across * 2 * plan->height;
        size_t x = i % plan->tiles_across * 2 * plan->width;
        qx_tile tile = {y, x, qx_min(2 * plan->height, conv->y.out - y),
                        qx_min(2 * plan->width, conv->x.out - x)};
        run_tile(plan, &tile, part * plan->panel_count / plan->parts,
                 (part + 1) * plan->panel_count / plan->parts, job->in[0] + sample * conv->in.batch,
                 job->out + sample * conv->out.batch * qx_type_size(conv->stage.type),
                 qx_thread_scratch(job, thread));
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
    plan->tiles_down = qx_div_up(down, plan->height);
    plan->tiles_across = qx_div_up(across, plan->width);
    size_t tiles = conv->batch * plan->tiles_down * plan->tiles_across;
    plan->parts = qx_min(plan->panel_count, by_weights ? threads : qx_div_up(threads, tiles));
    plan->base.threaded = threads > 1;
    plan->base.tasks = (qx_cpu_phase){tiles * plan->parts, winograd_tasks};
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
    plan->band = qx_band_layout(conv, &plan->base.kernels->product, 2 * plan->height,
                                2 * plan->width, conv->depth);
    plan->base.thread_scratch = (4 + POINTS) * plan->strip_sums * sizeof(int32_t) +
                                patches * plan->patch_bytes +
                                qx_round_up(plan->band.bytes + QX_BAND_SLACK, QX_ALIGNMENT);
}

static void pack_panel(winograd_plan *plan, const qx_conv *conv, const void *const *constants,
                       size_t index)
{
    qx_weights tap = qx_end_panel(&plan->base, constants, index, &plan->endings[index]);
    uint8_t *panels = (uint8_t *)plan->base.packed + index * POINTS * plan->point_bytes;
    const uint8_t *data = tap.data;
    tap.taps = 1;
    for (size_t t = 0; t < 9; t++) {
        tap.data = data + t * conv->depth * tap.element;
        plan->base.kernels->product.pack(&tap, panels + (t / 3 * 4 + t % 3) * plan->point_bytes);
    }
    plan->base.kernels->winograd.weights(plan->point_bytes, panels);
}

static qx_status prepare(const qx_cpu *cpu, qx_cpu_plan *base, const void *const *constants,
                         qx_message *why)
{
    winograd_plan *plan = (winograd_plan *)base;
    const qx_conv *conv = &base->primitive->conv;
    plan->panel_count = qx_div_up(conv->channels, QX_LANES);
    plan->point_bytes = base->kernels->product.panel_bytes(1, conv->depth);
    size_t bytes = qx_size_mul(plan->panel_count, POINTS * plan->point_bytes);
    base->packed = qx_alloc(cpu->allocator, bytes);
    plan->endings = qx_region_alloc(&base->memory, plan->panel_count, sizeof *plan->endings);
    if (!base->packed || !plan->endings)
        return QX_FAIL_MEMORY(why);
    for (size_t i = 0; i < plan->panel_count; i++)
        pack_panel(plan, conv, constants, i);
    divide_work(plan, cpu, conv, bytes);
    lay_out_scratch(plan, conv);
    return QX_OK;
}

const qx_cpu_driver qx_cpu_winograd = {sizeof(winograd_plan), prepare};
