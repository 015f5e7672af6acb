/* The command's parsers, on bytes in memory: the forms that people save, and damaged ones. */
#include "common/json.h"
#include "formats/image.h"
#include "formats/labels.h"
#include "formats/npy.h"
#include "formats/samples.h"
#include "support/check.h"

#include <stdlib.h>

#define CLASSES 3
#define CORRUPTIONS 200

typedef struct {
    const char *data;
    size_t bytes;
    const char *expected; /* part of what the parser finds, or of its complaint */
} example;

#define BYTES(literal) literal, sizeof(literal) - 1

/* Reads a stream and prints what it holds. */
typedef bool parser(FILE *in, FILE *out);

static bool parse_table(FILE *in, FILE *out)
{
    sample_table table = {0};
    lines_open(&table.lines, in, "file");
    while (samples_next(&table))
        fprintf(out, "%s=%s|", table.path, table.label);
    return lines_close(&table.lines);
}

static bool parse_labels(FILE *in, FILE *out)
{
    labels names = {.classes = CLASSES};
    bool ok = labels_read(&names, in, "file");
    for (size_t i = 0; ok && i < CLASSES; i++)
        fprintf(out, "%s|", labels_name(&names, i) ? labels_name(&names, i) : "-");
    labels_free(&names);
    return ok;
}

static bool parse_array(FILE *in, FILE *out)
{
    array values;
    bool ok = npy_read(in, "file", &values);
    for (size_t i = 0; ok && i < values.bytes / qx_type_size(values.type); i++)
        fprintf(out, "%g|", array_element(&values, i));
    free(values.data);
    return ok;
}

/* Gives the findings in brackets, or the complaint. */
static complaint parse(parser *read, const void *data, size_t bytes)
{
    complaint found = {"["}, said = {""};
    FILE *in = fmemopen((void *)data, bytes, "r");
    FILE *out = fmemopen(found.text + 1, sizeof found.text - 2, "w");
    divert_complaints(&said);
    bool ok = read(in, out);
    divert_complaints(NULL);
    fputc(']', out);
    fclose(in);
    fclose(out);
    CHECK(ok || said.text[0]);
    return ok ? found : said;
}

/* Also cuts each short and corrupts it, which must give a result or a complaint. */
static void try_examples(parser *read, const example *list, size_t count)
{
    rng random = {1};
    for (const example *each = list; each < list + count; each++) {
        complaint found = parse(read, each->data, each->bytes);
        CHECK_CONTAINS(found.text, each->expected);
        for (size_t i = 0; i < CORRUPTIONS; i++) {
            char data[256];
            memcpy(data, each->data, each->bytes);
            const char *from = list[rng_size(&random, 0, count - 1)].data;
            data[rng_size(&random, 0, each->bytes - 1)] = from[rng_size(&random, 0, strlen(from))];
            parse(read, data, i % 2 ? each->bytes : rng_size(&random, 1, each->bytes));
        }
    }
}

static void tables(void)
{
    const char *two = "[a.jpg=cat|b.png=dog|]";
    const example list[] = {
        {BYTES("a.jpg,cat\nb.png,dog"), two},
        {BYTES("\xef\xbb\xbf\"a.jpg\";\"cat\"\r\n;\r\n\r\n b.png ; dog\xc2\xa0;;\r\n"), two},
        {BYTES("cat\ta.jpg\rdog\tb.png\r"), two},
        {BYTES("a.jpg cat\nb.png dog\n"), two},
        {BYTES("sep=;\nPets from list.png\nBild;Tier\na.jpg;cat\nb.png;dog\n"), two},
        {BYTES(",Class,size,File name\n0,cat,1,a.jpg\n1,dog,2,b.png\n"), two},
        {BYTES("path,label,\"a\nnote\"\n\"a,\"\"\r\n.jpg\",5\" nail\n"), "[a,\"\n.jpg=5\" nail|]"},
        {BYTES("caf\xe9.jpg;th\xe9\n"), "[caf\xe9.jpg=th\xe9|]"},
        {BYTES("\xff\xfeq\0\0\xd8q\0"), "not valid UTF-16 at byte 4"},
        {BYTES("a,b.jpg;x, y\n"), "[a,b.jpg=x, y|]"},
        {BYTES("\xff\xfeq\0.\0p\0n\0g\0,\0\x2b\x73\x3d\xd8\x31\xdc"), "[q.png=猫🐱|]"},
        {BYTES("\xfe\xff\0q\0.\0p\0n\0g\0,\0\xe9"), "[q.png=é|]"},
        {BYTES("a.jpg,cat\r\n\r\nb.png,\r\n"), "line 3: the label is missing"},
        {BYTES("a.jpg\nb.png,dog\n"), "line 1: expected a path and a label"},
        {BYTES("a.jpg,cat\nb.png,dog, hound\n"), "line 2: more fields"},
        {BYTES("1,a.jpg,cat\n"), "more than two columns"},
        {BYTES("a.jpg,cat\n\"b.png,dog\nc.png,dog\n"), "line 2: a quotation mark is not closed"},
        {BYTES("PK\3\4\0\0"), "not text"},
    };
    try_examples(parse_table, list, COUNT(list));

    static char line[2 * MAX_LINE_BYTES];
    memset(line, 'a', sizeof line);
    complaint found = parse(parse_table, line, sizeof line);
    CHECK_CONTAINS(found.text, "past the limit");
}

