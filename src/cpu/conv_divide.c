/* Cutting a product into tiles of pixels that suit the caches, and into tasks for the threads.
 * Threads are shared between the two cuts: `parts` of the weights, times `ways` of the pixels. */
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

/* Rounds rows up to a multiple of the kernel's tile_rows. In a strip, leftover rows cost little
 * more than the others, so a smaller unit is taken wherever that would add more than a seventh. */
static size_t cheap_rows(const qx_conv_plan *plan, size_t rows, size_t most)
{
    size_t unit = plan->kernel ? qx_min(plan->kernel->tile_rows, most) : 1;
    while (fills_strips(plan) && qx_round_up(rows, unit) > rows + rows / 7)
        unit = qx_div_up(unit, 3);
    return qx_round_up(rows, unit);
}

/* Sets the tiles and their band. A tile has about `most` pixels or fewer: whole rows of the output
 * if one fits, or else a piece of a row. */
static void shape_tile(qx_conv_plan *plan, size_t most, size_t ways)
{
    const qx_conv *conv = &plan->conv;
    size_t height = conv->y.out, width = conv->x.out;
    bool even = conv->out.row == width * conv->out.pixel; /* as the rows of a block must be */
    if (width <= most && height > 1 && (even || !plan->blocks)) {
        plan->tile_height = qx_even_piece(height, most / width, ways);
        plan->tile_width = width;
    } else {
        plan->tile_height = 1;
        size_t piece = qx_even_piece(width, most, height > 1 ? 1 : ways);
        plan->tile_width = qx_min(width, cheap_rows(plan, piece, most));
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

/* The most in a tile, for a product that has `pixels` in all. */
static size_t tile_pixels(const qx_conv_plan *plan, size_t pixels)
{
    if (!plan->blocks)
        return TILE_PIXELS;
    if (!plan->blocks->uses_strip)
        return block_pixels(&plan->conv, pixels);
    return qx_min(MOST_STRIP_PIXELS,
                  qx_max(LEAST_STRIP_PIXELS, BAND_BYTES / qx_window_depth(&plan->conv)));
}

/* What one thread would take. */
static size_t estimate_cycles(const qx_conv_plan *plan, size_t pixels)
{
    enum { STAGE_CYCLES = 4 }; /* for one row of one panel */
    size_t depth_per_cycle = qx_is_depthwise(&plan->conv) ? 1 : 2;
    if (plan->blocks)
        depth_per_cycle = plan->blocks->depth_per_cycle;
    size_t least_rows = qx_max(depth_per_cycle / 2, 2); /* fewer only wait for the weights */
    return qx_size_mul(qx_max(pixels, least_rows) * plan->panel_count,
                       qx_window_depth(&plan->conv) / depth_per_cycle + STAGE_CYCLES);
}

/* weight_parts() for a block product: the divisor of `threads` with which each moves the fewest
 * bytes, counting a pixel's twice because they come from another core. The best real number is the
 * root of `square`, so of two divisors the larger is nearer if their product is at most that. */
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

/* Into how many pieces, or a multiple, `threads` that have the same weights cut each sample. */
static size_t pixel_ways(const qx_conv_plan *plan, size_t pixels, size_t threads)
{
    size_t ways = plan->conv.batch >= threads ? 1 : threads;
    if (ways > 1 && plan->blocks && plan->blocks->uses_strip) /* so a quick one can take more */
        ways *= qx_max(1, qx_min(TILES_PER_THREAD, pixels / ways / (2 * LEAST_STRIP_PIXELS)));
    return ways;
}

/* Starts from the tile that the kernel likes, and shrinks it until its band is small enough. */
static void choose_tile(qx_conv_plan *plan, size_t pixels, size_t ways)
{
    for (size_t most = tile_pixels(plan, pixels);; most = most * 3 / 4) {
        shape_tile(plan, most, ways);
        if (most == 1 || plan->band.bytes <= BAND_BYTES)
            return;
    }
}

/* Cuts the panels into as many of the `wanted` parts as they allow. */
static void choose_parts(qx_conv_plan *plan, size_t wanted)
{
    /* Blocks take panels in pairs, and four fill a cache line of the output. */
    plan->grain = 1;
    if (plan->blocks)
        plan->grain = plan->panel_count >= 3 * wanted ? 4 : 2;

    /* The last panel of the 3x3 depthwise kernel may overlap the one before, so the two must
     * be in one part. */
    size_t most =
        plan->kernel ? qx_div_up(plan->panel_count, plan->grain) : qx_max(1, plan->panel_count / 2);
    plan->parts = qx_min(wanted, most);
}

void qx_conv_divide(qx_conv_plan *plan, const qx_cpu *cpu)
{
    const qx_conv *conv = &plan->conv;
    size_t pixels = conv->batch * conv->y.out * conv->x.out;
    size_t threads = qx_useful_threads(cpu, estimate_cycles(plan, pixels));
    size_t parts = weight_parts(plan, pixels, threads);
    choose_tile(plan, pixels, pixel_ways(plan, pixels, threads / parts));

    /* If that leaves threads without a tile, the weights are cut further. */
    size_t tiles = conv->batch * plan->tiles_down * plan->tiles_across;
    choose_parts(plan, qx_max(parts, plan->blocks ? threads / tiles : qx_div_up(threads, tiles)));
    plan->base.threaded = threads > 1;
    plan->base.tasks = (qx_cpu_phase){tiles * plan->parts, qx_conv_tasks};
}
