/* Operators that give a buffer another shape, or whose result is known once the shapes are. None
 * adds a step. */
#include "ops/constant.h"
#include "ops/movement/movement.h"

/* As in the reference, a shape input that is not a vector gives way to the option. */
static qx_status requested_shape(const qx_node *node, int64_t *sizes, size_t *rank)
{
    if (qx_input(node, 1) && qx_input(node, 1)->shape.rank == 1)
        return qx_input_integers(node, 1, "shape", sizes, QX_MAX_RANK, rank);
    *rank = node->def->option_count;
    if (*rank > QX_MAX_RANK)
        return QX_FAIL(node->why, QX_UNSUPPORTED, "new_shape has more than %d axes", QX_MAX_RANK);
    for (size_t i = 0; i < *rank; i++)
        sizes[i] = (int64_t)node->def->options[i].value;
    return QX_OK;
}

static qx_status lower_reshape(const qx_node *node)
{
    const qx_value *in = qx_input_value(node, 0);
    int64_t sizes[QX_MAX_RANK];
    qx_shape shape = {0};
    QX_TRY(requested_shape(node, sizes, &shape.rank));
    size_t *open = NULL, wanted = 1, held = 1; /* the products of the sizes that are not 0 */
    for (size_t i = 0; i < shape.rank; i++) {
        if (sizes[i] == -1 && !open)
            open = &shape.dims[i];
        else if (sizes[i] < 0 || sizes[i] > INT32_MAX)
            return QX_FAIL(node->why, QX_INVALID, "axis %zu of the new shape is %lld", i,
                           (long long)sizes[i]);
        shape.dims[i] = sizes[i] < 0 ? 1 : (size_t)sizes[i];
        wanted = qx_size_mul(wanted, qx_max(1, shape.dims[i]));
    }
    for (size_t i = 0; i < in->tensor.shape.rank; i++)
        held *= qx_max(1, in->tensor.shape.dims[i]);
    size_t elements = qx_shape_elements(&in->tensor.shape);
    if (open)
        *open = !elements && qx_shape_elements(&shape) ? 0 : held / wanted;
    if (qx_shape_elements(&shape) != elements)
        return QX_FAIL(node->why, QX_INVALID, "cannot reshape %s to %s",
                       qx_shape_text(&in->tensor.shape).text, qx_shape_text(&shape).text);
    return qx_alias_output(node, &shape, in->place);
}

static qx_status lower_squeeze(const qx_node *node)
{
    const qx_value *in = qx_input_value(node, 0);
    const qx_shape *from = &in->tensor.shape;
    unsigned dropped = node->def->option_count ? 0 : ~0U;
    for (size_t i = 0, axis = 0; i < node->def->option_count; i++) {
        QX_TRY(qx_resolve_axis((int64_t)node->def->options[i].value, from->rank, &axis, node->why));
        if (from->dims[axis] != 1)
            return QX_FAIL(node->why, QX_INVALID, "axis %zu has size %zu, expected 1", axis,
                           from->dims[axis]);
        dropped |= 1U << axis;
    }
    qx_shape shape = {0};
    for (size_t i = 0; i < from->rank; i++)
        if (from->dims[i] != 1 || !(dropped >> i & 1))
            shape.dims[shape.rank++] = from->dims[i];
    return qx_alias_output(node, &shape, in->place);
}

static qx_status lower_expand_dims(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0);
    size_t axis = 0;
    QX_TRY(qx_input_axis(node, 1, in.shape.rank + 1, &axis));
    QX_TRY(qx_insert_axis(&in.shape, axis, 1, node->why));
    return qx_alias_output(node, &in.shape, in.place);
}

static qx_status check_densify(const qx_node *node)
{
    const qx_tensor *in = qx_input(node, 0);
    return qx_type_in(in->type, QX_PACKED_TYPES) ? qx_expect_one_type(node, QX_PACKED_TYPES)
                                                 : qx_check_movement(node);
}

/* A graph's constants are dense, since the importer expands sparse ones. */
static qx_status lower_densify(const qx_node *node)
{
    const qx_value *in = qx_input_value(node, 0);
    return qx_alias_output(node, &in->tensor.shape, in->place);
}

static qx_status check_shape(const qx_node *node)
{
    return qx_expect_type(qx_output(node), QX_INDEX_TYPES, "output", node->why);
}

/* Makes the output, which has this shape, a constant list of sizes. */
static qx_status give_sizes(const qx_node *node, const qx_shape *shape, const size_t *sizes)
{
    int64_t wide[QX_MAX_RANK];
    int32_t narrow[QX_MAX_RANK];
    size_t count = qx_shape_elements(shape);
    for (size_t i = 0; i < count; i++)
        wide[i] = narrow[i] = (int32_t)sizes[i];
    qx_type type = qx_output(node)->type;
    const void *list = type == QX_INT64 ? (void *)wide : narrow;
    return qx_alias_output(node, shape,
                           qx_program_constant(node->program, list, count * qx_type_size(type)));
}

static qx_status lower_shape(const qx_node *node)
{
    const qx_shape *shape = &qx_input(node, 0)->shape;
    return give_sizes(node, &(qx_shape){1, {shape->rank}}, shape->dims);
}

