/* Convolutions, dense layers and pools against plain loops (sections 6.2 and 6.3). */
#include "standalone/draw.h"
#include "standalone/formulas.h"
#include "standalone/operation.h"

#include <math.h>

/* A window along one axis of an image. */
typedef struct {
    size_t in, taps, stride, dilation, before, after, out;
} slide;

typedef struct {
    slide y, x;
    qx_window_steps steps;
} window;

typedef enum { VALID, SAME, EXPLICIT } padding_kind;

static slide draw_slide(rng *random, padding_kind padding, bool is_pool, size_t most)
{
    static const size_t taps[] = {1, 1, 2, 3, 3, 3, 4, 5}, strides[] = {1, 1, 1, 2, 2, 3};
    slide along = {.in = rng_size(random, most / 8, most)};
    along.taps = PICK(random, taps);
    along.stride = PICK(random, strides);
    along.dilation = !is_pool && one_in(random, 4) ? rng_size(random, 2, 3) : 1;
    size_t reach = (along.taps - 1) * along.dilation + 1;
    if (padding == SAME) {
        along.out = (along.in + along.stride - 1) / along.stride;
        size_t needed = (along.out - 1) * along.stride + reach;
        along.before = needed > along.in ? (needed - along.in) / 2 : 0;
        return along;
    }
    if (padding == EXPLICIT) {
        along.before = rng_size(random, 0, is_pool ? reach - 1 : reach + 1);
        along.after = rng_size(random, 0, is_pool ? reach - 1 : reach + 1);
    }
    while (along.before + along.in + along.after < reach)
        along.in++;
    along.out = (along.before + along.in + along.after - reach) / along.stride + 1;
    return along;
}

/* A step of 1 may be written as 0. */
static size_t as_written(rng *random, size_t step)
{
    return step == 1 ? rng_size(random, 0, 1) : step;
}

/* Every 40th image is large enough to be shared by threads. */
static window draw_window(rng *random, size_t number, bool is_pool)
{
    padding_kind padding = (padding_kind)(number % 3);
    size_t most = number % 40 == 39 ? 40 : 9;
    window w = {.steps.padding = padding == SAME ? QX_PADDING_SAME : QX_PADDING_VALID};
    w.y = draw_slide(random, padding, is_pool, most);
    w.x = one_in(random, 2) ? w.y : draw_slide(random, padding, is_pool, most);
    w.steps.stride_h = as_written(random, w.y.stride);
    w.steps.stride_w = as_written(random, w.x.stride);
    if (padding == EXPLICIT) {
        w.steps.pad_top = w.y.before;
        w.steps.pad_bottom = w.y.after;
        w.steps.pad_left = w.x.before;
        w.steps.pad_right = w.x.after;
    }
    return w;
}

#define IN_PADDING SIZE_MAX

/* The input pixel under one tap of the window for an output pixel. Pixels run over the batch. */
static size_t pixel_under(const window *w, size_t pixel, size_t tap)
{
    size_t image = pixel / (w->y.out * w->x.out);
    size_t y = pixel / w->x.out % w->y.out * w->y.stride + tap / w->x.taps * w->y.dilation;
    size_t x = pixel % w->x.out * w->x.stride + tap % w->x.taps * w->x.dilation;
    if (y < w->y.before || y - w->y.before >= w->y.in || x < w->x.before ||
        x - w->x.before >= w->x.in)
        return IN_PADDING;
    return (image * w->y.in + y - w->y.before) * w->x.in + x - w->x.before;
}

/* One image in four has its channels first in memory. */
static qx_tensor draw_image(rng *random, qx_type type, qx_shape shape, float scale)
{
    qx_tensor image = draw_quantized(random, type, shape, scale);
    if (one_in(random, 4) && qx_shape_elements(&shape)) {
        image.strides[2] = 1;
        image.strides[1] = shape.dims[2];
        image.strides[3] = shape.dims[1] * image.strides[1];
        image.strides[0] = shape.dims[3] * image.strides[3];
    }
    return image;
}

static size_t draw_channel_count(rng *random, size_t most)
{
    size_t count = draw_size(random, most);
    return count ? count : 1;
}

/* The weights and bias of a layer, and the sums that they must give. */
typedef struct {
    array weights, bias;
    bool is_dense;
    int64_t *sums;
} layer;

