/* A file is a magic string, a version, the length of a header, the header, and the elements. The
 * header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (1, 10), } */
#include "npy.h"

#include <ctype.h>

#define MAGIC "\x93NUMPY"
#define MAGIC_BYTES (sizeof MAGIC - 1)
#define MAX_HEADER_BYTES ((size_t)1 << 20)
#define DATA_ALIGNMENT 64

static const struct {
    qx_type type;
    const char *code;
} types[] = {
    {QX_BOOL, "b1"},      {QX_INT8, "i1"},    {QX_INT16, "i2"},   {QX_INT32, "i4"},
    {QX_INT64, "i8"},     {QX_UINT8, "u1"},   {QX_UINT16, "u2"},  {QX_UINT32, "u4"},
    {QX_UINT64, "u8"},    {QX_FLOAT16, "f2"}, {QX_FLOAT32, "f4"}, {QX_FLOAT64, "f8"},
    {QX_COMPLEX64, "c8"},
};

/* Where the value of a key starts in a header, or "" if the key is not there. */
static const char *find_value(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    int skipped = 0;
    if (at)
        sscanf(at + strlen(key), "%*1['\"] : %n", &skipped);
    return skipped ? at + strlen(key) + skipped : "";
}

/* Reads a tuple of sizes. The rank may come out above QX_MAX_ARRAY_RANK, without the further sizes.
 */
static bool parse_shape(const char *at, array *form)
{
    if (*at++ != '(')
        return false;
    for (char *end; isdigit((unsigned char)*(at += strspn(at, " "))); form->rank++) {
        unsigned long long size = strtoull(at, &end, 10);
        if (size >= SIZE_MAX)
            return false;
        if (form->rank < QX_MAX_ARRAY_RANK)
            form->dims[form->rank] = (size_t)size;
        at = end + strspn(end, "L, "); /* Python 2 writes the L */
    }
    return *at == ')';
}

static bool parse_header(npy_file *file, const char *header)
{
    array *form = &file->form;
    char descr[32];
    const char *order = find_value(header, "fortran_order");
    bool fortran_order = strncmp(order, "True", 4) == 0;
    if (sscanf(find_value(header, "descr"), "%*1['\"]%31[^'\"]", descr) != 1 ||
        (!fortran_order && strncmp(order, "False", 5) != 0) ||
        !parse_shape(find_value(header, "shape"), form))
        return FAIL("%s: the header does not describe a plain array: %.200s", file->form.name,
                    header);
    file->swapped = descr[0] == '>';
    file->fortran_order = fortran_order && form->rank > 1;

    for (size_t i = 0; i < COUNT(types); i++)
        if (strcmp(descr + strspn(descr, "<>|="), types[i].code) == 0)
            form->type = types[i].type;
    if (form->type == QX_NO_TYPE)
        return FAIL("%s: expected integers, floats or booleans, got the type '%s'", file->form.name,
                    descr);
    if (form->rank > QX_MAX_ARRAY_RANK)
        return FAIL("%s: expected at most %d axes, got %zu", file->form.name, QX_MAX_ARRAY_RANK,
                    form->rank);
    form->bytes = array_size(form);
    return form->bytes != SIZE_MAX ||
           FAIL("%s: %s is too large", file->form.name, array_text(form).text);
}

bool npy_open(npy_file *file, FILE *stream, const char *name)
{
    *file = (npy_file){.stream = stream, .form = {.name = name}};
    uint8_t start[MAGIC_BYTES + 2] = {0}, *version = start + MAGIC_BYTES;
    if (fread(start, 1, sizeof start, stream) < sizeof start && ferror(stream))
        return FAIL_READING(name);
    if (memcmp(start, "PK\3\4", 4) == 0)
        return FAIL("%s: a .npz or other zip file; unzip it, and give a .npy file from it", name);
    if (memcmp(start, MAGIC, MAGIC_BYTES) != 0 || feof(stream))
        return FAIL("%s: not a .npy file; save the array with numpy.save()", name);
    if (version[0] < 1 || version[0] > 3)
        return FAIL("%s: expected .npy version 1, 2 or 3, got %d.%d", name, version[0], version[1]);
    uint32_t length = 0; /* the library builds only on little-endian machines */
    bool ok = fread(&length, version[0] == 1 ? 2 : 4, 1, stream) == 1;
    if (length > MAX_HEADER_BYTES)
        return FAIL("%s: the header is too long; the limit is %zu bytes", name, MAX_HEADER_BYTES);
    char *header = allocate(length + 1, 1);
    ok = ok && fread(header, 1, length, stream) == length;
    ok = ok ? parse_header(file, header) : FAIL("%s: the file ends in its header", name);
    free(header);
    file->start = ftello(stream);
    return ok;
}

