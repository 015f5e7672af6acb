/* SLICE, and STRIDED_SLICE, which is NumPy's basic indexing: each entry of begin, end and strides
 * is a range, or by its bit in a mask an index, a new axis or an ellipsis. */
#include "ops/movement/gather.h"
#include "ops/movement/prefix.h"
#include "primitives/routines/routine.h"

enum { MOST_ENTRIES = 2 * QX_MAX_RANK };

typedef struct {
    int64_t begin[MOST_ENTRIES], end[MOST_ENTRIES], stride[MOST_ENTRIES];
    size_t count;
    uint32_t begin_mask, end_mask, ellipsis, new_axis, shrink;
    bool offset; /* an end counts from its begin */
} slice_spec;

static uint32_t mask_option(const qx_node *node, const char *name, size_t count)
{
    return (uint32_t)(int32_t)qx_option_value(node, name) & ((1U << count) - 1);
}

/* Whether an input has elements that are not known before the run. */
static bool arrives_in_run(const qx_node *node, size_t index)
{
    return qx_shape_elements(&qx_input(node, index)->shape) &&
           !qx_program_is_constant(node->program, qx_input_place(node, index));
}

static qx_status read_spec(const qx_node *node, slice_spec *spec)
{
    size_t ends = qx_shape_elements(&qx_input(node, 2)->shape), strides = 0;
    QX_TRY(qx_input_integers(node, 1, "begin", spec->begin, MOST_ENTRIES, &spec->count));
    if (!arrives_in_run(node, 2))
        QX_TRY(qx_input_integers(node, 2, "end", spec->end, MOST_ENTRIES, &ends));
    QX_TRY(qx_input_integers(node, 3, "strides", spec->stride, MOST_ENTRIES, &strides));
    if (ends != spec->count || strides != spec->count)
        return QX_FAIL(node->why, QX_INVALID,
                       "begin, end and strides have %zu, %zu and %zu elements", spec->count, ends,
                       strides);
    spec->begin_mask = mask_option(node, "begin_mask", ends);
    spec->end_mask = mask_option(node, "end_mask", ends);
    spec->ellipsis = mask_option(node, "ellipsis_mask", ends);
    spec->new_axis = mask_option(node, "new_axis_mask", ends) & ~spec->ellipsis;
    spec->shrink = mask_option(node, "shrink_axis_mask", ends);
    spec->offset = qx_option_size(node, "offset");
    if (spec->ellipsis & (spec->ellipsis - 1))
        return QX_FAIL(node->why, QX_INVALID, "there is more than one ellipsis");
    return QX_OK;
}

static qx_status slice_axis(const slice_spec *spec, size_t entry, size_t axis, qx_view *view,
                            qx_message *why)
{
    int32_t size = (int32_t)view->shape.dims[axis];
    int64_t step = qx_saturate(spec->stride[entry], 32);
    int64_t begin = qx_saturate(spec->begin[entry], 32), end = qx_saturate(spec->end[entry], 32);
    if (!step)
        return QX_FAIL(why, QX_INVALID, "stride %zu is 0", entry);
    int32_t low = step > 0 ? 0 : -1, high = low + size; /* the places where a range can stop */
    if (spec->begin_mask >> entry & 1)
        begin = step > 0 ? low : high;
    else if (begin < 0)
        begin += size;

    if (spec->shrink >> entry & 1) {
        if (begin < 0 || begin >= size)
            return QX_FAIL(why, QX_INVALID, "index %lld is outside axis %zu, of size %ld",
                           (long long)spec->begin[entry], axis, (long)size);
        *view = qx_view_slice(*view, axis, (size_t)begin, 1, 1);
        return QX_OK;
    }
    begin = qx_clamp(begin, low, high);
    if (spec->end_mask >> entry & 1)
        end = step > 0 ? high : low;
    else
        end = qx_clamp(end + (spec->offset ? begin : end < 0 ? size : 0), low, high);
    int64_t count = (end - begin + step - (step > 0 ? 1 : -1)) / step;
    *view = qx_view_slice(*view, axis, count > 0 ? (size_t)begin : 0, count > 0 ? (size_t)count : 0,
                          (ptrdiff_t)step);
    return QX_OK;
}

