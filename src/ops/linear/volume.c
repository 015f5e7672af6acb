/* CONV_3D and CONV_3D_TRANSPOSE, which the references have only in float32. */
#include "ops/linear/linear.h"
#include "ops/window.h"

static qx_status check_volume(const qx_node *node, size_t in, size_t bias)
{
    QX_TRY(qx_expect_type(qx_input(node, in), QX_FLOAT32_BIT, "input", node->why));
    QX_TRY(qx_expect_type(qx_input(node, 1), QX_FLOAT32_BIT, "weights", node->why));
    return qx_check_linear(node, in, bias, (qx_linear_extras){0});
}

/* The last two axes of the weights are the output's channels and the input's, in some order. */
static qx_status start_volume(const qx_node *node, size_t in, size_t bias, size_t channel_axis,
                              qx_linear *linear)
{
    const qx_tensor *image = qx_input(node, in), *weights = qx_input(node, 1);
    QX_TRY(qx_expect_rank(image, 5, "input", node->why));
    QX_TRY(qx_expect_rank(weights, 5, "weights", node->why));
    size_t depth = weights->shape.dims[3 + 4 - channel_axis];
    if (!qx_shape_elements(&weights->shape) || depth != image->shape.dims[4])
        return qx_fail_weights(node, in);
    QX_TRY(qx_start_linear(node, in, bias, channel_axis, linear));
    linear->conv.batch = image->shape.dims[0];
    linear->conv.groups = 1;
    linear->conv.depth = depth;
    linear->conv.weights.channel = 1;
    linear->conv.weights.element = linear->conv.channels;
    return QX_OK;
}

static qx_status check_conv(const qx_node *node)
{
    return check_volume(node, 0, 2);
}

static qx_status lower_conv(const qx_node *node)
{
    qx_linear linear;
    QX_TRY(start_volume(node, 0, 2, 4, &linear));
    qx_axis *axes[] = {&linear.z, &linear.conv.y, &linear.conv.x};
    const qx_shape *weights = &linear.weight_tensor->shape;
    qx_shape shape = linear.in_tensor->shape;
    for (size_t i = 0; i < 3; i++) {
        QX_TRY(qx_slide_axis(node, "dhw"[i], shape.dims[i + 1], weights->dims[i], axes[i]));
        shape.dims[i + 1] = axes[i]->out;
    }
    shape.dims[4] = linear.conv.channels;
    qx_view out;
    QX_TRY(qx_place_output(node, &shape, &out));
    linear.out = out.place;
    qx_count_macs(node, &shape, qx_shape_elements(weights) / linear.conv.channels);
    return qx_emit_linear(node, &linear);
}

static qx_status check_transposed(const qx_node *node)
{
    QX_TRY(qx_expect_type(qx_input(node, 0), QX_INT32_BIT, "the output's shape", node->why));
    return check_volume(node, 2, 3);
}

/* A convolution, with the weights reversed, of the input spread out among zeros. */
static qx_status lower_transposed(const qx_node *node)
{
    qx_linear linear;
    qx_view out, in = qx_input_view(node, 2), weights = qx_input_view(node, 1);
    QX_TRY(start_volume(node, 2, 3, 3, &linear));
    QX_TRY(qx_place_transposed(node, linear.conv.channels, &out));
    qx_axis *axes[] = {&linear.z, &linear.conv.y, &linear.conv.x};
    qx_shape shape = in.shape;
    size_t strides[3];
    for (size_t i = 0; i < 3; i++) {
        qx_axis frame;
        size_t taps = weights.shape.dims[i], size = in.shape.dims[i + 1];
        QX_TRY(qx_slide_axis(node, "dhw"[i], out.shape.dims[i + 1], taps, &frame));
        if (frame.out != size || !size)
            return QX_FAIL(node->why, QX_INVALID,
                           "an output of shape %s does not fit an input of shape %s",
                           qx_shape_text(&out.shape).text, qx_shape_text(&in.shape).text);
        strides[i] = frame.stride;
        shape.dims[i + 1] = (size - 1) * frame.stride + 1;
        *axes[i] = (qx_axis){.in = shape.dims[i + 1],
                             .out = frame.in,
                             .taps = taps,
                             .stride = 1,
                             .dilation = frame.dilation,
                             .pad = (taps - 1) * frame.dilation - frame.pad};
        weights = qx_view_slice(weights, i, taps - 1, taps, -1);
    }
    QX_TRY(qx_check_size(QX_FLOAT32, &shape, node->why));
    qx_view spread = qx_temporary_view(node->program, QX_FLOAT32, &shape);
    qx_emit_fill(node->program, &spread, 0);
    for (size_t i = 0; i < 3; i++)
        spread = qx_view_slice(spread, i + 1, 0, in.shape.dims[i + 1], (ptrdiff_t)strides[i]);
    qx_emit_copy(node->program, &spread, &in);

    weights = qx_view_axis_last(&weights, 3);
    linear.weights = qx_densify(node->program, &weights);
    linear.quantized = NULL; /* those are not rearranged */
    linear.in = spread.place;
    linear.out = out.place;
    qx_count_macs(node, &in.shape, qx_shape_elements(&weights.shape) / linear.conv.depth);
    return qx_emit_linear(node, &linear);
}

static const qx_option_spec options[] = {QX_PADDING_OPTION,       QX_SIZE_OPTION("stride_d"),
                                         QX_STRIDE_OPTIONS,       QX_ACTIVATION_OPTION,
                                         QX_DILATION_OPTION("d"), QX_DILATION_OPTION("w"),
                                         QX_DILATION_OPTION("h"), {0}};

const qx_op_def qx_op_conv_3d = {
    .name = "CONV_3D",
    .required_inputs = 2,
    .most_inputs = 3,
    .options = options,
    .check = check_conv,
    .lower = lower_conv,
};

const qx_op_def qx_op_conv_3d_transpose = {
    .name = "CONV_3D_TRANSPOSE",
    .required_inputs = 3,
    .most_inputs = 4,
    .known_inputs = 1,
    .options = options,
    .check = check_transposed,
    .lower = lower_transposed,
};
