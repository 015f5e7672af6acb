/* qexact-check-kernels: compares every other kernel with the portable one, or times them. */
#include "cpu/kernels/portable/portable.h"
#include "kernels/compare.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_ROUNDS = 2500, EXIT_USAGE = 2 };

static const kernel_check *const families[] = {stage_checks, window_checks, row_checks, map_checks,
                                               matmul_checks};
static const method_check *const method_families[] = {conv_checks, strip_checks};

typedef struct {
    uint32_t seed, rounds;
    const char *filter;
    enum { COMPARE, BENCH, LIST } mode;
} options;

typedef struct {
    size_t kernels, passed, failed;
} totals;

static void print_help(void)
{
    printf("Usage: qexact-check-kernels [OPTION...] [NAME]\n"
           "\n"
           "Compares each kernel that this CPU can run with the portable one, on random\n"
           "shapes and extreme values, with guard pages on both sides of every buffer.\n"
           "\n"
           "  NAME        only kernels with this in their name, such as avx2/ or depthwise\n"
           "  --seed N    the seed of the first trial (default 1)\n"
           "  --rounds N  trials of each kernel (default %d)\n"
           "  --bench     time each kernel on a typical shape, beside the portable one\n"
           "  --list      print the kernels' names\n"
           "  --help      print this\n"
           "\n"
           "Exit status: 0 if all agree, 1 if not, 2 for wrong usage.\n",
           DEFAULT_ROUNDS);
}

static _Noreturn void fail_usage(const char *problem, const char *argument)
{
    fprintf(stderr, "qexact-check-kernels: %s %s; see --help\n", problem, argument);
    exit(EXIT_USAGE);
}

static uint32_t parse_number(const char *option, const char *text, uint32_t least)
{
    char *end = NULL;
    unsigned long long value = text && isdigit((unsigned char)*text) ? strtoull(text, &end, 10) : 0;
    if (!end || *end || value < least || value > UINT32_MAX)
        fail_usage(least ? "expected a number from 1 to 2^32 - 1 after"
                         : "expected a number from 0 to 2^32 - 1 after",
                   option);
    return (uint32_t)value;
}

static options parse_options(char **arguments)
{
    options o = {.seed = 1, .rounds = DEFAULT_ROUNDS};
    while (*arguments) {
        const char *word = *arguments++;
        if (!strcmp(word, "--seed")) {
            o.seed = parse_number(word, *arguments++, 0);
        } else if (!strcmp(word, "--rounds")) {
            o.rounds = parse_number(word, *arguments++, 1);
        } else if (!strcmp(word, "--bench")) {
            o.mode = BENCH;
        } else if (!strcmp(word, "--list")) {
            o.mode = LIST;
        } else if (!strcmp(word, "--help") || !strcmp(word, "-h")) {
            print_help();
            exit(0);
        } else if (word[0] == '-' || o.filter) {
            fail_usage("unexpected argument", word);
        } else {
            o.filter = word;
        }
    }
    return o;
}

static void run_check(const options *o, const comparison *c, totals *total)
{
    if (o->filter && !strstr(c->name, o->filter))
        return;
    if (o->mode == BENCH && !total->kernels)
        printf("%-44s %12s %10s %7s  %s\n", "kernel", "portable ns", "ns", "ratio", "shape");
    total->kernels++;
    if (o->mode == LIST)
        puts(c->name);
    else if (o->mode == BENCH)
        compare_times(c);
    else if (compare_results(c, o->seed, o->rounds))
        total->passed++;
    else
        total->failed++;
    fflush(stdout);
}

static bool lists(const qx_kernels *kernels, const qx_conv_method *method)
{
    for (const qx_conv_method *const *at = kernels->conv_methods; *at; at++)
        if (*at == method)
            return true;
    return false;
}

/* The portable method that computes the same with the same driver, or else the plainest. Those
 * are checked against one another. */
static const qx_conv_method *reference_for(const qx_conv_method *method, const method_check *check)
{
    if (check->driver == qx_run_depthwise_3x3)
        return &qx_portable_depthwise_3x3;
    if (method == &qx_portable_gemm_s16)
        return &qx_portable_gemm_s8;
    if (method->format->placement == QX_PANELS_BY_GROUP ||
        (method == &qx_portable_depthwise && !check->driver))
        return &qx_portable_gemm_s16;
    return &qx_portable_depthwise;
}

/* Checks the methods in a level's list, but for those that it inherits. */
static void run_methods(const options *o, const char *level, const qx_kernels *portable,
                        const qx_kernels *inherited, const qx_kernels *own, totals *total)
{
    for (const qx_conv_method *const *at = own->conv_methods; *at; at++) {
        const qx_conv_method *method = *at;
        if (inherited && lists(inherited, method))
            continue;
        for (size_t f = 0; f < COUNT(method_families); f++) {
            for (const method_check *check = method_families[f]; check->name; check++) {
                const qx_conv_method *reference = reference_for(method, check);
                if ((check->driver && check->driver != method->run) || method == reference)
                    continue;
                char name[80];
                snprintf(name, sizeof name, "%s/%s%s", level, method->name, check->name);
                comparison c = {.name = name,
                                .check = &(kernel_check){.run = check->run},
                                .portable = portable,
                                .level = own,
                                .reference = reference,
                                .method = method};
                run_check(o, &c, total);
            }
        }
    }
}

