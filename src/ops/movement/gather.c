/* GATHER, GATHER_ND and ONE_HOT, whose indices may arrive in a run. */
#include "ops/movement/gather.h"

#include "ops/routine.h"
#include "primitives/routines/gather.h"

enum { LONG_RUN = 512, LONG_GRAIN = 16 };

qx_status qx_emit_gather(const qx_node *node, const qx_gather *gather, qx_operand *runs)
{
    size_t count = qx_size_mul(gather->rows, gather->count);
    qx_screen_args rule = {.period = (uint32_t)gather->depth};
    qx_gather_args args = {.count = (uint32_t)gather->count,
                           .depth = (uint32_t)gather->depth,
                           .bytes = (uint32_t)gather->bytes,
                           .row_stride = (uint32_t)gather->row_stride,
                           .rows_per_list = (uint32_t)gather->rows_per_list,
                           .index_type = gather->indices.type,
                           .by_bytes = gather->bytes >= LONG_RUN};
    for (size_t k = 0; k < gather->depth; k++) {
        if (!gather->limits[k] && gather->count)
            return QX_FAIL(node->why, QX_INVALID, "an axis that is indexed has no elements");
        rule.high[k] = (int64_t)gather->limits[k] - 1;
        args.limits[k] = (uint32_t)gather->limits[k];
        args.strides[k] = (uint32_t)gather->strides[k];
    }
    if (gather->cause)
        QX_TRY(qx_emit_screen(node, &gather->indices, rule, gather->cause));

    qx_routine routine = {QX_ROUTINE(gather, &args), .rows = gather->bytes ? gather->rows : 0,
                          .cols = gather->count, .cycles = 4 + gather->bytes / 16};
    if (args.by_bytes)
        routine = (qx_routine){QX_ROUTINE(gather, &args), .rows = count, .cols = gather->bytes,
                               .grain = LONG_GRAIN};
    *runs = qx_program_temporary(node->program, qx_size_mul(count, gather->bytes));
    return qx_emit_routine(node, routine, QX_OPERANDS(*runs, gather->data, gather->indices.place));
}

qx_gather qx_gather_along(const qx_view *data, size_t axis, const qx_view *indices)
{
    qx_shape around = qx_view_around(data, axis).shape;
    size_t bytes = around.dims[2] * qx_type_size(data->type);
    return (qx_gather){.data = data->place,
                       .indices = *indices,
                       .rows = around.dims[0],
                       .count = qx_shape_elements(&indices->shape),
                       .depth = 1,
                       .bytes = bytes,
                       .row_stride = around.dims[1] * bytes,
                       .strides = {bytes},
                       .limits = {around.dims[1]}};
}

/* Appends axes [first, end) of another shape. */
static qx_status append_axes(qx_shape *shape, const qx_shape *from, size_t first, size_t end,
                             qx_message *why)
{
    for (size_t i = first; i < end; i++)
        QX_TRY(qx_insert_axis(shape, shape->rank, from->dims[i], why));
    return QX_OK;
}

static qx_status gather_output(const qx_node *node, qx_gather *gather, const qx_shape *shape)
{
    qx_operand runs;
    gather->cause = QX_INDEX_OUT_OF_RANGE;
    QX_TRY(qx_emit_gather(node, gather, &runs));
    return qx_alias_output(node, shape, runs);
}

static qx_status check_gather_nd(const qx_node *node)
{
    QX_TRY(qx_check_movement(node));
    return qx_expect_type(qx_input(node, 1), QX_GATHER_INDEX_TYPES, "indices", node->why);
}

static qx_status check_gather(const qx_node *node)
{
    if (qx_input(node, 0)->type != QX_INT4)
        return check_gather_nd(node);
    QX_TRY(qx_expect_type(qx_output(node), QX_INT4_BIT, "output", node->why));
    return qx_expect_type(qx_input(node, 1), QX_GATHER_INDEX_TYPES, "indices", node->why);
}

