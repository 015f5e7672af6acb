#include "inputs.h"

#include "common/path.h"
#include "formats/npy.h"

static const qx_tensor *input_tensor(const qx_graph *graph, size_t index)
{
    return &qx_graph_tensor(graph, qx_graph_input(graph, index))->tensor;
}

bool input_accept(const qx_graph *graph, size_t index, array *input, treatment *done)
{
    const qx_tensor *tensor = input_tensor(graph, index);
    qx_array given = array_describe(input);
    qx_message why;
    if (qx_array_check(graph, index, &given, &why) != QX_OK)
        return FAIL("%s", why.text);
    if (input->type == tensor->type)
        return true;

    uint8_t *floats = input->data;
    size_t clipped = 0;
    input->type = tensor->type;
    input->bytes = array_size(input);
    input->data = allocate(input->bytes, 1);
    bool ok = qx_array_convert(tensor, &given, floats, input->data, &clipped, &why) == QX_OK;
    free(floats);
    done->clipped += clipped;
    done->steps =
        format("%s %s to %s", qx_type_name(given.type),
               tensor->type == QX_FLOAT32 ? "converted" : "quantized", qx_type_name(tensor->type));
    if (tensor->type != QX_FLOAT32 && !tensor->channel_scales)
        append(&done->steps, " with scale %g, zero point %d", tensor->scale, tensor->zero_point);
    return ok || FAIL("%s", why.text);
}

/* Reads a stream of bytes as samples of a tensor, with a leading axis unless there is one. */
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
        return FAIL("%s: expected %zu bytes for %s, or a multiple for a batch, got %zu", name,
                    sample, tensor_text(tensor).text, values->bytes);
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
        ok = FAIL_READING(path);
    else if (has_extension(path, "bin"))
        ok = read_raw(stream, path, input_tensor(graph, index), input);
    else if (first == JPEG_FIRST_BYTE || first == PNG_FIRST_BYTE)
        ok =
            (first == JPEG_FIRST_BYTE ? image_read_jpeg : image_read_png)(stream, path, &picture) &&
            convert_image(graph, index, how, path, &picture, input, done);
    else if (first == NPY_FIRST_BYTE || has_extension(path, "npz"))
        ok = npy_read(stream, path, input) && input_accept(graph, index, input, done);
    else if (first == EOF)
        ok = FAIL("%s: the file is empty", path);
    else
        ok = FAIL("%s: not a .npy file, a JPEG or a PNG image; raw bytes need the ending .bin",
                  path);
    free(picture.memory);
    fclose(stream);
    input->name = path;
    return ok;
}

void warn_of_clipping(const char *path, size_t clipped)
{
    if (clipped)
        complain("%s: warning: clipped %zu value%s to the range of the model's input", path,
                 clipped, plural(clipped));
}
