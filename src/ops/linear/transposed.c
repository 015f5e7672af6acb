/* TRANSPOSE_CONV (section 6.2).
 *
 * Counting the padding, output position s * i + r takes taps r, r + s, ... of inputs i, i - 1, ...
 * So each phase r is an ordinary convolution. The phases of an axis have one of two numbers of
 * taps, and those that agree on both axes are the channels of one convolution, which is then
 * interleaved. */
#include "ops/known.h"
#include "ops/linear/linear.h"
#include "ops/linear/matrix.h"
#include "ops/quantization.h"
#include "ops/window.h"

/* Some phases of one axis, and the convolution that gives them. */
typedef struct {
    size_t first, count;
    size_t last_tap, tap_step; /* of the first phase; the step is 0 if these phases have no taps */
    qx_axis axis;
} phases;

/* An axis of the interleaved result is `steps` times `period` long, with the output from `skip`. */
typedef struct {
    phases kinds[2];
    size_t steps, period, skip;
} interleaving;

static qx_status interleave(const qx_node *node, char name, size_t in, size_t out, size_t taps,
                            interleaving *weave)
{
    qx_axis frame;
    QX_TRY(qx_slide_axis(node, name, out, taps, &frame));
    size_t stride = frame.stride, start = frame.pad / stride;
    weave->skip = frame.pad % stride;
    weave->period = qx_min(stride, weave->skip + out);
    weave->steps = qx_div_up(weave->skip + out, stride);
    size_t bounds[] = {0, qx_min(taps % stride, weave->period), weave->period};
    for (size_t i = 0; i < 2; i++) {
        size_t count = taps / stride + !i;
        phases *kind = &weave->kinds[i];
        *kind = (phases){.first = bounds[i],
                         .count = bounds[i + 1] - bounds[i],
                         .axis = {.in = in,
                                  .out = weave->steps,
                                  .taps = 1,
                                  .stride = 1,
                                  .dilation = 1,
                                  .pad = weave->steps}};
        if (count) { /* otherwise the one tap is always in the padding */
            kind->last_tap = kind->first + (count - 1) * stride;
            kind->tap_step = stride;
            kind->axis.taps = count;
            kind->axis.pad = count - 1 - start;
        }
    }
    return QX_OK;
}

/* Makes axes `phase` and `tap` of a view walk over these phases and their taps, last tap first. */
static void pick_taps(qx_view *view, size_t phase, size_t tap, const phases *kind)
{
    view->shape.dims[phase] = kind->count;
    view->strides[phase] = kind->tap_step && kind->count > 1 ? view->strides[tap] : 0;
    *view = qx_view_slice(*view, tap, kind->last_tap, kind->axis.taps, -(ptrdiff_t)kind->tap_step);
}

/* Computes [batch][y][x][y's phase][x's phase][channel]. */
static qx_status emit_phases(const qx_node *node, qx_linear linear, const phases *y,
                             const phases *x, qx_view *result)
{
    const qx_tensor *weights = linear.weight_tensor;
    const size_t *dims = weights->shape.dims, *in = linear.in_tensor->shape.dims;
    qx_view taps =
        qx_dense_view(qx_unpacked_type(weights->type),
                      &(qx_shape){6, {1, 1, dims[0], dims[1], dims[2], dims[3]}}, linear.weights);
    pick_taps(&taps, 0, 3, y);
    pick_taps(&taps, 1, 4, x);
    qx_tensor tensor = {
        .type = linear.out_tensor->type,
        .shape = {6, {in[0], y->axis.out, x->axis.out, y->count, x->count, dims[0]}}};
    QX_TRY(qx_tensor_check(&tensor, node->why));
    QX_TRY(qx_check_size(taps.type, &taps.shape, node->why));
    linear.weights = qx_densify(node->program, &taps);
    if (linear.bias_type != QX_NO_TYPE) {
        qx_view bias = {.place = linear.bias,
                        .type = linear.bias_type,
                        .shape = {2, {y->count * x->count, dims[0]}},
                        .strides = {0, dims[0] > 1}};
        linear.bias = qx_densify(node->program, &bias);
    }
    *result = qx_temporary_view(node->program, tensor.type, &tensor.shape);
    linear.out = result->place;

    qx_conv *conv = &linear.conv;
    conv->batch = linear.runs = in[0];
    conv->groups = 1;
    conv->depth = dims[3];
    conv->channels = y->count * x->count * dims[0];
    conv->y = y->axis;
    conv->x = x->axis;
    conv->in = qx_dense_image(in[1], in[2], in[3]);
    conv->out = qx_dense_image(conv->y.out, conv->x.out, conv->channels);
    conv->weights.channel = conv->y.taps * conv->x.taps * conv->depth;
    conv->weights.element = 1;
    return qx_emit_linear(node, &linear);
}

