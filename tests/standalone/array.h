/* Tensors with their own guarded memory. Elements are numbered as if dense, whatever the
 * strides. */
#ifndef QX_TESTS_ARRAY_H
#define QX_TESTS_ARRAY_H

#include "support/check.h"

qx_tensor plain(qx_type type, qx_shape shape);
qx_tensor quantized(qx_type type, qx_shape shape, float scale, int32_t zero_point);

int32_t type_min(qx_type type);
int32_t type_max(qx_type type);

/* The size along an axis that is counted from the last. */
size_t last_dim(const qx_shape *shape, size_t axis_from_last);

/* The shape with one more axis, after the others. */
qx_shape shape_with(qx_shape shape, size_t size);

/* The element of `from` that broadcasting puts at element `index` of `to`. */
size_t broadcast_index(const qx_shape *from, const qx_shape *to, size_t index);

/* One that is all zero stands for an absent tensor. */
typedef struct {
    qx_tensor tensor;
    uint8_t *data;
    size_t count, bytes;
    size_t margin; /* bytes on each side that can be touched, but must not change */
} array;

typedef enum { ENDS_AT_GUARD, STARTS_AT_GUARD, AT_ODD_ADDRESS } placement;

/* Every byte starts as the same filler, including those between elements. */
array array_place(qx_tensor tensor, placement where);

/* Takes the placements in a fixed, shuffled order. */
array array_make(qx_tensor tensor);
array array_copy(const array *source);

/* The values repeat as often as needed. */
array array_cycle(qx_tensor tensor, const double *values, size_t count);
#define ARRAY(tensor, ...)                                                                         \
    array_cycle(tensor, (double[]){__VA_ARGS__}, COUNT(((double[]){__VA_ARGS__})))

double array_real(const array *from, size_t index);
int32_t array_get(const array *from, size_t index);
void array_set(array *to, size_t index, double value);

/* All elements of an integer array, dense. */
int32_t *array_values(const array *from);

/* Compares the elements of two arrays with one layout, and the bytes between and around them. */
bool array_same(const array *got, const array *want);

/* Zeroed memory, aligned for elements of that size. */
void *scratch(size_t count, size_t size);

/* Frees every array, and all scratch memory. */
void arrays_free(void);

/* Copies that last until loans_end(). An operator that keeps a pointer to one then faults. */
const void *lend(const void *data, size_t bytes);
const void *lend_array(const array *source);
void loans_end(void);

#endif
