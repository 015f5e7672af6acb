/* The command line: what each subcommand accepts, its help, and the parser. */
#ifndef QX_CLI_ARGUMENTS_H
#define QX_CLI_ARGUMENTS_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    STATUS_OK = 0,
    STATUS_FAILED = 1, /* a model, an input or a back end cannot be used */
    STATUS_USAGE = 2
} exit_status;

typedef enum {
    OPTION_OUTPUT = 1 << 0,
    OPTION_STREAM = 1 << 1,
    OPTION_CHECKSUMS = 1 << 2,
    OPTION_BATCH = 1 << 3,
    OPTION_LAYERS = 1 << 4,
    OPTION_SECONDS = 1 << 5,
    OPTION_JSON = 1 << 6,
    OPTION_BACKEND = 1 << 7,
    OPTION_THREADS = 1 << 8,
    OPTION_REFERENCE = 1 << 9,
    OPTION_HELP = 1 << 10,
    OPTION_DEVICE = 1 << 11,
    OPTION_PORTABLE_KERNELS = 1 << 12,
    OPTION_CACHE_DIR = 1 << 13,
    OPTION_NO_CACHE = 1 << 14
} option_id;

#define OPTIONS_OPENCL                                                                             \
    (OPTION_DEVICE | OPTION_PORTABLE_KERNELS | OPTION_CACHE_DIR | OPTION_NO_CACHE)
#define OPTIONS_COMMON (OPTION_BACKEND | OPTION_THREADS | OPTION_REFERENCE | OPTIONS_OPENCL)

/* Whatever was not given is zero. Strings point into argv. */
typedef struct {
    const char *model;
    char *const *inputs;
    size_t input_count;
    const char *output, *checksums, *backend, *reference, *device;
    const char *cache_dir; /* "" for none */
    size_t threads, batch;
    double seconds;
    bool stream, layers, json, portable_kernels, help;
} arguments;

typedef struct {
    const char *name;
    const char *usage;   /* what follows the name */
    const char *summary; /* a line in the list of subcommands */
    const char *details; /* the body of its help */
    unsigned options;    /* option_id bits; all take OPTION_HELP */
    bool takes_model, takes_inputs;
    exit_status (*execute)(const arguments *args);
} command;

extern const command run_command, bench_command, inspect_command, backends_command;

/* Parses the words after a subcommand's name, which it reorders. Options may come anywhere before
 * a "--", as "--name value" or "--name=value". Stops at --help. */
bool arguments_parse(const command *which, int count, char **words, arguments *args);

void command_print_help(const command *which);

#endif
