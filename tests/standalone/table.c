#include "standalone/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Noreturn void damaged(const table *file, const char *problem, const char *column)
{
    printf("cannot read %s: %s %s\n", file->name, problem, column);
    exit(1);
}

static size_t occurrences(const char *text, char wanted)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == wanted;
    return count;
}

table table_read(const char *name, size_t rows)
{
    char path[4096];
    size_t bytes = 0;
    snprintf(path, sizeof path, "%s/%s", DATA, name);
    table file = {.name = name, .text = (char *)read_file(path, &bytes)};
    size_t lines = occurrences(file.text, '\n'), cells = lines + occurrences(file.text, '\t');
    if (!CHECK_EQ(lines, rows + 1) || !lines)
        damaged(&file, "it has the wrong number of", "rows");
    file.rows = rows;
    file.columns = cells / lines;
    file.cells = calloc(cells, sizeof *file.cells);
    if (!file.cells)
        damaged(&file, "no memory for its", "cells");
    char *at = file.text;
    for (size_t i = 0; i < cells; i++) {
        file.cells[i] = at;
        at += strcspn(at, "\t\n");
        if ((*at == '\n') != ((i + 1) % file.columns == 0))
            damaged(&file, "a row has the wrong number of", "cells");
        *at++ = '\0';
    }
    return file;
}

void table_free(table *file)
{
    free(file->cells);
    free(file->text);
}

void for_each_row(const char *name, size_t rows, qx_context *context,
                  bool (*holds)(qx_context *context, row at))
{
    table file = table_read(name, rows);
    for (row at = {&file, 0}; at.index < rows; at.index++) {
        if (!CHECK(holds(context, at)))
            printf("  in %s, line %zu\n", name, at.index + 2);
        arrays_free();
    }
    table_free(&file);
}

static bool rows_agree(row a, row b, const char *const *keys)
{
    while (*keys && cell_is(a, *keys, cell_text(b, *keys)))
        keys++;
    return !*keys;
}

void for_each_group(const char *name, size_t rows, const char *const *keys, qx_context *context,
                    bool (*holds)(qx_context *context, row first, size_t count))
{
    table file = table_read(name, rows);
    for (row first = {&file, 0}; first.index < rows;) {
        size_t count = 1;
        while (first.index + count < rows && rows_agree(first, row_after(first, count), keys))
            count++;
        if (!CHECK(holds(context, first, count)))
            printf("  in %s, %zu lines from %zu\n", name, count, first.index + 2);
        arrays_free();
        first.index += count;
    }
    table_free(&file);
}

row row_after(row first, size_t count)
{
    return (row){first.of, (first.index + count) % first.of->rows};
}

const char *cell_text(row at, const char *column)
{
    for (size_t i = 0; i < at.of->columns; i++)
        if (strcmp(at.of->cells[i], column) == 0)
            return at.of->cells[(at.index + 1) * at.of->columns + i];
    damaged(at.of, "it has no column", column);
}

bool cell_is(row at, const char *column, const char *text)
{
    return strcmp(cell_text(at, column), text) == 0;
}

/* Moves `*text` past the number and the comma after it. */
static double next_number(row at, const char *column, const char **text)
{
    char *end = NULL;
    double value = strtod(*text, &end);
    if (end == *text || (*end && *end != ','))
        damaged(at.of, "a number is missing in", column);
    *text = end + (*end == ',');
    return value;
}

double cell_real(row at, const char *column)
{
    const char *text = cell_text(at, column);
    return next_number(at, column, &text);
}

/* No file has an integer too large for a double. */
int64_t cell_integer(row at, const char *column)
{
    return (int64_t)cell_real(at, column);
}

qx_type cell_type(row at, const char *column)
{
    if (cell_is(at, column, "u8"))
        return QX_UINT8;
    if (cell_is(at, column, "i8"))
        return QX_INT8;
    if (cell_is(at, column, "i16"))
        return QX_INT16;
    damaged(at.of, "an unknown type is in", column);
}

size_t cell_length(row at, const char *column)
{
    return cell_is(at, column, "-") ? 0 : occurrences(cell_text(at, column), ',') + 1;
}

array cell_array(row at, const char *column, qx_tensor tensor)
{
    array list = array_make(tensor);
    if (cell_length(at, column) != list.count)
        damaged(at.of, "a list has the wrong length in", column);
    const char *text = cell_text(at, column);
    for (size_t i = 0; i < list.count; i++)
        array_set(&list, i, next_number(at, column, &text));
    return list;
}

array cell_list(row at, const char *column, qx_type type)
{
    return cell_array(at, column, plain(type, SHAPE(cell_length(at, column))));
}

array column_in_lanes(row first, size_t count, const char *column, qx_tensor tensor)
{
    tensor.shape = SHAPE(count, LANES);
    tensor.strides[0] = LANES + 1;
    tensor.strides[1] = 1;
    array lanes = array_make(tensor);
    for (size_t i = 0; i < count; i++) {
        double value = cell_real(row_after(first, i), column);
        for (size_t lane = 0; lane < LANES; lane++)
            array_set(&lanes, i * LANES + lane, value);
    }
    return lanes;
}
