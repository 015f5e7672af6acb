/* Packing a product's weights, and running its tasks. */
#include "cpu/conv.h"

qx_weights qx_conv_weights(const qx_conv *conv, const uint8_t *weights, const uint8_t *bias,
                           size_t first, size_t cols)
{
    return (qx_weights){
        .data = weights + first * conv->weights.channel,
        .bias = bias ? bias + first * sizeof(int32_t) : NULL,
        .cols = cols,
        .taps = conv->y.taps * conv->x.taps,
        .depth = conv->depth,
        .channel = conv->weights.channel,
        .element = conv->weights.element,
        .type = conv->weight_type,
        .in_type = conv->in_type,
        .zero = conv->weight_zero,
        .in_zero = conv->in_zero,
    };
}

void qx_conv_pack(const qx_conv_plan *plan, const uint8_t *weights, const uint8_t *bias,
                  size_t first, size_t end, uint8_t *packed)
{
    const qx_conv *conv = &plan->conv;
    for (size_t i = first; i < end; i++) {
        const qx_panel *panel = &plan->panels[i % plan->panel_count];
        qx_weights source =
            qx_conv_weights(conv, weights + i / plan->panel_count * conv->weights.batch, bias,
                            panel->channel, panel->cols);
        if (plan->kernel) {
            source.taps = plan->view.tap_count;
            source.depth = plan->view.depth;
        }
        uint8_t *to = packed + i * plan->panel_bytes;
        if (plan->kernel)
            plan->kernel->pack(&source, to);
        else
            plan->base.kernels->depthwise_3x3.pack(&source, conv->x.stride, to);
    }
}

void qx_conv_pack_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    (void)thread;
    const qx_cpu_job *job = argument;
    qx_conv_pack((const qx_conv_plan *)job->plan, job->in[1], job->in[2], first, end, job->scratch);
}

/* One tile of one sample, for panels [first, end). */
typedef struct {
    qx_tile tile;
    size_t first, end;
    const uint8_t *image, *packed;
    uint8_t *out, *scratch;
} conv_task;

static void run_3x3(const qx_conv_plan *plan, const conv_task *task)
{
    size_t size = qx_type_size(plan->conv.stage.type);
    for (size_t i = task->first; i < task->end; i++) {
        const qx_panel *panel = &plan->panels[i];
        plan->base.kernels->depthwise_3x3.run(
            &plan->conv, &task->tile, task->image + panel->channel,
            task->packed + i * plan->panel_bytes, &panel->stage, (int32_t *)task->scratch,
            task->out + panel->channel * size);
    }
}

/* A tile of several rows is as wide as the image, so its pixels are the first of the view's. */
static void run_banded(const qx_conv_plan *plan, const conv_task *task)
{
    const qx_conv *conv = &plan->conv;
    const qx_tile *tile = &task->tile;
    int32_t *sums = (int32_t *)task->scratch;
    uint8_t *band = task->scratch + plan->strip_bytes;
    size_t size = qx_type_size(conv->stage.type), pixels = tile->height * tile->width;
    size_t run = conv->out.row == tile->width * conv->out.pixel ? pixels : tile->width;
    uint8_t *corner = task->out + (tile->y * conv->out.row + tile->x * conv->out.pixel) * size;
    qx_band_view view = plan->view;

    for (size_t i = task->first; i < task->end; i++) {
        const qx_panel *panel = &plan->panels[i];
        if (i == task->first || panel->slab != panel[-1].slab)
            qx_band_load(&plan->band, conv, plan->kernel, tile, task->image + panel->slab, band);
        view.band = band + panel->band_offset;
        plan->kernel->run(pixels, panel->cols, &view, task->packed + i * plan->panel_bytes, sums);
        for (size_t done = 0, row = 0; done < pixels; done += run, row++)
            plan->base.kernels->stage(run, panel->cols, sums + done * QX_LANES, &panel->stage,
                                      corner + (row * conv->out.row + panel->channel) * size,
                                      conv->out.pixel * size);
    }
}