/* For ends that arrive in a run. Only x[begin:end, ...] may use one, and is planned as x[begin:].
 */
static qx_status open_first_end(const qx_node *node, slice_spec *spec, bool *opened)
{
    uint32_t unread = spec->end_mask | spec->ellipsis | spec->new_axis | spec->shrink;
    uint32_t read = ~unread & ((1U << spec->count) - 1);
    if (read > 1 || (read && (spec->stride[0] != 1 || spec->offset)))
        return QX_FAIL(node->why, QX_UNSUPPORTED,
                       "end is not known until the model runs, which only the first axis allows, "
                       "with a stride of 1");
    spec->end_mask |= read;
    *opened = read;
    return QX_OK;
}

static qx_status check_strided_slice(const qx_node *node)
{
    QX_TRY(qx_check_movement(node));
    return qx_expect_type(qx_input(node, 2), QX_INDEX_TYPES, "end", node->why);
}

static unsigned strided_slice_sizing_inputs(const qx_node *node, unsigned given)
{
    (void)node;
    (void)given;
    return 1 << 2;
}

static qx_status lower_strided_slice(const qx_node *node)
{
    slice_spec spec = {0};
    bool is_bounded = false;
    QX_TRY(read_spec(node, &spec));
    if (arrives_in_run(node, 2))
        QX_TRY(open_first_end(node, &spec, &is_bounded));
    qx_view view = qx_input_view(node, 0);
    size_t named = 0, rank = view.shape.rank;
    for (size_t i = 0; i < spec.count; i++)
        named += !((spec.ellipsis | spec.new_axis) >> i & 1);
    if (named > rank)
        return QX_FAIL(node->why, QX_INVALID, "%zu axes are sliced, but the input has %zu", named,
                       rank);

    size_t dims[QX_MAX_RANK + MOST_ENTRIES], count = 0, axis = 0;
    for (size_t i = 0; i < spec.count; i++) {
        if (spec.ellipsis >> i & 1) {
            for (size_t n = named; n < rank; n++)
                dims[count++] = view.shape.dims[axis++];
        } else if (spec.new_axis >> i & 1) {
            dims[count++] = 1;
        } else {
            QX_TRY(slice_axis(&spec, i, axis, &view, node->why));
            if (!(spec.shrink >> i & 1))
                dims[count++] = view.shape.dims[axis];
            axis++;
        }
    }
    while (axis < rank)
        dims[count++] = view.shape.dims[axis++];
    qx_shape shape = {.rank = count};
    memcpy(shape.dims, dims, qx_min(count, QX_MAX_RANK) * sizeof *dims);
    QX_TRY(qx_alias_output(node, &shape, qx_densify(node->program, &view)));
    if (!is_bounded)
        return QX_OK;
    qx_view end = qx_dense_view(qx_input(node, 2)->type, &(qx_shape){0}, qx_input_place(node, 2));
    return qx_bound_by_end(node, &end, qx_input(node, 0)->shape.dims[0]);
}

static qx_status check_slice(const qx_node *node)
{
    QX_TRY(qx_check_movement(node));
    QX_TRY(qx_expect_type(qx_input(node, 1), QX_INDEX_TYPES, "begin", node->why));
    return qx_expect_type(qx_input(node, 2), QX_INDEX_TYPES, "size", node->why);
}

/* Where a size is -1, `begin` decides it. Any size that the caller gives may be. */
static unsigned slice_sizing_inputs(const qx_node *node, unsigned given)
{
    if (given & 1 << 2)
        return 1 << 1 | 1 << 2;
    const qx_tensor_def *size = node->declared[node->def->inputs[2]];
    bool takes_rest = false;
    size_t count = size->data ? qx_min(qx_shape_elements(&size->tensor.shape), QX_MAX_RANK) : 0;
    for (size_t i = 0; i < count; i++)
        takes_rest |= qx_get_wide(size->data, i, size->tensor.type) == -1;
    return takes_rest ? 1 << 1 : 1 << 2;
}