/* Checks the slots that a level replaces. It is a failure if one of them has no check. */
static void run_slots(const options *o, const char *level, const qx_kernels *portable,
                      const qx_kernels *inherited, const qx_kernels *own, totals *total)
{
    const unsigned char *before = (const void *)inherited, *after = (const void *)own;
    bool checked[sizeof *own] = {false};

    /* Methods have their own checks, and routines are checked by the operators' stored cases. */
    memset(checked + offsetof(qx_kernels, conv_methods), true, sizeof own->conv_methods);
    memset(checked + offsetof(qx_kernels, routines), true, sizeof own->routines);
    memset(checked + offsetof(qx_kernels, tuned_routines), true, sizeof own->tuned_routines);
    for (size_t f = 0; f < COUNT(families); f++) {
        for (const kernel_check *check = families[f]; check->name; check++) {
            memset(checked + check->offset, true, check->size);
            if (!memcmp(after + check->offset, before + check->offset, check->size))
                continue;
            char name[80];
            snprintf(name, sizeof name, "%s/%s", level, check->name);
            comparison c = {.name = name, .check = check, .portable = portable, .level = own};
            run_check(o, &c, total);
        }
    }
    for (size_t at = 0; at < sizeof *own && o->mode == COMPARE && !o->filter; at++) {
        if (!checked[at] && after[at] != before[at]) {
            printf("FAIL %s: the slot at byte %zu of qx_kernels has no check\n", level,
                   at - at % sizeof(void *));
            total->failed++;
            break;
        }
    }
}

/* Large weights must get one format, which can hold nibbles, whatever the shape. */
static void check_formats(const char *level, const qx_kernels *own, totals *total)
{
    static const size_t sizes[] = {1, 2, 4, 7, 8, 48, 1000}, depths[] = {3, 24, 512};
    for (size_t taps = 1; taps <= 3; taps += 2) {
        const qx_panel_format *format = NULL;
        for (size_t i = 0; i < COUNT(sizes) * COUNT(sizes) * COUNT(depths); i++) {
            qx_axis axis = {.taps = taps, .stride = 1, .dilation = 1};
            axis.out = sizes[i % COUNT(sizes)];
            axis.in = axis.out + taps - 1;
            qx_conv conv = {.batch = 1, .groups = 1, .y = axis, .x = axis};
            conv.channels = sizes[i / COUNT(sizes) % COUNT(sizes)];
            conv.depth = depths[i / COUNT(sizes) / COUNT(sizes)];
            conv.in_type = conv.weight_type = QX_INT8;
            qx_conv_request request = {
                .conv = &conv, .rows = axis.out * axis.out, .constant = true};
            const qx_conv_method *const *at = own->conv_methods;
            while (!(*at)->takes(&request))
                at++;
            format = format ? format : (*at)->format;
            if ((*at)->format != format || !format->nibbles.header_bytes) {
                printf("FAIL %s: %s takes large weights in a second format, or a wide one\n", level,
                       (*at)->name);
                total->failed++;
                return;
            }
        }
    }
}

static void run_level(const options *o, const qx_level *levels, size_t index, totals *total)
{
    qx_kernels portable = {0};
    levels[0].install(&portable);
    qx_kernels inherited = portable;
    for (size_t i = 1; i < index; i++)
        if (!(levels[i].needs & ~levels[index].needs))
            levels[i].install(&inherited);
    qx_kernels own = inherited;
    levels[index].install(&own);
    if (o->mode == COMPARE)
        check_formats(levels[index].name, &own, total);
    run_methods(o, levels[index].name, &portable, index ? &inherited : NULL, &own, total);
    run_slots(o, levels[index].name, &portable, &inherited, &own, total);
}

int main(int argc, char **argv)
{
    options o = parse_options(argv + (argc > 0));
    totals total = {0};
    size_t count = 0;
    const qx_level *levels = qx_levels(&count);
    for (size_t i = 0; i < count; i++) {
        if (levels[i].needs & ~qx_cpu_features() || !qx_cpu_permits(levels[i].needs)) {
            fprintf(o.mode == LIST ? stderr : stdout, "skipped %s: this machine cannot run it\n",
                    levels[i].name);
            continue;
        }

        run_level(&o, levels, i, &total);
    }

    if (o.filter && !total.kernels)
        fail_usage("no kernel that can run here is named like", o.filter);
    if (o.mode == COMPARE)
        printf("%zu passed, %zu failed\n", total.passed, total.failed);
    return total.failed ? 1 : 0;
}
