#include "array.h"

#include <math.h>

#define FIRST_READ_BYTES ((size_t)1 << 20)

size_t array_size(const array *values)
{
    size_t bytes = qx_type_size(values->type);
    for (size_t axis = 0; axis < values->rank; axis++) {
        size_t size = values->dims[axis];
        bytes = size && bytes > (size_t)PTRDIFF_MAX / size ? SIZE_MAX : bytes * size;
    }
    return bytes;
}

array array_form(const qx_tensor *tensor, qx_layout layout)
{
    qx_array all = qx_layout_array(layout, tensor);
    array form = {.type = all.type, .rank = all.rank};
    memcpy(form.dims, all.dims, sizeof form.dims);
    form.bytes = array_size(&form);
    return form;
}

array array_create(const qx_tensor *tensor, qx_layout layout)
{
    array values = array_form(tensor, layout);
    if (qx_type_size(tensor->type) == 0)
        die("the command cannot handle inputs or outputs of type %s", qx_type_name(tensor->type));
    if (values.bytes != SIZE_MAX)
        values.data = calloc(values.bytes + 1, 1); /* not NULL when empty */
    if (!values.data)
        die("out of memory for an array of %s", array_text(&values).text);
    return values;
}

bool array_fill(array *values, FILE *stream, const char *name, size_t most)
{
    values->bytes = 0;
    for (size_t room = 0; values->bytes == room && room < most;) {
        size_t more = room ? room : FIRST_READ_BYTES;
        room = more < most - room ? room + more : most;
        uint8_t *larger = realloc(values->data, room);
        if (!larger)
            return FAIL("%s: out of memory", name);
        values->data = larger;
        values->bytes += fread(larger + values->bytes, 1, room - values->bytes, stream);
    }
    return !ferror(stream) || FAIL_READING(name);
}

static float from_float16(const uint16_t *bits)
{
    const qx_tensor single = {.type = QX_FLOAT32};
    float value = NAN;
    qx_array_convert(&single, &(qx_array){.type = QX_FLOAT16}, bits, &value, &(size_t){0}, NULL);
    return value;
}

double array_element(const array *values, size_t index)
{
    const void *data = values->data;
    switch (values->type) {
    case QX_INT8:
        return ((const int8_t *)data)[index];
    case QX_BOOL:
    case QX_UINT8:
        return ((const uint8_t *)data)[index];
    case QX_INT16:
        return ((const int16_t *)data)[index];
    case QX_UINT16:
        return ((const uint16_t *)data)[index];
    case QX_INT32:
        return ((const int32_t *)data)[index];
    case QX_UINT32:
        return ((const uint32_t *)data)[index];
    case QX_INT64:
        return (double)((const int64_t *)data)[index];
    case QX_UINT64:
        return (double)((const uint64_t *)data)[index];
    case QX_FLOAT16:
        return from_float16((const uint16_t *)data + index);
    case QX_FLOAT32:
        return ((const float *)data)[index];
    case QX_FLOAT64:
        return ((const double *)data)[index];
    case QX_COMPLEX64:
        return hypotf(((const float *)data)[2 * index], ((const float *)data)[2 * index + 1]);
    default:
        return NAN;
    }
}

qx_array array_describe(const array *values)
{
    qx_array described = {.name = values->name, .type = values->type, .rank = values->rank};
    memcpy(described.dims, values->dims, sizeof described.dims);
    return described;
}

string array_text(const array *values)
{
    return format("%s %s", qx_type_name(values->type),
                  dims_text(values->dims, values->rank, 0).text);
}

void arrays_free(array *list, size_t count)
{
    for (size_t i = 0; list && i < count; i++)
        free(list[i].data);
    free(list);
}
