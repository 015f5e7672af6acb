/* CUMSUM. */
#include "ops/elementwise/elementwise.h"
#include "ops/known.h"
#include "ops/routine.h"
#include "primitives/routines/sequence.h"

static qx_status check(const qx_node *node)
{
    QX_TRY(qx_expect_one_type(node, QX_NUMBERS | QX_INT8_BIT));
    QX_TRY(qx_expect_type(qx_input(node, 1), QX_INDEX_TYPES, "axis", node->why));
    return qx_input(node, 0)->type == QX_INT8 ? qx_expect_quantized_node(node, QX_INT8_BIT) : QX_OK;
}

static qx_status emit_sums(const qx_node *node, size_t axis, const qx_view *out, const qx_view *in)
{
    qx_shape around = qx_view_around(in, axis).shape;
    qx_running_sum_args args = {.length = (uint32_t)around.dims[1],
                                .cols = (uint32_t)around.dims[2],
                                .type = in->type,
                                .exclusive = (uint32_t)qx_option_size(node, "exclusive"),
                                .reverse = (uint32_t)qx_option_size(node, "reverse")};
    qx_routine routine = {QX_ROUTINE(running_sum, &args), .rows = args.length ? around.dims[0] : 0,
                          .cols = args.cols, .cycles = 2 * around.dims[1]};
    return qx_emit_routine(node, routine, QX_OPERANDS(out->place, in->place));
}

/* Quantized elements are added as int32, less their zero point, and each sum is scaled once. */
static qx_status lower(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0), out;
    size_t axis = 0;
    QX_TRY(qx_input_axis(node, 1, in.shape.rank, &axis));
    QX_TRY(qx_place_output(node, &in.shape, &out));
    if (in.type != QX_INT8)
        return emit_sums(node, axis, &out, &in);

    qx_view terms = qx_temporary_view(node->program, QX_INT32, &in.shape);
    qx_view sums = qx_temporary_view(node->program, QX_INT32, &in.shape);
    qx_map widen = {
        .kind = QX_MAP_REQUANTIZE,
        .binary = {.zero = {qx_input(node, 0)->zero_point}, .stage = qx_plain_stage(QX_INT32)}};
    qx_emit_map(node->program, widen, &terms, &in, NULL);
    QX_TRY(emit_sums(node, axis, &sums, &terms));
    return qx_emit_scaled_sums(node, &out, &sums);
}

static const qx_option_spec options[] = {
    QX_FLAG_OPTION("exclusive"), QX_FLAG_OPTION("reverse"), {0}};

const qx_op_def qx_op_cumsum = {
    .name = "CUMSUM",
    .required_inputs = 2,
    .most_inputs = 2,
    .known_inputs = 1 << 1,
    .options = options,
    .check = check,
    .lower = lower,
};
