/* A file is a magic string, a version, the length of a header, the header, and the elements. The
 * header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (1, 10), } */
#include "npy.h"

#include <ctype.h>
#include <stdlib.h>

#define MAGIC "\x93NUMPY"
#define MAGIC_BYTES (sizeof MAGIC - 1)
#define MAX_HEADER_BYTES ((size_t)1 << 20)
#define DATA_ALIGNMENT 64

static const struct {
    qx_type type;
    const char *code;
} types[] = {
    {QX_BOOL, "b1"},   {QX_INT8, "i1"},    {QX_INT16, "i2"},   {QX_INT32, "i4"},
    {QX_INT64, "i8"},  {QX_UINT8, "u1"},   {QX_UINT16, "u2"},  {QX_UINT32, "u4"},
    {QX_UINT64, "u8"}, {QX_FLOAT16, "f2"}, {QX_FLOAT32, "f4"}, {QX_FLOAT64, "f8"},
};

typedef struct {
    char descr[32];
    bool fortran_order;
    size_t rank; /* may exceed ARRAY_MAX_RANK; the further sizes are not kept */
    size_t dims[ARRAY_MAX_RANK];
} header;

/* Each take function skips spaces, then moves *at past what it names if that comes next. */
static bool take(const char **at, const char *token)
{
    *at += strspn(*at, " \t\r\n");
    size_t length = strlen(token);
    if (strncmp(*at, token, length) != 0)
        return false;
    *at += length;
    return true;
}

static bool take_string(const char **at, char *text, size_t room)
{
    if (!take(at, "'") && !take(at, "\""))
        return false;
    const char *end = strchr(*at, (*at)[-1]);
    if (!end || (size_t)(end - *at) >= room)
        return false;
    snprintf(text, room, "%.*s", (int)(end - *at), *at);
    *at = end + 1;
    return true;
}

static bool take_size(const char **at, size_t *size)
{
    take(at, "");
    if (!isdigit((unsigned char)**at))
        return false;
    for (*size = 0; isdigit((unsigned char)**at); ++*at) {
        if (*size > (SIZE_MAX - 9) / 10)
            return false;
        *size = *size * 10 + (size_t)(**at - '0');
    }
    take(at, "L"); /* from Python 2 */
    return true;
}

static bool take_shape(const char **at, header *head)
{
    if (!take(at, "("))
        return false;
    for (head->rank = 0; !take(at, ")");) {
        size_t size;
        if (!take_size(at, &size))
            return false;
        if (head->rank < ARRAY_MAX_RANK)
            head->dims[head->rank] = size;
        head->rank++;
        if (!take(at, ","))
            return take(at, ")");
    }
    return true;
}

enum { HAS_DESCR = 1, HAS_ORDER = 2, HAS_SHAPE = 4 };

/* Gives the HAS_ bit of the entry that it took, or 0. */
static unsigned take_entry(const char **at, header *head)
{
    char key[16];
    if (!take_string(at, key, sizeof key) || !take(at, ":"))
        return 0;
    if (strcmp(key, "descr") == 0)
        return take_string(at, head->descr, sizeof head->descr) ? HAS_DESCR : 0;
    if (strcmp(key, "shape") == 0)
        return take_shape(at, head) ? HAS_SHAPE : 0;
    if (strcmp(key, "fortran_order") != 0)
        return 0;
    head->fortran_order = take(at, "True");
    return head->fortran_order || take(at, "False") ? HAS_ORDER : 0;
}

static bool take_header(const char **at, header *head)
{
    if (!take(at, "{"))
        return false;
    for (unsigned seen = 0; seen != (HAS_DESCR | HAS_ORDER | HAS_SHAPE);) {
        unsigned entry = !seen || take(at, ",") ? take_entry(at, head) : 0;
        if (!entry)
            return false;
        seen |= entry;
    }
    take(at, ",");
    return take(at, "}");
}

