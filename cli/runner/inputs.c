#include "inputs.h"

#include "common/path.h"
#include "formats/npy.h"

#include <stdlib.h>

static const qx_tensor_def *input_def(const qx_graph *graph, size_t index)
{
    return qx_graph_tensor(graph, qx_graph_input(graph, index));
}

/* Copies sizes to `shape` if they differ from the model's on free axes only. */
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
static bool fit_samples(const qx_tensor_def *def, const array *input, qx_shape *shape)
{
    if (input->rank == 0)
        return false;
    if (fit_shape(def, input->dims + 1, input->rank - 1, shape))
        return true;
    array sample = *input;
    sample.dims[0] = 1;
    return fit_shape(def, sample.dims, sample.rank, shape);
}

bool input_accept(const qx_graph *graph, size_t index, const char *path, array *input,
                  treatment *done)
{
    const qx_tensor_def *def = input_def(graph, index);
    qx_shape shape;
    bool fits = fit_shape(def, input->dims, input->rank, &shape) || fit_samples(def, input, &shape);
    if (fits && input->type == def->tensor.type)
        return true;
    if (fits && can_convert(input->type, &def->tensor))
        return !input->data || convert_reals(input, &def->tensor, path, done);
    const qx_shape *wanted = &def->tensor.shape;
    return FAIL("%s: wrong %s for input %zu: expected %s %s%s, got %s %s", path,
                fits ? "type" : "shape", index, qx_type_name(def->tensor.type),
                dims_text(wanted->dims, wanted->rank, def->free_axes).text,
                fits ? "" : " or a batch of those", qx_type_name(input->type),
                array_shape_text(input).text);
}

/* Reads a stream of bytes as whole samples of a tensor, with a leading axis unless there is one. */
static bool read_raw(FILE *stream, const char *name, const qx_tensor *tensor, array *values)
{
    *values = array_form(tensor, 1);
    size_t sample = values->bytes;
    if (!array_fill(values, stream, name, PTRDIFF_MAX))
        return false;
    if (values->bytes == sample)
        array_remove_axis(values, 0);
    else if (sample && values->bytes && values->bytes % sample == 0)
        values->dims[0] = values->bytes / sample;
    else
        return FAIL("%s: expected %zu bytes for %s %s, or a multiple for a batch, got %zu", name,
                    sample, qx_type_name(tensor->type), shape_text(&tensor->shape).text,
                    values->bytes);
    return true;
}

bool input_read(const qx_graph *graph, size_t index, const char *path, const recipe *how,
                array *input, treatment *done)
{
    FILE *stream = open_file(path);
    if (!stream)
        return false;
    int first = ungetc(getc(stream), stream);
    image picture = {0};
    bool ok;
    if (ferror(stream))
        ok = FAIL_FILE(path, "read");
    else if (has_extension(path, "bin"))
        ok = read_raw(stream, path, &input_def(graph, index)->tensor, input);
    else if (first == JPEG_FIRST_BYTE || first == PNG_FIRST_BYTE)
        ok =
            (first == JPEG_FIRST_BYTE ? image_read_jpeg : image_read_png)(stream, path, &picture) &&
            convert_image(graph, index, how, path, &picture, input, done);
    else if (first == NPY_FIRST_BYTE || has_extension(path, "npz"))
        ok = npy_read(stream, path, input) && input_accept(graph, index, path, input, done);
    else if (first == EOF)
        ok = FAIL("%s: the file is empty", path);
    else
        ok = FAIL("%s: not a .npy file, a JPEG or a PNG image; raw bytes need the ending .bin",
                  path);
    free(picture.memory);
    fclose(stream);
    return ok;
}

void warn_of_clipping(const char *path, size_t clipped)
{
    if (clipped)
        complain("%s: warning: clipped %zu value%s to the range of the model's input", path,
                 clipped, plural(clipped));
}

bool inputs_as_single(const qx_graph *graph, const array *inputs, qx_shape *shapes)
{
    for (size_t i = 0; i < qx_graph_input_count(graph); i++)
        if (!fit_shape(input_def(graph, i), inputs[i].dims, inputs[i].rank, &shapes[i]))
            return false;
    return true;
}

bool inputs_as_samples(const qx_graph *graph, const array *inputs, qx_shape *shapes,
                       size_t *samples, layout *how)
{
    size_t count = qx_graph_input_count(graph);
    if (count == 0 || inputs[0].dims[0] == 0)
        return false;
    bool extra_axis = false;
    for (size_t i = 0; i < count; i++) {
        if (!fit_samples(input_def(graph, i), &inputs[i], &shapes[i]) ||
            inputs[i].dims[0] != inputs[0].dims[0])
            return false;
        extra_axis |= inputs[i].rank > shapes[i].rank;
    }
    *samples = inputs[0].dims[0];
    *how = extra_axis ? LAYOUT_EXTRA_AXIS : LAYOUT_FIRST_AXIS;
    return true;
}

static size_t count_samples(const qx_graph *graph, const array *inputs, size_t index)
{
    qx_shape shape;
    return fit_samples(input_def(graph, index), &inputs[index], &shape) ? inputs[index].dims[0] : 1;
}

void inputs_explain_mismatch(const qx_graph *graph, char *const *paths, const array *inputs)
{
    size_t first = count_samples(graph, inputs, 0);
    for (size_t i = 0; i < qx_graph_input_count(graph); i++) {
        size_t samples = count_samples(graph, inputs, i);
        if (samples == 0) {
            complain("%s: the shape %s holds no samples", paths[i],
                     array_shape_text(&inputs[i]).text);
            return;
        }
        if (samples != first) {
            complain("%s: expected %zu sample%s, as in %s, got %zu", paths[i], first, plural(first),
                     paths[0], samples);
            return;
        }
    }
    complain("some inputs have a leading axis of samples and others do not");
}
