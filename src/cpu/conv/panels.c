/* Packing a convolution's weights and output stages, and unpacking panels while it runs. */
#include "cpu/conv/step.h"

enum {
    NIBBLE_UNIT = 2 * QX_ALIGNMENT, /* the bytes of a panel that one cache line of nibbles holds */

    /* A period of cyclic panels has at most 16 of them, unless one pixel needs more. */
    PERIOD_BYTES = 16 * QX_COLUMN_BYTES
};

/* The fewest pixels that end where a column does, if that is not too many. */
size_t qx_longest_period(size_t channels)
{
    size_t pixels = 1;
    while (pixels * channels % QX_COLUMN_BYTES)
        pixels *= 2;
    return qx_max(1, qx_min(pixels, PERIOD_BYTES / channels));
}

/* With a longer stride, a band would leave out the pixels that no window reads. */
bool qx_joins_rows(const qx_panel_format *format, const qx_conv *conv)
{
    return format->taps == QX_TAPS_BY_ROW && conv->x.dilation == 1 &&
           conv->x.stride <= conv->x.taps;
}

static void cut_channels(qx_panel_cut *cut, qx_panel_placement placement, const qx_conv *conv)
{
    size_t groups = placement == QX_PANELS_BY_GROUP ? conv->groups : 1;
    size_t channels = conv->channels / groups;
    cut->placement = placement;
    cut->group_channels = channels;
    cut->group_panels = placement == QX_PANELS_CYCLIC
                            ? qx_div_up(qx_longest_period(channels) * channels, QX_COLUMN_BYTES)
                            : qx_div_up(channels, QX_PANEL_COLS);
    cut->count = groups * cut->group_panels;
}

static void describe_weights(qx_weights *w, const qx_panel_format *format, const qx_conv *conv)
{
    w->taps = conv->y.taps * conv->x.taps;
    switch (format->taps) {
    case QX_TAPS_APART:
        w->taps_across = conv->x.taps;
        w->stride_across = conv->x.stride;
        w->dilation_down = conv->y.dilation;
        break;
    case QX_TAPS_BY_ROW:
        if (qx_joins_rows(format, conv))
            w->taps = conv->y.taps;
        break;
    case QX_TAPS_JOINED:
        w->taps = 1;
        break;
    }
    w->depth = qx_window_depth(conv) / w->taps;
    w->channel = conv->weights.channel;
    w->element = conv->weights.element;
    w->type = conv->weight_type == QX_INT4 ? QX_INT8 : conv->weight_type;
    w->zero = conv->weight_zero;
    w->in_type = conv->in_type;
    w->in_zero = conv->in_zero;
}

/* Members are set one at a time, since assigning a struct may change its padding. */
void qx_lay_out_panels(qx_panel_layout *layout, const qx_panel_format *format, const qx_conv *conv,
                       bool in_place)
{
    layout->format = format;
    cut_channels(&layout->cut, format->placement, conv);
    describe_weights(&layout->weights, format, conv);
    layout->int4 = conv->weight_type == QX_INT4;
    layout->sets = conv->weights.batch ? conv->batch : 1;
    layout->set_stride = conv->weights.batch;
    layout->panel_bytes = layout->stored_bytes = format->panel_bytes(&layout->weights);
    QX_ASSERT(layout->panel_bytes % QX_ALIGNMENT == 0);
    QX_ASSERT(!layout->int4 || !conv->weight_zero);

    size_t header = format->nibbles.header_bytes;
    if (header && layout->int4) {
        size_t units = qx_div_up(layout->panel_bytes - header, NIBBLE_UNIT);
        layout->holding = QX_HELD_NIBBLES;
        layout->panel_bytes = qx_size_add(header, qx_size_mul(units, NIBBLE_UNIT));
        layout->stored_bytes = header + units * QX_ALIGNMENT;
    } else if (header && in_place && conv->weights.element == 1) {
        layout->holding = QX_HELD_IN_PLACE;
        layout->stored_bytes = QX_PANEL_COLS * conv->weights.channel;
    }
}

