/* The driver of 3x3 convolutions by Winograd's F(2x2, 3x3). A patch is 2x2 outputs, which read 4x4
 * inputs, and take 16 multiplications in place of 36. With the weight transform doubled along each
 * axis, the result is four times the accumulator.
 *
 * A thread's scratch is the strip of pixels, a strip for each point, the patches, and the band. */
#include "cpu/conv/winograd.h"

enum { SIDE = 2, PIXELS = SIDE * SIDE, POINTS = 16, RESULT_MULTIPLE = 4 };

static bool is_plain(const qx_axis *axis)
{
    return axis->taps == 3 && axis->stride == 1 && axis->dilation == 1;
}

bool qx_takes_winograd(const qx_conv_request *request)
{
    return is_plain(&request->conv->y) && is_plain(&request->conv->x) &&
           qx_winograd_is_exact(request, RESULT_MULTIPLE);
}

static size_t point_input_bytes(const qx_conv *conv)
{
    return qx_round_up(conv->depth, QX_PANEL_COLS) * sizeof(int16_t);
}

qx_status qx_plan_winograd(qx_conv_step *step, qx_message *why)
{
    static const uint32_t one_tap = 0;
    const qx_conv *conv = &step->conv;
    size_t down = qx_div_up(conv->y.out, SIDE), across = qx_div_up(conv->x.out, SIDE);
    size_t all = conv->batch * down * across, most = qx_most_patches(step);
    size_t threads = qx_winograd_threads(step, all);

    /* Threads divide whichever is larger, the pixels or the weights. */
    bool divides_panels = all < conv->channels / 2;
    size_t ways = divides_panels || conv->batch >= threads ? 1 : threads;
    size_t width = qx_even_piece(across, most, 1), height = qx_even_piece(down, most / width, ways);
    qx_set_tiles(step, SIDE * height, SIDE * width);
    qx_make_tasks(step, threads,
                  divides_panels ? threads : qx_div_up(threads, qx_count_tiles(step)), 1);

    /* A patch has one more cache line than it needs, so that they spread over the cache's sets. */
    size_t patches = height * width, patch_bytes = POINTS * point_input_bytes(conv) + QX_ALIGNMENT;
    step->view = (qx_band_view){.rows = qx_even_offsets(step, patches, patch_bytes),
                                .taps = &one_tap,
                                .tap_count = 1,
                                .depth = conv->depth,
                                .row_step = patch_bytes};
    step->band =
        qx_band_layout(conv, step->method->band, step->tile_height, step->tile_width, conv->depth);
    qx_place_band(step, (PIXELS + POINTS) * qx_point_strip_values(patches) * sizeof(int32_t) +
                            patches * patch_bytes);
    return step->view.rows ? QX_OK : QX_FAIL_MEMORY(why);
}

void qx_run_winograd(const qx_conv_task *task)
{
    const qx_conv_step *step = task->step;
    const qx_conv *conv = &step->conv;
    const qx_tile *tile = &task->tile;
    const qx_winograd_kernels *kernels = &step->method->winograd;
    size_t down = qx_div_up(tile->height, SIDE), across = qx_div_up(tile->width, SIDE);
    size_t apart = qx_point_strip_values(step->tile_height * step->tile_width / PIXELS);
    size_t patch_bytes = step->view.row_step, row_bytes = step->band.row_bytes;
    int32_t *strip = (int32_t *)task->scratch, *points = strip + PIXELS * apart;
    uint8_t *patches = (uint8_t *)(points + POINTS * apart);
    uint8_t *band = task->scratch + step->band_offset;

    qx_tile padded = {.y = tile->y, .x = tile->x, .height = SIDE * down, .width = SIDE * across};
    qx_band_load(&step->band, conv, &padded, task->image, band);
    for (size_t y = 0; y < down; y++)
        kernels->square_inputs(across, conv->depth, band + SIDE * y * row_bytes, row_bytes,
                               patches + y * across * patch_bytes, patch_bytes);

    size_t size = step->out_size, pixels = tile->height * tile->width;
    bool even = tile->width == padded.width && conv->out.row == tile->width * conv->out.pixel;
    size_t point_bytes = (step->layout.panel_bytes - QX_WINOGRAD_BIAS_BYTES) / POINTS;
    qx_band_view view = step->view;
    for (size_t i = task->first; i < task->end; i++) {
        qx_panel_place place = qx_place_panel(&step->layout.cut, i);
        const uint8_t *panel = task->panels + i * step->layout.panel_bytes;
        for (size_t p = 0; p < POINTS; p++) {
            view.band = patches + p * point_input_bytes(conv);
            kernels->accumulate(down * across, place.cols, &view,
                                panel + QX_WINOGRAD_BIAS_BYTES + p * point_bytes,
                                points + p * apart);
        }
        for (size_t y = 0; y < down; y++)
            kernels->outputs(across, points + y * across * QX_PANEL_COLS, apart,
                             (const int32_t *)panel, strip + PIXELS * y * across * QX_PANEL_COLS);
        uint8_t *out = qx_tile_output(task, place.first);
        for (size_t y = 0; y < (even ? 1 : tile->height); y++)
            kernels->requantize(even ? pixels : tile->width, place.cols,
                                strip + y * padded.width * QX_PANEL_COLS, qx_stage_at(step, i),
                                out + y * conv->out.row * size, conv->out.pixel * size);
    }
}
