/* Operators that put the same elements in another order: one copy from a rearranged view. */
#include "ops/movement/movement.h"

static qx_status lower_transpose(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0);
    int64_t axes[QX_MAX_RANK];
    size_t order[QX_MAX_RANK] = {0}, count = 0;
    unsigned seen = 0;
    QX_TRY(qx_input_integers(node, 1, "permutation", axes, QX_MAX_RANK, &count));
    for (size_t i = 0; i < count; i++) {
        QX_TRY(qx_resolve_axis(axes[i], in.shape.rank, &order[i], node->why));
        seen |= 1U << order[i];
    }
    if (count != in.shape.rank || seen != (1U << count) - 1)
        return QX_FAIL(node->why, QX_INVALID, "the permutation does not name each of %zu axes once",
                       in.shape.rank);
    qx_view out = qx_view_permute(&in, order);
    return qx_alias_output(node, &out.shape, qx_densify(node->program, &out));
}

static qx_status lower_reverse(const qx_node *node)
{
    qx_view view = qx_input_view(node, 0);
    int64_t axes[QX_MAX_RANK];
    size_t count = 0, axis = 0;
    unsigned seen = 0;
    QX_TRY(qx_input_integers(node, 1, "axes", axes, QX_MAX_RANK, &count));
    for (size_t i = 0; i < count; i++) {
        QX_TRY(qx_resolve_axis(axes[i], view.shape.rank, &axis, node->why));
        if (seen >> axis & 1)
            return QX_FAIL(node->why, QX_INVALID, "axis %zu is named twice", axis);
        seen |= 1U << axis;
        view = qx_view_slice(view, axis, view.shape.dims[axis] - 1, view.shape.dims[axis], -1);
    }
    return qx_alias_output(node, &view.shape, qx_densify(node->program, &view));
}

/* A dense view's elements, taken as six axes of these sizes and put densely in that order. */
static qx_operand shuffle(const qx_node *node, const qx_view *in, const size_t *sizes,
                          const size_t *order)
{
    qx_shape shape = {.rank = 6};
    memcpy(shape.dims, sizes, shape.rank * sizeof *sizes);
    qx_view view = qx_dense_view(in->type, &shape, in->place);
    view = qx_view_permute(&view, order);
    return qx_densify(node->program, &view);
}

static qx_status divide_axis(qx_shape *shape, size_t axis, size_t block, qx_message *why)
{
    if (shape->dims[axis] % block)
        return QX_FAIL(why, QX_INVALID, "axis %zu has size %zu, which is not a multiple of %zu",
                       axis, shape->dims[axis], block);
    shape->dims[axis] /= block;
    return QX_OK;
}

enum { TO_DEPTH, TO_SPACE };

static qx_status lower_depth(const qx_node *node)
{
    bool to_space = node->op->variant == TO_SPACE;
    qx_view in = qx_input_view(node, 0);
    size_t block = qx_option_size(node, "block_size"), area = qx_size_mul(block, block);
    QX_TRY(qx_expect_rank(qx_input(node, 0), 4, "input", node->why));
    qx_shape shape = in.shape;
    for (size_t axis = 1; axis < 4; axis++) {
        size_t factor = axis == 3 ? area : block;
        if ((axis == 3) == to_space)
            QX_TRY(divide_axis(&shape, axis, factor, node->why));
        else
            shape.dims[axis] = qx_size_mul(shape.dims[axis], factor);
    }
    QX_TRY(qx_shape_check(&shape, node->why));

    const size_t *deep = to_space ? in.shape.dims : shape.dims;
    size_t sizes[] = {
        deep[0], deep[1],       to_space ? deep[2] : block, to_space ? block : deep[2],
        block,   deep[3] / area};
    return qx_alias_output(node, &shape, shuffle(node, &in, sizes, (size_t[]){0, 1, 3, 2, 4, 5}));
}

/* Reads a batch shuffle's block, and the widths before and after each axis of the input. An input
 * of rank 3 is an image of width 1. */
static qx_status read_blocks(const qx_node *node, const char *name, size_t *block, size_t *widths)
{
    const qx_tensor *in = qx_input(node, 0);
    size_t axes = in->shape.rank == 3 ? 1 : 2;
    QX_TRY(qx_expect_rank(in, axes + 2, "input", node->why));
    QX_TRY(qx_input_sizes(node, 1, "block", 1, block, axes));
    return qx_input_sizes(node, 2, name, 0, widths + 2, 2 * axes);
}

