/* qexact bench */
#include "common/table.h"
#include "timing.h"

#define DEFAULT_SECONDS 1.0

enum { NAME = COLUMN_OP + 1, SHAPE, MACS, TIME, SHARE, RATE, KERNEL, COLUMNS };

static const column columns[COLUMNS] = {
    [COLUMN_INDEX] = {"index", "index", 5, .digits = "%.0f"},
    [COLUMN_OP] = {"op", "operator", .width = -20},
    [NAME] = {.heading = "name"},
    [SHAPE] = {"shape", "output", -20, .is_shape = true},
    [MACS] = {"macs", "MACs", .digits = "%.0f", .hides_zero = true},
    [TIME] = {"median_ms", "ms", 9, "%.4f", .hides_zero = true, .chart = "Time", .unit = "ms"},
    [SHARE] = {NULL, "share", 6, "%.1f%%", .hides_zero = true},
    [RATE] = {"gops", "GOPS", 7, "%.1f", .hides_zero = true, .chart = "Rate", .unit = "GOPS"},
    [KERNEL] = {"kernel", "kernel", .width = -1},
};

typedef struct {
    timing runs;
    double macs;    /* of a sample */
    table layers;   /* has no rows without --layers or --html */
    double host_ms; /* on a device every layer is kernels, and this is the rest of a run */
} measurement;

/* A multiply-accumulate counts as two operations. */
static double gops(const runner *run, double macs_per_sample, double seconds)
{
    return seconds > 0 ? 2e-9 * macs_per_sample * (double)run->layout.samples / seconds : 0;
}

static void measure_layers(runner *run, double budget, measurement *found)
{
    size_t nodes = qx_graph_node_count(run->graph);
    double *seconds = time_nodes(run, budget), total = 0;
    for (size_t n = 0; n < nodes; n++)
        total += seconds[n];
    found->host_ms = fmax(found->runs.median - total, 0) * 1e3;
    found->layers = (table){.columns = columns, .width = COLUMNS, .rows = nodes};
    found->layers.cells = allocate(nodes, COLUMNS * sizeof(cell));
    for (size_t n = 0; n < nodes; n++) {
        const qx_node_def *node = qx_graph_node(run->graph, n);
        const qx_tensor *output =
            node->output_count ? qx_session_tensor(run->session, node->outputs[0]) : NULL;
        cell *row = table_row(&found->layers, n);
        row[COLUMN_INDEX].number = (double)n;
        row[COLUMN_OP].text = node->op;
        row[NAME].text = output ? qx_graph_tensor(run->graph, node->outputs[0])->name : NULL;
        row[SHAPE].shape = output ? &output->shape : NULL;
        row[MACS].number = (double)qx_session_node_macs(run->session, n);
        row[TIME].number = seconds[n] * 1e3;
        row[SHARE].number = 100 * seconds[n] / total;
        row[RATE].number = gops(run, row[MACS].number, seconds[n]);
        row[KERNEL].text = qx_session_node_kernel(run->session, n);
    }
    free(seconds);
}

static string summarize(const runner *run, const measurement *found)
{
    const qx_backend_info *backend = qx_context_backend(run->context);
    const timing *runs = &found->runs;
    string text = format("back end  %s (%s)\n", backend->name, backend->device);
    append(&text, "threads   %zu\n", qx_context_threads(run->context));
    append(&text, "batch     %zu\n", run->layout.samples);
    append(&text, "median    %.4f ms (%.4f to %.4f in %zu runs)\n", runs->median * 1e3,
           runs->fastest * 1e3, runs->slowest * 1e3, runs->runs);
    append(&text, "rate      %.1f GOPS\n", gops(run, found->macs, runs->median));
    append(&text, "load      %.3f ms\n", run->load_seconds * 1e3);
    append(&text, "arena     %zu bytes\n", qx_session_arena_bytes(run->session));
    if (qx_opencl_context_queue(run->context))
        append(&text, "compiled  %zu programs\n", qx_opencl_programs_compiled(run->context));
    if (qx_opencl_context_queue(run->context) && run->args->layers)
        append(&text, "host      %.4f ms of copies and launches; no layer\n", found->host_ms);
    return text;
}

static void print_json(const runner *run, const measurement *found)
{
    const qx_backend_info *backend = qx_context_backend(run->context);
    const timing *runs = &found->runs;
    json_writer json = {.stream = stdout};
    json_write(&json, "{ backend:%s device:%s threads:%zu batch:%zu", backend->name,
               backend->device, qx_context_threads(run->context), run->layout.samples);
    json_write(&json, "runs:%zu median_ms:%g min_ms:%g max_ms:%g load_ms:%g", runs->runs,
               runs->median * 1e3, runs->fastest * 1e3, runs->slowest * 1e3,
               run->load_seconds * 1e3);
    json_write(&json, "arena_bytes:%zu macs:%g gops:%g", qx_session_arena_bytes(run->session),
               found->macs, gops(run, found->macs, runs->median));
    if (qx_opencl_context_queue(run->context))
        json_write(&json, "programs_compiled:%zu", qx_opencl_programs_compiled(run->context));
    if (qx_opencl_context_queue(run->context) && run->args->layers)
        json_write(&json, "host_ms:%g", found->host_ms);
    if (run->args->layers) {
        json_write(&json, "layers:");
        table_write_list(&found->layers, &json);
    }
    json_write(&json, "}\n");
}

static exit_status bench_model(const arguments *args)
{
    runner run = runner_load(args);
    if (args->input_count)
        runner_read(&run, args->inputs, args->input_count);
    runner_start(&run, (runner_options){.batch = args->batch, .samples = args->batch});
    double budget = args->seconds > 0 ? args->seconds : DEFAULT_SECONDS;
    measurement found = {.runs = time_runs(&run, budget)};
    for (size_t n = 0; n < qx_graph_node_count(run.graph); n++)
        found.macs += (double)qx_session_node_macs(run.session, n);
    if (args->layers || args->html)
        measure_layers(&run, budget, &found);

    string summary = summarize(&run, &found);
    if (args->html)
        table_write_page(
            &found.layers, args->html, format("Time by layer: %s", args->model).text,
            format("%sAn operator with no time was folded away or fused into another.\n",
                   summary.text)
                .text);
    if (args->layers && !args->json) {
        table_print(&found.layers);
        putchar('\n');
    }
    args->json ? print_json(&run, &found) : print_text(stdout, summary.text, AS_LINES);
    free(found.layers.cells);
    runner_close(&run);
    return STATUS_OK;
}

const command bench_command = {
    .id = BENCH,
    .name = "bench",
    .usage = " MODEL [INPUT...] [OPTIONS]",
    .summary = "time a model, as a whole or layer by layer",
    .details = "Warms up, runs a .tflite model repeatedly, and prints the median time of one\n"
               "inference or batch, the time to load, and the size of the arena. Inputs are as\n"
               "for 'qexact run', and are repeated to fill --batch; without any, it runs on\n"
               "random data of the model's own shapes.\n"
               "\n"
               "A multiply-accumulate counts as two operations. In --layers, an operator with\n"
               "no time was folded away or fused into another.\n"
               "\n"
               "Example: qexact bench model.tflite --threads 1 --layers\n",
    .execute = bench_model,
};
