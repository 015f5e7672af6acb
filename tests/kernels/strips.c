/* The kernels of strips.c, called directly. Bands and panels are private to a method, so each side
 * of a comparison makes its own from the same image and weights. */
#include "kernels/draw.h"

static const void *pack_panel(trial *t, const qx_weights *w)
{
    const qx_panel_format *format = t->method->format;
    void *panel = buffer(t, format->panel_bytes(w) + QX_PANEL_SLACK, QX_ALIGNMENT);
    format->pack(w, panel);
    return panel;
}

/* A band whose first and last pixels may be padding. Its parts are loaded back to front, so that
 * a load that writes past its pixels spoils the next part. */
static const uint8_t *load_band(trial *t, const qx_band_format *format, size_t pixels,
                                size_t channels, const qx_weights *w, bool padded)
{
    size_t before = padded && one_in(t, 2) ? rng_size(&t->random, 0, pixels - 1) / 2 : 0;
    size_t after = padded && one_in(t, 2) ? rng_size(&t->random, 0, pixels - 1) / 2 : 0;
    size_t inside = pixels - before - after, stride = channels + draw_gap(t);
    size_t pixel = channels * format->element_bytes;
    describe(t, ", band of %zu + %zu + %zu pixels of %zu, stride %zu", before, inside, after,
             channels, stride);

    const uint8_t *image = random_buffer(t, extent(inside, stride, channels));
    uint8_t *band = buffer(t, pixels * pixel + QX_BAND_SLACK, format->element_bytes);
    if (after)
        format->load(after, channels, NULL, 0, w->in_type, w->in_zero,
                     band + (before + inside) * pixel);
    format->load(inside, channels, image, stride, w->in_type, w->in_zero, band + before * pixel);
    if (before)
        format->load(before, channels, NULL, 0, w->in_type, w->in_zero, band);
    return band;
}

/* `count` rising offsets of whole pixels, the first 0. Adds the last, in pixels, to *reach. */
static const uint32_t *draw_offsets(trial *t, size_t count, size_t pixel_bytes, size_t *reach)
{
    uint32_t *offsets = buffer(t, count * sizeof *offsets, sizeof *offsets);
    size_t at = 0;
    for (size_t i = 0; i < count; i++) {
        at += i ? draw_size(t, 1, 3, 1) : 0;
        offsets[i] = (uint32_t)(at * pixel_bytes);
    }
    *reach += at;
    return offsets;
}

/* As many as a panel of the method can have: a method for narrow layers need not handle more. */
static size_t draw_columns(trial *t)
{
    size_t cols = draw_count(t, QX_PANEL_COLS, QX_PANEL_COLS);
    qx_axis one = {.in = 1, .out = 1, .taps = 1, .stride = 1, .dilation = 1};
    for (size_t fewer = cols; fewer; fewer--) {
        qx_conv conv = {.batch = 1, .groups = 1, .depth = 1, .channels = fewer, .y = one, .x = one};
        if (t->subject->takes(&(qx_conv_request){.conv = &conv, .rows = 1, .small = true}))
            return fewer;
    }
    return cols;
}

static void check_accumulate(trial *t)
{
    const qx_conv_method *method = t->method;
    const qx_band_format *format = method->band;
    bool depthwise = method->format->placement == QX_PANELS_DEPTHWISE;
    size_t rows = draw_size(t, 1, 27, 120);
    size_t cols = draw_columns(t);
    size_t taps = depthwise ? draw_size(t, 1, 26, 25) : draw_size(t, 1, 5, 1);

    /* A tap of a GEMM is `joined` whole pixels; of a depthwise one, channels from `first` on. */
    size_t joined = 1, first = 0, channels = 0, depth = 1;
    if (depthwise) {
        first = draw_gap(t);
        channels = first + cols + draw_gap(t);
    } else {
        joined = one_in(t, 4) ? 3 : 1;
        channels = draw_count(t, one_in(t, 16) ? 600 : 70, 96);
        depth = joined * channels;
    }
    describe(t, "%zu x %zu, %zu taps of %zu", rows, cols, taps, depth);

    bool padded = one_in(t, 2);
    qx_weights w = draw_weights(t, cols, taps, depth, padded);
    const void *panel = pack_panel(t, &w);

    size_t pixels = joined, pixel_bytes = channels * format->element_bytes;
    qx_band_view in = {.tap_count = taps, .depth = depth};
    in.rows = draw_offsets(t, rows, pixel_bytes, &pixels);
    in.taps = draw_offsets(t, taps, pixel_bytes, &pixels);
    in.band = load_band(t, format, pixels, channels, &w, padded) + first * format->element_bytes;

    int32_t *strip = buffer(t, rows * QX_PANEL_COLS * sizeof *strip, QX_ALIGNMENT);
    CALL(t, method->strip.accumulate(rows, cols, &in, panel, strip));
    result_rows(t, strip, rows, cols * sizeof *strip, QX_PANEL_COLS * sizeof *strip);
}