static qx_status lower_space_to_batch(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0);
    size_t block[] = {1, 1}, widths[8] = {0};
    QX_TRY(read_blocks(node, "paddings", block, widths));
    size_t last = in.shape.rank - 1;
    qx_shape padded = in.shape, shape = in.shape;
    for (size_t axis = 1; axis < last; axis++) {
        shape.dims[axis] = padded.dims[axis] =
            qx_size_add(in.shape.dims[axis], widths[2 * axis] + widths[2 * axis + 1]);
        QX_TRY(divide_axis(&shape, axis, block[axis - 1], node->why));
        shape.dims[0] = qx_size_mul(shape.dims[0], block[axis - 1]);
    }
    QX_TRY(qx_shape_check(&shape, node->why));
    QX_TRY(qx_shape_check(&padded, node->why));

    qx_view whole = in;
    if (!qx_shape_equal(&padded, &in.shape)) {
        whole = qx_temporary_view(node->program, in.type, &padded);
        qx_emit_padded(node, whole, &in, widths, NULL);
    }
    size_t sizes[] = {padded.dims[0], shape.dims[1],   block[0], last == 3 ? shape.dims[2] : 1,
                      block[1],       shape.dims[last]};
    return qx_alias_output(node, &shape,
                           shuffle(node, &whole, sizes, (size_t[]){2, 4, 0, 1, 3, 5}));
}

static qx_status lower_batch_to_space(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0);
    size_t block[] = {1, 1}, crops[8] = {0};
    QX_TRY(read_blocks(node, "crops", block, crops));
    size_t last = in.shape.rank - 1;
    qx_shape shape = in.shape;
    QX_TRY(divide_axis(&shape, 0, qx_size_mul(block[0], block[1]), node->why));
    for (size_t axis = 1; axis < last; axis++)
        shape.dims[axis] = qx_size_mul(shape.dims[axis], block[axis - 1]);
    QX_TRY(qx_shape_check(&shape, node->why));

    size_t sizes[] = {block[0],
                      block[1],
                      shape.dims[0],
                      in.shape.dims[1],
                      last == 3 ? in.shape.dims[2] : 1,
                      shape.dims[last]};
    qx_view out =
        qx_dense_view(in.type, &shape, shuffle(node, &in, sizes, (size_t[]){2, 3, 0, 4, 1, 5}));
    for (size_t axis = 1; axis < last; axis++) {
        size_t cropped = crops[2 * axis] + crops[2 * axis + 1];
        if (cropped > shape.dims[axis])
            return QX_FAIL(node->why, QX_INVALID, "axis %zu, of size %zu, is cropped by %zu", axis,
                           shape.dims[axis], cropped);
        out = qx_view_slice(out, axis, crops[2 * axis], shape.dims[axis] - cropped, 1);
    }
    return qx_alias_output(node, &out.shape, qx_densify(node->program, &out));
}

static const qx_option_spec depth_options[] = {QX_SIZE_OPTION("block_size"), {0}};

const qx_op_def qx_op_transpose = {
    .name = "TRANSPOSE",
    .required_inputs = 2,
    .most_inputs = 2,
    .known_inputs = 1 << 1,
    .check = qx_check_movement,
    .lower = lower_transpose,
};

const qx_op_def qx_op_reverse_v2 = {
    .name = "REVERSE_V2",
    .required_inputs = 2,
    .most_inputs = 2,
    .known_inputs = 1 << 1,
    .check = qx_check_movement,
    .lower = lower_reverse,
};

const qx_op_def qx_op_depth_to_space = {
    .name = "DEPTH_TO_SPACE",
    .required_inputs = 1,
    .most_inputs = 1,
    .variant = TO_SPACE,
    .options = depth_options,
    .check = qx_check_movement,
    .lower = lower_depth,
};

const qx_op_def qx_op_space_to_depth = {
    .name = "SPACE_TO_DEPTH",
    .required_inputs = 1,
    .most_inputs = 1,
    .variant = TO_DEPTH,
    .options = depth_options,
    .check = qx_check_movement,
    .lower = lower_depth,
};

const qx_op_def qx_op_space_to_batch_nd = {
    .name = "SPACE_TO_BATCH_ND",
    .required_inputs = 3,
    .most_inputs = 3,
    .known_inputs = 1 << 1 | 1 << 2,
    .check = qx_check_padded,
    .lower = lower_space_to_batch,
};

const qx_op_def qx_op_batch_to_space_nd = {
    .name = "BATCH_TO_SPACE_ND",
    .required_inputs = 3,
    .most_inputs = 3,
    .known_inputs = 1 << 1 | 1 << 2,
    .check = qx_check_movement,
    .lower = lower_batch_to_space,
};
