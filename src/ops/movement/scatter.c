/* Operators that write where indices say: DYNAMIC_UPDATE_SLICE, SCATTER_ND, SPARSE_TO_DENSE and the
 * reductions by segment. */
#include "primitives/routines/scatter.h"

#include "ops/movement/movement.h"
#include "ops/routine.h"

#include <float.h>

enum {
    COPY_GRAIN = 16, /* bytes for a device's work-item */
    SCATTER_TYPES = QX_8_OR_16_BIT | QX_NUMBERS | QX_BOOL_BIT
};

static qx_status check_update_slice(const qx_node *node)
{
    QX_TRY(qx_check_moved(node, 0));
    QX_TRY(qx_check_moved(node, 1));
    return qx_expect_type(qx_input(node, 2), QX_INDEX_TYPES, "start", node->why);
}

static qx_status lower_update_slice(const qx_node *node)
{
    qx_view whole = qx_input_view(node, 0), update = qx_input_view(node, 1), out;
    qx_view start = qx_input_view(node, 2);
    size_t rank = whole.shape.rank, size = qx_type_size(whole.type);
    QX_TRY(qx_expect_rank(qx_input(node, 1), rank, "the update", node->why));
    QX_TRY(qx_expect_dims(qx_input(node, 2), &(qx_shape){1, {rank}}, "start", node->why));

    /* The axes after the last that the update does not fill are part of each row. */
    qx_update_slice_args args = {.index_type = start.type};
    for (size_t axis = 0; axis < rank; axis++) {
        if (update.shape.dims[axis] > whole.shape.dims[axis])
            return QX_FAIL(node->why, QX_INVALID, "an update of shape %s does not fit in %s",
                           qx_shape_text(&update.shape).text, qx_shape_text(&whole.shape).text);
        args.dims[axis] = (uint32_t)update.shape.dims[axis];
        args.strides[axis] = (uint32_t)((size_t)whole.strides[axis] * size);
        args.last_starts[axis] = (uint32_t)(whole.shape.dims[axis] - update.shape.dims[axis]);
        args.rank = args.last_starts[axis] ? (uint32_t)axis + 1 : args.rank;
    }
    if (!args.rank)
        return qx_alias_output(node, &whole.shape, update.place);

    QX_TRY(qx_place_output(node, &whole.shape, &out));
    qx_emit_copy(node->program, &out, &whole);
    size_t bytes = qx_axes_elements(&update.shape, args.rank - 1, rank) * size;
    args.bytes = (uint32_t)bytes;
    qx_routine routine = {QX_ROUTINE(update_slice, &args),
                          .rows = qx_axes_elements(&update.shape, 0, args.rank - 1), .cols = bytes,
                          .grain = COPY_GRAIN};
    return qx_emit_routine(node, routine, QX_OPERANDS(out.place, update.place, start.place));
}

/* An output that starts as `first` everywhere, and takes the updates in order. Each list of `depth`
 * indices chooses along the output's leading axes, and its update fills the others. */
typedef struct {
    qx_shape shape;
    qx_view first, updates, indices;
    size_t count, depth;
    bool repeats_update; /* there is one for all the indices */
    bool skips_negative; /* a negative index drops its update, and is no error */
    qx_function function;
    qx_operand length; /* replaces `count` if the indices are bounded */
} scatter;

static qx_status emit_scatter(const qx_node *node, const scatter *job)
{
    size_t cols = qx_axes_elements(&job->shape, job->depth, job->shape.rank);
    qx_screen_args rule = {.low = job->skips_negative ? INT64_MIN : 0,
                           .period = (uint32_t)job->depth};
    qx_scatter_args args = {.count = (uint32_t)job->count,
                            .is_bounded = job->length.buffer != 0,
                            .depth = (uint32_t)job->depth,
                            .cols = (uint32_t)cols,
                            .type = job->updates.type,
                            .index_type = job->indices.type,
                            .update_stride = job->repeats_update ? 0 : (uint32_t)cols,
                            .function = job->function};
    for (size_t k = 0; k < job->depth; k++) {
        args.limits[k] = (uint32_t)job->shape.dims[k];
        rule.high[k] = (int64_t)job->shape.dims[k] - 1;
    }
    qx_view out;
    QX_TRY(qx_emit_screen(node, &job->indices, rule, "an index is out of range"));
    QX_TRY(qx_place_output(node, &job->shape, &out));
    qx_emit_copy(node->program, &out, &job->first);
    qx_routine routine = {QX_ROUTINE(scatter, &args),
                          .rows = job->count && qx_shape_elements(&job->shape), .cols = cols,
                          .cycles = 4 * job->count};
    return qx_emit_routine(
        node, routine, QX_OPERANDS(out.place, job->updates.place, job->indices.place, job->length));
}

