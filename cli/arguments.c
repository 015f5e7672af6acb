#include "arguments.h"

#include "formats/image.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#define MAX_COUNT 1000000000
#define MAX_SECONDS 3600

const char *const reference_names[] = {"tflite", "litert", "tflm", NULL};
const char *const fit_names[] = {"stretch", "crop", "pad", NULL};
const char *const filter_names[] = {"bilinear", "bicubic", "lanczos", "nearest", NULL};

typedef struct option option;

/* Checks a value and stores it in a field of `arguments`. */
typedef bool parser(const option *given, const char *text, void *field);

struct option {
    option_id id;
    const char *name;
    const char *value; /* its name in the help; NULL for a flag */
    const char *help;
    parser *parse;
    size_t offset; /* of the field */
    const char *short_name;
    unsigned long least, most;
    const char *const *choices;
};

static bool parse_flag(const option *given, const char *text, void *field)
{
    (void)given;
    (void)text;
    *(bool *)field = true;
    return true;
}

static bool parse_text(const option *given, const char *text, void *field)
{
    (void)given;
    *(const char **)field = text;
    return true;
}

/* Gives the end of a whole number that is in the option's range, or NULL. */
static const char *take_count(const option *given, const char *text, size_t *count)
{
    char *end;
    errno = 0;
    *count = strtoul(text, &end, 10);
    bool fits = !errno && *count >= given->least && *count <= given->most;
    return fits && isdigit((unsigned char)text[0]) ? end : NULL;
}

static bool parse_count(const option *given, const char *text, void *field)
{
    const char *end = take_count(given, text, field);
    return (end && !*end) || FAIL("%s needs a whole number from %lu to %lu, not '%s'", given->name,
                                  given->least, given->most, text);
}

static bool parse_bytes(const option *given, const char *text, void *field)
{
    static const char units[] = "KMG";
    size_t *bytes = field;
    const char *end = take_count(given, text, bytes);
    const char *unit = end && *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (!end || end[unit ? 1 : 0] || *bytes > SIZE_MAX >> shift)
        return FAIL("%s needs a number of bytes, as in 4096, 512M or 2G, not '%s'", given->name,
                    text);
    *bytes <<= shift;
    return true;
}

static bool parse_extent(const option *given, const char *text, void *field)
{
    extent *size = field;
    const char *end = take_count(given, text, &size->width);
    end = end && *end == 'x' ? take_count(given, end + 1, &size->height) : NULL;
    return (end && !*end) ||
           FAIL("%s needs a width and a height up to %lu, as in 640x480, not '%s'", given->name,
                given->most, text);
}

static bool parse_positive(const option *given, const char *text, void *field)
{
    char *end;
    double value = strtod(text, &end);
    *(double *)field = value;
    return (!*end && value > 0 && value <= (double)given->most) ||
           FAIL("%s needs a number above 0 and up to %lu, not '%s'", given->name, given->most,
                text);
}

/* With a `least` of 1 they must be above zero. */
static bool parse_channels(const option *given, const char *text, void *field)
{
    channel_values *list = field;
    list->count = 0;
    char *end;
    for (const char *at = text; list->count < COUNT(list->values); at = end + 1) {
        double value = strtod(at, &end);
        if (end == at || !isfinite(value) || (given->least && value <= 0))
            break;
        list->values[list->count++] = value;
        if (!*end && list->count != 2)
            return true;
        if (*end != ',')
            break;
    }
    return FAIL("%s needs a number%s, or three with commas between them, not '%s'", given->name,
                given->least ? " above 0" : "", text);
}

int find_word(const char *const *words, const char *word)
{
    for (int i = 0; words[i]; i++)
        if (strcmp(words[i], word) == 0)
            return i;
    return -1;
}

