/* ARG_MAX, ARG_MIN and TOPK_V2. They compare stored values. */
#include "ops/known.h"
#include "ops/routine.h"
#include "primitives/routines/ranking.h"

#define SHORT_INDEX_TYPES (QX_INT16_BIT | QX_INT32_BIT)

enum { GREATEST, LEAST };

static qx_status check_extreme(const qx_node *node)
{
    unsigned types = QX_8_BIT | QX_INT32_BIT | QX_FLOAT32_BIT | QX_BOOL_BIT;
    QX_TRY(qx_expect_type(qx_input(node, 0), types, "input", node->why));
    QX_TRY(qx_expect_type(qx_input(node, 1), QX_INDEX_TYPES, "axis", node->why));
    return qx_expect_type(qx_output(node), QX_INDEX_TYPES, "output", node->why);
}

static qx_status lower_extreme(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0), out;
    size_t axis = 0;
    QX_TRY(qx_input_axis(node, 1, in.shape.rank, &axis));
    qx_shape shape = qx_without_axis(&in.shape, axis), around = qx_view_around(&in, axis).shape;
    QX_TRY(qx_place_output(node, &shape, &out));
    size_t count = around.dims[1], results = qx_shape_elements(&shape);
    if (!count && results)
        return QX_FAIL(node->why, QX_INVALID, "axis %zu is empty", axis);
    qx_arg_extreme_args args = {.outer = (uint32_t)around.dims[0],
                                .count = (uint32_t)count,
                                .inner = (uint32_t)around.dims[2],
                                .type = in.type,
                                .out_type = out.type,
                                .least = node->op->variant == LEAST};
    qx_routine routine = {QX_ROUTINE(arg_extreme, &args), .rows = 1, .cols = results,
                          .cycles = count};
    return qx_emit_routine(node, routine, QX_OPERANDS(out.place, in.place));
}

static qx_status check_top(const qx_node *node)
{
    QX_TRY(qx_expect_type(qx_input(node, 0), QX_8_OR_16_BIT | QX_NUMBERS, "input", node->why));
    QX_TRY(qx_expect_type(qx_input(node, 1), SHORT_INDEX_TYPES, "k", node->why));
    QX_TRY(
        qx_expect_type(qx_output(node), QX_TYPE_BIT(qx_input(node, 0)->type), "values", node->why));
    return qx_expect_type(qx_output_at(node, 1), SHORT_INDEX_TYPES, "indices", node->why);
}

static qx_status lower_top(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0);
    int64_t k = 0;
    size_t last = 0;
    QX_TRY(qx_input_list(node, 1, "k", &k, 1));
    QX_TRY(qx_resolve_axis(-1, in.shape.rank, &last, node->why));
    qx_shape shape = in.shape;
    size_t count = shape.dims[last], rows = k ? qx_shape_elements(&shape) / qx_max(1, count) : 0;
    if (k < 0 || (uint64_t)k > count)
        return QX_FAIL(node->why, QX_INVALID, "k is %lld, expected 0 to %zu", (long long)k, count);
    if (qx_output_at(node, 1)->type == QX_INT16 && count > INT16_MAX + 1)
        return QX_FAIL(node->why, QX_UNSUPPORTED, "rows of %zu are too long for int16 indices",
                       count);
    shape.dims[last] = (size_t)k;

    qx_top_args args = {.count = (uint32_t)count,
                        .k = (uint32_t)k,
                        .type = in.type,
                        .size = (uint32_t)qx_type_size(in.type),
                        .index_type = 0};
    qx_view positions = qx_temporary_view(node->program, QX_INT32, &shape), out;
    qx_routine sorting = {QX_ROUTINE(top_indices, &args), .rows = rows, .cols = 1,
                          .cycles = 4 * count};
    QX_TRY(qx_emit_routine(node, sorting, QX_OPERANDS(positions.place, in.place)));
    for (size_t i = 0; i < 2; i++) {
        qx_node at = qx_node_at_output(node, i);
        QX_TRY(qx_place_output(&at, &shape, &out));
        args.index_type = i ? out.type : 0;
        qx_routine copying = {QX_ROUTINE(top_results, &args), .rows = rows, .cols = args.k};
        QX_TRY(qx_emit_routine(node, copying, QX_OPERANDS(out.place, in.place, positions.place)));
    }
    return QX_OK;
}

const qx_op_def qx_op_arg_max = {
    .name = "ARG_MAX",
    .required_inputs = 2,
    .most_inputs = 2,
    .known_inputs = 1 << 1,
    .variant = GREATEST,
    .check = check_extreme,
    .lower = lower_extreme,
};

const qx_op_def qx_op_arg_min = {
    .name = "ARG_MIN",
    .required_inputs = 2,
    .most_inputs = 2,
    .known_inputs = 1 << 1,
    .variant = LEAST,
    .check = check_extreme,
    .lower = lower_extreme,
};

const qx_op_def qx_op_topk_v2 = {
    .name = "TOPK_V2",
    .required_inputs = 2,
    .most_inputs = 2,
    .outputs = 2,
    .known_inputs = 1 << 1,
    .check = check_top,
    .lower = lower_top,
};
