#include "ops/window.h"

typedef struct {
    const char *stride, *dilation, *before, *after;
} axis_options;

static qx_status slide(const qx_node *node, size_t in, size_t taps, axis_options names,
                       qx_axis *axis)
{
    *axis = (qx_axis){.in = in,
                      .taps = taps,
                      .stride = qx_option_size(node, names.stride),
                      .dilation = qx_max(1, qx_option_size(node, names.dilation)),
                      .pad = qx_option_size(node, names.before)};
    if (!taps)
        return QX_FAIL(node->why, QX_INVALID, "the window is empty");
    size_t span = qx_size_add(qx_size_mul(taps - 1, axis->dilation), 1);
    size_t padded = qx_size_add(in, axis->pad + qx_option_size(node, names.after));
    if (qx_size_add(span, padded) > INT32_MAX)
        return QX_FAIL(node->why, QX_UNSUPPORTED, "the window spans too many pixels");

    if (qx_option_size(node, "padding") == QX_PADDING_SAME) {
        if (padded != in)
            return QX_FAIL(node->why, QX_INVALID, "%s and %s must be 0 with SAME padding",
                           names.before, names.after);
        axis->out = qx_div_up(in, axis->stride);
        size_t reach = axis->out ? (axis->out - 1) * axis->stride + span : 0;
        axis->pad = reach > in ? (reach - in) / 2 : 0;
    } else if (span > padded || !in) {
        return QX_FAIL(node->why, QX_INVALID, "a window of %zu does not fit an input of %zu", span,
                       in);
    } else {
        axis->out = (padded - span) / axis->stride + 1;
    }
    return QX_OK;
}

qx_status qx_slide_window(const qx_node *node, size_t taps_h, size_t taps_w, size_t channels,
                          qx_axis *y, qx_axis *x, qx_view *out)
{
    const size_t *dims = qx_input(node, 0)->shape.dims;
    QX_TRY(slide(node, dims[1], taps_h,
                 (axis_options){"stride_h", "dilation_h", "pad_top", "pad_bottom"}, y));
    QX_TRY(slide(node, dims[2], taps_w,
                 (axis_options){"stride_w", "dilation_w", "pad_left", "pad_right"}, x));
    return qx_place_output(node, &(qx_shape){4, {dims[0], y->out, x->out, channels}}, out);
}
