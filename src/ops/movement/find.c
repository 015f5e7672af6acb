/* WHERE and UNIQUE, which give lists whose length a run decides. */
#include "ops/elementwise/function.h"
#include "ops/movement/gather.h"
#include "ops/quantization.h"
#include "ops/routine.h"
#include "primitives/routines/lists.h"

enum { PLAIN_TYPES = QX_8_OR_16_BIT | QX_NUMBERS };

static qx_status check_where(const qx_node *node)
{
    QX_TRY(qx_expect_type(qx_input(node, 0), PLAIN_TYPES | QX_BOOL_BIT | QX_TYPE_BIT(QX_UINT32),
                          "input", node->why));
    return qx_expect_type(qx_output(node), QX_TYPE_BIT(QX_INT64), "output", node->why);
}

static qx_status lower_where(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0), flags = in;
    if (in.type != QX_BOOL) {
        flags = qx_temporary_view(node->program, QX_BOOL, &in.shape);
        QX_TRY(qx_emit_function(node, qx_function_of(QX_FN_CAST), &flags, &in, NULL));
    }
    qx_shape shape = {.rank = 2, .dims = {qx_shape_elements(&in.shape), in.shape.rank}};
    QX_TRY(qx_check_size(QX_INT64, &shape, node->why));
    size_t bytes = qx_shape_elements(&shape) * sizeof(int64_t);
    qx_operand list = qx_program_temporary(node->program, bytes + sizeof(int64_t));
    qx_find_true_args args = {.count = (uint32_t)shape.dims[0], .rank = (uint32_t)in.shape.rank};
    for (size_t axis = 0; axis < in.shape.rank; axis++)
        args.dims[axis] = (uint32_t)in.shape.dims[axis];
    qx_routine routine = {QX_ROUTINE(find_true, &args), .rows = 1, .cols = 1,
                          .cycles = 2 * shape.dims[0]};
    QX_TRY(qx_emit_routine(node, routine, QX_OPERANDS(list, flags.place)));
    QX_TRY(qx_alias_output(node, &shape, list));
    qx_output_value(node)->length = (qx_operand){.buffer = list.buffer, .offset = bytes};
    return QX_OK;
}

static qx_status check_unique(const qx_node *node)
{
    QX_TRY(qx_expect_one_type(node, PLAIN_TYPES));
    QX_TRY(qx_expect_not_rescaled(node, qx_input(node, 0), qx_output(node)));
    return qx_expect_type(qx_output_at(node, 1), QX_INDEX_TYPES, "the second output", node->why);
}

static qx_status lower_unique(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0), out;
    QX_TRY(qx_expect_rank(qx_input(node, 0), 1, "input", node->why));
    size_t count = in.shape.dims[0], slots = 2;
    while (slots / 2 < count && slots <= INT32_MAX)
        slots *= 2;
    size_t word_count = qx_size_add(2 * count + 1, slots);
    qx_operand words =
        qx_program_temporary(node->program, qx_size_mul(word_count, sizeof(int32_t)));
    qx_find_unique_args args = {
        .count = (uint32_t)count, .type = in.type, .slots = (uint32_t)slots};
    qx_routine routine = {QX_ROUTINE(find_unique, &args), .rows = 1, .cols = 1,
                          .cycles = 16 * count};
    QX_TRY(qx_emit_routine(node, routine, QX_OPERANDS(words, in.place)));

    qx_node second = qx_node_at_output(node, 1);
    qx_view numbers = qx_dense_view(QX_INT32, &in.shape, words), firsts = numbers;
    QX_TRY(qx_place_output(&second, &in.shape, &out));
    QX_TRY(qx_emit_function(node, qx_function_of(QX_FN_CAST), &out, &numbers, NULL));

    firsts.place.offset = count * sizeof(int32_t);
    qx_gather gather = qx_gather_along(&in, 0, &firsts);
    qx_operand values;
    QX_TRY(qx_emit_gather(node, &gather, &values));
    QX_TRY(qx_alias_output(node, &in.shape, values));
    qx_output_value(node)->length =
        (qx_operand){.buffer = words.buffer, .offset = 2 * count * sizeof(int32_t)};
    return QX_OK;
}

const qx_op_def qx_op_where = {
    .name = "WHERE",
    .required_inputs = 1,
    .most_inputs = 1,
    .check = check_where,
    .lower = lower_where,
};

const qx_op_def qx_op_unique = {
    .name = "UNIQUE",
    .required_inputs = 1,
    .most_inputs = 1,
    .outputs = 2,
    .check = check_unique,
    .lower = lower_unique,
};
