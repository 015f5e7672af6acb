/* Rows of CSV, which libcsv splits; and text for a spreadsheet. */
#ifndef QX_CLI_CSV_H
#define QX_CLI_CSV_H

#include "lines.h"

#define CSV_MAX_COLUMNS 256
#define NO_COLUMN SIZE_MAX

/* What people write above a column of labels, in the form that is_heading() takes. */
#define LABEL_HEADINGS                                                                             \
    " label labels labelid labelname class classes classid classname classnames category "         \
    "categories "

typedef struct {
    const char *fields[CSV_MAX_COLUMNS]; /* without their quotes and the spaces around them */
    size_t count;                        /* up to the last that is not empty */
    size_t columns, used;                /* fields and bytes of `text` that are filled */
    char text[MAX_LINE_BYTES + 1];
} csv_row;

/* Complains about the named file if the command was built without libcsv. */
bool csv_check_built(const char *name);

/* Gives false, without a complaint, if the line ends between quotes, or without libcsv. */
bool csv_split(const char *line, char separator, csv_row *row);

/* Splits the latest line, with as many more as a quoted field spans. */
bool csv_read_row(line_reader *lines, const char *line, char separator, csv_row *row);

/* "" past the end of the row. */
const char *csv_field(const csv_row *row, size_t column);

/* Whether text is one of `words`, in any case, and whatever stands between its parts. The words are
 * in lower case, each with a space before and after it. */
bool is_heading(const char *text, const char *words);

/* The first column with such a heading, or NO_COLUMN. */
size_t csv_find_heading(const csv_row *row, const char *words, size_t other_than);

/* Writes a field, which may be NULL, and then `end`. An apostrophe goes before text that a
 * spreadsheet would take for a formula, or change as a number or date. */
void csv_write_text(FILE *stream, const char *text, char end);

#endif
