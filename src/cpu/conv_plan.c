/* Planning a product: its kernel, where that finds its taps, and its panels. */
#include "cpu/conv.h"

static bool suits_3x3(const qx_conv *conv)
{
    const qx_axis *x = &conv->x, *y = &conv->y;
    return qx_is_depthwise(conv) && conv->channels >= QX_LANES && x->taps == 3 && y->taps == 3 &&
           x->dilation == 1 && y->dilation == 1 && x->stride <= 2 && x->pad <= 1 &&
           (x->out - 1) * x->stride + 2 <= x->pad + x->in;
}

static bool is_pointwise(const qx_axis *axis)
{
    return axis->taps == 1 && axis->stride == 1 && axis->pad == 0 && axis->out == axis->in;
}

qx_conv qx_column_as_row(const qx_conv *conv)
{
    qx_conv row = *conv;
    if (conv->y.in == 1 || conv->x.in != 1 || conv->x.out != 1 || conv->x.taps != 1 || conv->x.pad)
        return row;
    row.x = conv->y;
    row.y = (qx_axis){.in = 1, .out = 1, .taps = 1, .stride = 1, .dilation = 1};
    row.in.pixel = conv->in.row;
    row.out.pixel = conv->out.row;
    return row;
}

/* A pointwise product of evenly spaced pixels is one long row, which tiles without remainders. */
static void flatten(qx_conv *conv)
{
    if (!is_pointwise(&conv->x) || !is_pointwise(&conv->y))
        return;
    size_t width = conv->x.in;
    if (conv->y.in > 1 &&
        (conv->in.row != width * conv->in.pixel || conv->out.row != width * conv->out.pixel))
        return;
    width *= conv->y.in;
    conv->y.in = conv->y.out = 1;
    if (!conv->weights.batch && conv->in.batch == width * conv->in.pixel &&
        conv->out.batch == width * conv->out.pixel) {
        width *= conv->batch;
        conv->batch = 1;
    }
    conv->x.in = conv->x.out = width;
}

static bool overhangs(const qx_axis *axis)
{
    return axis->pad ||
           (axis->out - 1) * axis->stride + (axis->taps - 1) * axis->dilation >= axis->in;
}

static void choose_product(qx_conv_plan *plan)
{
    const qx_conv *conv = &plan->conv;
    const qx_kernels *kernels = plan->base.kernels;
    size_t rows = conv->batch / plan->weight_sets * conv->y.out * conv->x.out;
    plan->kernel = &kernels->product;
    for (size_t i = 0; i < QX_COUNT(kernels->block_products); i++) {
        const qx_block_product *blocks = &kernels->block_products[i];
        if (!blocks->run || (blocks->takes && !blocks->takes(conv, rows)))
            continue;
        plan->blocks = blocks;
        plan->kernel = &blocks->format;
        plan->in_place = blocks->in_place && !overhangs(&conv->y) && !overhangs(&conv->x) &&
                         conv->y.in * conv->in.row + conv->x.in * conv->in.pixel <= INT32_MAX;
    }
}

/* Where a slab or a panel of fixed width would pass the last channel, it moves back to end
 * there. */
static qx_panel place_panel(const qx_conv_plan *plan, size_t index)
{
    const qx_conv *conv = &plan->conv;
    if (!qx_is_depthwise(conv)) {
        size_t each = conv->channels / conv->groups, panels = qx_div_up(each, QX_LANES);
        size_t group = index / panels, within = index % panels * QX_LANES;
        return (qx_panel){.channel = group * each + within,
                          .cols = qx_min(QX_LANES, each - within),
                          .slab = group * conv->depth};
    }
    size_t channel = index * QX_LANES, width = qx_slab_channels(conv);
    if (!plan->kernel)
        return (qx_panel){.channel = qx_min(channel, conv->channels - QX_LANES), .cols = QX_LANES};
    size_t slab = qx_min(channel / width * width, conv->channels - width);
    return (qx_panel){.channel = channel,
                      .cols = qx_min(QX_LANES, conv->channels - channel),
                      .slab = slab,
                      .band_offset = (channel - slab) * plan->kernel->element_bytes};
}

/* Neighbouring taps of a kernel row make one deep tap. Three channels then cost 9 products a row,
 * where a kernel that works in pairs would spend 12. */
