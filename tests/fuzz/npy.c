/* An array that is read whole must be the same row by row, and after it is written. */
#include "formats/npy.h"
#include "fuzz.h"

static void require_same_bytes(const array *part, const array *whole, size_t offset)
{
    REQUIRE(part->type == whole->type && part->bytes <= whole->bytes - offset);
    REQUIRE(!part->bytes || !memcmp(part->data, whole->data + offset, part->bytes));
}

static void read_rows(FILE *stream, const array *whole)
{
    npy_file file;
    rewind(stream);
    if (!npy_open(&file, stream, "file") || !npy_check_length(&file) || !file.form.rank)
        return;
    size_t rows = file.form.dims[0], first = rows / 3;
    array part = {0};
    if (rows && npy_read_rows(&file, first, rows - first, &part) && whole)
        require_same_bytes(&part, whole, whole->bytes / rows * first);
    free(part.data);
}

static void write_and_read(const array *values)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *out = open_memstream(&text, &bytes);
    npy_write(out, values);
    fclose(out);
    FILE *in = fuzz_open((const uint8_t *)text, bytes);
    array again;
    REQUIRE(npy_read(in, "copy", &again) && again.bytes == values->bytes);
    REQUIRE(!strcmp(array_text(&again).text, array_text(values).text));
    require_same_bytes(&again, values, 0);
    fclose(in);
    free(again.data);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    complaint said = {""};
    divert_complaints(&said);
    FILE *stream = fuzz_open(data, bytes);
    array values;
    bool ok = npy_read(stream, "file", &values);
    REQUIRE(ok ? values.bytes == array_size(&values) : said.text[0] != 0);
    if (ok && values.bytes)
        array_element(&values, values.bytes / qx_type_size(values.type) - 1);
    if (ok)
        write_and_read(&values);
    read_rows(stream, ok ? &values : NULL);
    free(values.data);
    fclose(stream);
    divert_complaints(NULL);
    return 0;
}