/* Three taps, whose windows overhang each end of the input by at most `overhang`. */
static qx_axis draw_axis(trial *t, size_t longest, size_t stride, size_t overhang)
{
    qx_axis axis = {.taps = 3, .stride = stride, .dilation = 1};
    axis.pad = draw_size(t, 0, overhang, 1);
    axis.in = draw_size(t, axis.pad ? 1 : 2, longest, 14);
    axis.out = (axis.pad + axis.in + overhang - 3) / stride + 1;
    if (axis.out > 1 && one_in(t, 3))
        axis.out--;
    return axis;
}

static bool overhangs(const qx_axis *axis)
{
    return axis->pad || (axis->out - 1) * axis->stride + axis->taps > axis->in;
}

/* All of an axis's outputs, or some of them. */
static void draw_span(trial *t, const qx_axis *axis, size_t *first, size_t *count)
{
    *first = one_in(t, 3) ? rng_size(&t->random, 0, axis->out - 1) : 0;
    *count = one_in(t, 3) ? rng_size(&t->random, 1, axis->out - *first) : axis->out - *first;
}

static qx_image_strides draw_strides(trial *t, size_t width)
{
    qx_image_strides strides = {.pixel = QX_PANEL_COLS + draw_gap(t)};
    strides.row = width * strides.pixel + draw_gap(t);
    return strides;
}

static size_t image_elements(const qx_image_strides *strides, size_t height, size_t width)
{
    return extent(height, strides->row, extent(width, strides->pixel, QX_PANEL_COLS));
}

static void check_depthwise_3x3(trial *t)
{

    qx_conv conv = {.batch = 1, .groups = QX_PANEL_COLS, .depth = 1, .channels = QX_PANEL_COLS};
    conv.y = draw_axis(t, 7, draw_size(t, 1, 3, 1), one_in(t, 4) ? 4 : 1);
    conv.x = draw_axis(t, 19, draw_size(t, 1, 2, 1), 1);
    conv.in = draw_strides(t, conv.x.in);
    conv.out = draw_strides(t, conv.x.out);
    qx_tile tile;
    draw_span(t, &conv.y, &tile.y, &tile.height);
    draw_span(t, &conv.x, &tile.x, &tile.width);
    describe(t, "%zu x %zu at (%zu, %zu) from %zu x %zu, strides %zu, %zu, padding %zu, %zu",
             tile.height, tile.width, tile.y, tile.x, conv.y.in, conv.x.in, conv.y.stride,
             conv.x.stride, conv.y.pad, conv.x.pad);

    qx_weights w = draw_weights(t, QX_PANEL_COLS, 9, 1, overhangs(&conv.y) || overhangs(&conv.x));
    conv.in_type = w.in_type;
    conv.in_zero = w.in_zero;
    conv.weight_type = w.type;
    conv.weight_zero = w.zero;
    conv.has_bias = w.bias;
    w.taps_across = 3;
    w.stride_across = conv.x.stride;
    w.dilation_down = 1;
    const void *panel = pack_panel(t, &w);

    qx_multiplier per_channel[QX_PANEL_COLS];
    conv.stage = draw_stage(t, 16, per_channel);
    qx_panel_stage block;
    qx_panel_stage_init(&block, &conv.stage, 0, QX_PANEL_COLS);
    describe_stage(t, &block);
    if (!one_in(t, 2))
        t->method->stages->pack(&conv.stage, 0, QX_PANEL_COLS, &block);

    size_t size = qx_type_size(block.type);
    const uint8_t *image = random_buffer(t, image_elements(&conv.in, conv.y.in, conv.x.in));
    int32_t *strip =
        buffer(t, tile.height * tile.width * QX_PANEL_COLS * sizeof *strip, QX_ALIGNMENT);
    uint8_t *out = output_buffer(t, image_elements(&conv.out, conv.y.out, conv.x.out) * size, 1);
    CALL(t, t->method->depthwise_3x3(&conv, &tile, image, panel, &block, strip, out));
    for (size_t y = tile.y; y < tile.y + tile.height; y++)
        result_rows(t, out + (y * conv.out.row + tile.x * conv.out.pixel) * size, tile.width,
                    QX_PANEL_COLS * size, (ptrdiff_t)(conv.out.pixel * size));
}

const method_check strip_checks[] = {
    {.name = "/kernel", .driver = qx_run_strips, .run = check_accumulate},
    {.name = "/kernel", .driver = qx_run_depthwise_3x3, .run = check_depthwise_3x3},
    {0},
};
