#include "inputs.h"

#include "common/path.h"
#include "formats/npy.h"

#include <stdlib.h>

qx_array input_describe(const array *values, const char *path)
{
    qx_array described = {.name = path, .type = values->type, .rank = values->rank};
    memcpy(described.dims, values->dims, sizeof described.dims);
    return described;
}

static const qx_tensor *input_tensor(const qx_graph *graph, size_t index)
{
    return &qx_graph_tensor(graph, qx_graph_input(graph, index))->tensor;
}

static void describe_conversion(qx_type from, const qx_tensor *to, treatment *done)
{
    const char *source = qx_type_name(from), *target = qx_type_name(to->type);
    if (to->type == QX_FLOAT32)
        snprintf(done->steps, sizeof done->steps, "%s made float32", source);
    else if (to->channel_scales)
        snprintf(done->steps, sizeof done->steps, "%s quantized to %s by channel", source, target);
    else
        snprintf(done->steps, sizeof done->steps, "%s quantized to %s with scale %g, zero point %d",
                 source, target, to->scale, (int)to->zero_point);
}

bool input_accept(const qx_graph *graph, size_t index, const char *path, array *input,
                  treatment *done)
{
    const qx_tensor *tensor = input_tensor(graph, index);
    qx_array given = input_describe(input, path);
    qx_message why;
    if (qx_array_check(graph, index, &given, &why) != QX_OK)
        return FAIL("%s", why.text);
    if (!input->data || input->type == tensor->type)
        return true;

    uint8_t *floats = input->data;
    size_t clipped = 0;
    input->type = tensor->type;
    input->bytes = array_size(input);
    input->data = allocate(input->bytes, 1);
    bool ok = input->data &&
              (qx_array_convert(tensor, &given, floats, input->data, &clipped, &why) == QX_OK ||
               FAIL("%s", why.text));
    free(floats);
    done->clipped += clipped;
    describe_conversion(given.type, tensor, done);
    return ok;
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
        ok = read_raw(stream, path, input_tensor(graph, index), input);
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