static layer draw_layer(rng *random, qx_type type, qx_shape shape, size_t channel_axis,
                        size_t outputs)
{
    size_t channels = shape.dims[channel_axis];
    layer drawn = {.is_dense = shape.rank == 2, .sums = scratch(outputs, sizeof *drawn.sums)};
    qx_tensor weights = draw_quantized(random, type, shape, draw_scale(random, 0.002, 0.02));
    if (type == QX_INT8)
        weights.zero_point = 0;
    if (type == QX_INT8 && channels > 1 && one_in(random, 2)) {
        float *scales = scratch(channels, sizeof *scales);
        for (size_t i = 0; i < channels; i++)
            scales[i] = weights.scale * draw_scale(random, 0.25, 4);
        weights.channel_scales = lend(scales, channels * sizeof *scales);
        weights.channel_axis = channel_axis;
    }
    drawn.weights = draw_array(random, weights);
    if (!one_in(random, 4))
        drawn.bias = draw_sums(random, SHAPE(channels), 20000);
    return drawn;
}

/* An output scale at which most of the sums fit. */
static float draw_output_scale(rng *random, const layer *from, const array *x, size_t outputs)
{
    double size = 20000;
    for (size_t i = 0; i < outputs; i++)
        size = fmax(size, fabs((double)from->sums[i]));
    return (float)exp2(round(log2(x->tensor.scale * from->weights.tensor.scale * size / 128))) *
           draw_scale(random, 0.5, 2);
}

static array expected_layer(const layer *from, const array *x, qx_tensor output,
                            qx_activation activation)
{
    const qx_tensor *weights = &from->weights.tensor;
    bool rounded_product =
        weights->type == QX_UINT8 || (from->is_dense && !weights->channel_scales);
    array want = array_make(output);
    for (size_t i = 0; i < want.count; i++) {
        size_t channel = i % last_dim(&output.shape, 0);
        double product =
            (double)x->tensor.scale *
            (weights->channel_scales ? weights->channel_scales[channel] : weights->scale);
        qx_multiplier m =
            multiplier_of((rounded_product ? (float)product : product) / output.scale);
        int32_t sum =
            qx_wrap(from->sums[i] + (from->bias.data ? array_get(&from->bias, channel) : 0));
        double result = (double)output.zero_point + scaled_twice(sum, m);
        array_set(&want, i, activated(result, &output, activation));
    }
    return want;
}

static bool convolution_holds(qx_context *context, rng *random, size_t number, bool depthwise)
{
    qx_type type = number & 1 ? QX_INT8 : QX_UINT8;
    window w = draw_window(random, number, false);
    size_t batch = draw_size(random, 2), taps = w.y.taps * w.x.taps;
    size_t groups = depthwise ? draw_channel_count(random, 35) : one_in(random, 5) ? 3 : 1;
    size_t depth = depthwise ? 1 : draw_channel_count(random, 18 / groups);
    size_t each = draw_channel_count(random, !depthwise ? 34 / groups : one_in(random, 4) ? 3 : 1);
    size_t channels = groups * each;
    qx_shape in = SHAPE(batch, w.y.in, w.x.in, groups * depth);
    qx_shape out = SHAPE(batch, w.y.out, w.x.out, channels);
    qx_shape filter = depthwise ? SHAPE(1, w.y.taps, w.x.taps, channels)
                                : SHAPE(channels, w.y.taps, w.x.taps, depth);
    size_t count = qx_shape_elements(&out);
    array x = draw_array(random, draw_image(random, type, in, draw_scale(random, 0.002, 0.05)));
    layer conv = draw_layer(random, type, filter, depthwise ? 3 : 0, count);

    const int32_t *xs = array_values(&x), *ws = array_values(&conv.weights);
    for (size_t i = 0; i < count; i++) {
        size_t o = i % channels;
        for (size_t tap = 0; tap < taps; tap++) {
            size_t pixel = pixel_under(&w, i / channels, tap);
            size_t first = depthwise ? tap * channels + o : (o * taps + tap) * depth;
            for (size_t k = 0; pixel != IN_PADDING && k < depth; k++)
                conv.sums[i] +=
                    (xs[(pixel * groups + o / each) * depth + k] - x.tensor.zero_point) *
                    (ws[first + k] - conv.weights.tensor.zero_point);
        }
    }

    qx_conv2d_desc desc = {.struct_size = sizeof desc,
                           .input = x.tensor,
                           .weights = conv.weights.tensor,
                           .bias = conv.bias.tensor,
                           .window = w.steps};
    desc.output = draw_image(random, type, out, draw_output_scale(random, &conv, &x, count));
    desc.dilation_h = as_written(random, w.y.dilation);
    desc.dilation_w = as_written(random, w.x.dilation);
    desc.activation = draw_activation(random);
    array want = expected_layer(&conv, &x, desc.output, desc.activation);
    input_list inputs = INPUTS(&x, supply(&conv.weights, number & 2, &desc.weights_data),
                               supply(&conv.bias, number & 4, &desc.bias_data));
    return gives(context, depthwise ? &op_depthwise : &op_conv2d, &desc, inputs, &want);
}