static bool check_length(const npy_file *file, size_t got)
{
    const array *form = &file->form;
    return got == form->bytes ||
           FAIL("%s: expected %zu bytes of data for %s, got %s", file->form.name, form->bytes,
                array_text(form).text, got < form->bytes ? format("%zu", got).text : "more");
}

bool npy_check_length(const npy_file *file)
{
    if (file->start < 0 || fseeko(file->stream, 0, SEEK_END) != 0)
        return FAIL("%s: expected a file that can be read twice, not a pipe", file->form.name);
    uint64_t got = (uint64_t)(ftello(file->stream) - file->start);
    return check_length(file, got > file->form.bytes ? SIZE_MAX : (size_t)got);
}

/* Brings elements into the machine's byte order, and into C order. */
static void put_in_order(const npy_file *file, array *values)
{
    if (!file->swapped && !file->fortran_order)
        return;
    uint8_t *ordered = allocate(values->bytes, 1);
    size_t size = qx_type_size(values->type);
    size_t flip = !file->swapped ? 0 : values->type == QX_COMPLEX64 ? sizeof(float) - 1 : size - 1;
    for (size_t to = 0; to * size < values->bytes; to++) {
        /* The indices that come off a C offset, last axis first, build the Fortran offset. */
        size_t from = file->fortran_order ? 0 : to, rest = to;
        for (size_t axis = values->rank; file->fortran_order && axis-- > 0;
             rest /= values->dims[axis])
            from = from * values->dims[axis] + rest % values->dims[axis];
        for (size_t i = 0; i < size; i++)
            ordered[to * size + i] = values->data[from * size + (i ^ flip)];
    }
    free(values->data);
    values->data = ordered;
}

bool npy_read(FILE *stream, const char *name, array *values)
{
    *values = (array){0};
    npy_file file;
    if (!npy_open(&file, stream, name))
        return false;
    *values = file.form;
    /* One more byte shows whether the file ends there. */
    if (!array_fill(values, stream, name, file.form.bytes + 1) ||
        !check_length(&file, values->bytes))
        return false;
    put_in_order(&file, values);
    return true;
}

bool npy_read_rows(const npy_file *file, size_t first, size_t count, array *values)
{
    size_t rows = file->form.dims[0], row_bytes = file->form.bytes / rows;
    *values = file->form;
    values->dims[0] = count;
    values->bytes = row_bytes * count;
    values->data = allocate(values->bytes, 1);

    /* In Fortran order the rows lie side by side, once for each of their elements. */
    size_t unit = file->fortran_order ? qx_type_size(values->type) : row_bytes;
    for (size_t at = 0; at < row_bytes; at += unit) {
        if (fseeko(file->stream, file->start + (off_t)(at * rows + first * unit), SEEK_SET) != 0 ||
            fread(values->data + at * count, unit, count, file->stream) != count)
            return feof(file->stream) ? FAIL("%s: the file has become shorter", file->form.name)
                                      : FAIL_READING(file->form.name);
    }
    put_in_order(file, values);
    return true;
}

void npy_write(FILE *stream, const array *values)
{
    const char *code = "";
    for (size_t i = 0; i < COUNT(types); i++)
        if (types[i].type == values->type)
            code = types[i].code;

    string shape = dims_text(values->dims, values->rank, 0);
    string header =
        format("{'descr': '%c%s', 'fortran_order': False, 'shape': (%.*s%s), }",
               qx_type_size(values->type) == 1 ? '|' : '<', code, (int)strlen(shape.text) - 2,
               shape.text + 1, values->rank == 1 ? "," : "");

    /* Spaces and a line feed fill the header out to where the data is aligned. */
    const size_t before = MAGIC_BYTES + 4;
    size_t length = ((before + strlen(header.text)) / DATA_ALIGNMENT + 1) * DATA_ALIGNMENT - before;
    fprintf(stream, MAGIC "%c%c%c%c", 1, 0, (int)(length & 0xff), (int)(length >> 8));
    fprintf(stream, "%-*s\n", (int)length - 1, header.text);
    if (values->data)
        fwrite(values->data, 1, values->bytes, stream);
}
