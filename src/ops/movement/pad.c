/* PAD, PADV2 and MIRROR_PAD. */
#include "ops/movement/movement.h"
#include "ops/quantization.h"

qx_status qx_check_padded(const qx_node *node)
{
    const qx_tensor *out = qx_output(node);
    QX_TRY(qx_check_movement(node));
    return qx_type_in(out->type, QX_8_OR_16_BIT)
               ? qx_expect_integers(out, QX_8_OR_16_BIT, "output", node->why)
               : QX_OK;
}

static qx_status check_padv2(const qx_node *node)
{
    const qx_tensor *value = qx_input(node, 2);
    QX_TRY(qx_check_padded(node));
    return value ? qx_expect_type(value, QX_TYPE_BIT(qx_output(node)->type), "value", node->why)
                 : QX_OK;
}

void qx_emit_padded(const qx_node *node, qx_view out, const qx_view *in, const size_t *widths,
                    const qx_view *value)
{
    if (value)
        qx_emit_copy(node->program, &out, value);
    else
        qx_emit_fill(node->program, &out,
                     qx_type_in(out.type, QX_8_OR_16_BIT) ? qx_output(node)->zero_point : 0);
    for (size_t axis = 0; axis < out.shape.rank; axis++)
        out = qx_view_slice(out, axis, widths[2 * axis], in->shape.dims[axis], 1);
    qx_emit_copy(node->program, &out, in);
}

/* Reads the widths before and after each axis, and adds them to `shape`. */
static qx_status read_widths(const qx_node *node, size_t *widths, qx_shape *shape)
{
    QX_TRY(qx_input_sizes(node, 1, "paddings", 0, widths, 2 * shape->rank));
    for (size_t i = 0; i < 2 * shape->rank; i++)
        shape->dims[i / 2] = qx_size_add(shape->dims[i / 2], widths[i]);
    return qx_shape_check(shape, node->why);
}

static qx_status lower_pad(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0), out, value;
    size_t widths[2 * QX_MAX_RANK] = {0};
    qx_shape shape = in.shape;
    bool has_value = qx_input(node, 2);
    QX_TRY(read_widths(node, widths, &shape));
    if (has_value)
        QX_TRY(qx_input_scalar(node, 2, "value", &value));
    QX_TRY(qx_place_output(node, &shape, &out));
    if (!has_value && out.type == QX_INT8 && qx_output(node)->zero_point > INT8_MAX) {
        value = qx_scalar_view(node->program, QX_INT8, &(int8_t){INT8_MAX}); /* the nearest to 0 */
        has_value = true;
    }
    qx_emit_padded(node, out, &in, widths, has_value ? &value : NULL);
    return QX_OK;
}

/* Pads one axis at a time, from the last, so that the later copies are of long runs. */
static qx_status lower_mirror_pad(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0);
    size_t widths[2 * QX_MAX_RANK] = {0}, edge = !qx_option_size(node, "symmetric");
    qx_shape shape = in.shape;
    QX_TRY(read_widths(node, widths, &shape));
    for (size_t axis = shape.rank; axis-- > 0;) {
        size_t size = in.shape.dims[axis], before = widths[2 * axis], after = widths[2 * axis + 1];
        if (!before && !after)
            continue;
        if (qx_max(before, after) + edge > size)
            return QX_FAIL(node->why, QX_INVALID, "axis %zu, of size %zu, cannot mirror %zu", axis,
                           size, qx_max(before, after));
        qx_view pieces[] = {qx_view_slice(in, axis, before + edge - 1, before, -1), in,
                            qx_view_slice(in, axis, size - edge - 1, after, -1)};
        in.shape.dims[axis] = shape.dims[axis];
        in = qx_temporary_view(node->program, in.type, &in.shape);
        for (size_t i = 0, start = 0; i < QX_COUNT(pieces); start += pieces[i++].shape.dims[axis]) {
            qx_view to = qx_view_slice(in, axis, start, pieces[i].shape.dims[axis], 1);
            qx_emit_copy(node->program, &to, &pieces[i]);
        }
    }
    return qx_alias_output(node, &shape, in.place);
}

static const qx_option_spec mirror_options[] = {QX_FLAG_OPTION("symmetric"), {0}};

const qx_op_def qx_op_pad = {
    .name = "PAD",
    .required_inputs = 2,
    .most_inputs = 2,
    .known_inputs = 1 << 1,
    .check = qx_check_padded,
    .lower = lower_pad,
};

const qx_op_def qx_op_padv2 = {
    .name = "PADV2",
    .required_inputs = 2,
    .most_inputs = 3,
    .known_inputs = 1 << 1,
    .check = check_padv2,
    .lower = lower_pad,
};

const qx_op_def qx_op_mirror_pad = {
    .name = "MIRROR_PAD",
    .required_inputs = 2,
    .most_inputs = 2,
    .known_inputs = 1 << 1,
    .options = mirror_options,
    .check = qx_check_movement,
    .lower = lower_mirror_pad,
};
