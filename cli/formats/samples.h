/* Tables of sample files and their labels, read a row at a time. */
#ifndef QX_CLI_SAMPLES_H
#define QX_CLI_SAMPLES_H

#include "csv.h"

/* Starts zeroed, with `lines` open. */
typedef struct {
    line_reader lines;
    const char *path, *label; /* of the latest row */

    char separator; /* 0 until the first row */
    size_t path_column, label_column, columns;
    csv_row row;
} sample_table;

/* Reads the next row. Gives false at the end of the table, or with lines.failed set.
 *
 * The table starts at a heading that names a column of paths and one of labels, or else at the
 * first row with the name of a sample file. That row decides the separator and the columns. */
bool samples_next(sample_table *self);

/* Whether a path ends like an image or an array, of a format that can be read or not. */
bool is_sample_name(const char *path);

#endif
