/* Cutting a product into tiles of pixels that suit the caches, and into tasks for the threads. */
#include "cpu/conv.h"

enum {
    TILE_PIXELS = 120,       /* a strip and a shallow band then fit a level 1 cache ... */
    BAND_BYTES = 128 * 1024, /* ... and a deep band fits level 2 beside the passing weights */

    /* For a block product that uses a strip. */
    LEAST_STRIP_PIXELS = 12,
    MOST_STRIP_PIXELS = 144,
    TILES_PER_THREAD = 4,

    /* Any other block's input, beside weights that fit level 1, that fit level 2, or neither. */
    SMALL_BLOCK_BYTES = 24 * 1024,
    MEDIUM_BLOCK_BYTES = 128 * 1024,
    LARGE_BLOCK_BYTES = 768 * 1024,
    CACHED_WEIGHT_BYTES = 1024 * 1024,
    MANY_PIXELS = 512
};

static bool fills_strips(const qx_conv_plan *plan)
{
    return !plan->blocks || plan->blocks->uses_strip;
}

/* Rounds rows up to what the kernel likes. But a strip's last rows cost little more than the
 * others, so its tiles are kept nearly equal. */
static size_t cheap_rows(const qx_conv_plan *plan, size_t rows, size_t most) { size_t unit = plan->kernel ? qx_min(plan->kernel->tile_rows, most) : 1;
    while (fills_strips(plan) && qx_round_up(rows, unit) > rows + rows / 7)
        unit = qx_div_up(unit, 3);
    return qx_round_up(rows, unit);
}

static void choose_tile(qx_conv_plan *plan, size_t pixels, size_t ways)
{
    const qx_conv *conv = &plan->conv;
    size_t height = conv->y.out, width = conv->x.out;
    bool even = conv->out.row == width * conv->out.pixel; /* as the rows of a block must be */
    if (width <= pixels && height > 1 && (even || !plan->blocks)) {
        plan->tile_height = qx_even_piece(height, pixels / width, ways);
        plan->tile_width = width;
    } else {
        plan->tile_height = 1;
        size_t piece = qx_even_piece(width, pixels, height > 1 ? 1 : ways);
        plan->tile_width = qx_min(width, cheap_rows(plan, piece, pixels));
    }
    plan->tiles_down = qx_div_up(height, plan->tile_height);
    plan->tiles_across = qx_div_up(width, plan->tile_width);
    if (plan->in_place)
        plan->band = qx_band_in_place(conv);
    else if (plan->kernel)
        plan->band = qx_band_layout(conv, plan->kernel, plan->tile_height, plan->tile_width,
                                    qx_slab_channels(conv));
}

/* Every tile reads all the weights, so a block's input grows with them. But if they stay in level 2
 * for many tiles, small ones are as fast, and leave more tasks for a quick thread to take over. */
static size_t block_pixels(const qx_conv *conv, size_t pixels)
{
    size_t depth = qx_round_up(qx_window_depth(conv), QX_ALIGNMENT);
    size_t weights = qx_size_mul(depth, conv->channels / conv->groups), bytes = SMALL_BLOCK_BYTES;
    if (weights > CACHED_WEIGHT_BYTES)
        bytes = LARGE_BLOCK_BYTES;
    else if (pixels < MANY_PIXELS)
        bytes = qx_min(qx_max(weights, bytes), MEDIUM_BLOCK_BYTES);
    return qx_max(1, bytes / depth / 32) * 32;
}

static size_t tile_pixels(const qx_conv_plan *plan, size_t pixels)
{
    if (!plan->blocks)
        return TILE_PIXELS;
    if (!plan->blocks->uses_strip)
        return block_pixels(&plan->conv, pixels);
    return qx_min(MOST_STRIP_PIXELS,
                  qx_max(LEAST_STRIP_PIXELS, BAND_BYTES / qx_window_depth(&plan->conv)));
}

/* Into how many parts threads cut a block product's weights, while they also cut its pixels. Each
 * then moves the fewest bytes, counting a pixel's twice because they come from another core. */
static size_t block_parts(const qx_conv *conv, size_t pixels, size_t threads)
{
    double depth = (double)qx_window_depth(conv), channels = (double)conv->channels;
    double square = (double)threads * depth * channels / (2 * (double)pixels * (depth + channels));
    size_t parts = 1;
    for (size_t more = 2; more <= threads; more++)
        if (threads % more == 0 && (double)(more * parts) <= square)
            parts = more;
    return parts;
}

/* Into how many parts threads cut the weights, while they also cut the pixels. Each reads all of
 * what is not cut, so they mostly cut whichever is larger. */
static size_t weight_parts(const qx_conv_plan *plan, size_t pixels, size_t threads)
{
    const qx_conv *conv = &plan->conv;
    if (!plan->blocks) {
        bool few_rows = !qx_is_depthwise(conv) || conv->y.out < 2 * threads;
        return pixels < conv->channels && few_rows ? threads : 1;
    }
    /* Such a block prepares each of its rows, which every part would do again. */
    if (plan->blocks->uses_strip && pixels >= threads * LEAST_STRIP_PIXELS / 2 &&
        qx_size_mul(qx_window_depth(conv), conv->channels) <= CACHED_WEIGHT_BYTES / 2)
        return 1;
    return block_parts(conv, pixels, threads);
}

void qx_conv_divide(qx_conv_plan *plan, const qx_cpu *cpu)
{
    const qx_conv *conv = &plan->conv;
    size_t pixels = conv->batch * conv->y.out * conv->x.out;
    size_t depth = qx_window_depth(conv);
    size_t per_cycle = plan->blocks ? plan->blocks->depth_per_cycle : qx_is_depthwise(conv) ? 1 : 2;
    size_t rows = qx_max(pixels, qx_max(per_cycle / 2, 2)); /* fewer wait for the weights */
    size_t threads =
        qx_useful_threads(cpu, qx_size_mul(rows * plan->panel_count, depth / per_cycle + 4));
    size_t parts = weight_parts(plan, pixels, threads);

    size_t ways = conv->batch >= threads / parts ? 1 : threads / parts;
    if (ways > 1 && plan->blocks && fills_strips(plan)) /* so that a quick thread can take more */
        ways *= qx_max(1, qx_min(TILES_PER_THREAD, pixels / ways / (2 * LEAST_STRIP_PIXELS)));
    for (size_t most = tile_pixels(plan, pixels);; most = most * 3 / 4) {
        choose_tile(plan, most, ways);
        if (most == 1 || plan->band.bytes <= BAND_BYTES)
            break;
    }
    size_t tiles = conv->batch * plan->tiles_down * plan->tiles_across;
    parts = qx_max(parts, plan->blocks ? threads / tiles : qx_div_up(threads, tiles));
    /* A panel that was moved back overlaps the one before, so they must be in one part. */
    plan->parts = qx_min(parts, qx_max(1, plan->panel_count / (plan->kernel ? 1 : 2)));
    /* Blocks take panels in pairs, and four fill a cache line of the output. */
    plan->grain = !plan->blocks ? 1 : plan->panel_count >= 3 * parts ? 4 : 2;
    plan->parts = qx_min(plan->parts, qx_div_up(plan->panel_count, plan->grain));
    plan->base.threaded = threads > 1;
    plan->base.tasks = (qx_cpu_phase){tiles * plan->parts, qx_conv_tasks};
}