static qx_status locate_taps(qx_conv_plan *plan, qx_message *why)
{
    const qx_conv *conv = &plan->conv;
    const qx_band *band = &plan->band;
    if (band->bytes > INT32_MAX)
        return QX_FAIL(why, QX_UNSUPPORTED, "one window has too many elements");
    bool joined = !qx_is_depthwise(conv) && band->x.tap_step == 1 &&
                  band->pixel_bytes == conv->depth * plan->kernel->element_bytes;
    size_t across = joined ? 1 : conv->x.taps, count = conv->y.taps * across;
    size_t pixels = plan->tile_height * plan->tile_width;
    uint32_t *taps = qx_region_alloc(&plan->base.memory, count, sizeof *taps);
    uint32_t *rows = qx_region_alloc(&plan->base.memory, pixels, sizeof *rows);
    if (!taps || !rows)
        return QX_FAIL_MEMORY(why);
    for (size_t t = 0; t < count; t++)
        taps[t] = (uint32_t)(t / across * band->y.tap_step * band->row_bytes +
                             t % across * band->x.tap_step * band->pixel_bytes);
    for (size_t i = 0; i < pixels; i++)
        rows[i] = (uint32_t)(i / plan->tile_width * band->y.out_step * band->row_bytes +
                             i % plan->tile_width * band->x.out_step * band->pixel_bytes);
    size_t step = band->x.out_step * band->pixel_bytes;
    bool even = plan->tile_height == 1 || rows[plan->tile_width] == plan->tile_width * step;
    plan->view = (qx_band_view){.row_step = even ? step : 0,
                                .rows = rows,
                                .taps = taps,
                                .tap_count = count,
                                .depth = conv->depth * (conv->x.taps / across)};
    return QX_OK;
}

static qx_status list_panels(qx_conv_plan *plan, qx_message *why)
{
    size_t count = plan->panel_count, stage_bytes = plan->blocks ? plan->blocks->stage_bytes : 0;
    plan->panels = qx_region_alloc(&plan->base.memory, count, sizeof *plan->panels);
    uint8_t *stages = qx_region_alloc(
        &plan->base.memory, qx_size_add(qx_size_mul(count, stage_bytes), QX_ALIGNMENT), 1);
    if (!plan->panels || !stages)
        return QX_FAIL_MEMORY(why);
    plan->stages = stages + (0 - (uintptr_t)stages) % QX_ALIGNMENT;
    for (size_t i = 0; i < count; i++) {
        qx_panel *panel = &plan->panels[i];
        *panel = place_panel(plan, i);
        qx_prepare_stage(plan->base.kernels, &panel->stage, &plan->conv.stage, panel->channel,
                         panel->cols);
        if (plan->blocks)
            plan->blocks->pack_stage(&panel->stage, plan->stages + i * stage_bytes);
    }
    return QX_OK;
}

static qx_status prepare(const qx_cpu *cpu, qx_cpu_plan *base, const void *const *constants,
                         qx_message *why)
{
    qx_conv_plan *plan = (qx_conv_plan *)base;
    qx_conv *conv = &plan->conv;
    const qx_kernels *kernels = base->kernels;
    *conv = qx_column_as_row(&base->primitive->conv);
    flatten(conv);
    plan->weight_sets = conv->weights.batch ? conv->batch : 1;

    if (qx_is_depthwise(conv)) {
        plan->kernel = suits_3x3(conv) ? NULL : &kernels->depthwise;
        plan->panel_count = qx_div_up(conv->channels, QX_LANES);
    } else {
        choose_product(plan);
        plan->panel_count = conv->groups * qx_div_up(conv->channels / conv->groups, QX_LANES);
    }
    qx_conv_divide(plan, cpu);
    if (plan->kernel)
        QX_TRY(locate_taps(plan, why));
    size_t pixels = plan->tile_height * plan->tile_width;
    plan->strip_bytes = plan->blocks ? plan->blocks->scratch_bytes(pixels, qx_window_depth(conv))
                                     : pixels * QX_LANES * sizeof(int32_t);
    base->thread_scratch =
        plan->strip_bytes + qx_round_up(plan->band.bytes + QX_BAND_SLACK, QX_ALIGNMENT);

    QX_TRY(list_panels(plan, why));

    plan->panel_bytes = plan->kernel
                            ? plan->kernel->panel_bytes(plan->view.tap_count, plan->view.depth)
                            : kernels->depthwise_3x3.panel_bytes;
    size_t panels = plan->weight_sets * plan->panel_count;
    size_t packed_bytes =
        qx_size_add(qx_size_mul(panels, plan->panel_bytes), plan->blocks ? QX_PANEL_SLACK : 0);
    if (!qx_has_constant_weights(conv, constants)) {
        base->shared_scratch = packed_bytes;
        base->before = (qx_cpu_phase){panels, qx_conv_pack_tasks};
        return QX_OK;
    }
    base->packed = qx_alloc(cpu->allocator, packed_bytes);
    if (!base->packed)
        return QX_FAIL_MEMORY(why);
    qx_conv_pack(plan, constants[2], constants[3], 0, panels, base->packed);
    return QX_OK;
}

const qx_cpu_driver qx_cpu_conv = {sizeof(qx_conv_plan), prepare};
