#include "dataset.h"

#include "common/path.h"
#include "formats/csv.h"
#include "formats/npy.h"

#include <dirent.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_DEPTH 16
#define ANSWERS_AT_ONCE 256

typedef struct {
    dataset *set;
    visitor *visit;
    void *user;
} walk;

static bool is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return !*text;
}

/* Finds the class of a name or a number. Gives NULL, or what is wrong. */
static const char *find_class(const dataset *set, const char *text, size_t *answer)
{
    size_t fits = labels_find(set->names, text, answer);
    if (fits)
        return fits == 1 ? NULL : "names several classes in the label file; use its number";
    if (!parse_whole_number(text, answer)) {
        if (!set->names->classes)
            return "is not a number; give the classes' names with --labels";
        return is_ascii(text) ? "is not in the label file"
                              : "is not in the label file, or is encoded or composed (NFC, NFD) "
                                "otherwise there";
    }
    *answer += set->offset;
    return *answer < set->classes ? NULL : "is past the model's last class";
}

typedef struct {
    struct dirent **entries;
    size_t count;
} listing;

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && strcmp(entry->d_name, "__MACOSX") != 0;
}

/* In the order of the names' bytes, since the command never sets a locale. */
static bool list_folder(const char *path, listing *found)
{
    *found = (listing){0};
    int count = scandir(path, &found->entries, is_visible, alphasort);
    found->count = count > 0 ? (size_t)count : 0;
    return count >= 0 || FAIL("%s: cannot read the folder: %s", path, strerror(errno));
}

static void free_listing(listing *found)
{
    for (size_t i = 0; i < found->count; i++)
        free(found->entries[i]);
    free(found->entries);
}

static bool walk_class(const walk *how, const char *folder, sample each, size_t depth)
{
    if (depth > MAX_DEPTH)
        return FAIL("%s: past the limit of %d folders within folders", folder, MAX_DEPTH);
    listing found;
    bool ok = list_folder(folder, &found);
    for (size_t i = 0; ok && i < found.count; i++) {
        char *path = join_path(folder, found.entries[i]->d_name);
        each.path = path;
        if (!path)
            ok = false;
        else if (found.entries[i]->d_type != DT_REG && is_folder(path))
            ok = walk_class(how, path, each, depth + 1);
        else if (is_sample_name(path))
            ok = how->visit(how->user, &each);
        else
            how->set->ignored++;
        free(path);
    }
    free_listing(&found);
    return ok;
}

/* Leaves only the folders in a listing, and says whether all are named by numbers. */
static bool keep_folders(const char *root, listing *found, bool *numbered)
{
    size_t kept = 0, number;
    bool ok = true;
    *numbered = true;
    for (size_t i = 0; i < found->count; i++) {
        struct dirent *entry = found->entries[i];
        char *path = ok ? join_path(root, entry->d_name) : NULL;
        ok = path;
        if (ok && is_folder(path)) {
            *numbered &= parse_whole_number(entry->d_name, &number);
            found->entries[kept++] = entry;
        } else {
            free(entry);
        }
        free(path);
    }
    found->count = kept;
    return ok && (kept || FAIL("%s: expected a folder in it for each class, got none", root));
}

static bool walk_folders(const walk *how)
{
    const dataset *set = how->set;
    listing found;
    bool numbered = false;
    bool ok = list_folder(set->path, &found) && keep_folders(set->path, &found, &numbered);
    bool by_order = !numbered && !set->names->classes;
    if (ok && by_order && found.count + set->offset != set->classes)
        ok = FAIL("%s: expected a folder for each of %zu classes, got %zu; to match them by name, "
                  "give --labels",
                  set->path, set->classes - set->offset, found.count);
    for (size_t i = 0; ok && i < found.count; i++) {
        sample each = {.label = found.entries[i]->d_name, .answer = i + set->offset};
        const char *fault = by_order ? NULL : find_class(set, each.label, &each.answer);
        char *path = join_path(set->path, each.label);
        ok = path && (fault ? FAIL("%s: the folder's name %s", path, fault)
                            : walk_class(how, path, each, 1));
        free(path);
    }
    free_listing(&found);
    return ok;
}

