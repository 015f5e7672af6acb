#include "standalone/array.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { FILLER = 0xA5, MOST_BUFFERS = 4096 };

static struct {
    guarded buffer;
    bool lent;
} owned[MOST_BUFFERS];
static size_t owned_count;

qx_tensor plain(qx_type type, qx_shape shape)
{
    return (qx_tensor){.type = type, .shape = shape};
}

qx_tensor quantized(qx_type type, qx_shape shape, float scale, int32_t zero_point)
{
    return (qx_tensor){.type = type, .shape = shape, .scale = scale, .zero_point = zero_point};
}

int32_t type_max(qx_type type)
{
    return type == QX_UINT8 ? UINT8_MAX : qx_saturate(INT32_MAX, 8 * (int)qx_type_size(type));
}

int32_t type_min(qx_type type)
{
    return type == QX_UINT8 ? 0 : -type_max(type) - 1;
}

size_t last_dim(const qx_shape *shape, size_t axis_from_last)
{
    return shape->dims[shape->rank - 1 - axis_from_last];
}

qx_shape shape_with(qx_shape shape, size_t size)
{
    shape.dims[shape.rank++] = size;
    return shape;
}

size_t broadcast_index(const qx_shape *from, const qx_shape *to, size_t index)
{
    size_t source = 0, stride = 1;
    for (size_t axis = 0; axis < from->rank; axis++) {
        source += index % last_dim(to, axis) % last_dim(from, axis) * stride;
        stride *= last_dim(from, axis);
        index /= last_dim(to, axis);
    }
    return source;
}

static uint8_t *own(size_t bytes, guard_side side)
{
    if (!CHECK(owned_count < MOST_BUFFERS))
        exit(1);
    owned[owned_count].buffer = guarded_make(bytes, side);
    owned[owned_count].lent = false;
    return owned[owned_count++].buffer.data;
}

void *scratch(size_t count, size_t size)
{
    return own(count * size, GUARD_AFTER);
}

void arrays_free(void)
{
    while (owned_count)
        guarded_free(owned[--owned_count].buffer);
}

const void *lend(const void *data, size_t bytes)
{
    void *copy = memcpy(scratch(bytes, 1), data, bytes);
    owned[owned_count - 1].lent = true;
    return copy;
}

const void *lend_array(const array *source)
{
    if (!source->data)
        return NULL;
    array copy = array_copy(source);
    owned[owned_count - 1].lent = true;
    return copy.data;
}

void loans_end(void)
{
    for (size_t i = 0; i < owned_count; i++) {
        if (owned[i].lent)
            CHECK_EQ(mprotect(owned[i].buffer.mapping, owned[i].buffer.mapped, PROT_NONE), 0);
        owned[i].lent = false;
    }
}

array array_place(qx_tensor tensor, placement where)
{
    array made = {.tensor = tensor,
                  .count = qx_shape_elements(&tensor.shape),
                  .bytes = qx_tensor_bytes(&tensor),
                  .margin = where == AT_ODD_ADDRESS};
    size_t bytes = made.bytes + 2 * made.margin;
    uint8_t *start = own(bytes, where == ENDS_AT_GUARD ? GUARD_AFTER : GUARD_BEFORE);
    memset(start, FILLER, bytes);
    made.data = start + made.margin;
    return made;
}

array array_make(qx_tensor tensor)
{
    static const placement places[] = {ENDS_AT_GUARD, ENDS_AT_GUARD, STARTS_AT_GUARD,
                                       AT_ODD_ADDRESS};
    static rng random;
    return array_place(tensor, places[rng_next(&random) % COUNT(places)]);
}

array array_copy(const array *source)
{
    array copy = array_make(source->tensor);
    memcpy(copy.data, source->data, source->bytes);
    return copy;
}

array array_cycle(qx_tensor tensor, const double *values, size_t count)
{
    array made = array_make(tensor);
    for (size_t i = 0; i < made.count; i++)
        array_set(&made, i, values[i % count]);
    return made;
}

static uint8_t *element(const array *of, size_t index)
{
    static const size_t dense[QX_MAX_RANK];
    const qx_tensor *tensor = &of->tensor;
    size_t offset = index;
    if (memcmp(tensor->strides, dense, sizeof dense) != 0) {
        offset = 0;
        for (size_t axis = tensor->shape.rank; axis-- > 0; index /= tensor->shape.dims[axis])
            offset += index % tensor->shape.dims[axis] * tensor->strides[axis];
    }
    return of->data + offset * qx_type_size(tensor->type);
}

typedef union {
    uint8_t u8;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    float f32;
} scalar;

double array_real(const array *from, size_t index)
{
    scalar value = {.i32 = 0};
    memcpy(&value, element(from, index), qx_type_size(from->tensor.type));
    switch (from->tensor.type) {
    case QX_UINT8:
        return value.u8;
    case QX_INT8:
        return value.i8;
    case QX_INT16:
        return value.i16;
    case QX_INT32:
        return value.i32;
    default:
        return value.f32;
    }
}

int32_t array_get(const array *from, size_t index)
{
    return (int32_t)array_real(from, index);
}

void array_set(array *to, size_t index, double value)
{
    scalar stored;
    if (to->tensor.type == QX_FLOAT32)
        stored.f32 = (float)value;
    else if (to->tensor.type == QX_INT32)
        stored.i32 = (int32_t)value;
    else if (to->tensor.type == QX_INT16)
        stored.i16 = (int16_t)value;
    else
        stored.u8 = (uint8_t)(int32_t)value;
    memcpy(element(to, index), &stored, qx_type_size(to->tensor.type));
}

int32_t *array_values(const array *from)
{
    int32_t *values = scratch(from->count, sizeof *values);
    for (size_t i = 0; i < from->count; i++)
        values[i] = array_get(from, i);
    return values;
}

bool array_same(const array *got, const array *want)
{
    bool margins_untouched =
        !got->margin || (got->data[-1] == FILLER && got->data[got->bytes] == FILLER);
    if (memcmp(got->data, want->data, want->bytes) == 0)
        return CHECK(margins_untouched);
    size_t wrong = 0;
    for (size_t i = 0; i < want->count; i++)
        if (memcmp(element(got, i), element(want, i), qx_type_size(want->tensor.type)) != 0 &&
            wrong++ == 0)
            printf("element %zu of %zu is %.10g, expected %.10g\n", i, want->count,
                   array_real(got, i), array_real(want, i));
    bool gaps_untouched = wrong > 0;
    return CHECK(gaps_untouched) && CHECK_EQ(wrong, 0);
}
