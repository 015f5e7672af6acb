#include "labels.h"

#include "common/path.h"
#include "csv.h"

#include <ctype.h>
#include <stdlib.h>

#define MAX_TITLE_ROWS 5

static void drop_titles(labels *self, size_t titles)
{
    for (size_t i = 0; i < titles; i++)
        free(self->sorted[i].name);
    self->count -= titles;
    if (self->count)
        memmove(self->sorted, self->sorted + titles, self->count * sizeof *self->sorted);
}

/* A spreadsheet may have saved empty columns on either side. */
static char *without_empty_columns(char *line)
{
    for (size_t end = strlen(line); end > 0 && strchr(" \t,;", line[end - 1]);)
        line[--end] = '\0';
    return line + strspn(line, " \t,;");
}

/* Keeps a line in `sorted`, with its line number for an index. */
static bool keep_line(labels *self, const char *text, size_t number)
{
    if ((self->count & (self->count - 1)) == 0) { /* it is full at each power of two */
        label *larger = realloc(self->sorted, (self->count * 2 + 1) * sizeof *larger);
        if (!larger)
            return FAIL_MEMORY();
        self->sorted = larger;
    }
    self->sorted[self->count] = (label){strdup(text), number};
    return self->sorted[self->count++].name || FAIL_MEMORY();
}

/* Keeps the rest of a table as lines of a number and a name. */
static bool read_table(labels *self, line_reader *lines, char separator, size_t numbers,
                       size_t names)
{
    drop_titles(self, self->count);
    lines->quoting = true;
    for (const char *line; (line = lines_next(lines));) {
        csv_row row;
        size_t number;
        csv_split(line, separator, &row);
        if (!parse_whole_number(csv_field(&row, numbers), &number) || !csv_field(&row, names)[0])
            return FAIL("%s: line %zu: expected a class's number and its name", lines->name,
                        lines->number);
        snprintf(lines->text, MAX_LINE_BYTES, "%zu:%s", number, csv_field(&row, names));
        if (!keep_line(self, lines->text, lines->number))
            return false;
    }
    return !lines->failed;
}

static bool read_lines(labels *self, line_reader *lines)
{
    for (char *line; (line = lines_next(lines));) {
        char separator;
        size_t numbers, names;
        if (self->count <= MAX_TITLE_ROWS && csv_find_numbered(line, &separator, &numbers, &names))
            return read_table(self, lines, separator, numbers, names);
        if (!keep_line(self, without_empty_columns(line), lines->number))
            return false;
    }
    return !lines->failed;
}

typedef struct {
    size_t number;
    size_t length; /* of the number and what separates it from the name; 0 if there is none */
    bool spaced;   /* only spaces do */
} numbering;

static numbering find_number(const char *line)
{
    size_t quote = line[0] == '"', digits = strspn(line + quote, "0123456789");
    size_t end = quote + digits;
    if (digits == 0 || digits > 9 || (quote && line[end++] != '"'))
        return (numbering){0};
    size_t gap = strspn(line + end, " \t,;:");
    if (gap == 0 || !line[end + gap])
        return (numbering){0};
    return (numbering){strtoul(line + quote, NULL, 10), end + gap, strspn(line + end, " ") == gap};
}

/* Whether the lines after some titles all have a class's number in front, and not just names such
 * as "20 km/h". Gives the number that stands for label 0. */
static bool is_numbered(const labels *self, size_t wanted, size_t *titles, size_t *base)
{
    size_t first = 0, lowest = SIZE_MAX, highest = 0;
    bool spaced = false;
    while (first < self->count && !find_number(self->sorted[first].name).length)
        first++;
    for (size_t i = first; i < self->count; i++) {
        numbering found = find_number(self->sorted[i].name);
        if (!found.length)
            return false;
        lowest = found.number < lowest ? found.number : lowest;
        highest = found.number > highest ? found.number : highest;
        spaced |= found.spaced;
    }
    if (first == self->count || first > MAX_TITLE_ROWS ||
        (spaced && lowest > 0 && self->count == wanted))
        return false;
    *titles = first;
    *base = lowest == 1 && highest == wanted && self->count - first == wanted;
    return true;
}

/* Leaves only the name in a line, from character `start` on and without quotes. */
static void keep_name(char *line, size_t start)
{
    const char *name = line + start;
    csv_row row;
    if (name[0] == '"' && name[strlen(name) - 1] == '"') {
        csv_split(name, '\0', &row);
        name = csv_field(&row, 0);
    }
    memmove(line, name, strlen(name) + 1);
}