/* A relative path starts at the table's folder, and may have been written on Windows. */
static char *locate(const char *table, const char *written)
{
    int kept = written[0] == '/' ? 0 : folder_length(table);
    char *path;
    if (asprintf(&path, "%.*s%s", kept, table, written) < 0)
        return NULL;
    if (strchr(written, '\\') && access(path, F_OK) != 0)
        for (char *at = path + kept; *at; at++)
            *at = *at == '\\' ? '/' : *at;
    return path;
}

static bool walk_table(const walk *how, FILE *stream)
{
    const char *name = how->set->path;
    if (ftello(stream) < 0)
        return FAIL("%s: expected a file that can be read twice, not a pipe", name);
    if (ungetc(getc(stream), stream) == NPY_FIRST_BYTE)
        return FAIL("%s: an array of samples needs a second one after it, of their classes", name);
    csv_reader table = {.lines = {.stream = stream, .name = name}};
    while (csv_next(&table)) {
        sample each = {.label = table.label};
        const char *fault = find_class(how->set, each.label, &each.answer);
        if (fault)
            return FAIL("%s: line %zu: the label '%s' %s", name, table.lines.number, each.label,
                        fault);
        char *path = locate(name, table.path);
        each.path = path;
        bool ok = path ? how->visit(how->user, &each) : FAIL_MEMORY();
        free(path);
        if (!ok)
            return false;
    }
    return !table.lines.failed;
}

/* The number in a row, or the place of its only 1; NaN if it is neither. */
static double answer_in(const array *rows, size_t row, size_t width)
{
    if (width == 1)
        return array_element(rows, row);
    size_t hot = 0, set = 0;
    for (size_t i = 0; i < width; i++) {
        if (array_element(rows, row * width + i) != 0) {
            hot = i;
            set++;
        }
    }
    return set == 1 ? (double)hot : NAN;
}

static bool walk_answers(const walk *how, FILE *stream)
{
    const dataset *set = how->set;
    npy_file file;
    if (!npy_open(&file, stream, set->answers) || !npy_check_length(&file))
        return false;
    size_t known = set->classes - set->offset, width = file.form.rank == 2 ? file.form.dims[1] : 1;
    if (file.form.rank < 1 || file.form.rank > 2 || file.form.dims[0] != set->rows ||
        (width != 1 && width != known))
        return FAIL("%s: expected a class for each sample, as [%zu] or one-hot [%zu, %zu], got %s",
                    file.name, set->rows, set->rows, known, array_shape_text(&file.form).text);
    bool ok = true;
    for (size_t first = 0; ok && first < set->rows; first += ANSWERS_AT_ONCE) {
        size_t count = set->rows - first < ANSWERS_AT_ONCE ? set->rows - first : ANSWERS_AT_ONCE;
        array rows;
        ok = npy_read_rows(&file, first, count, &rows);
        for (size_t i = 0; ok && i < count; i++) {
            double answer = answer_in(&rows, i, width);
            if (answer >= 0 && answer < (double)known && answer == floor(answer))
                ok = how->visit(how->user, &(sample){.answer = (size_t)answer + set->offset});
            else if (width > 1)
                ok = FAIL("%s: row %zu is not one-hot", file.name, first + i);
            else
                ok = FAIL("%s: row %zu: expected a class from 0 to %zu, got %g", file.name,
                          first + i, known - 1, answer);
        }
        free(rows.data);
    }
    return ok;
}

bool dataset_visit(dataset *self, visitor *visit, void *user)
{
    const walk how = {self, visit, user};
    self->ignored = 0;
    if (!self->answers && is_folder(self->path))
        return walk_folders(&how);
    const char *path = self->answers ? self->answers : self->path;
    FILE *stream = open_file(path);
    if (!stream)
        return false;
    bool ok = (self->answers ? walk_answers : walk_table)(&how, stream);
    fclose(stream);
    return ok;
}
