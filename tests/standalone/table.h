/* Reads the tab-separated files of tests/data. A damaged file ends the program. */
#ifndef QX_TESTS_TABLE_H
#define QX_TESTS_TABLE_H

#include "standalone/array.h"

typedef struct {
    const char *name;
    size_t rows, columns; /* the header is not a row */
    char *text, **cells;
} table;

typedef struct {
    const table *of;
    size_t index;
} row;

/* `name` is relative to tests/data. Checks that the file has that many rows. */
table table_read(const char *name, size_t rows);
void table_free(table *file);

/* Calls `holds` on every row, and names each one for which it gives false. */
void for_each_row(const char *name, size_t rows, qx_context *context,
                  bool (*holds)(qx_context *context, row at));

/* The same for each run of neighbouring rows that agree in the columns `keys`, which end at
 * NULL. */
void for_each_group(const char *name, size_t rows, const char *const *keys, qx_context *context,
                    bool (*holds)(qx_context *context, row first, size_t count));

row row_after(row first, size_t count);

const char *cell_text(row at, const char *column);
bool cell_is(row at, const char *column, const char *text);
int64_t cell_integer(row at, const char *column);
double cell_real(row at, const char *column);
qx_type cell_type(row at, const char *column);

/* The number of items in a list; "-" has none. */
size_t cell_length(row at, const char *column);

/* A list, which must have one item for each element of the tensor. */
array cell_array(row at, const char *column, qx_tensor tensor);

/* A list of any length, as a vector. */
array cell_list(row at, const char *column, qx_type type);

/* Enough for every kernel to have both a vector body and a tail. */
enum { LANES = 67 };

/* Gives `tensor` the shape [count, LANES], and fills each of its rows with one cell of a column.
 * The rows have gaps between them, so that they cannot be run as one. */
array column_in_lanes(row first, size_t count, const char *column, qx_tensor tensor);

#endif
