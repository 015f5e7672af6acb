#include "arguments.h"

#include "text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_BATCH 1000000000
#define MAX_SECONDS 3600

typedef struct {
    option_id id;
    const char *short_name; /* optional */
    const char *name;
    const char *value; /* its name in the help; NULL for a flag */
    const char *help;
} option;

static const option options[] = {
    {OPTION_OUTPUT, "-o", "--output", "DIR", "write output_0.npy, ... there; DIR is created"},
    {OPTION_STREAM, NULL, "--stream", NULL, "take the leading axis as steps that share state"},
    {OPTION_CHECKSUMS, NULL, "--checksums", "FILE", "write the CRC-32 of every operator's outputs"},
    {OPTION_BATCH, NULL, "--batch", "N", "samples in each run (default: as in the inputs, or 1)"},
    {OPTION_LAYERS, NULL, "--layers", NULL, "also give each operator's time and GOPS"},
    {OPTION_SECONDS, NULL, "--seconds", "S", "measure for about this long (default: 1)"},
    {OPTION_JSON, NULL, "--json", NULL, "print one JSON object"},
    {OPTION_BACKEND, NULL, "--backend", "NAME", "one of 'qexact backends' (default: auto)"},
    {OPTION_THREADS, NULL, "--threads", "N", "threads in a run (default: one for each usable CPU)"},
    {OPTION_REFERENCE, NULL, "--reference", "NAME",
     "whose bytes to give; only tflite is available"},
    {OPTION_DEVICE, NULL, "--device", "WHICH", "opencl: gpu, cpu, a number, or part of a name"},
    {OPTION_PORTABLE_KERNELS, NULL, "--portable-kernels", NULL,
     "opencl: no kernels tuned for one maker"},
    {OPTION_CACHE_DIR, NULL, "--cache-dir", "DIR",
     "opencl: keep compiled programs there (default: ~/.cache/qexact)"},
    {OPTION_NO_CACHE, NULL, "--no-cache", NULL, "opencl: keep none"},
    {OPTION_HELP, "-h", "--help", NULL, "print this help"},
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

static bool parse_count(const char *name, const char *text, unsigned long most, size_t *count)
{
    char *end;
    errno = 0;
    unsigned long value = strtoul(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end || errno || value < 1 || value > most)
        return FAIL("%s needs a whole number from 1 to %lu, not '%s'", name, most, text);
    *count = value;
    return true;
}

static bool parse_seconds(const char *name, const char *text, double *seconds)
{
    char *end;
    *seconds = strtod(text, &end);
    if (*end || !(*seconds > 0 && *seconds <= MAX_SECONDS))
        return FAIL("%s needs a number above 0 and up to %d, not '%s'", name, MAX_SECONDS, text);
    return true;
}

static bool parse_reference(const char *name, const char *text, const char **reference)
{
    if (strcmp(text, "tflite") != 0 && strcmp(text, "litert") != 0 && strcmp(text, "tflm") != 0)
        return FAIL("%s needs tflite, litert or tflm, not '%s'", name, text);
    *reference = text;
    return true;
}

static bool apply(const option *given, const char *value, arguments *args)
{
    switch (given->id) {
    case OPTION_OUTPUT:
        args->output = value;
        break;
    case OPTION_STREAM:
        args->stream = true;
        break;
    case OPTION_CHECKSUMS:
        args->checksums = value;
        break;
    case OPTION_BATCH:
        return parse_count(given->name, value, MAX_BATCH, &args->batch);
    case OPTION_LAYERS:
        args->layers = true;
        break;
    case OPTION_SECONDS:
        return parse_seconds(given->name, value, &args->seconds);
    case OPTION_JSON:
        args->json = true;
        break;
    case OPTION_BACKEND:
        args->backend = value;
        break;
    case OPTION_THREADS:
        return parse_count(given->name, value, QX_MAX_THREADS, &args->threads);
    case OPTION_REFERENCE:
        return parse_reference(given->name, value, &args->reference);
    case OPTION_DEVICE:
        args->device = value;
        break;
    case OPTION_PORTABLE_KERNELS:
        args->portable_kernels = true;
        break;
    case OPTION_CACHE_DIR:
    case OPTION_NO_CACHE:
        args->cache_dir = value;
        break;
    case OPTION_HELP:
        args->help = true;
        break;
    }
    return true;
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
    return apply(given, value, args);
}

static bool assign_files(const command *which, size_t count, char **files, arguments *args)
{
    size_t models = which->takes_model ? 1 : 0;
    if (count < models)
        return FAIL("%s needs a model", which->name);
    if (count > models && !which->takes_inputs)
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