/* Whether a panel's weights are first copied, as bytes, to where pack() can stride over them. */
static bool needs_copy(const qx_panel_layout *layout)
{
    return layout->int4 || layout->cut.placement == QX_PANELS_CYCLIC;
}

/* Such a copy has the bias of the most channels that a panel can have, then the weights. */
enum { COPY_BIAS_BYTES = QX_COLUMN_BYTES * sizeof(int32_t) };

static size_t copy_bytes(const qx_panel_layout *layout)
{
    if (!needs_copy(layout))
        return 0;
    size_t cols = layout->cut.placement == QX_PANELS_CYCLIC ? QX_COLUMN_BYTES : QX_PANEL_COLS;
    size_t weights = qx_size_mul(cols, layout->weights.taps * layout->weights.depth);
    return qx_round_up(qx_size_add(COPY_BIAS_BYTES, weights), QX_ALIGNMENT);
}

/* The scratch of store_panel(): the copy, and then a panel that awaits being halved. */
static size_t packing_scratch_bytes(const qx_panel_layout *layout)
{
    return qx_size_add(copy_bytes(layout),
                       layout->holding == QX_HELD_NIBBLES ? layout->panel_bytes : 0);
}

static uint8_t int4_to_byte(unsigned nibble)
{
    return (uint8_t)(((nibble & 15) ^ 8) - 8);
}

/* Its fixed count lets compilers vectorize it. */
static void spread_int4_line(const uint8_t *restrict from, uint8_t *restrict to)
{
    for (size_t i = 0; i < QX_ALIGNMENT; i++) {
        to[2 * i] = int4_to_byte(from[i]);
        to[2 * i + 1] = int4_to_byte(from[i] >> 4);
    }
}

/* Copies the weights of one channel, which start at element `at` of the data. */
static void copy_channel(const qx_panel_layout *layout, const uint8_t *data, size_t at, uint8_t *to)
{
    size_t count = layout->weights.taps * layout->weights.depth, element = layout->weights.element;
    if (!layout->int4) {
        for (size_t k = 0; k < count; k++)
            to[k] = data[at + k * element];
        return;
    }
    for (size_t k = 0; k < count;) {
        size_t index = at + k * element;
        if (element == 1 && index % 2 == 0 && count - k >= NIBBLE_UNIT) {
            spread_int4_line(data + index / 2, to + k);
            k += NIBBLE_UNIT;
        } else {
            to[k++] = int4_to_byte(data[index / 2] >> index % 2 * 4);
        }
    }
}

/* The operands that are packed. The bias may be NULL. */
typedef struct {
    const uint8_t *weights, *bias;
} source;

/* Packs a panel, counted through all the sets, as a kernel reads it. */
static void pack_panel(const qx_panel_layout *layout, source from, size_t index, uint8_t *copy,
                       uint8_t *panel)
{
    qx_panel_place place = qx_place_panel(&layout->cut, index % layout->cut.count);
    size_t set_start = index / layout->cut.count * layout->set_stride;
    qx_weights w = layout->weights;
    w.cols = place.cols;
    if (needs_copy(layout)) {
        QX_ASSERT(copy);
        size_t count = w.taps * w.depth, channel = place.first;
        for (size_t j = 0; j < place.cols; j++, channel++) {
            if (layout->cut.placement == QX_PANELS_CYCLIC && channel == layout->cut.group_channels)
                channel = 0;
            if (from.bias)
                qx_store(copy, j, QX_INT32, qx_load(from.bias, channel, QX_INT32));
            copy_channel(layout, from.weights, set_start + channel * w.channel,
                         copy + COPY_BIAS_BYTES + j * count);
        }
        w.data = copy + COPY_BIAS_BYTES;
        w.bias = from.bias ? copy : NULL;
        w.channel = count;
        w.element = 1;
    } else {
        w.data = from.weights + set_start + place.first * w.channel;
        w.bias = from.bias ? from.bias + place.first * sizeof(int32_t) : NULL;
    }
    layout->format->pack(&w, panel);
}