static bool read_header_bytes(FILE *stream, const char *name, void *data, size_t bytes)
{
    if (fread(data, 1, bytes, stream) == bytes)
        return true;
    return ferror(stream) ? FAIL_FILE(name, "read") : FAIL("%s: the file ends in its header", name);
}

static bool read_header_length(FILE *stream, const char *name, size_t *length)
{
    uint8_t magic[MAGIC_BYTES] = {0}, version[2], field[4] = {0};
    if (fread(magic, 1, sizeof magic, stream) < sizeof magic && ferror(stream))
        return FAIL_FILE(name, "read");
    if (memcmp(magic, "PK\3\4", 4) == 0)
        return FAIL("%s: a .npz or other zip file; unzip it, and give a .npy file from it", name);
    if (memcmp(magic, MAGIC, sizeof magic) != 0)
        return FAIL("%s: not a .npy file; save the array with numpy.save()", name);
    if (!read_header_bytes(stream, name, version, sizeof version))
        return false;
    if (version[0] < 1 || version[0] > 3)
        return FAIL("%s: expected .npy version 1, 2 or 3, got %d.%d", name, version[0], version[1]);
    if (!read_header_bytes(stream, name, field, version[0] == 1 ? 2 : 4))
        return false;
    *length = field[0] | (size_t)field[1] << 8 | (size_t)field[2] << 16 | (size_t)field[3] << 24;
    if (*length > MAX_HEADER_BYTES)
        return FAIL("%s: the header has %zu bytes, and the limit is %zu", name, *length,
                    MAX_HEADER_BYTES);
    return true;
}

static bool read_header(FILE *stream, const char *name, header *head)
{
    size_t length = 0;
    if (!read_header_length(stream, name, &length))
        return false;
    char *text = allocate(length + 1, 1);
    if (!text)
        return false;
    const char *at = text;
    bool ok = read_header_bytes(stream, name, text, length);
    if (ok && !take_header(&at, head))
        ok = FAIL("%s: the header does not describe a plain array, from its character %td on", name,
                  at - text);
    free(text);
    return ok;
}

static bool apply_header(const header *head, const char *name, array *values)
{
    const char *code = head->descr + (head->descr[0] && strchr("<>|=", head->descr[0]));
    for (size_t i = 0; i < COUNT(types); i++)
        if (strcmp(code, types[i].code) == 0)
            values->type = types[i].type;
    if (values->type == QX_NO_TYPE)
        return FAIL("%s: expected integers, floats or booleans, got the type '%s'", name,
                    head->descr);
    if (head->rank > ARRAY_MAX_RANK)
        return FAIL("%s: expected at most %d axes, got %zu", name, ARRAY_MAX_RANK, head->rank);

    values->rank = head->rank;
    memcpy(values->dims, head->dims, sizeof values->dims);
    values->bytes = array_size(values);
    if (values->bytes == SIZE_MAX)
        return FAIL("%s: the shape %s is too large", name, array_shape_text(values).text);
    return true;
}

bool npy_open(npy_file *file, FILE *stream, const char *name)
{
    *file = (npy_file){.stream = stream, .name = name};
    header head = {0};
    if (!read_header(stream, name, &head) || !apply_header(&head, name, &file->form))
        return false;
    file->swapped = head.descr[0] == '>'; /* the library builds only on little-endian machines */
    file->fortran_order = head.fortran_order && head.rank > 1;
    file->start = ftello(stream);
    return true;
}

static bool check_length(const npy_file *file, size_t got)
{
    const array *form = &file->form;
    char amount[24] = "more";
    if (got < form->bytes)
        snprintf(amount, sizeof amount, "%zu", got);
    return got == form->bytes ||
           FAIL("%s: expected %zu bytes of data for %s %s, got %s", file->name, form->bytes,
                qx_type_name(form->type), array_shape_text(form).text, amount);
}