static qx_status lower_gather(const qx_node *node)
{
    qx_view data = qx_input_view(node, 0), indices = qx_input_view(node, 1);
    size_t axis = 0, rank = indices.shape.rank;
    QX_TRY(qx_option_axis(node, data.shape.rank, &axis));
    int64_t given = (int64_t)qx_option_value(node, "batch_dims");
    size_t shared = (size_t)(given < 0 ? given + (int64_t)rank : given);
    if (shared > qx_min(axis, rank) ||
        memcmp(data.shape.dims, indices.shape.dims, shared * sizeof *data.shape.dims) != 0)
        return QX_FAIL(node->why, QX_INVALID,
                       "batch_dims %lld does not suit axis %zu of %s and indices %s",
                       (long long)given, axis, qx_shape_text(&data.shape).text,
                       qx_shape_text(&indices.shape).text);
    qx_shape shape = data.shape;
    shape.rank = axis;
    QX_TRY(append_axes(&shape, &indices.shape, shared, rank, node->why));
    QX_TRY(append_axes(&shape, &data.shape, axis + 1, data.shape.rank, node->why));

    const qx_quantized_weights *table = qx_dequantized_along(node, 0, 0);
    if (table && axis == 0)
        return qx_look_up_quantized(node, table, &indices, &shape);
    if (data.type == QX_INT4) { /* moves as pairs */
        data.type = QX_INT8;
        size_t inner = qx_axes_elements(&data.shape, axis + 1, data.shape.rank);
        if (inner % 2)
            return QX_FAIL(node->why, QX_UNSUPPORTED, "runs of %zu int4 are not whole bytes",
                           inner);
        data.shape.rank = axis + 2;
        data.shape.dims[axis + 1] = inner / 2;
    }
    qx_gather gather = qx_gather_along(&data, axis, &indices);
    gather.count = qx_axes_elements(&indices.shape, shared, rank);
    gather.rows_per_list = qx_axes_elements(&data.shape, shared, axis);
    return gather_output(node, &gather, &shape);
}

static qx_status lower_gather_nd(const qx_node *node)
{
    qx_view data = qx_input_view(node, 0), indices = qx_input_view(node, 1);
    qx_shape shape = indices.shape;
    if (!shape.rank || shape.dims[shape.rank - 1] > data.shape.rank)
        return QX_FAIL(node->why, QX_INVALID,
                       "indices of shape %s do not suit an input of rank %zu",
                       qx_shape_text(&shape).text, data.shape.rank);
    size_t depth = shape.dims[--shape.rank], size = qx_type_size(data.type);
    qx_gather gather = {.data = data.place,
                        .indices = indices,
                        .rows = 1,
                        .count = qx_shape_elements(&shape),
                        .depth = depth,
                        .bytes = qx_axes_elements(&data.shape, depth, data.shape.rank) * size};
    for (size_t k = 0; k < depth; k++) {
        gather.limits[k] = data.shape.dims[k];
        gather.strides[k] = (size_t)data.strides[k] * size;
    }
    QX_TRY(append_axes(&shape, &data.shape, depth, data.shape.rank, node->why));
    return gather_output(node, &gather, &shape);
}

static qx_status check_one_hot(const qx_node *node)
{
    QX_TRY(qx_check_moved(node, 2));
    QX_TRY(qx_check_moved(node, 3));
    return qx_expect_type(qx_input(node, 0), QX_INDEX_TYPES, "indices", node->why);
}

static qx_status lower_one_hot(const qx_node *node)
{
    qx_view indices = qx_input_view(node, 0), on, off, out;
    qx_shape shape = indices.shape;
    size_t depth = 0, axis = 0;
    QX_TRY(qx_input_sizes(node, 1, "depth", 0, &depth, 1));
    QX_TRY(qx_input_scalar(node, 2, "on", &on));
    QX_TRY(qx_input_scalar(node, 3, "off", &off));
    QX_TRY(qx_option_axis(node, shape.rank + 1, &axis));
    QX_TRY(qx_insert_axis(&shape, axis, depth, node->why));
    QX_TRY(qx_place_output(node, &shape, &out));
    shape = qx_view_around(&out, axis).shape;
    qx_one_hot_args args = {.depth = (uint32_t)depth,
                            .inner = (uint32_t)shape.dims[2],
                            .bytes = (uint32_t)qx_type_size(out.type),
                            .index_type = indices.type};
    qx_routine routine = {QX_ROUTINE(one_hot, &args), .rows = shape.dims[0],
                          .cols = depth * shape.dims[2], .cycles = 8};
    return qx_emit_routine(node, routine,
                           QX_OPERANDS(out.place, indices.place, on.place, off.place));
}

static const qx_option_spec gather_options[] = {
    QX_INT_OPTION("axis"), QX_INT_OPTION("batch_dims"), {0}};
static const qx_option_spec one_hot_options[] = {QX_INT_OPTION("axis"), {0}};

const qx_op_def qx_op_gather = {
    .name = "GATHER",
    .required_inputs = 2,
    .most_inputs = 2,
    .options = gather_options,
    .check = check_gather,
    .lower = lower_gather,
};

const qx_op_def qx_op_gather_nd = {
    .name = "GATHER_ND",
    .required_inputs = 2,
    .most_inputs = 2,
    .check = check_gather_nd,
    .lower = lower_gather_nd,
};

const qx_op_def qx_op_one_hot = {
    .name = "ONE_HOT",
    .required_inputs = 4,
    .most_inputs = 4,
    .known_inputs = 1 << 1,
    .options = one_hot_options,
    .check = check_one_hot,
    .lower = lower_one_hot,
};
