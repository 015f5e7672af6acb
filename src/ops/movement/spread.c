/* STABLEHLO_PAD and DILATE. */
#include "ops/movement/spread.h"

/* How many elements a margin crops. */
static int64_t cropped(int64_t margin, int64_t step)
{
    return margin < 0 ? (step - 1 - margin) / step : 0;
}

qx_status qx_emit_spread(const qx_node *node, const qx_spreading *axes, const qx_view *value,
                         qx_view *spread)
{
    qx_view in = qx_input_view(node, 0);
    qx_shape shape = in.shape;
    for (size_t axis = 0; axis < shape.rank; axis++) {
        int64_t count = (int64_t)shape.dims[axis];
        int64_t size =
            axes[axis].before + (count ? (count - 1) * axes[axis].step + 1 : 0) + axes[axis].after;
        if (size < 0 || size > INT32_MAX)
            return QX_FAIL(node->why, QX_INVALID, "padding gives axis %zu a size of %lld", axis,
                           (long long)size);
        shape.dims[axis] = (size_t)size;
    }
    QX_TRY(qx_check_size(in.type, &shape, node->why));
    qx_view inside = *spread = qx_temporary_view(node->program, in.type, &shape);
    qx_emit_copy(node->program, spread, value);
    for (size_t axis = 0; axis < shape.rank; axis++) {
        int64_t step = axes[axis].step, first = cropped(axes[axis].before, step);
        int64_t count = (int64_t)in.shape.dims[axis] - first - cropped(axes[axis].after, step);
        if (count <= 0)
            return QX_OK;
        in = qx_view_slice(in, axis, (size_t)first, (size_t)count, 1);
        inside = qx_view_slice(inside, axis, (size_t)(axes[axis].before + first * step),
                               (size_t)count, (ptrdiff_t)step);
    }
    qx_emit_copy(node->program, &inside, &in);
    return QX_OK;
}

/* Both operators have the value as their last input. */
static qx_status check(const qx_node *node)
{
    QX_TRY(qx_check_movement(node));
    return qx_expect_type(qx_input(node, node->def->input_count - 1),
                          QX_TYPE_BIT(qx_output(node)->type), "value", node->why);
}

static qx_status spread_output(const qx_node *node, const qx_spreading *axes)
{
    qx_view value, out;
    QX_TRY(qx_input_scalar(node, node->def->input_count - 1, "value", &value));
    QX_TRY(qx_emit_spread(node, axes, &value, &out));
    return qx_alias_output(node, &out.shape, out.place);
}

static qx_status lower_pad(const qx_node *node)
{
    size_t rank = qx_input(node, 0)->shape.rank;
    qx_integers low, high, interior;
    QX_TRY(qx_option_list_of(node, "edge_padding_low", rank, INT32_MIN, &low));
    QX_TRY(qx_option_list_of(node, "edge_padding_high", rank, INT32_MIN, &high));
    QX_TRY(qx_option_list_of(node, "interior_padding", rank, 0, &interior));
    qx_spreading axes[QX_MAX_RANK] = {0};
    for (size_t i = 0; i < rank; i++)
        axes[i] =
            (qx_spreading){.before = low.at[i], .step = interior.at[i] + 1, .after = high.at[i]};
    return spread_output(node, axes);
}

static qx_status lower_dilate(const qx_node *node)
{
    size_t rank = qx_input(node, 0)->shape.rank, steps[QX_MAX_RANK];
    QX_TRY(qx_input_sizes(node, 1, "dilations", 1, steps, rank));
    qx_spreading axes[QX_MAX_RANK] = {0};
    for (size_t i = 0; i < rank; i++)
        axes[i].step = (int64_t)steps[i];
    return spread_output(node, axes);
}

static const qx_option_spec pad_options[] = {QX_INT_OPTION("edge_padding_low"),
                                             QX_INT_OPTION("edge_padding_high"),
                                             QX_INT_OPTION("interior_padding"),
                                             {0}};

const qx_op_def qx_op_stablehlo_pad = {
    .name = "STABLEHLO_PAD",
    .required_inputs = 2,
    .most_inputs = 2,
    .options = pad_options,
    .check = check,
    .lower = lower_pad,
};

const qx_op_def qx_op_dilate = {
    .name = "DILATE",
    .required_inputs = 3,
    .most_inputs = 3,
    .known_inputs = 1 << 1,
    .check = check,
    .lower = lower_dilate,
};