/* The reverse of qx_expand_nibbles_fn.  */
static void halve_unit(const uint8_t *restrict from, uint8_t *restrict to)
{
    for (size_t i = 0; i < QX_ALIGNMENT; i++)
        to[i] = (uint8_t)(((from[i] + QX_NIBBLE_ZERO) & 15) |
                          (from[QX_ALIGNMENT + i] + QX_NIBBLE_ZERO) << 4);
}

/* Packs a panel as it is held. */
static void store_panel(const qx_panel_layout *layout, source from, size_t index, uint8_t *scratch,
                        uint8_t *all)
{
    uint8_t *stored = all + index * layout->stored_bytes;
    if (layout->holding != QX_HELD_NIBBLES) {
        pack_panel(layout, from, index, scratch, stored);
        return;
    }
    uint8_t *panel = scratch + copy_bytes(layout);
    size_t header = layout->format->nibbles.header_bytes;
    pack_panel(layout, from, index, scratch, panel);
    memcpy(stored, panel, header);
    for (size_t at = 0; at < layout->stored_bytes - header; at += QX_ALIGNMENT)
        halve_unit(panel + header + 2 * at, stored + header + at);
}

static void pack_constant_panels(const qx_pack_job *job, size_t first, size_t end)
{
    source from = {job->constants[QX_OPERAND_WEIGHTS], job->constants[QX_OPERAND_BIAS]};
    for (size_t i = first; i < end; i++)
        store_panel(job->format, from, i, job->scratch, job->out);
}

static source source_of(const qx_cpu_job *job)
{
    return (source){job->in[QX_OPERAND_WEIGHTS], job->in[QX_OPERAND_BIAS]};
}

static void pack_changing_panels(const void *argument, size_t first, size_t end, size_t thread)
{
    const qx_cpu_job *job = argument;
    const qx_conv_step *step = (const qx_conv_step *)job->step;
    for (size_t i = first; i < end; i++)
        store_panel(&step->layout, source_of(job), i, qx_thread_scratch(job, thread), job->scratch);
}

const uint8_t *qx_unpack_panels(const qx_panel_reader *reader, size_t first, size_t count)
{
    const qx_conv_task *task = reader->task;
    const qx_conv_step *step = task->step;
    const qx_panel_layout *layout = &step->layout;
    const qx_panel_format *format = layout->format;
    uint8_t *panels = task->scratch + step->unpacked_offset;
    QX_ASSERT(count <= 2 || count * layout->panel_bytes <= QX_SPAN_BYTES);
    for (size_t i = 0; i < count; i++) {
        size_t index = task->set * layout->cut.count + reader->first + first + i;
        uint8_t *panel = panels + i * layout->panel_bytes;
        if (layout->holding == QX_HELD_IN_PLACE) {
            pack_panel(layout, source_of(task->job), index, NULL, panel);
            continue;
        }
        const uint8_t *stored = reader->stored + (first + i) * reader->stored_bytes;
        size_t header = format->nibbles.header_bytes;
        uint8_t offset = format->nibbles.offset ? format->nibbles.offset(&layout->weights) : 0;
        memcpy(panel, stored, header);
        step->base.kernels->expand_nibbles.run(layout->stored_bytes - header, stored + header,
                                               (uint8_t)(offset - QX_NIBBLE_ZERO), panel + header);
    }
    return panels;
}

/* The key of a convolution's stages in the store, beside its table of multipliers. */
typedef struct {
    const qx_stage_format *format;
    qx_panel_cut cut;
    qx_scaling scaling;
    qx_type type;
    qx_multiplier multiplier;
    int32_t offset, min, max;
} stage_layout;

