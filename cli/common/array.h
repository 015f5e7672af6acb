/* Arrays that the command holds: the samples of one input or output, end to end. */
#ifndef QX_CLI_ARRAY_H
#define QX_CLI_ARRAY_H

#include "text.h"

#define ARRAY_MAX_RANK QX_MAX_ARRAY_RANK

/* Dense, last axis fastest, in the machine's byte order. */
typedef struct {
    qx_type type;
    size_t rank;
    size_t dims[ARRAY_MAX_RANK];
    uint8_t *data; /* from malloc */
    size_t bytes;
} array;

/* The bytes that an array's type and shape call for, or SIZE_MAX if they do not fit. */
size_t array_size(const array *values);

/* An array without data, of `samples` tensors along a new leading axis. */
array array_form(const qx_tensor *tensor, size_t samples);

/* The same with zeroed data. */
bool array_create(array *values, const qx_tensor *tensor, size_t samples);

/* Reads up to `most` bytes, at least 1, as the data, and sets `bytes` to what came. Memory grows
 * with that, whatever a header has claimed. */
bool array_fill(array *values, FILE *stream, const char *name, size_t most);

/* Takes away an axis of size 1. */
void array_remove_axis(array *values, size_t axis);

/* An element, by its place in memory. Needs a type that is a whole number of bytes. */
double array_element(const array *values, size_t index);

/* The ends of int8, uint8 and int16. Gives false for another type, and infinities. */
bool type_range(qx_type type, double *low, double *high);

shape_string array_shape_text(const array *values);

/* Frees a list from calloc, which may be NULL, and the data of its arrays. */
void arrays_free(array *list, size_t count);

#endif
