/* Reading the shapes of a caller's arrays as one sample or as a batch. */
#include "graph/graph.h"
#include "runtime/convert.h"

#include <stdio.h>

typedef struct {
    char text[QX_MAX_ARRAY_RANK * 22 + 3]; /* a size has at most 20 digits */
} dims_string;

/* Sizes as "[?, 8, 8]", with a question mark for each free axis. */
static dims_string dims_text(const size_t *dims, size_t rank, uint32_t free_axes)
{
    dims_string result = {"["};
    size_t used = 1;
    for (size_t axis = 0; axis < rank; axis++) {
        char *end = result.text + used;
        size_t room = sizeof result.text - used;
        const char *comma = axis ? ", " : "";
        used += (size_t)(free_axes >> axis & 1 ? snprintf(end, room, "%s?", comma)
                                               : snprintf(end, room, "%s%zu", comma, dims[axis]));
    }
    result.text[used] = ']';
    return result;
}

static const qx_tensor_def *input_def(const qx_graph *graph, size_t index)
{
    return qx_graph_tensor(graph, qx_graph_input(graph, index));
}

/* Copies sizes to `shape` if they differ from the input's on free axes only. */
static bool fit_shape(const qx_tensor_def *def, const size_t *dims, size_t rank, qx_shape *shape)
{
    if (rank != def->tensor.shape.rank)
        return false;
    *shape = (qx_shape){.rank = rank};
    for (size_t axis = 0; axis < rank; axis++) {
        if (dims[axis] != def->tensor.shape.dims[axis] && !(def->free_axes >> axis & 1))
            return false;
        shape->dims[axis] = dims[axis];
    }
    return true;
}

/* Whether the array's first axis can be one of samples, each of `shape`. */
static bool fit_samples(const qx_tensor_def *def, const qx_array *array, qx_shape *shape)
{
    if (array->rank == 0)
        return false;
    if (fit_shape(def, array->dims + 1, array->rank - 1, shape))
        return true;
    qx_array sample = *array;
    sample.dims[0] = 1;
    return fit_shape(def, sample.dims, sample.rank, shape);
}

static qx_status check_array(const qx_graph *graph, size_t input, const qx_array *array,
                             qx_message *why)
{
    const qx_tensor_def *def = input_def(graph, input);
    if (!def || !array)
        return QX_FAIL(why, QX_INVALID, "there is no input %zu, or no array for it", input);
    if (array->rank > QX_MAX_ARRAY_RANK)
        return QX_FAIL(why, QX_INVALID, "the array for input %zu has more than %d axes", input,
                       QX_MAX_ARRAY_RANK);
    const qx_tensor *tensor = &def->tensor;
    qx_shape shape;
    bool fits = fit_shape(def, array->dims, array->rank, &shape) || fit_samples(def, array, &shape);
    if (fits && (array->type == tensor->type || qx_can_convert(array->type, tensor)))
        return QX_OK;
    return QX_FAIL(why, QX_INVALID, "wrong %s for input %zu: expected %s %s%s, got %s %s",
                   fits ? "type" : "shape", input, qx_type_name(tensor->type),
                   dims_text(tensor->shape.dims, tensor->shape.rank, def->free_axes).text,
                   fits ? "" : " or a batch of those", qx_type_name(array->type),
                   dims_text(array->dims, array->rank, 0).text);
}

qx_status qx_array_check(const qx_graph *graph, size_t input, const qx_array *array,
                         qx_message *why)
{
    return qx_array_report(array, check_array(graph, input, array, why), why);
}

static bool read_as_single(const qx_graph *graph, const qx_array *arrays, qx_layout *layout,
                           qx_shape *shapes)
{
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (!fit_shape(input_def(graph, i), arrays[i].dims, arrays[i].rank, &shapes[i]))
            return false;
    *layout = (qx_layout){.kind = QX_LAYOUT_SINGLE, .samples = 1};
    return true;
}

static bool read_as_samples(const qx_graph *graph, const qx_array *arrays, qx_layout *layout,
                            qx_shape *shapes)
{
    bool extra_axis = false;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        if (!fit_samples(input_def(graph, i), &arrays[i], &shapes[i]) || !arrays[i].dims[0] ||
            arrays[i].dims[0] != arrays[0].dims[0])
            return false;
        extra_axis |= arrays[i].rank > shapes[i].rank;
    }
    if (!graph->inputs.count)
        return false;
    *layout = (qx_layout){.kind = extra_axis ? QX_LAYOUT_EXTRA_AXIS : QX_LAYOUT_FIRST_AXIS,
                          .samples = arrays[0].dims[0]};
    return true;
}