static bool conv2d_holds(qx_context *context, rng *random, size_t number)
{
    return convolution_holds(context, random, number, false);
}

static bool depthwise_holds(qx_context *context, rng *random, size_t number)
{
    return convolution_holds(context, random, number, true);
}

static bool fully_connected_holds(qx_context *context, rng *random, size_t number)
{
    qx_type type = number & 1 ? QX_INT8 : QX_UINT8;
    qx_shape batch = draw_batch(random, 3);
    size_t depth = draw_channel_count(random, 130), channels = draw_channel_count(random, 70);
    qx_shape in = shape_with(batch, depth), out = shape_with(batch, channels);
    size_t count = qx_shape_elements(&out);
    array x = draw_array(random, draw_quantized(random, type, in, draw_scale(random, 0.002, 0.05)));
    layer dense = draw_layer(random, type, SHAPE(channels, depth), 0, count);
    const int32_t *xs = array_values(&x), *ws = array_values(&dense.weights);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < depth; k++)
            dense.sums[i] += (xs[i / channels * depth + k] - x.tensor.zero_point) *
                             (ws[i % channels * depth + k] - dense.weights.tensor.zero_point);

    qx_fully_connected_desc desc = {.struct_size = sizeof desc,
                                    .input = x.tensor,
                                    .weights = dense.weights.tensor,
                                    .bias = dense.bias.tensor};
    desc.output = draw_quantized(random, type, out, draw_output_scale(random, &dense, &x, count));
    desc.activation = draw_activation(random);
    array want = expected_layer(&dense, &x, desc.output, desc.activation);
    input_list inputs = INPUTS(&x, supply(&dense.weights, number & 2, &desc.weights_data),
                               supply(&dense.bias, number & 4, &desc.bias_data));
    return gives(context, &op_fully_connected, &desc, inputs, &want);
}

static bool pool_holds(qx_context *context, rng *random, size_t number)
{
    qx_type type = number & 1 ? QX_INT8 : QX_UINT8;
    bool average = number & 2;
    window w = draw_window(random, number, true);
    size_t batch = draw_size(random, 2), channels = draw_size(random, 70);
    float scale = draw_scale(random, 0.01, 0.06);
    qx_pool2d_desc desc = {
        .struct_size = sizeof desc, .filter_h = w.y.taps, .filter_w = w.x.taps, .window = w.steps};
    desc.input = draw_image(random, type, SHAPE(batch, w.y.in, w.x.in, channels), scale);
    desc.output = draw_image(random, type, SHAPE(batch, w.y.out, w.x.out, channels), scale);
    desc.output.zero_point = desc.input.zero_point;
    desc.activation = draw_activation(random);
    array x = draw_array(random, desc.input), want = array_make(desc.output);
    const int32_t *xs = array_values(&x);
    for (size_t i = 0; i < want.count; i++) {
        double sum = 0, count = 0, largest = -INFINITY;
        for (size_t tap = 0; tap < w.y.taps * w.x.taps; tap++) {
            size_t pixel = pixel_under(&w, i / channels, tap);
            if (pixel != IN_PADDING) {
                sum += xs[pixel * channels + i % channels];
                largest = fmax(largest, xs[pixel * channels + i % channels]);
                count++;
            }
        }
        double result = average ? round(sum / count) : largest;
        array_set(&want, i, activated(result, &desc.output, desc.activation));
    }
    return gives(context, average ? &op_average_pool : &op_max_pool, &desc, INPUTS(&x), &want);
}

static void convolutions(qx_context *context)
{
    for_each_case(context, 168, conv2d_holds);
}

static void depthwise_convolutions(qx_context *context)
{
    for_each_case(context, 168, depthwise_holds);
}

static void fully_connected_layers(qx_context *context)
{
    for_each_case(context, 80, fully_connected_holds);
}

static void pools(qx_context *context)
{
    for_each_case(context, 144, pool_holds);
}

int main(void)
{
    RUN_AND_FREE(convolutions);
    RUN_AND_FREE(depthwise_convolutions);
    RUN_AND_FREE(fully_connected_layers);
    RUN_AND_FREE(pools);
    return check_finish();
}
