#include "csv.h"

#include <ctype.h>

#define MAX_LINES_IN_A_ROW 100 /* past that, a quotation mark is surely astray */

#ifdef QX_HAVE_CSV
#include <csv.h>

static void on_field(void *text, size_t bytes, void *user)
{
    csv_row *row = user;
    if (row->columns == CSV_MAX_COLUMNS || bytes >= sizeof row->text - row->used)
        return;
    char *field = trim(memcpy(row->text + row->used, text, bytes + 1));
    row->used += bytes + 1;
    row->fields[row->columns++] = field;
    row->count = field[0] ? row->columns : row->count;
}
#endif

bool csv_split(const char *line, char separator, csv_row *row)
{
    row->count = row->columns = row->used = 0;
#ifdef QX_HAVE_CSV
    struct csv_parser parser;
    csv_init(&parser, CSV_APPEND_NULL);
    csv_set_delim(&parser, (unsigned char)separator);
    csv_parse(&parser, line, strlen(line), on_field, NULL, row);
    csv_set_opts(&parser, CSV_APPEND_NULL | CSV_STRICT | CSV_STRICT_FINI);
    bool closed = csv_fini(&parser, on_field, NULL, row) == 0;
    csv_free(&parser);
    return closed;
#else
    (void)line, (void)separator;
    return false;
#endif
}

bool csv_check_built(const char *name)
{
    csv_row row;
    return csv_split("", ',', &row) ||
           FAIL("%s: this qexact was built without libcsv, so it cannot read tables or quoted "
                "names; install its headers and build again",
                name);
}

bool csv_read_row(line_reader *lines, const char *line, char separator, csv_row *row)
{
    char joined[MAX_LINE_BYTES + 1];
    size_t first = lines->number, used = 0;
    for (int i = 0; line && i < MAX_LINES_IN_A_ROW; i++, line = lines_next(lines)) {
        used += (size_t)snprintf(joined + used, sizeof joined - used, "%s%s", i ? "\n" : "", line);
        if (used >= sizeof joined)
            break;
        if (csv_split(joined, separator, row))
            return true;
    }
    lines->number = first;
    return !lines->failed && lines_fail(lines, "a quotation mark is not closed");
}

const char *csv_field(const csv_row *row, size_t column)
{
    return column < row->count ? row->fields[column] : "";
}

bool is_heading(const char *text, const char *words)
{
    char word[24] = " ";
    size_t used = 1;
    for (; *text && used < sizeof word - 2; text++)
        if (!strchr(" _-:#", *text))
            word[used++] = (char)tolower((unsigned char)*text);
    word[used] = ' ';
    return !*text && used > 1 && strstr(words, word);
}

size_t csv_find_heading(const csv_row *row, const char *words, size_t other_than)
{
    for (size_t i = 0; i < row->count; i++)
        if (i != other_than && is_heading(row->fields[i], words))
            return i;
    return NO_COLUMN;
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

void csv_write_text(FILE *stream, const char *text, char end)
{
    text = text ? text : "";
    bool guarded = would_change(text), quoted = guarded || strpbrk(text, ",;\t\r\n\"");
    fputs(guarded ? "\"'" : quoted ? "\"" : "", stream);
    for (; *text; text++) {
        if (*text == '"')
            putc('"', stream);
        putc(*text, stream);
    }
    fprintf(stream, "%s%c", quoted ? "\"" : "", end);
}
