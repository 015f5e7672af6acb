/* MATRIX_DIAG and MATRIX_SET_DIAG. */
#include "ops/movement/movement.h"

/* The diagonals of the matrices on the last two axes. */
static qx_view diagonals_of(qx_view matrices)
{
    size_t last = --matrices.shape.rank;
    matrices.shape.dims[last - 1] =
        qx_min(matrices.shape.dims[last - 1], matrices.shape.dims[last]);
    matrices.strides[last - 1] += matrices.strides[last];
    return matrices;
}

static qx_status lower_diag(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0), out;
    qx_shape shape = in.shape;
    size_t last = 0;
    QX_TRY(qx_resolve_axis(-1, shape.rank, &last, node->why));
    QX_TRY(qx_insert_axis(&shape, shape.rank, shape.dims[last], node->why));
    QX_TRY(qx_place_output(node, &shape, &out));
    qx_view diagonals = diagonals_of(out);
    qx_emit_fill(node->program, &out, 0);
    qx_emit_copy(node->program, &diagonals, &in);
    return QX_OK;
}

static qx_status check_set_diag(const qx_node *node)
{
    QX_TRY(qx_check_moved(node, 0));
    return qx_check_moved(node, 1);
}

static qx_status lower_set_diag(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0), given = qx_input_view(node, 1), out;
    if (in.shape.rank < 2)
        return QX_FAIL(node->why, QX_INVALID, "input has shape %s, expected rank 2 or more",
                       qx_shape_text(&in.shape).text);
    QX_TRY(qx_place_output(node, &in.shape, &out));
    qx_view diagonals = diagonals_of(out);
    QX_TRY(qx_expect_dims(qx_input(node, 1), &diagonals.shape, "the diagonal", node->why));
    qx_emit_copy(node->program, &out, &in);
    qx_emit_copy(node->program, &diagonals, &given);
    return QX_OK;
}

const qx_op_def qx_op_matrix_diag = {
    .name = "MATRIX_DIAG",
    .required_inputs = 1,
    .most_inputs = 1,
    .check = qx_check_movement,
    .lower = lower_diag,
};

const qx_op_def qx_op_matrix_set_diag = {
    .name = "MATRIX_SET_DIAG",
    .required_inputs = 2,
    .most_inputs = 2,
    .check = check_set_diag,
    .lower = lower_set_diag,
};