static qx_status lower_rank(const qx_node *node)
{
    return give_sizes(node, &(qx_shape){0}, &qx_input(node, 0)->shape.rank);
}

static qx_status lower_broadcast_args(const qx_node *node)
{
    qx_shape a, b, both;
    QX_TRY(qx_input_shape(node, 0, "the first shape", &a));
    QX_TRY(qx_input_shape(node, 1, "the second shape", &b));
    QX_TRY(qx_broadcast_shape(&a, &b, &both, node->why));
    return give_sizes(node, &(qx_shape){1, {both.rank}}, both.dims);
}

static qx_status check_range(const qx_node *node)
{
    const qx_tensor *out = qx_output(node);
    QX_TRY(qx_expect_type(out, QX_NUMBERS, "output", node->why));
    for (size_t i = 0; i < 3; i++)
        QX_TRY(qx_expect_type(qx_input(node, i), QX_TYPE_BIT(out->type), "an input", node->why));
    return QX_OK;
}

static qx_status lower_range(const qx_node *node)
{
    static const char *const names[] = {"start", "limit", "delta"};
    qx_type type = qx_output(node)->type;
    int64_t integers[3];
    float floats[3] = {0};
    for (size_t i = 0; i < 3; i++) {
        QX_TRY(qx_input_list(node, i, names[i], &integers[i], 1));
        if (type == QX_FLOAT32)
            memcpy(&floats[i], qx_input_data(node, i), sizeof *floats);
    }

    uint64_t next = (uint64_t)integers[0], step = (uint64_t)integers[2];
    double count = -1;
    if (type == QX_FLOAT32) {
        float steps = floats[2] != 0 ? (floats[1] - floats[0]) / floats[2] : -1;
        count = steps >= 0 ? ceilf(steps) : -1;
    } else if (integers[2] > 0 ? integers[0] <= integers[1]
                               : integers[2] && integers[0] >= integers[1]) {
        uint64_t sign = integers[2] > 0 ? 1 : UINT64_MAX,
                 span = ((uint64_t)integers[1] - next) * sign;
        uint64_t steps = span ? (span - 1) / (step * sign) + 1 : 0;
        count = (double)steps;
    }
    if (count < 0 || count > INT32_MAX)
        return QX_FAIL(node->why, QX_INVALID,
                       "delta does not lead from start to limit in fewer than 2^31 steps");

    qx_shape shape = {1, {(size_t)count}};
    qx_operand list;
    void *values = qx_new_table(node->program, shape.dims[0], qx_type_size(type), &list);
    for (size_t i = 0; values && i < shape.dims[0]; i++, next += step, floats[0] += floats[2]) {
        if (type == QX_FLOAT32)
            ((float *)values)[i] = floats[0];
        else if (type == QX_INT32)
            ((uint32_t *)values)[i] = (uint32_t)next;
        else
            ((uint64_t *)values)[i] = next;
    }
    return qx_alias_output(node, &shape, list);
}

static const qx_option_spec reshape_options[] = {QX_INT_OPTION("new_shape"), {0}};
static const qx_option_spec squeeze_options[] = {QX_INT_OPTION("axes"), {0}};

const qx_op_def qx_op_reshape = {
    .name = "RESHAPE",
    .required_inputs = 1,
    .most_inputs = 2,
    .known_inputs = 1 << 1,
    .options = reshape_options,
    .check = qx_check_movement,
    .lower = lower_reshape,
};

const qx_op_def qx_op_squeeze = {
    .name = "SQUEEZE",
    .required_inputs = 1,
    .most_inputs = 1,
    .options = squeeze_options,
    .check = qx_check_movement,
    .lower = lower_squeeze,
};

const qx_op_def qx_op_expand_dims = {
    .name = "EXPAND_DIMS",
    .required_inputs = 2,
    .most_inputs = 2,
    .known_inputs = 1 << 1,
    .check = qx_check_movement,
    .lower = lower_expand_dims,
};

const qx_op_def qx_op_shape = {
    .name = "SHAPE",
    .required_inputs = 1,
    .most_inputs = 1,
    .reads_only_shapes = true,
    .check = check_shape,
    .lower = lower_shape,
};

const qx_op_def qx_op_rank = {
    .name = "RANK",
    .required_inputs = 1,
    .most_inputs = 1,
    .reads_only_shapes = true,
    .check = check_shape,
    .lower = lower_rank,
};

const qx_op_def qx_op_broadcast_args = {
    .name = "BROADCAST_ARGS",
    .required_inputs = 2,
    .most_inputs = 2,
    .known_inputs = 1 << 0 | 1 << 1,
    .check = qx_check_movement,
    .lower = lower_broadcast_args,
};

const qx_op_def qx_op_range = {
    .name = "RANGE",
    .required_inputs = 3,
    .most_inputs = 3,
    .known_inputs = 1 << 0 | 1 << 1 | 1 << 2,
    .check = check_range,
    .lower = lower_range,
};

const qx_op_def qx_op_densify = {
    .name = "DENSIFY",
    .required_inputs = 1,
    .most_inputs = 1,
    .check = check_densify,
    .lower = lower_densify,
};
