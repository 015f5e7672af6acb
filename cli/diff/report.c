/* The output of `diff`. docs/debugging.md lists the keys of --json. */
#include "common/table.h"
#include "diff.h"

#define ERROR_UNIT "in steps, or as it is for float32"

enum {
    TENSOR = COLUMN_OP + 1,
    NAME,
    TYPE,
    ELEMENTS,
    DIFFERING,
    DIFFERING_SHARE,
    LARGEST,
    MEAN,
    SATURATED,
    SATURATED_SHARE,
    COLUMNS
};

static const column columns[COLUMNS] = {
    [COLUMN_INDEX] = {"index", "index", 5, .digits = "%.0f"},
    [COLUMN_OP] = {"op", "operator", .width = -20},
    [TENSOR] = {"tensor", "tensor", 6, .digits = "%.0f"},
    [NAME] = {"name", .heading = "name"},
    [TYPE] = {.key = "type"},
    [ELEMENTS] = {"elements", "elements", 9, .digits = "%.0f"},
    [DIFFERING] = {"differing", "differing", 9, .digits = "%.0f"},
    [DIFFERING_SHARE] = {.heading = "share",
                         .digits = "%.2f%%",
                         .chart = "Differing",
                         .unit = "% of the elements"},
    [LARGEST] = {"largest_error", "largest", 8, "%.4g", .chart = "Largest error",
                 .unit = ERROR_UNIT},
    [MEAN] = {"mean_error", "mean", 8, "%.3g", .chart = "Mean error", .unit = ERROR_UNIT},
    [SATURATED] = {"saturated", .digits = "%.0f"},
    [SATURATED_SHARE] =
        {NULL, "saturated", 9, "%.1f%%", .chart = "Saturated",
         .unit = "% of the elements at an end of their range, other than one that means 0"},
};

static void fill_row(cell *row, const runner *run, const layer *which, const difference *found)
{
    double elements = fmax((double)found->elements, 1);
    row[COLUMN_INDEX].number = which->node == LAYER_INPUT ? NAN : (double)which->node;
    row[COLUMN_OP].text = which->op;
    row[TENSOR].number = which->id;
    row[NAME].text = qx_graph_tensor(run->graph, which->id)->name;
    row[TYPE].text = qx_type_name(which->tensor->type);
    row[ELEMENTS].number = (double)found->elements;
    row[DIFFERING].number = (double)found->differing;
    row[DIFFERING_SHARE].number = 100 * (double)found->differing / elements;
    row[LARGEST].number = found->largest_error;
    row[MEAN].number = found->total_error / elements;
    row[SATURATED].number = (double)found->saturated;
    row[SATURATED_SHARE].number =
        found->can_saturate ? 100 * (double)found->saturated / elements : NAN;
}

/* The result in one sentence. */
static string verdict(const layer *first, size_t differing, size_t compared)
{
    if (!first)
        return format("No difference in %zu layer%s.", compared, plural(compared));
    if (first->node == LAYER_INPUT)
        return format("First difference: input %zu, tensor %d. The two ran on other data.",
                      first->slot, (int)first->id);
    return format("First difference: operator %zu (%s), tensor %d. %zu of %zu layers differ%s.",
                  first->node, first->op, (int)first->id, differing, compared,
                  differing == 1 ? "s" : "");
}

bool report_differences(const runner *run, const difference *list, const char *sides)
{
    table layers = {.columns = columns, .width = COLUMNS};
    layers.cells = allocate(run->layer_count, COLUMNS * sizeof(cell));
    const layer *first = NULL;
    size_t differing = 0;
    for (size_t i = 0; i < run->layer_count; i++) {
        if (list[i].differing && differing++ == 0) {
            first = &run->layers[i];
            layers.marked = table_row(&layers, layers.rows);
        }
        if (list[i].compared)
            fill_row(table_row(&layers, layers.rows++), run, &run->layers[i], &list[i]);
    }

    const arguments *args = run->args;
    string summary =
        format("%s%s\n%s\n", run->reading.text, sides, verdict(first, differing, layers.rows).text);
    if (args->html)
        table_write_page(&layers, args->html, format("Differences by layer: %s", args->model).text,
                         summary.text);
    if (args->json) {
        json_writer json = {.stream = stdout};
        json_write(&json, "{ equal:%i reading:%s first:", !first, run->reading.text);
        first ? table_write_object(&layers, layers.marked, &json) : json_write_null(&json);
        json_write(&json, "layers:");
        table_write_list(&layers, &json);
        json_write(&json, "}\n");
    } else {
        print_text(stdout, summary.text, AS_LINES);
        if (first) {
            putchar('\n');
            table_print(&layers);
        }
    }
    free(layers.cells);
    return first;
}