static bool place_numbered(labels *self, const char *name, size_t base, size_t offset)
{
    for (label *entry = self->sorted; entry < self->sorted + self->count; entry++) {
        numbering found = find_number(entry->name);
        size_t index = found.number - base + offset;
        if (index >= self->classes)
            return FAIL("%s: line %zu: there is no class %zu; the model has %zu", name,
                        entry->index, index, self->classes);
        if (self->names[index])
            return FAIL("%s: line %zu: class %zu has a name already", name, entry->index, index);
        keep_name(entry->name, found.length);
        entry->index = index;
        self->names[index] = entry->name;
    }
    return true;
}

static bool place_in_order(labels *self, const char *name, size_t offset)
{
    for (size_t i = 0; i < self->count; i++)
        keep_name(self->sorted[i].name, 0);
    size_t wanted = self->classes - offset, extra = self->count > wanted ? self->count - wanted : 0;
    if (extra > 0 && extra <= MAX_TITLE_ROWS && is_label_heading(self->sorted[extra - 1].name)) {
        drop_titles(self, extra);
    } else if (extra == 1) {
        complain("%s: one line more than the model has classes, so the first, '%s', is left out",
                 name, self->sorted[0].name);
        drop_titles(self, 1);
    }
    if (self->count != wanted)
        return FAIL("%s: expected %zu names, one on a line, got %zu%s", name, wanted, self->count,
                    self->count + 1 == wanted && !offset
                        ? "; if the model's first class is a background, add --label-offset 1"
                        : "");
    for (size_t i = 0; i < wanted; i++) {
        self->sorted[i].index = i + offset;
        self->names[i + offset] = self->sorted[i].name;
    }
    return true;
}

static int fold(char c)
{
    return c == '_' ? ' ' : tolower((unsigned char)c);
}

/* The length of the start that two names share, once folded. */
static size_t shared_length(const char *a, const char *b)
{
    size_t length = 0;
    while (a[length] && fold(a[length]) == fold(b[length]))
        length++;
    return length;
}

static int compare_names(const char *a, const char *b)
{
    size_t length = shared_length(a, b);
    return fold(a[length]) - fold(b[length]);
}

static int compare_labels(const void *a, const void *b)
{
    return compare_names(((const label *)a)->name, ((const label *)b)->name);
}

bool labels_check_offset(size_t offset, size_t classes)
{
    return offset < classes ||
           FAIL("--label-offset %zu leaves none of the model's %zu classes", offset, classes);
}

bool labels_read(labels *self, FILE *stream, const char *name, size_t classes, size_t offset)
{
    line_reader lines = {.stream = stream, .name = name};
    if (!labels_check_offset(offset, classes) || !read_lines(self, &lines))
        return false;
    self->classes = classes;
    self->names = allocate(classes, sizeof *self->names);
    if (!self->names)
        return false;
    size_t titles, base;
    bool numbered = is_numbered(self, classes - offset, &titles, &base);
    if (numbered)
        drop_titles(self, titles);
    if (!(numbered ? place_numbered(self, name, base, offset) : place_in_order(self, name, offset)))
        return false;
    qsort(self->sorted, self->count, sizeof *self->sorted, compare_labels);
    return true;
}

bool labels_load(labels *self, const char *path, size_t classes, size_t offset)
{
    if (!path)
        return true;
    FILE *stream = open_file(path);
    if (!stream)
        return false;
    bool ok = labels_read(self, stream, path, classes, offset);
    fclose(stream);
    return ok;
}

const char *labels_name(const labels *self, size_t index)
{
    return index < self->classes ? self->names[index] : NULL;
}

enum { NO_FIT, FITS_THE_START, FITS_FOLDED, FITS_EXACTLY };

/* How well a name fits a label that starts with it. */
static int rate(const char *name, size_t length, const char *whole)
{
    if (!whole[length])
        return strcmp(name, whole) == 0 ? FITS_EXACTLY : FITS_FOLDED;
    bool is_code = length > 1 && isalpha((unsigned char)name[0]) &&
                   strspn(name + 1, "0123456789") == length - 1;
    bool ends = whole[length] == ',' || (is_code && strchr(" \t;", whole[length]));
    return ends ? FITS_THE_START : NO_FIT;
}

size_t labels_find(const labels *self, const char *name, size_t *index)
{
    size_t low = 0, length = strlen(name), found = 0;
    for (size_t high = self->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_names(self->sorted[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (int best = FITS_THE_START; low < self->count; low++) {
        const label *entry = &self->sorted[low];
        if (shared_length(name, entry->name) < length)
            break;
        int fit = rate(name, length, entry->name);
        if (fit < best)
            continue;
        found = fit > best ? 1 : found + 1;
        best = fit;
        *index = entry->index;
    }
    return found;
}

void labels_free(labels *self)
{
    for (size_t i = 0; i < self->count; i++)
        free(self->sorted[i].name);
    free(self->sorted);
    free(self->names);
}