/* A block for each group that the task has panels of. */
static void run_blocks(const qx_conv_plan *plan, const conv_task *task)
{
    const qx_conv *conv = &plan->conv;
    const qx_tile *tile = &task->tile;
    size_t size = qx_type_size(conv->stage.type);
    uint8_t *band = task->scratch + plan->strip_bytes;
    for (size_t i = task->first, end = 0; i < task->end; i = end) {
        end = task->end;
        if (conv->groups > 1)
            end = qx_min(end, qx_round_up(i + 1, plan->panel_count / conv->groups));
        const qx_panel *first = &plan->panels[i], *last = &plan->panels[end - 1];
        size_t corner = tile->y * conv->out.row + tile->x * conv->out.pixel + first->channel;
        qx_block block = {
            .rows = tile->height * tile->width,
            .cols = last->channel + last->cols - first->channel,
            .in = plan->view,
            .in_type = plan->in_place ? conv->in_type : QX_UINT8,
            .in_zero = conv->in_zero - (plan->in_place ? 0 : qx_type_min(conv->in_type)),
            .weight_zero = conv->weight_zero - (conv->weight_type == QX_UINT8 ? 128 : 0),
            .panels = task->packed + i * plan->panel_bytes,
            .panel_bytes = plan->panel_bytes,
            .stages = plan->stages + i * plan->blocks->stage_bytes,
            .out = task->out + corner * size,
            .out_stride = conv->out.pixel * size,
            .scratch = task->scratch,
        };
        block.in.band = band;
        if (plan->in_place)
            block.in.band = task->image + tile->y * conv->y.stride * conv->in.row +
                            tile->x * conv->x.stride * conv->in.pixel + first->slab;
        else
            qx_band_load(&plan->band, conv, plan->kernel, tile, task->image + first->slab, band);
        plan->blocks->run(&block);
    }
}

static size_t first_panel(const qx_conv_plan *plan, size_t part)
{
    if (part == 0 || part == plan->parts)
        return part ? plan->panel_count : 0;
    return part * qx_div_up(plan->panel_count, plan->grain) / plan->parts * plan->grain;
}

/* Takes the lowest digit off a task's number. The smallest layers would spend a tenth of their time
 * dividing. */
static size_t take_digit(size_t *number, size_t base)
{
    size_t all = *number;
    *number = all ? all / base : 0;
    return all - *number * base;
}

void qx_conv_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    const qx_cpu_job *job = argument;
    const qx_conv_plan *plan = (const qx_conv_plan *)job->plan;
    const qx_conv *conv = &plan->conv;
    const uint8_t *packed = plan->base.packed ? plan->base.packed : job->scratch;
    bool enters = plan->blocks && plan->blocks->enter;

    if (enters)
        plan->blocks->enter(plan->view.tap_count * plan->view.depth);
    for (size_t i = first; i < end; i++) {
        size_t part = i, x = take_digit(&part, plan->tiles_across) * plan->tile_width;
        size_t y = take_digit(&part, plan->tiles_down) * plan->tile_height;
        size_t sample = take_digit(&part, conv->batch), set = plan->weight_sets > 1 ? sample : 0;
        conv_task task = {
            .tile = {y, x, qx_min(plan->tile_height, conv->y.out - y),
                     qx_min(plan->tile_width, conv->x.out - x)},
            .first = first_panel(plan, part),
            .end = first_panel(plan, part + 1),
            .image = job->in[0] + sample * conv->in.batch,
            .packed = packed + set * plan->panel_count * plan->panel_bytes,
            .out = job->out + sample * conv->out.batch * qx_type_size(conv->stage.type),
            .scratch = qx_thread_scratch(job, thread),
        };
        if (plan->blocks)
            run_blocks(plan, &task);
        else if (plan->kernel)
            run_banded(plan, &task);
        else
            run_3x3(plan, &task);
    }
    if (enters)
        plan->blocks->leave();
}