static qx_view zero_like(const qx_node *node, const qx_view *view)
{
    return qx_scalar_view(node->program, view->type, &(int64_t){0});
}

static qx_status check_scatter_nd(const qx_node *node)
{
    QX_TRY(qx_expect_type(qx_input(node, 1), SCATTER_TYPES, "updates", node->why));
    QX_TRY(qx_check_moved(node, 1));
    return qx_expect_type(qx_input(node, 0), QX_INDEX_TYPES, "indices", node->why);
}

static qx_status lower_scatter_nd(const qx_node *node)
{
    scatter job = {.indices = qx_input_view(node, 0),
                   .updates = qx_input_view(node, 1),
                   .length = qx_input_value(node, 0)->length};
    QX_TRY(qx_input_shape(node, 2, "shape", &job.shape));
    qx_shape expected = job.indices.shape;
    if (!expected.rank || expected.dims[expected.rank - 1] > job.shape.rank)
        return QX_FAIL(node->why, QX_INVALID, "indices of shape %s do not suit an output of %s",
                       qx_shape_text(&expected).text, qx_shape_text(&job.shape).text);
    job.depth = expected.dims[--expected.rank];
    job.count = qx_shape_elements(&expected);
    for (size_t axis = job.depth; axis < job.shape.rank; axis++)
        QX_TRY(qx_insert_axis(&expected, expected.rank, job.shape.dims[axis], node->why));
    QX_TRY(qx_expect_dims(qx_input(node, 1), &expected, "updates", node->why));
    job.first = zero_like(node, &job.updates);
    job.function = job.updates.type == QX_BOOL ? QX_FN_MAXIMUM : QX_FN_ADD;
    return emit_scatter(node, &job);
}

static qx_status check_sparse_to_dense(const qx_node *node)
{
    QX_TRY(qx_expect_type(qx_input(node, 2), SCATTER_TYPES, "values", node->why));
    QX_TRY(qx_check_moved(node, 2));
    QX_TRY(qx_check_moved(node, 3));
    return qx_expect_type(qx_input(node, 0), QX_INDEX_TYPES, "indices", node->why);
}

static qx_status lower_sparse_to_dense(const qx_node *node)
{
    scatter job = {.indices = qx_input_view(node, 0),
                   .updates = qx_input_view(node, 2),
                   .function = QX_FN_IDENTITY,
                   .length = qx_input_value(node, 0)->length};
    const qx_shape *listed = &job.indices.shape;
    QX_TRY(qx_input_shape(node, 1, "shape", &job.shape));
    QX_TRY(qx_input_scalar(node, 3, "the default", &job.first));
    job.count = listed->rank ? listed->dims[0] : 1;
    job.depth = listed->rank == 2 ? listed->dims[1] : 1;
    if (listed->rank > 2 || job.depth != job.shape.rank)
        return QX_FAIL(node->why, QX_INVALID, "indices of shape %s do not suit an output of %s",
                       qx_shape_text(listed).text, qx_shape_text(&job.shape).text);
    job.repeats_update = !job.updates.shape.rank;
    if (!job.repeats_update)
        QX_TRY(qx_expect_dims(qx_input(node, 2), &(qx_shape){1, {job.count}}, "values", node->why));
    return emit_scatter(node, &job);
}

static qx_status check_segments(const qx_node *node)
{
    QX_TRY(qx_expect_one_type(node, QX_INT32_BIT | QX_FLOAT32_BIT));
    for (size_t i = 1; i < node->def->input_count; i++)
        QX_TRY(qx_expect_type(qx_input(node, i), QX_INDEX_TYPES, qx_input_name(i).text, node->why));
    return QX_OK;
}

/* What a segment with no elements gives. */
static qx_view identity_of(const qx_node *node, qx_function function, qx_type type)
{
    float as_float = function == QX_FN_MUL;
    int32_t as_integer = function == QX_FN_MUL;
    if (function == QX_FN_MINIMUM || function == QX_FN_MAXIMUM) {
        as_float = function == QX_FN_MINIMUM ? FLT_MAX : -FLT_MAX;
        as_integer = function == QX_FN_MINIMUM ? INT32_MAX : INT32_MIN;
    }
    return type == QX_FLOAT32 ? qx_scalar_view(node->program, type, &as_float)
                              : qx_scalar_view(node->program, type, &as_integer);
}