static bool parse_choice(const option *given, const char *text, void *field)
{
    const char *const *words = given->choices;
    *(int *)field = find_word(words, text);
    if (*(int *)field >= 0)
        return true;
    char list[64] = "";
    for (size_t i = 0; words[i]; i++) {
        const char *joint = i == 0 ? "" : words[i + 1] ? ", " : " or ";
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", joint, words[i]);
    }
    return FAIL("%s needs %s, not '%s'", given->name, list, text);
}

#define AS(kind, field) .parse = parse_##kind, .offset = offsetof(arguments, field)

static const option options[] = {
    {OPTION_OUTPUT, "--output", "DIR", "write output_0.npy, ... there; DIR is created",
     AS(text, output), .short_name = "-o"},
    {OPTION_AGAINST, "--against", "WHAT", "a back end, a reference, or the folder of a dump",
     AS(text, against)},
    {OPTION_STREAM, "--stream", NULL, "take the leading axis as steps that share state",
     AS(flag, stream)},
    {OPTION_CHECKSUMS, "--checksums", "FILE", "write the CRC-32 of every operator's outputs",
     AS(text, checksums)},
    {OPTION_DUMP, "--dump", "DIR", "write every layer there, as tensor_N.npy", AS(text, dump)},
    {OPTIONS_LABELS, "--labels", "FILE", "the names of the classes, one on a line",
     AS(text, labels)},
    {OPTIONS_LABELS, "--label-offset", "N", "label 0 is the model's class N (default: 0)",
     AS(count, label_offset), .most = MAX_COUNT},
    {OPTION_TOP, "--top", "N", "classes to print (default: 5, or 3 in a batch)", AS(count, top),
     .least = 1, .most = MAX_TOP},
    {OPTION_RESULTS, "--results", "FILE", "write each sample's result: CSV, or JSON for *.json",
     AS(text, results)},
    {OPTION_BATCH, "--batch", "N", "samples in each run", AS(count, batch), .least = 1,
     .most = MAX_COUNT},
    {OPTION_LAYERS, "--layers", NULL, "also give each operator's time and GOPS", AS(flag, layers)},
    {OPTION_SECONDS, "--seconds", "S", "measure for about this long (default: 1)",
     AS(positive, seconds), .most = MAX_SECONDS},
    {OPTION_JSON, "--json", NULL, "print one JSON object", AS(flag, json)},
    {OPTION_HTML, "--html", "FILE", "also write a page with charts by layer", AS(text, html)},
    {OPTIONS_RUNNER, "--fit", "HOW", "images: stretch (default), crop or pad to the shape",
     AS(choice, images.fit), .choices = fit_names},
    {OPTIONS_RUNNER, "--crop", "SHARE", "images: keep only the middle, such as 0.875 of a side",
     AS(positive, images.crop), .most = 1},
    {OPTIONS_RUNNER, "--filter", "NAME", "images: bilinear (default), bicubic, lanczos or nearest",
     AS(choice, images.filter), .choices = filter_names},
    {OPTIONS_RUNNER, "--no-antialias", NULL, "images: shrink as tf.image.resize does by default",
     AS(flag, images.no_antialias)},
    {OPTIONS_RUNNER, "--size", "WxH", "images: the size, where the model leaves it free",
     AS(extent, images.size), .least = 1, .most = IMAGE_MAX_SIDE},
    {OPTIONS_RUNNER, "--mean", "M[,M,M]", "images: the input is (pixel - M) / S, for pixels of",
     AS(channels, images.mean)},
    {OPTIONS_RUNNER, "--std", "S[,S,S]", "  0 to 255 (default: they span its 8-bit range)",
     AS(channels, images.deviation), .least = 1},
    {OPTIONS_RUNNER, "--bgr", NULL, "images: blue comes first", AS(flag, images.bgr)},
    {OPTION_SIGNATURE, "--signature", "NAME", "use that signature, not the first subgraph",
     AS(text, signature)},
    {OPTIONS_RUNNER, "--backend", "NAME", "one of 'qexact backends' (default: auto)",
     AS(text, backend)},
    {OPTIONS_RUNNER, "--threads", "N", "threads in a run (default: one for each usable CPU)",
     AS(count, threads), .least = 1, .most = QX_MAX_THREADS},
    {OPTIONS_RUNNER, "--memory-limit", "SIZE",
     "for the model, as in 512M (default: the machine's memory)", AS(bytes, memory_limit),
     .least = 1, .most = SIZE_MAX},
    {OPTIONS_RUNNER, "--reference", "NAME", "whose bytes to give: tflite (default), litert or tflm",
     AS(choice, reference), .choices = reference_names},
    {OPTIONS_RUNNER, "--device", "WHICH", "opencl: gpu, cpu, a number, or part of a name",
     AS(text, device)},
    {OPTIONS_RUNNER, "--portable-kernels", NULL, "opencl: no kernels tuned for one maker",
     AS(flag, portable_kernels)},
    {OPTIONS_RUNNER, "--cache-dir", "DIR",
     "opencl: keep compiled programs there (default: ~/.cache/qexact)", AS(text, cache_dir)},
    {OPTIONS_RUNNER, "--no-cache", NULL, "opencl: keep none", AS(text, cache_dir)},
    {OPTION_HELP, "--help", NULL, "print this help", AS(flag, help), .short_name = "-h"},
};

