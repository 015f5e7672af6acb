#include "csv.h"

#include "common/path.h"

#include <ctype.h>

#define MAX_TITLE_ROWS 20
#define NO_COLUMN SIZE_MAX

bool is_sample_name(const char *path)
{
    static const char *const extensions[] = {"jpg", "jpeg", "jpe",  "jfif", "png",  "npy",
                                             "bin", "bmp",  "gif",  "tif",  "tiff", "webp",
                                             "pgm", "ppm",  "heic", "avif", "wav"};
    for (size_t i = 0; i < COUNT(extensions); i++)
        if (has_extension(path, extensions[i]))
            return true;
    return false;
}

/* Whether text is one of some words, each with a space before and after it. Only letters count. */
static bool is_among(const char *text, const char *words)
{
    char word[24] = " ";
    size_t used = 1;
    for (; *text && used < sizeof word - 2; text++)
        if (!strchr(" _-:#", *text))
            word[used++] = (char)tolower((unsigned char)*text);
    word[used] = ' ';
    return !*text && strstr(words, word);
}

bool is_label_heading(const char *text)
{
    return is_among(text, " label labels labelid labelname class classes classid classname "
                          "classnames category categories target ");
}

static bool is_path_heading(const char *text)
{
    return is_among(text, " path paths file files filename filepath image images imagepath "
                          "imagefile imagename ");
}

static bool is_number_heading(const char *text)
{
    return is_among(text, " index idx id number classid classindex labelid ");
}

static bool is_name_heading(const char *text)
{
    return is_label_heading(text) || is_among(text, " name names displayname ");
}

/* Takes the field at *at, in place. Moves *at to the next, or to NULL after the last. */
static char *take_field(char **at, char separator)
{
    char *from = *at + strspn(*at, " "), *field = from, *to = from;
    bool quoted = *from == '"';
    for (from += quoted; *from && (quoted || *from != separator); from++) {
        if (quoted && *from == '"' && from[1] != '"')
            quoted = false;
        else
            *to++ = quoted && *from == '"' ? *from++ : *from;
    }
    *at = *from ? from + 1 : NULL;
    *to = '\0';
    return trim(field);
}

void csv_split(const char *line, char separator, csv_row *row)
{
    memcpy(row->text, line, strlen(line) + 1);
    row->count = 0;
    char *at = row->text;
    for (size_t i = 0; at && i < CSV_MAX_COLUMNS; i++) {
        row->fields[i] = take_field(&at, separator);
        row->count = row->fields[i][0] ? i + 1 : row->count;
    }
}

const char *csv_field(const csv_row *row, size_t column)
{
    return column < row->count ? row->fields[column] : "";
}

static bool is_filled(const char *text)
{
    return text[0];
}

/* The first column from `first` on, other than `but`, that passes a test. */
static size_t find_column(const csv_row *found, bool (*test)(const char *), size_t first,
                          size_t but)
{
    for (size_t i = first; i < found->count; i++)
        if (i != but && test(found->fields[i]))
            return i;
    return NO_COLUMN;
}

bool csv_find_numbered(const char *line, char *separator, size_t *numbers, size_t *names)
{
    csv_row found;
    *separator = line[strcspn(line, "\t;,|")];
    csv_split(line, *separator, &found);
    *numbers = find_column(&found, is_number_heading, 0, NO_COLUMN);
    *names = find_column(&found, is_name_heading, 0, *numbers);
    return *numbers != NO_COLUMN && *names != NO_COLUMN;
}

static bool fail(csv_reader *self, const char *cause)
{
    self->lines.failed = true;
    return FAIL("%s: line %zu: %s", self->lines.name, self->lines.number, cause);
}

typedef enum { LINE_TITLE, LINE_HEADING, LINE_DATA } line_kind;

/* Sets the separator and the columns, unless the line is a title. */
static line_kind recognize(csv_reader *self, const char *line)
{
    for (const char *separator = "\t;,| "; *separator; separator++) {
        csv_row found;
        csv_split(line, *separator, &found);
        /* Words in a title are not columns. */
        if (*separator == ' ' && (found.count != 2 || !is_sample_name(found.fields[0])))
            continue;
        size_t path = find_column(&found, is_sample_name, 0, NO_COLUMN);
        bool data = path != NO_COLUMN;
        if (!data)
            path = find_column(&found, is_path_heading, 0, NO_COLUMN);
        bool (*is_label)(const char *) = data ? is_filled : is_label_heading;
        size_t label = find_column(&found, is_label, 0, path);
        if (path == NO_COLUMN || label == NO_COLUMN)
            continue;
        if (data && find_column(&found, is_filled, label + 1, path) != NO_COLUMN)
            fail(self, "more than two columns; add a heading with 'path' and 'label' over two");
        self->separator = *separator;
        self->path_column = path;
        self->label_column = label;
        self->columns = found.count;
        return data ? LINE_DATA : LINE_HEADING;
    }

    /* A row that lacks its label must not pass for a title. */
    csv_row whole;
    csv_split(line, line[strcspn(line, "\t;,")], &whole);
    if (whole.count == 1 && is_sample_name(whole.fields[0]) && !strchr(whole.fields[0], ' '))
        fail(self, "expected a path and a label, got only a path");
    return LINE_TITLE;
}

static const char *first_row(csv_reader *self)
{
    self->lines.quoting = true;
    const char *line;
    for (size_t i = 0; i <= MAX_TITLE_ROWS && (line = lines_next(&self->lines)); i++) {
        line_kind kind = recognize(self, line);
        if (kind != LINE_TITLE)
            return kind == LINE_DATA ? line : lines_next(&self->lines);
    }
    if (!self->lines.failed)
        complain("%s: expected rows of a path and a label, such as 'cats/1.jpg,cat'",
                 self->lines.name);
    self->lines.failed = true;
    return NULL;
}

bool csv_next(csv_reader *self)
{
    const char *line = self->separator ? lines_next(&self->lines) : first_row(self);
    if (!line || self->lines.failed)
        return false;
    csv_split(line, self->separator, &self->row);
    self->path = csv_field(&self->row, self->path_column);
    self->label = csv_field(&self->row, self->label_column);
    if (!self->path[0] || !self->label[0])
        return fail(self, self->path[0] ? "the label is missing" : "the path is missing");
    return self->row.count <= self->columns ||
           fail(self, "more fields than the first row has; put quotes around a name that holds "
                      "the separator");
}

/* Whether a spreadsheet would run it as a formula, or take it for a number or a date. */
static bool would_change(const char *text)
{
    text += strspn(text, " ");
    if (text[0] && strchr("=+-@\t\r\n", text[0]))
        return true;
    size_t length = strlen(text), digits = strspn(text, "0123456789");
    if (digits == length) /* a small number comes back as it was */
        return length > 11 || (length > 1 && text[0] == '0');
    return strpbrk(text, "0123456789") && strspn(text, "0123456789.,/:-+eE%$() ") == length;
}

void csv_write_text(FILE *stream, const char *text)
{
    if (!text || !text[0])
        return;
    bool guarded = would_change(text), quoted = guarded || strpbrk(text, ",;\t\r\n\"");
    fputs(guarded ? "\"'" : quoted ? "\"" : "", stream);
    for (; *text; text++) {
        if (*text == '"')
            putc('"', stream);
        putc(*text, stream);
    }
    fputs(quoted ? "\"" : "", stream);
}
