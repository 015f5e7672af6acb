/* STABLEHLO_GATHER and STABLEHLO_SCATTER, which read or write a list of windows of an operand. */
#include "primitives/routines/windows.h"

#include "ops/combiner.h"
#include "ops/movement/movement.h"
#include "ops/routine.h"

enum { OPERAND, INDICES, UPDATES };
enum { CYCLES = 24 }; /* for an element, whose place takes several divisions */

/* What the two operators call the same three lists. */
typedef struct {
    const char *window_axes; /* of the list, which run along the operand */
    const char
        *dropped_axes; /* of the operand, along which a window has one element, and no axis */
    const char *started_axes; /* of the operand, whose starts the indices give */
} option_names;

/* Reads a list of different axes, and gives a bit for each. */
static qx_status read_axes(const qx_node *node, const char *name, size_t rank, qx_integers *list,
                           unsigned *set)
{
    QX_TRY(qx_option_list(node, name, list));
    *set = 0;
    for (size_t i = 0; i < list->count; i++) {
        if ((uint64_t)list->at[i] >= rank || *set >> list->at[i] & 1)
            return QX_FAIL(node->why, QX_INVALID, "%s does not name different axes of %zu", name,
                           rank);
        *set |= 1u << list->at[i];
    }
    return QX_OK;
}

/* Gives the indices without their axis of vectors, and fills in all about the vectors. */
static qx_status read_vectors(const qx_node *node, const option_names *names, qx_view *indices,
                              qx_indexed_windows *args)
{
    size_t axis = qx_option_size(node, "index_vector_dim"), rank = indices->shape.rank, length = 1;
    if (axis > rank)
        return QX_FAIL(node->why, QX_INVALID,
                       "index_vector_dim is %zu, but the indices have rank %zu", axis, rank);
    if (axis < rank) {
        length = indices->shape.dims[axis];
        args->vector_stride = (uint32_t)indices->strides[axis];
        *indices = qx_view_axis_last(indices, axis);
        indices->shape.rank--;
    }
    qx_integers started;
    unsigned unused = 0;
    QX_TRY(read_axes(node, names->started_axes, args->operand_rank, &started, &unused));
    if (started.count != length)
        return QX_FAIL(node->why, QX_INVALID, "%s has %zu axes, but a vector has %zu indices",
                       names->started_axes, started.count, length);
    args->vector_length = (uint32_t)length;
    for (size_t k = 0; k < length; k++)
        args->started_axes[k] = (uint32_t)started.at[k];
    return QX_OK;
}

/* Fills in all but the sizes of the list's window axes, which are left 0. */
static qx_status describe(const qx_node *node, const option_names *names, qx_indexed_windows *args)
{
    qx_view operand = qx_input_view(node, OPERAND), indices = qx_input_view(node, INDICES);
    *args = (qx_indexed_windows){.type = operand.type,
                                 .element_bytes = (uint32_t)qx_type_size(operand.type),
                                 .index_type = indices.type,
                                 .operand_rank = (uint32_t)operand.shape.rank};
    for (size_t axis = 0; axis < operand.shape.rank; axis++)
        args->operand_dims[axis] = (uint32_t)operand.shape.dims[axis];
    QX_TRY(read_vectors(node, names, &indices, args));

    qx_integers window, dropped;
    unsigned in_window = 0, is_dropped = 0;
    QX_TRY(read_axes(node, names->dropped_axes, operand.shape.rank, &dropped, &is_dropped));
    size_t window_rank = operand.shape.rank - dropped.count,
           rank = window_rank + indices.shape.rank;
    if (rank > QX_MAX_RANK)
        return QX_FAIL(node->why, QX_UNSUPPORTED, "its windows have %zu axes, and the limit is %d",
                       rank, QX_MAX_RANK);
    QX_TRY(read_axes(node, names->window_axes, rank, &window, &in_window));
    if (window.count != window_rank)
        return QX_FAIL(node->why, QX_INVALID, "%s has %zu axes, expected %zu", names->window_axes,
                       window.count, window_rank);

    args->rank = (uint32_t)rank;
    for (size_t axis = 0, along = 0, through = 0; axis < rank; axis++) {
        if (in_window >> axis & 1) {
            while (is_dropped >> along & 1)
                along++;
            args->operand_axes[axis] = (uint32_t)along++;
        } else {
            args->operand_axes[axis] = QX_MAX_RANK;
            args->dims[axis] = (uint32_t)indices.shape.dims[through];
            args->index_strides[axis] = (uint32_t)indices.strides[through++];
        }
    }
    return QX_OK;
}

static qx_status check_gather(const qx_node *node)
{
    QX_TRY(qx_check_movement(node));
    return qx_expect_type(qx_input(node, INDICES), QX_INDEX_TYPES, "indices", node->why);
}

