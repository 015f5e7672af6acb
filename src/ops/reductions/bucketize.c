/* BUCKETIZE: how many of some rising boundaries each element has reached. */
#include "ops/constant.h"
#include "ops/elementwise/function.h"
#include "ops/routine.h"
#include "primitives/routines/ranking.h"

static qx_status check(const qx_node *node)
{
    const qx_node_def *def = node->def;
    for (size_t i = 1; i < def->option_count; i++)
        if (def->options[i].value < def->options[i - 1].value)
            return QX_FAIL(node->why, QX_INVALID, "boundary %zu is below the one before", i);
    QX_TRY(qx_expect_type(qx_input(node, 0), QX_NUMBERS, "input", node->why));
    return qx_expect_type(qx_output(node), QX_INT32_BIT, "output", node->why);
}

/* Like the reference, this compares integers as float32. */
static qx_status lower(const qx_node *node)
{
    qx_view given = qx_input_view(node, 0), in = given, out;
    if (in.type != QX_FLOAT32) {
        in = qx_temporary_view(node->program, QX_FLOAT32, &in.shape);
        QX_TRY(qx_emit_function(node, qx_function_of(QX_FN_CAST), &in, &given, NULL));
    }
    qx_bucketize_args args = {.count = (uint32_t)node->def->option_count};
    qx_operand table;
    float *boundaries = qx_new_table(node->program, args.count, sizeof *boundaries, &table);
    for (size_t i = 0; boundaries && i < args.count; i++)
        boundaries[i] = (float)node->def->options[i].value;
    QX_TRY(qx_place_output(node, &in.shape, &out));
    qx_routine routine = {QX_ROUTINE(bucketize, &args), .rows = 1,
                          .cols = qx_shape_elements(&in.shape), .cycles = 16};
    return qx_emit_routine(node, routine,
                           QX_OPERANDS(out.place, in.place, args.count ? table : (qx_operand){0}));
}

static const qx_option_spec options[] = {QX_FLOAT_OPTION(-INFINITY, INFINITY, "boundaries"), {0}};

const qx_op_def qx_op_bucketize = {
    .name = "BUCKETIZE",
    .required_inputs = 1,
    .most_inputs = 1,
    .options = options,
    .check = check,
    .lower = lower,
};