static qx_status reduce_segments(const qx_node *node, size_t segments, bool skips_negative)
{
    scatter job = {.shape = {1, {segments}},
                   .updates = qx_input_view(node, 0),
                   .indices = qx_input_view(node, 1),
                   .depth = 1,
                   .skips_negative = skips_negative,
                   .function = (qx_function)node->op->variant};
    const qx_shape *data = &job.updates.shape, *ids = &job.indices.shape;
    if (ids->rank > data->rank || memcmp(ids->dims, data->dims, ids->rank * sizeof *ids->dims) != 0)
        return QX_FAIL(node->why, QX_INVALID, "ids of shape %s do not suit an input of %s",
                       qx_shape_text(ids).text, qx_shape_text(data).text);
    for (size_t axis = ids->rank; axis < data->rank; axis++)
        QX_TRY(qx_insert_axis(&job.shape, job.shape.rank, data->dims[axis], node->why));
    job.count = qx_shape_elements(ids);
    job.first = identity_of(node, job.function, job.updates.type);
    return emit_scatter(node, &job);
}

static qx_status lower_unsorted_segments(const qx_node *node)
{
    size_t segments = 0;
    QX_TRY(qx_input_sizes(node, 2, "the number of segments", 0, &segments, 1));
    return reduce_segments(node, segments, true);
}

/* The ids are in rising order, so the last gives the number of segments. */
static qx_status lower_segment_sum(const qx_node *node)
{
    const qx_tensor *ids = qx_input(node, 1);
    QX_TRY(qx_expect_rank(ids, 1, "ids", node->why));
    const uint8_t *values = qx_input_data(node, 1);
    if (ids->shape.dims[0] && !values)
        return QX_FAIL(node->why, QX_UNSUPPORTED, "ids is not known until the model runs");
    int64_t last = -1;
    for (size_t i = 0; i < ids->shape.dims[0]; i++) {
        int64_t id = qx_get_wide(values, i, ids->type);
        if (id < last || id < 0 || id >= INT32_MAX)
            return QX_FAIL(node->why, QX_INVALID, "id %zu is %lld, which is out of order or range",
                           i, (long long)id);
        last = id;
    }
    return reduce_segments(node, (size_t)(last + 1), false);
}

const qx_op_def qx_op_dynamic_update_slice = {
    .name = "DYNAMIC_UPDATE_SLICE",
    .required_inputs = 3,
    .most_inputs = 3,
    .check = check_update_slice,
    .lower = lower_update_slice,
};

const qx_op_def qx_op_scatter_nd = {
    .name = "SCATTER_ND",
    .required_inputs = 3,
    .most_inputs = 3,
    .known_inputs = 1 << 2,
    .check = check_scatter_nd,
    .lower = lower_scatter_nd,
};

const qx_op_def qx_op_sparse_to_dense = {
    .name = "SPARSE_TO_DENSE",
    .required_inputs = 4,
    .most_inputs = 4,
    .known_inputs = 1 << 1,
    .check = check_sparse_to_dense,
    .lower = lower_sparse_to_dense,
};

const qx_op_def qx_op_segment_sum = {
    .name = "SEGMENT_SUM",
    .required_inputs = 2,
    .most_inputs = 2,
    .known_inputs = 1 << 1,
    .variant = QX_FN_ADD,
    .check = check_segments,
    .lower = lower_segment_sum,
};

/* clang-format off */
#define UNSORTED_SEGMENTS(op_name, function) \
    {.name = (op_name), .required_inputs = 3, .most_inputs = 3, .known_inputs = 1 << 2, \
     .variant = (function), .check = check_segments, .lower = lower_unsorted_segments}
/* clang-format on */

const qx_op_def qx_op_unsorted_segment_sum = UNSORTED_SEGMENTS("UNSORTED_SEGMENT_SUM", QX_FN_ADD);
const qx_op_def qx_op_unsorted_segment_prod = UNSORTED_SEGMENTS("UNSORTED_SEGMENT_PROD", QX_FN_MUL);
const qx_op_def qx_op_unsorted_segment_min =
    UNSORTED_SEGMENTS("UNSORTED_SEGMENT_MIN", QX_FN_MINIMUM);
const qx_op_def qx_op_unsorted_segment_max =
    UNSORTED_SEGMENTS("UNSORTED_SEGMENT_MAX", QX_FN_MAXIMUM);