static size_t count_samples(const qx_graph *graph, const qx_array *arrays, size_t index)
{
    qx_shape shape;
    return fit_samples(input_def(graph, index), &arrays[index], &shape) ? arrays[index].dims[0] : 1;
}

/* Says why arrays that each suit their input are neither one sample nor a batch together. */
static qx_status explain_mismatch(const qx_graph *graph, const qx_array *arrays, qx_message *why)
{
    size_t expected = count_samples(graph, arrays, 0);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        size_t samples = count_samples(graph, arrays, i);
        if (samples && samples == expected)
            continue;
        if (samples)
            qx_message_set(why, "expected %zu sample%s, as in %s, got %zu", expected,
                           expected == 1 ? "" : "s", arrays[0].name ? arrays[0].name : "input 0",
                           samples);
        else
            qx_message_set(why, "the shape %s holds no samples",
                           dims_text(arrays[i].dims, arrays[i].rank, 0).text);
        if (!arrays[i].name)
            qx_message_locate(why, "input %zu", i);
        return qx_array_report(&arrays[i], QX_INVALID, why);
    }
    return QX_FAIL(why, QX_INVALID, "some inputs have a leading axis of samples and others do not");
}

qx_status qx_layout_find(const qx_graph *graph, const qx_array *arrays,
                         qx_layout_preference preference, qx_layout *layout, qx_shape *shapes,
                         qx_message *why)
{
    if (!graph || !layout || (graph->inputs.count && (!arrays || !shapes)))
        return QX_FAIL(why, QX_INVALID, "graph, arrays, layout or shapes is NULL");
    for (size_t i = 0; i < graph->inputs.count; i++)
        QX_TRY(qx_array_check(graph, i, &arrays[i], why));
    if ((preference == QX_PREFER_SAMPLES && read_as_samples(graph, arrays, layout, shapes)) ||
        read_as_single(graph, arrays, layout, shapes) ||
        read_as_samples(graph, arrays, layout, shapes))
        return QX_OK;
    return explain_mismatch(graph, arrays, why);
}

qx_array qx_layout_array(qx_layout layout, const qx_tensor *tensor)
{
    if (!tensor || tensor->shape.rank > QX_MAX_RANK)
        return (qx_array){.type = QX_NO_TYPE};
    const qx_shape *shape = &tensor->shape;
    bool replaces_1 = layout.kind == QX_LAYOUT_FIRST_AXIS && shape->rank && shape->dims[0] == 1;
    qx_array array = {.type = tensor->type};
    if (replaces_1 || layout.kind == QX_LAYOUT_EXTRA_AXIS || layout.samples > 1)
        array.dims[array.rank++] = layout.samples;
    for (size_t axis = replaces_1; axis < shape->rank; axis++)
        array.dims[array.rank++] = shape->dims[axis];
    return array;
}

static qx_status create_with_layout(qx_model *model, qx_session_options options, qx_layout layout,
                                    qx_session **session)
{
    options.struct_size = sizeof options;
    options.batch = options.batch ? options.batch : layout.samples;
    return qx_session_create(model, &options, session);
}

qx_status qx_session_create_for_arrays(qx_model *model, const qx_session_options *given,
                                       const qx_array *arrays, qx_layout_preference preference,
                                       qx_layout *layout, qx_session **session)
{
    if (session)
        *session = NULL;
    if (!model)
        return QX_INVALID;
    const qx_graph *graph = qx_model_graph(model);
    qx_context *context = graph->context;
    qx_message why;
    qx_session_options options;
    QX_TRY(qx_report(context, QX_STRUCT_READ(qx_session_options, flags, &options, given, &why),
                     why.text));
    qx_shape *shapes = qx_alloc_zeroed(&context->allocator, graph->inputs.count, sizeof *shapes);
    if (!shapes)
        return qx_report(context, QX_NO_MEMORY, "out of memory");
    options.input_shapes = shapes;

    qx_status status = qx_layout_find(graph, arrays, preference, layout, shapes, &why);
    if (qx_report(context, status, why.text) == QX_OK) {
        status = create_with_layout(model, options, *layout, session);

        /* Only a rejected shape makes a batch. After a lack of memory, say, the same arrays would
         * get other results on a larger machine. */
        if (status == QX_INVALID && layout->kind == QX_LAYOUT_SINGLE &&
            read_as_samples(graph, arrays, layout, shapes) && layout->samples > 1)
            status = create_with_layout(model, options, *layout, session);
    }
    qx_free(&context->allocator, shapes);
    return status;
}
