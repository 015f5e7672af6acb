#include "samples.h"

#define MAX_TITLE_ROWS 20
#define PATH_HEADINGS                                                                              \
    " path paths file files filename filepath image images imagepath imagefile imagename "

bool is_sample_name(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && !strchr(dot, ' ') &&
           is_heading(
               dot + 1,
               " jpg jpeg jpe jfif png npy bin bmp gif tif tiff webp pgm ppm heic avif wav ");
}

/* Finds the columns in a row of data: that of a sample's name, and the only other with text. */
static bool find_data_columns(sample_table *self)
{
    const csv_row *row = &self->row;
    size_t others = 0;
    self->path_column = NO_COLUMN;
    for (size_t i = 0; i < row->count; i++) {
        if (self->path_column == NO_COLUMN && is_sample_name(row->fields[i])) {
            self->path_column = i;
        } else if (row->fields[i][0]) {
            self->label_column = i;
            others++;
        }
    }
    if (self->path_column == NO_COLUMN || others == 0)
        return false;
    if (self->separator == ' ') /* the words of a title are not columns */
        return self->path_column == 0 && others == 1;
    if (others > 1)
        lines_fail(&self->lines, "more than two columns; add a heading with 'path' and 'label'");
    return true;
}

static bool find_heading_columns(sample_table *self)
{
    self->path_column = csv_find_heading(&self->row, PATH_HEADINGS, NO_COLUMN);
    self->label_column = csv_find_heading(&self->row, LABEL_HEADINGS "target ", NO_COLUMN);
    return self->separator != ' ' && self->path_column != NO_COLUMN &&
           self->label_column != NO_COLUMN;
}

/* Passes over titles and a heading, and gives the first line of data. */
static const char *find_start(sample_table *self)
{
    line_reader *lines = &self->lines;
    lines->failed = lines->failed || !csv_check_built(lines->name);
    const char *line;
    for (size_t i = 0; i <= MAX_TITLE_ROWS && (line = lines_next(lines)); i++) {
        bool bare_path = false;
        for (const char *separator = "\t;,| "; *separator; separator++) {
            self->separator = *separator;
            csv_split(line, *separator, &self->row);
            self->columns = self->row.count;
            if (find_data_columns(self))
                return line;
            bare_path |= self->path_column == 0 && self->columns == 1 && !strchr(line, ' ');
            if (find_heading_columns(self) && csv_read_row(lines, line, *separator, &self->row)) {
                self->columns = self->row.count;
                return lines_next(lines);
            }
        }
        if (bare_path) /* a row that lacks its label must not pass for a title */
            lines_fail(lines, "expected a path and a label, got only a path");
    }
    if (!lines->failed)
        complain("%s: expected rows of a path and a label, such as 'cats/1.jpg,cat'", lines->name);
    lines->failed = true;
    return NULL;
}

bool samples_next(sample_table *self)
{
    line_reader *lines = &self->lines;
    const char *line = self->separator ? lines_next(lines) : find_start(self);
    if (!line || lines->failed || !csv_read_row(lines, line, self->separator, &self->row))
        return false;
    self->path = csv_field(&self->row, self->path_column);
    self->label = csv_field(&self->row, self->label_column);
    if (!self->path[0] || !self->label[0])
        return lines_fail(lines, self->path[0] ? "the label is missing" : "the path is missing");
    return self->row.count <= self->columns ||
           lines_fail(lines, "more fields than the first row has; put quotes around a name that "
                             "holds the separator");
}