static bool accepts(const command *which, const option *candidate)
{
    return (which->options | OPTION_HELP) & candidate->id;
}

static bool spells(const char *name, const char *word, size_t length)
{
    return name && strlen(name) == length && strncmp(name, word, length) == 0;
}

static const option *find_option(const command *which, const char *word, size_t length)
{
    for (const option *o = options; o < options + COUNT(options); o++)
        if (accepts(which, o) &&
            (spells(o->name, word, length) || spells(o->short_name, word, length)))
            return o;
    return NULL;
}

/* Parses the option at words[*at], and moves *at to the last word that it uses. */
static bool parse_option(const command *which, int count, char **words, int *at, arguments *args)
{
    const char *word = words[*at];
    size_t length = strcspn(word, "=");
    const option *given = find_option(which, word, length);
    if (!given)
        return FAIL("%s has no option '%.*s'", which->name, (int)length, word);

    const char *value = "";
    if (word[length] && !given->value)
        return FAIL("%s takes no value", given->name);
    if (word[length])
        value = word + length + 1;
    else if (given->value && *at + 1 < count)
        value = words[++*at];
    if (given->value && !value[0])
        return FAIL("%.*s needs a value: %s", (int)length, word, given->value);
    return given->parse(given, value, (char *)args + given->offset);
}

static bool assign_files(const command *which, size_t count, char **files, arguments *args)
{
    size_t models = which->files == NO_FILES ? 0 : 1;
    if (count < models)
        return FAIL("%s needs a model", which->name);
    if (count > models && which->files != A_MODEL_AND_INPUTS)
        return FAIL("unexpected argument '%s'", files[models]);
    args->model = models ? files[0] : NULL;
    args->inputs = files + models;
    args->input_count = count - models;
    return true;
}

bool arguments_parse(const command *which, int count, char **words, arguments *args)
{
    *args = (arguments){0};
    size_t files = 0;
    bool only_files = false;
    for (int at = 0; at < count && !args->help; at++) {
        if (only_files || words[at][0] != '-')
            words[files++] = words[at];
        else if (strcmp(words[at], "--") == 0)
            only_files = true;
        else if (!parse_option(which, count, words, &at, args))
            return false;
    }
    return args->help || assign_files(which, files, words, args);
}

void command_print_help(const command *which)
{
    printf("Usage: qexact %s%s\n\n%s\nOptions:\n", which->name, which->usage, which->details);
    for (const option *o = options; o < options + COUNT(options); o++) {
        if (!accepts(which, o))
            continue;
        char form[32];
        snprintf(form, sizeof form, "%s%s%s %s", o->short_name ? o->short_name : "",
                 o->short_name ? ", " : "", o->name, o->value ? o->value : "");
        printf("  %-19s %s\n", form, o->help);
    }
}
