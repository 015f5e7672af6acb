/* SPLIT, SPLIT_V and UNPACK: each output is a slice of the input, in place if that is dense. */
#include "ops/movement/movement.h"

/* Output i takes sizes[i] indices of the axis, or an equal share if `sizes` is NULL. */
static qx_status split(const qx_node *node, const qx_view *in, size_t axis, const int64_t *sizes,
                       bool drops_axis)
{
    size_t outputs = node->def->output_count;
    qx_shape shape = qx_without_axis(&in->shape, axis);
    for (size_t i = 0, start = 0; i < outputs; i++) {
        size_t count = sizes ? (size_t)sizes[i] : in->shape.dims[axis] / outputs;
        qx_view slice = qx_view_slice(*in, axis, start, count, 1);
        qx_node piece = qx_node_at_output(node, i);
        QX_TRY(qx_alias_output(&piece, drops_axis ? &shape : &slice.shape,
                               qx_densify(node->program, &slice)));
        start += count;
    }
    return QX_OK;
}

static qx_status check_split(const qx_node *node)
{
    return qx_check_moved(node, 1);
}

static qx_status lower_split(const qx_node *node)
{
    qx_view in = qx_input_view(node, 1);
    size_t axis = 0;
    QX_TRY(qx_input_axis(node, 0, in.shape.rank, &axis));
    if (in.shape.dims[axis] % node->def->output_count)
        return QX_FAIL(node->why, QX_INVALID, "axis %zu, of size %zu, has no %zu equal parts", axis,
                       in.shape.dims[axis], node->def->output_count);
    return split(node, &in, axis, NULL, false);
}

static qx_status lower_split_v(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0);
    size_t axis = 0, outputs = node->def->output_count;
    QX_TRY(qx_input_axis(node, 2, in.shape.rank, &axis));
    int64_t *sizes = qx_program_alloc(node->program, outputs, sizeof *sizes), *open = NULL;
    if (!sizes)
        return QX_FAIL_MEMORY(node->why);
    QX_TRY(qx_input_list(node, 1, "sizes", sizes, outputs));
    int64_t left = (int64_t)in.shape.dims[axis];
    for (size_t i = 0; i < outputs && left >= 0; i++) {
        if (sizes[i] == -1 && !open)
            open = &sizes[i];
        else
            left = sizes[i] < 0 ? -1 : left - sizes[i];
    }
    if (open ? left < 0 : left != 0)
        return QX_FAIL(node->why, QX_INVALID, "the sizes do not add up to %zu, that of axis %zu",
                       in.shape.dims[axis], axis);
    if (open)
        *open = left;
    return split(node, &in, axis, sizes, false);
}

static qx_status lower_unpack(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0);
    size_t axis = 0;
    QX_TRY(qx_option_axis(node, in.shape.rank, &axis));
    if (in.shape.dims[axis] != node->def->output_count)
        return QX_FAIL(node->why, QX_INVALID, "axis %zu has size %zu, but there are %zu outputs",
                       axis, in.shape.dims[axis], node->def->output_count);
    return split(node, &in, axis, NULL, true);
}

static const qx_option_spec unpack_options[] = {QX_INT_OPTION("axis"), {0}};

const qx_op_def qx_op_split = {
    .name = "SPLIT",
    .required_inputs = 2,
    .most_inputs = 2,
    .outputs = QX_ANY_OUTPUTS,
    .known_inputs = 1 << 0,
    .check = check_split,
    .lower = lower_split,
};

const qx_op_def qx_op_split_v = {
    .name = "SPLIT_V",
    .required_inputs = 3,
    .most_inputs = 3,
    .outputs = QX_ANY_OUTPUTS,
    .known_inputs = 1 << 1 | 1 << 2,
    .check = qx_check_movement,
    .lower = lower_split_v,
};

const qx_op_def qx_op_unpack = {
    .name = "UNPACK",
    .required_inputs = 1,
    .most_inputs = 1,
    .outputs = QX_ANY_OUTPUTS,
    .options = unpack_options,
    .check = qx_check_movement,
    .lower = lower_unpack,
};