static void label_files(void)
{
    const char *three = "[ant|bee|cat|]";
    const example list[] = {
        {BYTES("\xef\xbb\xbf ant \r\n\r\nbee;;\r\ncat"), three},
        {BYTES("__background__\nant\nbee\ncat\n"), three},
        {BYTES("cat,2\nant,0\nbee,1\n"), three},
        {BYTES("cat: 3\nbee: 2\nant: 1\n"), three},
        {BYTES("20 km/h;2\n30 km/h;0\n50 km/h;1\n"), "[30 km/h|50 km/h|20 km/h|]"},
        {BYTES("30,2\n10,0\n20,1\n"), "[10|20|30|]"},
        {BYTES("2,30\n0,10\n1,20\n"), "[10|20|30|]"},
        {BYTES("0,0\n1,1\n2,2\n"), "[0|1|2|]"},
        {BYTES("type 1\ntype 2\ntype 3\n"), "[type 1|type 2|type 3|]"},
        {BYTES("red 1\nblue 1\nred 2\n"), "[red 1|blue 1|red 2|]"},
        {BYTES("cat,2\nant,n/a\nbee,1\n"), "line 2: expected a class's number and its name"},
        {BYTES("[UNK]\nb\nc,1\n"), "[[UNK]|b|c,1|]"},
        {BYTES("0,1\n1,2\n2,3\n"), "either column could be"},
        {BYTES("cat 2\nant 0\nbee 1\n"), "could be its class or a part of its name"},
        {BYTES("3 cat\n1 ant\n2 bee\n"), "could be its class or a part of its name"},
        {BYTES("0,ant\n1,bee\n"), "--label-offset 1 if its first is a background"},
        {BYTES("ant\nbee\ncat\nother\n"), "if 'ant' is a heading"},
        {BYTES("Label\nant\nbee\n"), "'Label' looks like a heading"},
        {BYTES("cat,2\nant,0\nbee,7\n"), "line 3: there is no class 7"},
        {BYTES("[\"ant\",\n\"bee\",\n\"cat\"]\n"), "this is JSON"},
        {BYTES("- ant\n- bee\n- cat\n"), "this is YAML"},
        {BYTES("item {\n  id: 1\n}\n"), "this is a protobuf label map"},
        {BYTES("My model\nLabel\nant\nbee\ncat\n"), three},
        {BYTES("2 cat\n0  ant\n1: bee\n"), three},
        {BYTES("20 km/h\n30 km/h\n50 km/h\n"), "[20 km/h|30 km/h|50 km/h|]"},
        {BYTES("none\n1 euro\n2 euro\n"), "[none|1 euro|2 euro|]"},
        {BYTES("7\n8\n9\n"), "[7|8|9|]"},
        {BYTES("0,a\n3,b\n"), "line 2: there is no class 3"},
        {BYTES("0,a\n0,b\n"), "line 2: class 0 has a name already"},
        {BYTES("\n"), "expected 3 names"},
    };
    try_examples(parse_labels, list, COUNT(list));
}

static void label_tables(void)
{
    const char *three = "[ant|bee|cat|]";
    const example list[] = {
        {BYTES("ant\nbee\n\"cat\""), three},
        {BYTES("Nr;Tier\n1;ant\n2;bee\n3;cat\n"), three},
        {BYTES("Tier;Nr\n\"bee\";\"1\"\nant;0\ncat;2\n"), three},
        {BYTES("Pets\nname,legs,id\nant,6,0\nbee,6,1\ncat,4,2.0\n"), three},
        {BYTES("name,index\n0,1\n1,2\n2,0\n"), "[2|0|1|]"},
        {BYTES("0,\"a, b\"\n2,c\n"), "[a, b|-|c|]"},
        {BYTES("id,name\nx,y\n"), "line 2: expected a class's number"},
        {BYTES("id,index,name\n1,0,ant\n2,1,bee\n"), "line 2: two columns could be"},
    };
    try_examples(parse_labels, list, COUNT(list));
}

static void tables_are_refused_without_libcsv(void)
{
    const example table = {BYTES("a.jpg,cat\n"), "built without libcsv"};
    const example names[] = {{BYTES("ant\nbee\n\"cat\""), table.expected},
                             {BYTES("name,legs,id\nant,6,0\nbee,6,1\ncat,4,2\n"), table.expected}};
    try_examples(parse_table, &table, 1);
    try_examples(parse_labels, names, COUNT(names));
}