qx_status qx_place_transposed(const qx_node *node, size_t channels, qx_view *out)
{
    const qx_shape *in = &qx_input(node, 2)->shape;
    int64_t sizes[QX_MAX_RANK];
    qx_shape shape = {0};
    QX_TRY(qx_input_integers(node, 0, "the output's shape", sizes, QX_MAX_RANK, &shape.rank));
    for (size_t i = 0; i < shape.rank; i++) {
        if (sizes[i] < 0)
            return QX_FAIL(node->why, QX_INVALID, "the output's shape has a negative size");
        shape.dims[i] = (size_t)sizes[i];
    }
    if (shape.rank != in->rank || shape.dims[0] != in->dims[0] ||
        shape.dims[shape.rank - 1] != channels)
        return QX_FAIL(node->why, QX_INVALID,
                       "an output of shape %s does not fit an input of shape %s and %zu channels",
                       qx_shape_text(&shape).text, qx_shape_text(in).text, channels);
    return qx_place_output(node, &shape, out);
}

static qx_status check(const qx_node *node)
{
    QX_TRY(qx_expect_type(qx_input(node, 0), QX_INT32_BIT, "the output's shape", node->why));
    return qx_check_linear(node, 2, 3, (qx_linear_extras){.biases = QX_INT16_BIT});
}

static qx_status lower(const qx_node *node)
{
    const qx_tensor *in = qx_input(node, 2), *weights = qx_input(node, 1);
    QX_TRY(qx_expect_rank(in, 4, "input", node->why));
    QX_TRY(qx_expect_rank(weights, 4, "weights", node->why));
    const size_t *dims = weights->shape.dims, *image = in->shape.dims;
    if (!qx_shape_elements(&weights->shape) || dims[3] != image[3] || !image[1] || !image[2])
        return qx_fail_weights(node, 2);
    qx_view out;
    QX_TRY(qx_place_transposed(node, dims[0], &out));
    if (!qx_shape_elements(&out.shape))
        return QX_OK;
    qx_count_macs(node, &in->shape, dims[0] * dims[1] * dims[2]);

    qx_linear linear;
    interleaving y, x;
    QX_TRY(qx_start_linear(node, 2, 3, 0, &linear));
    qx_unpack_weights(node->program, &linear); /* to rearrange them */
    linear.quantized = NULL;
    linear.asymmetric = true;
    linear.tail = qx_hybrid_tail(image[1] * image[2] * image[3]);
    linear.scaling = QX_HYBRID_EACH_TERM;
    QX_TRY(interleave(node, 'h', image[1], out.shape.dims[1], dims[1], &y));
    QX_TRY(interleave(node, 'w', image[2], out.shape.dims[2], dims[2], &x));
    qx_view results[4] = {0};
    for (size_t i = 0; i < 4; i++)
        if (y.kinds[i / 2].count && x.kinds[i % 2].count)
            QX_TRY(emit_phases(node, linear, &y.kinds[i / 2], &x.kinds[i % 2], &results[i]));

    /* The copies come last and together, as constant folding needs of steps that share a buffer. */
    qx_shape whole = {6, {image[0], y.steps, y.period, x.steps, x.period, dims[0]}};
    QX_TRY(qx_check_size(out.type, &whole, node->why));
    bool cropped = qx_shape_elements(&whole) != qx_shape_elements(&out.shape);
    qx_view woven = cropped ? qx_temporary_view(node->program, out.type, &whole)
                            : qx_dense_view(out.type, &whole, out.place);
    for (size_t i = 0; i < 4; i++) {
        const phases *rows = &y.kinds[i / 2], *cols = &x.kinds[i % 2];
        qx_view part = qx_view_slice(qx_view_slice(woven, 2, rows->first, rows->count, 1), 4,
                                     cols->first, cols->count, 1);
        part = qx_view_permute(&part, (const size_t[]){0, 1, 3, 2, 4, 5});
        qx_emit_copy(node->program, &part, &results[i]);
    }
    if (cropped) {
        qx_shape shape = {4, {image[0], y.steps * y.period, x.steps * x.period, dims[0]}};
        qx_view inside = qx_dense_view(out.type, &shape, woven.place);
        inside = qx_view_slice(qx_view_slice(inside, 1, y.skip, out.shape.dims[1], 1), 2, x.skip,
                               out.shape.dims[2], 1);
        qx_emit_copy(node->program, &out, &inside);
    }
    return QX_OK;
}

static const qx_option_spec options[] = {
    QX_PADDING_OPTION, QX_STRIDE_OPTIONS, QX_ACTIVATION_OPTION, QX_ACCUMULATOR_OPTION, {0}};

const qx_op_def qx_op_transpose_conv = {
    .name = "TRANSPOSE_CONV",
    .required_inputs = 3,
    .most_inputs = 4,
    .known_inputs = 1,
    .options = options,
    .check = check,
    .lower = lower,
};
