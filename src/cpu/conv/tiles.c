/* Cutting a convolution into tiles that suit the caches, and into tasks for the threads. */
#include "cpu/conv/step.h"

size_t qx_conv_threads(const qx_conv_step *step)
{
    enum { STAGE_CYCLES = 4 }; /* to requantize one row of one panel */
    size_t depth_per_cycle = step->method->sizes.depth_per_cycle;
    size_t least_rows = qx_max(depth_per_cycle / 2, 2); /* fewer only wait for the weights */
    size_t cycles =
        qx_size_mul(qx_max(qx_all_rows(&step->conv), least_rows) * step->layout.cut.count,
                    qx_window_depth(&step->conv) / depth_per_cycle + STAGE_CYCLES);
    return qx_useful_threads(step->base.cpu, cycles);
}

/* Rounds rows up to a multiple of the microtile, or if that would make tiles too uneven, and
 * leftover rows are cheap, to a multiple of a third of it. */
static size_t round_rows(const qx_block_sizes *sizes, size_t rows, size_t most)
{
    enum { ROWS_PER_EXTRA = 7 }; /* rounding may add one row for each seven */
    size_t unit = qx_min(sizes->microtile_rows, most);
    while (!sizes->pads_microtiles && qx_round_up(rows, unit) > rows + rows / ROWS_PER_EXTRA)
        unit = qx_div_up(unit, 3);
    return qx_round_up(rows, unit);
}

void qx_set_tiles(qx_conv_step *step, size_t height, size_t width)
{
    step->tile_height = height;
    step->tile_width = width;
    step->tiles_down = qx_div_up(step->conv.y.out, height);
    step->tiles_across = qx_div_up(step->conv.x.out, width);
}

void qx_choose_tiles(qx_conv_step *step, qx_tile_wish wish)
{
    const qx_conv *conv = &step->conv;
    size_t height = conv->y.out, width = conv->x.out;
    bool even = conv->out.row == width * conv->out.pixel;
    if (width <= wish.rows && height > 1 && (even || !wish.even_rows)) {
        qx_set_tiles(step, qx_even_piece(height, wish.rows / width, wish.ways), width);
    } else {
        size_t piece = qx_even_piece(width, wish.rows, height > 1 ? 1 : wish.ways);
        qx_set_tiles(step, 1, qx_min(width, round_rows(&step->method->sizes, piece, wish.rows)));
    }
}

void qx_choose_banded_tiles(qx_conv_step *step, qx_tile_wish wish, size_t band_channels)
{
    const qx_conv_method *method = step->method;
    for (;; wish.rows = wish.rows * 3 / 4) {
        qx_choose_tiles(step, wish);
        step->band = qx_band_layout(&step->conv, method->band, step->tile_height, step->tile_width,
                                    band_channels);
        if (wish.rows == 1 || step->band.bytes <= method->sizes.band_bytes)
            return;
    }
}

qx_status qx_make_view(qx_conv_step *step, bool joins_rows, qx_message *why)
{
    const qx_conv *conv = &step->conv;
    const qx_band *band = &step->band;
    if (band->bytes > INT32_MAX)
        return QX_FAIL(why, QX_UNSUPPORTED, "one window has too many elements");
    QX_ASSERT(!joins_rows || band->x.tap_step == 1);
    size_t across = joins_rows ? 1 : conv->x.taps, height = step->tile_height,
           width = step->tile_width;
    QX_ASSERT(across > 0);
    uint32_t *taps = qx_region_alloc(&step->base.memory, conv->y.taps * across, sizeof *taps);
    uint32_t *rows = qx_region_alloc(&step->base.memory, height * width, sizeof *rows);
    if (!taps || !rows)
        return QX_FAIL_MEMORY(why);
    for (size_t y = 0; y < conv->y.taps; y++)
        for (size_t x = 0; x < across; x++)
            taps[y * across + x] = (uint32_t)(y * band->y.tap_step * band->row_bytes +
                                              x * band->x.tap_step * band->pixel_bytes);
    size_t pixel_step = band->x.out_step * band->pixel_bytes;
    for (size_t y = 0; y < height; y++)
        for (size_t x = 0; x < width; x++)
            rows[y * width + x] =
                (uint32_t)(y * band->y.out_step * band->row_bytes + x * pixel_step);
    bool even = height == 1 || rows[width] == width * pixel_step;
    step->view = (qx_band_view){.rows = rows,
                                .taps = taps,
                                .tap_count = conv->y.taps * across,
                                .depth = conv->depth * (conv->x.taps / across),
                                .row_step = even ? pixel_step : 0};
    return QX_OK;
}

void qx_place_band(qx_conv_step *step, size_t offset)
{
    size_t bytes = qx_round_up(qx_size_add(step->band.bytes, QX_BAND_SLACK), QX_ALIGNMENT);
    step->band_offset = offset;
    step->base.thread_scratch = qx_size_add(offset, bytes);
}

static size_t first_panel(const qx_conv_step *step, size_t part)
{
    size_t count = step->layout.cut.count;
    if (part == 0)
        return 0;
    if (part == step->parts)
        return count;
    return part * qx_div_up(count, step->grain) / step->parts * step->grain;
}

/* Takes the lowest digit off a task's number. It skips the division for a number of 0, since the
 * smallest layers would otherwise spend a tenth of their time dividing. */
static size_t take_digit(size_t *number, size_t base)
{
    size_t all = *number;
    *number = all ? all / base : 0;
    return all - *number * base;
}

static const uint8_t *held_panels(const qx_conv_step *step, const qx_cpu_job *job)
{
    if (step->layout.holding == QX_HELD_IN_PLACE)
        return job->in[QX_OPERAND_WEIGHTS];
    return step->constant ? step->panels : job->scratch;
}

/* Tasks are numbered by part, then sample, then tile, so that a thread keeps to the same weights.
 */
static void conv_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    const qx_cpu_job *job = argument;
    const qx_conv_step *step = (const qx_conv_step *)job->step;
    const qx_conv_method *method = step->method;
    const qx_conv *conv = &step->conv;
    const qx_panel_layout *layout = &step->layout;
    const uint8_t *panels = held_panels(step, job);

    if (method->enter)
        method->enter(qx_window_depth(conv));
    for (size_t i = first; i < end; i++) {
        size_t part = i, x = take_digit(&part, step->tiles_across) * step->tile_width;
        size_t y = take_digit(&part, step->tiles_down) * step->tile_height;
        size_t sample = take_digit(&part, conv->batch), set = layout->sets > 1 ? sample : 0;
        method->run(&(qx_conv_task){
            .step = step,
            .job = job,
            .tile = {.y = y,
                     .x = x,
                     .height = qx_min(step->tile_height, conv->y.out - y),
                     .width = qx_min(step->tile_width, conv->x.out - x)},
            .first = first_panel(step, part),
            .end = first_panel(step, part + 1),
            .image = job->in[QX_OPERAND_INPUT] + sample * conv->in.batch,
            .out = job->out + sample * conv->out.batch * step->out_size,
            .set = set,
            .panels = panels + set * layout->cut.count * layout->stored_bytes,
            .scratch = qx_thread_scratch(job, thread),
        });
    }
    if (method->leave)
        method->leave();
}

void qx_make_tasks(qx_conv_step *step, size_t threads, size_t parts, size_t grain)
{
    step->grain = grain;
    step->parts = qx_min(parts, qx_div_up(step->layout.cut.count, grain));
    step->base.threaded = threads > 1;
    step->base.tasks =
        (qx_cpu_phase){.count = qx_count_tiles(step) * step->parts, .run = conv_tasks};
}
