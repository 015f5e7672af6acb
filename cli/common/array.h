/* Arrays that the command holds: the samples of one input or output, end to end. */
#ifndef QX_CLI_ARRAY_H
#define QX_CLI_ARRAY_H

#include "errors.h"

/* Dense, last axis fastest, in the machine's byte order. */
typedef struct {
    const char *name; /* of the file that it came from, where messages need that */
    qx_type type;
    size_t rank;
    size_t dims[QX_MAX_ARRAY_RANK];
    uint8_t *data; /* from malloc */
    size_t bytes;
} array;

/* The bytes that an array's type and shape call for, or SIZE_MAX if they do not fit. */
size_t array_size(const array *values);

#define ONE_SAMPLE ((qx_layout){.kind = QX_LAYOUT_SINGLE, .samples = 1})
#define SAMPLES(count) ((qx_layout){.kind = QX_LAYOUT_EXTRA_AXIS, .samples = (count)})

/* An array for all the samples of a tensor: without data, and with zeroed data. */
array array_form(const qx_tensor *tensor, qx_layout layout);
array array_create(const qx_tensor *tensor, qx_layout layout);

/* Reads up to `most` bytes, at least 1, as the data, and sets `bytes` to what came. Memory grows
 * with that, whatever a header has claimed. */
bool array_fill(array *values, FILE *stream, const char *name, size_t most);

/* An element, by its place in memory. Needs a type of at least one byte. */
double array_element(const array *values, size_t index);

/* The array as the library describes one. */
qx_array array_describe(const array *values);

/* Its type and shape, as "int8 [1, 10]". */
string array_text(const array *values);

/* Frees a list from calloc, which may be NULL, and the data of its arrays. */
void arrays_free(array *list, size_t count);

#endif
