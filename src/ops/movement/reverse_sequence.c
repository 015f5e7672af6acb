/* REVERSE_SEQUENCE, whose lengths may arrive in a run. */
#include "ops/movement/movement.h"
#include "ops/routine.h"
#include "primitives/routines/sequence.h"

enum { COPY_GRAIN = 16 /* bytes for a device's work-item */ };

static qx_status check(const qx_node *node)
{
    QX_TRY(qx_check_movement(node));
    return qx_expect_type(qx_input(node, 1), QX_INDEX_TYPES, "lengths", node->why);
}

static qx_status lower(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0), lengths = qx_input_view(node, 1), out;
    const qx_shape *shape = &in.shape;
    size_t sequence = qx_option_size(node, "seq_dim"), batch = qx_option_size(node, "batch_dim");
    size_t end = qx_max(sequence, batch) + 1;
    if (sequence == batch || end > shape->rank)
        return QX_FAIL(node->why, QX_INVALID,
                       "seq_dim %zu and batch_dim %zu are not two axes of %s", sequence, batch,
                       qx_shape_text(shape).text);
    QX_TRY(qx_expect_dims(qx_input(node, 1), &(qx_shape){1, {shape->dims[batch]}}, "lengths",
                          node->why));
    qx_screen_args rule = {.low = INT64_MIN, .high = {(int64_t)shape->dims[sequence]}};
    QX_TRY(qx_emit_screen(node, &lengths, rule, "a length is more than the sequence has"));
    QX_TRY(qx_place_output(node, shape, &out));

    size_t bytes = qx_axes_elements(shape, end, shape->rank) * qx_type_size(in.type);
    qx_reverse_sequence_args args = {
        .bytes = (uint32_t)bytes,
        .index_type = lengths.type,
        .batch_size = (uint32_t)shape->dims[batch],
        .batch_stride = (uint32_t)qx_axes_elements(shape, batch + 1, end),
        .sequence_size = (uint32_t)shape->dims[sequence],
        .sequence_stride = (uint32_t)qx_axes_elements(shape, sequence + 1, end)};
    qx_routine routine = {QX_ROUTINE(reverse_sequence, &args),
                          .rows = qx_axes_elements(shape, 0, end), .cols = bytes,
                          .grain = COPY_GRAIN};
    return qx_emit_routine(node, routine, QX_OPERANDS(out.place, in.place, lengths.place));
}

static const qx_option_spec options[] = {QX_RANGE_OPTION(0, QX_MAX_RANK - 1, "seq_dim"),
                                         QX_RANGE_OPTION(0, QX_MAX_RANK - 1, "batch_dim"),
                                         {0}};

const qx_op_def qx_op_reverse_sequence = {
    .name = "REVERSE_SEQUENCE",
    .required_inputs = 2,
    .most_inputs = 2,
    .options = options,
    .check = check,
    .lower = lower,
};
