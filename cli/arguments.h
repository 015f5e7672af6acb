/* The command line: what each subcommand accepts, its help, and the parser. */
#ifndef QX_CLI_ARGUMENTS_H
#define QX_CLI_ARGUMENTS_H

#include "runner/recipe.h"

typedef enum {
    STATUS_OK = 0,
    STATUS_FAILED = 1, /* a model, an input or a back end cannot be used */
    STATUS_USAGE = 2,
    STATUS_DIFFERENT = 3
} exit_status;

/* Each is an option, or several that go together. */
typedef enum {
    OPTION_OUTPUT = 1 << 0,
    OPTION_STREAM = 1 << 1,
    OPTION_CHECKSUMS = 1 << 2,
    OPTION_BATCH = 1 << 3,
    OPTION_LAYERS = 1 << 4,
    OPTION_SECONDS = 1 << 5,
    OPTION_JSON = 1 << 6,
    OPTION_HELP = 1 << 7,
    OPTION_SIGNATURE = 1 << 8,
    OPTION_DUMP = 1 << 9,
    OPTION_TOP = 1 << 10,
    OPTION_HTML = 1 << 11,
    OPTION_RESULTS = 1 << 12,
    OPTION_AGAINST = 1 << 13,
    OPTIONS_LABELS = 1 << 14,
    OPTIONS_RUNNER = 1 << 15 /* how images become inputs, and what runs the model */
} option_id;

#define OPTIONS_COMMON (OPTION_SIGNATURE | OPTIONS_RUNNER)

#define MAX_TOP 1000

/* By qx_reference, and then NULL. */
extern const char *const reference_names[];

/* Whatever was not given is zero. Strings point into argv. */
typedef struct {
    const char *model;
    char *const *inputs;
    size_t input_count;
    const char *output, *checksums, *dump, *html, *results;
    const char *backend, *device, *signature, *against, *labels;
    const char *cache_dir; /* "" for none */
    int reference;
    size_t threads, memory_limit, batch, top, label_offset;
    double seconds;
    recipe images;
    bool stream, layers, json, portable_kernels, help;
} arguments;

typedef struct {
    const char *name;
    const char *usage;   /* what follows the name */
    const char *summary; /* a line in the list of subcommands */
    const char *details; /* the body of its help */
    unsigned options;    /* option_id bits; all take OPTION_HELP */
    enum { NO_FILES, A_MODEL, A_MODEL_AND_INPUTS } files;
    exit_status (*execute)(const arguments *args);
} command;

extern const command run_command, eval_command, diff_command, bench_command, inspect_command,
    backends_command;

/* Parses the words after a subcommand's name, which it reorders. Options may come anywhere before
 * a "--", as "--name value" or "--name=value". Stops at --help. */
bool arguments_parse(const command *which, int count, char **words, arguments *args);

/* The place of a word in a list that ends in NULL, or -1. */
int find_word(const char *const *words, const char *word);

void command_print_help(const command *which);

#endif