static void json_documents(void)
{
    char text[128] = "";
    json_writer json = {.stream = fmemopen(text, sizeof text, "w")};
    json_write(&json, "{ a:[ %d %zu [ ] %g %g", -1, (size_t)2, 0.1f, 1e12);
    json_write(&json, "] b:{ } c:%s d:%s e:%i f:%g }\n", "\"\n", "", 1, NAN);
    fclose(json.stream);
    CHECK_CONTAINS(text, "{\"a\": [-1, 2, [], 0.100000001, 1000000000000], \"b\": {}, "
                         "\"c\": \"\\\"\\u000a\", \"d\": \"\", \"e\": true, \"f\": null}\n");
}

static void names_are_found(void)
{
    char text[] = "crane\ncrane\nCat\ncat\nsea lion\nn01 tench, Tinca\ndog, hound\n";
    static const struct {
        const char *name;
        size_t fits, index;
    } list[] = {{"crane", 2, 0}, {"cat", 1, 3}, {"CAT", 2, 0}, {"Sea_lion", 1, 4},
                {"sea", 0, 0},   {"n01", 1, 5}, {"n0", 0, 0},  {"dog", 1, 6}};
    labels names = {.classes = 7};
    FILE *in = fmemopen(text, strlen(text), "r");
    CHECK(labels_read(&names, in, "file"));
    for (size_t i = 0; i < COUNT(list); i++) {
        size_t index = 0;
        CHECK_EQ(labels_find(&names, list[i].name, &index), list[i].fits);
        CHECK(list[i].fits != 1 || index == list[i].index);
    }
    fclose(in);
    labels_free(&names);
}

static void indices(void)
{
    static const char *const good[] = {"3", "0003", "3.0", "3E+00", "3.000000000000000000e+00"};
    static const char *const bad[] = {"", "-3", "3.5", "3.000", "0x3", "3 ", "99999999999", "3e"};
    size_t number;
    for (size_t i = 0; i < COUNT(good); i++)
        CHECK(parse_index(good[i], &number) && number == 3);
    for (size_t i = 0; i < COUNT(bad); i++)
        CHECK(!parse_index(bad[i], &number));
}

static void text_for_spreadsheets(void)
{
    static const char *const pairs[][2] = {
        {"cat", "cat"},      {"12", "12"},        {"3.jpg", "3.jpg"}, {"a;b", "\"a;b\""},
        {"+a", "\"'+a\""},   {" =a", "\"' =a\""}, {"-a", "\"'-a\""},  {"\ta", "\"'\ta\""},
        {"1e5", "\"'1e5\""}, {"3/4", "\"'3/4\""}};
    for (size_t i = 0; i < COUNT(pairs); i++) {
        char text[32] = "";
        FILE *out = fmemopen(text, sizeof text, "w");
        csv_write_text(out, pairs[i][0], '\0');
        fclose(out);
        CHECK(strcmp(text, pairs[i][1]) == 0);
    }
}

static void arrays(void)
{
    const example list[] = {
        {BYTES("\x93NUMPY\1\0\x32\0{'descr':'>i2','fortran_order':True,'shape':(2,2)}"
               "\0\1\0\2\0\3\1\0"),
         "[1|3|2|256|]"},
        {BYTES("\x93NUMPY\3\0\x30\0\0\0{'descr':'<f2','fortran_order':False,'shape':()}\0\xbe"),
         "[-1.5|]"},
    };
    try_examples(parse_array, list, COUNT(list));
}

static void orientations(void)
{
    static const char data[] = "Exif\0\0MM\0*\0\0\0\x08\0\2"
                               "\1\0\0\3\0\0\0\1\0\3\0\0"
                               "\1\x12\0\3\0\0\0\1\0\6\0\0";
    const size_t bytes = sizeof data - 1;
    for (size_t cut = 0; cut <= bytes; cut++) {
        guarded copy = guarded_copy(data, cut, GUARD_AFTER);
        CHECK_EQ(exif_orientation(copy.data, cut), cut == bytes ? 6 : 1);
        for (unsigned value = 0; cut > 0 && value < 256; value++) {
            copy.data[value % cut] = (uint8_t)value;
            CHECK(exif_orientation(copy.data, cut) - 1 < 8);
            copy.data[value % cut] = (uint8_t)data[value % cut];
        }
        guarded_free(copy);
    }
}

int main(void)
{
    if (csv_check_built("file")) {
        RUN(tables);
        RUN(label_tables);
    } else {
        puts("skipped: tables, since the command was built without libcsv");
        RUN(tables_are_refused_without_libcsv);
    }
    RUN(json_documents);
    RUN(label_files);
    RUN(names_are_found);
    RUN(indices);
    RUN(text_for_spreadsheets);
    RUN(arrays);
    RUN(orientations);
    return check_finish();
}
