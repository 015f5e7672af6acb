/* The output of `diff`. docs/debugging.md lists the keys of --json. */
#include "common/page.h"
#include "common/staging.h"
#include "diff.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const char *tensor_name(const comparison *self, const layer *which)
{
    return qx_graph_tensor(self->run->graph, which->id)->name;
}

void comparison_verdict(const comparison *self, char *text, size_t room)
{
    const layer *first = &self->all->list[self->first];
    if (!self->differing)
        snprintf(text, room, "No difference in %zu layer%s.", self->compared,
                 plural(self->compared));
    else if (first->node == LAYER_INPUT)
        snprintf(text, room, "First difference: input %zu, tensor %d. The two ran on other data.",
                 first->slot, (int)first->id);
    else
        snprintf(text, room,
                 "First difference: operator %zu (%s), tensor %d. %zu of %zu layers differ%s.",
                 first->node, first->op, (int)first->id, self->differing, self->compared,
                 self->differing == 1 ? "s" : "");
}

static void print_row(const layer *which, const difference *found)
{
    if (which->node == LAYER_INPUT)
        printf("%5s", "-");
    else
        printf("%5zu", which->node);
    printf("  %-20s %6d %10" PRIu64 " %10" PRIu64 " %9.4g %9.3g", which->op, (int)which->id,
           found->elements, found->differing, found->largest_error, mean_error(found));
    if (!isnan(saturation(which, found)))
        printf(" %8.1f%%", saturation(which, found));
    putchar('\n');
}

void comparison_print_text(const comparison *self)
{
    char verdict[256];
    comparison_verdict(self, verdict, sizeof verdict);
    print_name(stdout, self->sides[0]);
    fputs(" against ", stdout);
    print_name(stdout, self->sides[1]);
    printf("\n%s\n", verdict);
    if (!self->differing)
        return;
    printf("\n%5s  %-20s %6s %10s %10s %9s %9s %9s\n", "index", "operator", "tensor", "elements",
           "differing", "largest", "mean", "saturated");
    for (size_t i = 0; i < self->all->count; i++)
        if (self->list[i].compared)
            print_row(&self->all->list[i], &self->list[i]);
}

static void print_json_layer(const comparison *self, size_t index)
{
    const layer *which = &self->all->list[index];
    const difference *found = &self->list[index];
    if (which->node == LAYER_INPUT)
        fputs("{\"index\": null, \"op\": null", stdout);
    else
        printf("{\"index\": %zu, \"op\": \"%s\"", which->node, which->op);
    printf(", \"tensor\": %d, \"name\": ", (int)which->id);
    print_json_string(stdout, tensor_name(self, which));
    printf(", \"type\": \"%s\", \"elements\": %" PRIu64 ", \"differing\": %" PRIu64
           ", \"saturated\": %" PRIu64 ", \"largest_error\": ",
           qx_type_name(which->tensor->type), found->elements, found->differing, found->saturated);
    print_json_number(stdout, found->largest_error);
    fputs(", \"mean_error\": ", stdout);
    print_json_number(stdout, mean_error(found));
    putchar('}');
}

void comparison_print_json(const comparison *self)
{
    printf("{\"equal\": %s, \"first\": ", json_bool(!self->differing));
    if (self->differing)
        print_json_layer(self, self->first);
    else
        fputs("null", stdout);
    fputs(", \"layers\": [", stdout);
    for (size_t i = 0, printed = 0; i < self->all->count; i++) {
        if (!self->list[i].compared)
            continue;
        fputs(printed++ ? ", " : "", stdout);
        print_json_layer(self, i);
    }
    puts("]}");
}

enum { LARGEST, MEAN, DIFFERING, SATURATED, MEASURES };

static const struct {
    const char *heading, *unit, *format;
} measures[MEASURES] = {
    {"Largest error", "in steps, or as it is for float32", "%.4g"},
    {"Mean error", "in steps, or as it is for float32", "%.3g"},
    {"Differing", "% of the elements", "%.2f%%"},
    {"Saturated", "% of the elements at an end of their range, other than real zero", "%.2f%%"},
};

static double measure(const comparison *self, size_t index, int kind)
{
    const difference *found = &self->list[index];
    const double values[MEASURES] = {found->largest_error, mean_error(found),
                                     percentage(found, found->differing),
                                     saturation(&self->all->list[index], found)};
    return values[kind];
}

static void write_charts(FILE *stream, const comparison *self, bar *bars)
{
    for (int kind = 0; kind < MEASURES; kind++) {
        size_t count = 0;
        for (size_t i = 0; i < self->all->count; i++) {
            const layer *which = &self->all->list[i];
            if (self->list[i].compared && which->node != LAYER_INPUT)
                bars[count++] = (bar){which->node, which->op, measure(self, i, kind)};
        }
        if (kind == 0)
            page_legend(stream, bars, count);
        if (self->differing || kind == SATURATED)
            page_chart(stream, measures[kind].heading, measures[kind].unit, bars, count);
    }
}

static void write_table(FILE *stream, const comparison *self)
{
    static const char *const headings[] = {"Index",   "Operator", "Output",    "Elements",
                                           "Largest", "Mean",     "Differing", "Saturated"};
    page_table(stream, headings, COUNT(headings), 3);
    for (size_t i = 0; i < self->all->count; i++) {
        const layer *which = &self->all->list[i];
        if (!self->list[i].compared)
            continue;
        page_row(stream, self->differing && i == self->first);
        page_number(stream, "%.0f", which->node == LAYER_INPUT ? NAN : (double)which->node);
        page_cell(stream, which->op);
        page_cell(stream, tensor_name(self, which));
        page_number(stream, "%.0f", (double)self->list[i].elements);
        for (int kind = 0; kind < MEASURES; kind++)
            page_number(stream, measures[kind].format, measure(self, i, kind));
    }
}

bool comparison_write_page(const comparison *self, const char *path)
{
    staged_file *file = staging_open(path);
    if (!file)
        return false;
    bar *bars = allocate(self->all->count, sizeof *bars);
    if (!bars)
        return false;
    FILE *stream = staging_stream(file);
    char text[sizeof self->sides + 16];
    page_begin(stream, "Differences by layer", self->run->args->model);
    snprintf(text, sizeof text, "%s against %s.", self->sides[0], self->sides[1]);
    page_say(stream, text);
    comparison_verdict(self, text, sizeof text);
    page_say(stream, text);
    write_charts(stream, self, bars);
    free(bars);
    write_table(stream, self);
    page_end(stream);
    return staging_commit();
}