static qx_status lower_gather(const qx_node *node)
{
    static const option_names names = {.window_axes = "offset_dims",
                                       .dropped_axes = "collapsed_slice_dims",
                                       .started_axes = "start_index_map"};
    qx_indexed_windows args;
    qx_integers sizes;
    QX_TRY(describe(node, &names, &args));
    QX_TRY(qx_option_list_of(node, "slice_sizes", args.operand_rank, 1, &sizes));
    for (size_t axis = 0; axis < sizes.count; axis++) {
        if (sizes.at[axis] > args.operand_dims[axis])
            return QX_FAIL(node->why, QX_INVALID, "a slice does not fit in axis %zu of %s", axis,
                           qx_shape_text(&qx_input(node, OPERAND)->shape).text);
        args.last_starts[axis] = args.operand_dims[axis] - (uint32_t)sizes.at[axis];
    }
    qx_shape shape = {.rank = args.rank};
    for (size_t axis = 0; axis < shape.rank; axis++) {
        if (args.operand_axes[axis] < QX_MAX_RANK)
            args.dims[axis] = (uint32_t)sizes.at[args.operand_axes[axis]];
        shape.dims[axis] = args.dims[axis];
    }
    qx_view out;
    QX_TRY(qx_place_output(node, &shape, &out));
    qx_routine routine = {QX_ROUTINE(gather_windows, &args), .rows = 1,
                          .cols = qx_shape_elements(&shape), .cycles = CYCLES};
    return qx_emit_routine(
        node, routine,
        QX_OPERANDS(out.place, qx_input_place(node, OPERAND), qx_input_place(node, INDICES)));
}

static qx_status check_scatter(const qx_node *node)
{
    QX_TRY(qx_expect_type(qx_input(node, OPERAND), QX_COMBINED_TYPES, "input", node->why));
    QX_TRY(qx_check_moved(node, UPDATES));
    return check_gather(node);
}

static qx_status lower_scatter(const qx_node *node)
{
    static const option_names names = {.window_axes = "update_window_dims",
                                       .dropped_axes = "inserted_window_dims",
                                       .started_axes = "scatter_dims_to_operand_dims"};
    qx_indexed_windows args;
    qx_view operand = qx_input_view(node, OPERAND), updates = qx_input_view(node, UPDATES), out;
    QX_TRY(describe(node, &names, &args));
    QX_TRY(qx_expect_rank(qx_input(node, UPDATES), args.rank, "updates", node->why));
    qx_shape expected = updates.shape;
    for (size_t axis = 0; axis < args.rank; axis++) {
        if (args.operand_axes[axis] < QX_MAX_RANK)
            args.dims[axis] = (uint32_t)updates.shape.dims[axis];
        expected.dims[axis] = args.dims[axis];
    }
    QX_TRY(qx_expect_dims(qx_input(node, UPDATES), &expected, "updates", node->why));
    args.count = (uint32_t)qx_shape_elements(&expected);
    args.function = qx_combining_function(node);

    QX_TRY(qx_place_output(node, &operand.shape, &out));
    qx_emit_copy(node->program, &out, &operand);
    qx_routine routine = {QX_ROUTINE(scatter_windows, &args),
                          .rows = args.count && qx_shape_elements(&out.shape), .cols = 1,
                          .cycles = qx_size_mul(args.count, CYCLES)};
    return qx_emit_routine(node, routine,
                           QX_OPERANDS(out.place, updates.place, qx_input_place(node, INDICES)));
}

#define AXIS_OPTION(name) QX_RANGE_OPTION(0, QX_MAX_RANK, name)

static const qx_option_spec gather_options[] = {
    AXIS_OPTION("offset_dims"),     AXIS_OPTION("collapsed_slice_dims"),
    AXIS_OPTION("start_index_map"), AXIS_OPTION("index_vector_dim"),
    QX_SIZE_OPTION("slice_sizes"),  {0}};

static const qx_option_spec scatter_options[] = {AXIS_OPTION("update_window_dims"),
                                                 AXIS_OPTION("inserted_window_dims"),
                                                 AXIS_OPTION("scatter_dims_to_operand_dims"),
                                                 AXIS_OPTION("index_vector_dim"),
                                                 QX_COMBINER_OPTION,
                                                 {0}};

const qx_op_def qx_op_stablehlo_gather = {
    .name = "STABLEHLO_GATHER",
    .required_inputs = 2,
    .most_inputs = 2,
    .options = gather_options,
    .check = check_gather,
    .lower = lower_gather,
};

const qx_op_def qx_op_stablehlo_scatter = {
    .name = "STABLEHLO_SCATTER",
    .required_inputs = 3,
    .most_inputs = 3,
    .options = scatter_options,
    .check = check_scatter,
    .lower = lower_scatter,
};
