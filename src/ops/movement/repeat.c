/* TILE, BROADCAST_TO and FILL: copies from views that have a stride of 0. */
#include "ops/movement/movement.h"

/* Repeats one axis at a time, from the last, so that the later copies are of long runs. */
static qx_status lower_tile(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0);
    size_t times[QX_MAX_RANK] = {0}, rank = in.shape.rank;
    QX_TRY(qx_input_sizes(node, 1, "multiples", 0, times, rank));
    qx_shape shape = in.shape;
    for (size_t axis = 0; axis < rank; axis++)
        shape.dims[axis] = qx_size_mul(shape.dims[axis], times[axis]);
    QX_TRY(qx_shape_check(&shape, node->why));

    for (size_t axis = rank; qx_shape_elements(&shape) && axis-- > 0;) {
        if (times[axis] == 1)
            continue;
        qx_shape runs = {
            3, {qx_axes_elements(&in.shape, 0, axis), 1, qx_axes_elements(&in.shape, axis, rank)}};
        qx_view from = qx_dense_view(in.type, &runs, in.place);
        runs.dims[1] = times[axis];
        qx_view to = qx_temporary_view(node->program, in.type, &runs);
        qx_emit_copy(node->program, &to, &from);
        in.place = to.place;
        in.shape.dims[axis] = shape.dims[axis];
    }
    return qx_alias_output(node, &shape, in.place);
}

static qx_status lower_broadcast_to(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0), out;
    qx_shape shape, both;
    QX_TRY(qx_input_shape(node, 1, "shape", &shape));
    if (qx_broadcast_shape(&in.shape, &shape, &both, NULL) != QX_OK ||
        !qx_shape_equal(&both, &shape))
        return QX_FAIL(node->why, QX_INVALID, "cannot broadcast %s to %s",
                       qx_shape_text(&in.shape).text, qx_shape_text(&shape).text);
    if (qx_shape_elements(&shape) == qx_shape_elements(&in.shape))
        return qx_alias_output(node, &shape, in.place);
    QX_TRY(qx_place_output(node, &shape, &out));
    qx_emit_copy(node->program, &out, &in);
    return QX_OK;
}

static qx_status check_fill(const qx_node *node)
{
    return qx_check_moved(node, 1);
}

static qx_status lower_fill(const qx_node *node)
{
    qx_shape shape;
    qx_view value, out;
    QX_TRY(qx_input_shape(node, 0, "shape", &shape));
    QX_TRY(qx_input_scalar(node, 1, "value", &value));
    QX_TRY(qx_place_output(node, &shape, &out));
    qx_emit_copy(node->program, &out, &value);
    return QX_OK;
}

const qx_op_def qx_op_tile = {
    .name = "TILE",
    .required_inputs = 2,
    .most_inputs = 2,
    .known_inputs = 1 << 1,
    .check = qx_check_movement,
    .lower = lower_tile,
};

const qx_op_def qx_op_broadcast_to = {
    .name = "BROADCAST_TO",
    .required_inputs = 2,
    .most_inputs = 2,
    .known_inputs = 1 << 1,
    .check = qx_check_movement,
    .lower = lower_broadcast_to,
};

const qx_op_def qx_op_fill = {
    .name = "FILL",
    .required_inputs = 2,
    .most_inputs = 2,
    .known_inputs = 1 << 0,
    .check = check_fill,
    .lower = lower_fill,
};