/* Moves a slice that starts at 0 to where a run says that it begins, by gathering all the elements
 * from its first to its last. */
static qx_status shift_slice(const qx_node *node, const qx_shape *whole, qx_view *slice)
{
    size_t size = qx_type_size(slice->type), span = 1;
    qx_gather gather = {.data = slice->place,
                        .indices = qx_input_view(node, 1),
                        .rows = 1,
                        .count = 1,
                        .depth = whole->rank,
                        .cause = "the slice is not within the input"};
    for (size_t axis = 0; axis < whole->rank; axis++) {
        size_t stride = qx_axes_elements(whole, axis + 1, whole->rank);
        gather.limits[axis] = whole->dims[axis] - slice->shape.dims[axis] + 1;
        gather.strides[axis] = stride * size;
        span += (slice->shape.dims[axis] - 1) * stride;
    }
    gather.bytes = qx_shape_elements(&slice->shape) ? span * size : 0;
    return qx_emit_gather(node, &gather, &slice->place);
}

static qx_status lower_slice(const qx_node *node)
{
    qx_view view = qx_input_view(node, 0), from = qx_input_view(node, 1);
    qx_shape whole = view.shape;
    size_t begin[QX_MAX_RANK] = {0};
    int64_t sizes[QX_MAX_RANK] = {0};
    bool shifts = qx_shape_elements(&from.shape) == whole.rank && whole.rank &&
                  !qx_program_is_constant(node->program, from.place);
    if (!shifts)
        QX_TRY(qx_input_sizes(node, 1, "begin", 0, begin, whole.rank));
    qx_view given = qx_input_view(node, 2);
    bool is_bounded =
        !shifts && arrives_in_run(node, 2) && qx_shape_elements(&given.shape) == whole.rank;
    for (size_t axis = 0; axis < whole.rank; axis++)
        sizes[axis] = -1;
    if (!is_bounded)
        QX_TRY(qx_input_list(node, 2, "size", sizes, whole.rank));
    for (size_t axis = 0; axis < whole.rank; axis++) {
        int64_t room = (int64_t)whole.dims[axis] - (int64_t)begin[axis];
        int64_t size = sizes[axis] == -1 ? room : sizes[axis];
        if (shifts && sizes[axis] == -1)
            return QX_FAIL(node->why, QX_UNSUPPORTED,
                           "the size of axis %zu depends on begin, which is not known until the "
                           "model runs",
                           axis);
        if (size < 0 || size > room)
            return QX_FAIL(node->why, QX_INVALID,
                           "axis %zu, of size %zu, has no %lld elements from %zu", axis,
                           whole.dims[axis], (long long)sizes[axis], begin[axis]);
        view = qx_view_slice(view, axis, begin[axis], (size_t)size, 1);
    }
    if (shifts)
        QX_TRY(shift_slice(node, &whole, &view));
    QX_TRY(qx_alias_output(node, &view.shape, qx_densify(node->program, &view)));
    return is_bounded ? qx_bound_by_sizes(node, &given) : QX_OK;
}

static const qx_option_spec options[] = {QX_INT_OPTION("begin_mask"),
                                         QX_INT_OPTION("end_mask"),
                                         QX_INT_OPTION("ellipsis_mask"),
                                         QX_INT_OPTION("new_axis_mask"),
                                         QX_INT_OPTION("shrink_axis_mask"),
                                         QX_FLAG_OPTION("offset"),
                                         {0}};

const qx_op_def qx_op_strided_slice = {
    .name = "STRIDED_SLICE",
    .required_inputs = 4,
    .most_inputs = 4,
    .known_inputs = 1 << 1 | 1 << 3,
    .options = options,
    .sizing_inputs = strided_slice_sizing_inputs,
    .check = check_strided_slice,
    .lower = lower_strided_slice,
};

const qx_op_def qx_op_slice = {
    .name = "SLICE",
    .required_inputs = 3,
    .most_inputs = 3,
    .sizing_inputs = slice_sizing_inputs,
    .check = check_slice,
    .lower = lower_slice,
};