bool npy_check_length(const npy_file *file)
{
    if (file->start < 0 || fseeko(file->stream, 0, SEEK_END) != 0)
        return FAIL("%s: expected a file that can be read twice, not a pipe", file->name);
    uint64_t got = (uint64_t)(ftello(file->stream) - file->start);
    return check_length(file, got > file->form.bytes ? SIZE_MAX : (size_t)got);
}

static void swap_bytes(array *values)
{
    size_t size = qx_type_size(values->type);
    for (size_t at = 0; at < values->bytes; at += size) {
        for (size_t low = at, high = at + size - 1; low < high; low++, high--) {
            uint8_t byte = values->data[low];
            values->data[low] = values->data[high];
            values->data[high] = byte;
        }
    }
}

static bool reorder_from_fortran(array *values)
{
    uint8_t *ordered = allocate(values->bytes, 1);
    if (!ordered)
        return false;
    size_t size = qx_type_size(values->type);
    for (size_t to = 0; to * size < values->bytes; to++) {
        /* The indices that come off a C offset, last axis first, build the Fortran offset. */
        size_t from = 0, rest = to;
        for (size_t axis = values->rank; axis-- > 0; rest /= values->dims[axis])
            from = from * values->dims[axis] + rest % values->dims[axis];
        memcpy(ordered + to * size, values->data + from * size, size);
    }
    free(values->data);
    values->data = ordered;
    return true;
}

static bool put_in_order(const npy_file *file, array *values)
{
    if (file->swapped)
        swap_bytes(values);
    return !file->fortran_order || reorder_from_fortran(values);
}

bool npy_read(FILE *stream, const char *name, array *values)
{
    *values = (array){0};
    npy_file file;
    if (!npy_open(&file, stream, name))
        return false;
    *values = file.form;
    /* One more byte shows whether the file ends there. */
    return array_fill(values, stream, name, file.form.bytes + 1) &&
           check_length(&file, values->bytes) && put_in_order(&file, values);
}

bool npy_read_rows(const npy_file *file, size_t first, size_t count, array *values)
{
    size_t rows = file->form.dims[0], row_bytes = file->form.bytes / rows;
    *values = file->form;
    values->dims[0] = count;
    values->bytes = row_bytes * count;
    values->data = allocate(values->bytes, 1);
    if (!values->data)
        return false;

    /* In Fortran order the rows lie side by side, once for each of their elements. */
    size_t unit = file->fortran_order ? qx_type_size(values->type) : row_bytes;
    for (size_t at = 0; at < row_bytes; at += unit) {
        if (fseeko(file->stream, file->start + (off_t)(at * rows + first * unit), SEEK_SET) != 0 ||
            fread(values->data + at * count, unit, count, file->stream) != count)
            return feof(file->stream) ? FAIL("%s: the file has become shorter", file->name)
                                      : FAIL_FILE(file->name, "read");
    }
    return put_in_order(file, values);
}

void npy_write_header(FILE *stream, const array *values)
{
    const char *code = "";
    for (size_t i = 0; i < COUNT(types); i++)
        if (types[i].type == values->type)
            code = types[i].code;

    shape_string shape = array_shape_text(values);
    char text[sizeof shape.text + 64];
    size_t used = (size_t)snprintf(
        text, sizeof text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (%.*s%s), }",
        qx_type_size(values->type) == 1 ? '|' : '<', code, (int)strlen(shape.text) - 2,
        shape.text + 1, values->rank == 1 ? "," : "");

    /* Spaces and a line feed fill the header out to where the data is aligned. */
    const size_t before = MAGIC_BYTES + 4;
    size_t length = ((before + used) / DATA_ALIGNMENT + 1) * DATA_ALIGNMENT - before;
    const uint8_t fields[] = {1, 0, (uint8_t)length, (uint8_t)(length >> 8)};
    fputs(MAGIC, stream);
    fwrite(fields, 1, sizeof fields, stream);
    fprintf(stream, "%-*s\n", (int)length - 1, text);
}

void npy_write(FILE *stream, const array *values)
{
    npy_write_header(stream, values);
    fwrite(values->data, 1, values->bytes, stream);
}
