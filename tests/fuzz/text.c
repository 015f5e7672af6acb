/* The same bytes as a table of samples and as a file of labels. What they hold is then printed in
 * each of the command's formats. */
#include "common/json.h"
#include "formats/labels.h"
#include "formats/samples.h"
#include "fuzz.h"

static void print(FILE *out, const char *text)
{
    csv_write_text(out, text, ',');
    print_text(out, text, AS_NAME);
    print_text(out, text, AS_HTML);
    json_write(&(json_writer){.stream = out}, "%s", text);
}

static bool read_table(FILE *in, FILE *out)
{
    sample_table table = {0};
    lines_open(&table.lines, in, "file");
    while (samples_next(&table)) {
        size_t number = 0;
        REQUIRE(!parse_index(table.label, &number) || number < 1000000000);
        print(out, table.path);
    }
    return lines_close(&table.lines);
}

static bool read_labels(FILE *in, FILE *out, size_t classes, size_t offset)
{
    labels names = {.classes = classes, .offset = offset};
    bool ok = labels_read(&names, in, "file");
    for (size_t i = 0; ok && i < classes; i++) {
        const char *name = labels_name(&names, i);
        size_t index = 0;
        if (!name)
            continue;
        REQUIRE(labels_find(&names, name, &index) > 0 && !strcmp(labels_name(&names, index), name));
        REQUIRE(!labels_find(&names, name + strlen(name) / 2, &index) || index < classes);
        print(out, name);
    }
    labels_free(&names);
    return ok;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static const size_t settings[][2] = {{3, 0}, {4, 1}, {1, 0}, {12, 0}};
    char printed[256];
    FILE *in = fuzz_open(data, bytes), *out = fmemopen(printed, sizeof printed, "w");
    complaint said = {""};
    divert_complaints(&said);
    REQUIRE(read_table(in, out) || said.text[0]);
    for (size_t i = 0; i < COUNT(settings); i++) {
        said.text[0] = 0;
        rewind(in);
        REQUIRE(read_labels(in, out, settings[i][0], settings[i][1]) || said.text[0]);
    }
    divert_complaints(NULL);
    fclose(out);
    fclose(in);
    return 0;
}