static void pack_stages(const qx_pack_job *job, size_t first, size_t end)
{
    const stage_layout *layout = job->format;
    const qx_multiplier *all = job->table;
    qx_multiplier own[QX_COLUMN_BYTES];
    qx_stage stage = {.scaling = layout->scaling,
                      .type = layout->type,
                      .multiplier = layout->multiplier,
                      .per_channel = all ? own : NULL,
                      .offset = layout->offset,
                      .min = layout->min,
                      .max = layout->max};
    size_t bytes = layout->format->bytes;
    bool cyclic = layout->cut.placement == QX_PANELS_CYCLIC;
    for (size_t i = first; i < end; i++) {
        uint8_t *packed = job->out + i * bytes;
        if (!all && i > first) { /* all are alike, and fitting lines to one takes a microsecond */
            memcpy(packed, packed - bytes, bytes);
            continue;
        }
        qx_panel_place place = qx_place_panel(&layout->cut, i);
        for (size_t j = 0; all && j < place.cols; j++)
            own[j] = all[cyclic ? (place.first + j) % layout->cut.group_channels : place.first + j];
        layout->format->pack(&stage, 0, place.cols, packed);
    }
}

/* Stages are stored apart from panels, so that layers with other scales can share the weights. */
static qx_status get_stages(qx_conv_step *step, qx_constants *constants, qx_message *why)
{
    const qx_stage *stage = &step->conv.stage;
    stage_layout layout;
    memset(&layout, 0, sizeof layout);
    layout.format = step->method->stages;
    cut_channels(&layout.cut, step->layout.cut.placement, &step->conv);
    layout.scaling = stage->scaling;
    layout.type = stage->type;
    layout.multiplier = stage->multiplier;
    layout.offset = stage->offset;
    layout.min = stage->min;
    layout.max = stage->max;
    size_t multipliers = stage->per_channel ? step->conv.channels : 0;
    qx_packing packing = {
        .pack = pack_stages,
        .format = {&layout, sizeof layout},
        .table = {stage->per_channel, multipliers * sizeof *stage->per_channel},
        .bytes = qx_size_mul(layout.cut.count, layout.format->bytes),
        .parts = layout.cut.count,
    };
    const void *stages = NULL;
    QX_TRY(qx_pack(&step->base.cpu->backend, constants, &packing, &step->base.packs, &stages, why));
    step->stages = stages;
    return QX_OK;
}

static qx_status get_panels(qx_conv_step *step, qx_constants *constants, qx_message *why)
{
    const qx_panel_layout *layout = &step->layout;
    qx_cpu_step *base = &step->base;
    size_t count = qx_size_mul(layout->sets, layout->cut.count);
    size_t bytes = qx_size_add(qx_size_mul(count, layout->stored_bytes), QX_PANEL_SLACK);
    if (!step->constant) {
        base->shared_scratch = bytes;
        base->thread_scratch = qx_max(base->thread_scratch, packing_scratch_bytes(layout));
        base->before = (qx_cpu_phase){.count = count, .run = pack_changing_panels};
        return QX_OK;
    }
    qx_packing packing = {
        .pack = pack_constant_panels,
        .format = {layout, sizeof *layout},
        .operands = QX_WEIGHTS_AND_BIAS,
        .bytes = bytes,
        .parts = count,
        .scratch_bytes = packing_scratch_bytes(layout),
    };
    const void *panels = NULL;
    QX_TRY(qx_pack(&base->cpu->backend, constants, &packing, &base->packs, &panels, why));
    step->panels = panels;
    return QX_OK;
}

qx_status qx_pack_conv(qx_conv_step *step, qx_constants *constants, qx_message *why)
{
    const qx_panel_layout *layout = &step->layout;
    if (layout->holding != QX_HELD_PACKED) {
        size_t span = qx_max(QX_SPAN_BYTES, qx_size_mul(2, layout->panel_bytes));
        size_t all = qx_size_mul(layout->cut.group_panels, layout->panel_bytes);
        step->unpacked_offset = step->base.thread_scratch;
        step->base.thread_scratch =
            qx_size_add(step->unpacked_offset, qx_size_add(qx_min(span, all), QX_PANEL_SLACK));
    }
    if (layout->holding != QX_HELD_IN_PLACE)
        QX_TRY(get_panels(step, constants, why));
    return get_stages(step, constants, why);
}
