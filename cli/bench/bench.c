/* qexact bench */
#include "bench.h"

#include <inttypes.h>
#include <stdlib.h>

#define DEFAULT_SECONDS 1.0

static bool measure(runner *run, measurement *found)
{
    const arguments *args = run->args;
    runner_plan plan = {.batch = args->batch, .samples_first = args->batch > 0};
    if (!runner_start(run, plan))
        return false;
    size_t batch = args->batch ? args->batch : run->samples;
    double budget = args->seconds > 0 ? args->seconds : DEFAULT_SECONDS;
    if (!runner_fill(run, batch ? batch : 1) || !runner_allocate(run) ||
        !time_runs(run, budget, &found->whole))
        return false;
    if (!args->layers && !args->html)
        return true;
    found->node_seconds = allocate(qx_graph_node_count(run->graph), sizeof(double));
    return found->node_seconds && time_nodes(run, budget, found->node_seconds);
}

uint64_t total_macs(const runner *run)
{
    uint64_t macs = 0;
    for (size_t n = 0; n < qx_graph_node_count(run->graph); n++)
        macs += qx_session_node_macs(run->session, n);
    return macs;
}

double gops(const runner *run, uint64_t macs_per_sample, double seconds)
{
    return seconds > 0 ? 2e-9 * (double)macs_per_sample * (double)run->samples / seconds : 0;
}

shape_string output_shape(const runner *run, const qx_node_def *node)
{
    const qx_tensor *tensor =
        node->output_count ? qx_session_tensor(run->session, node->outputs[0]) : NULL;
    return tensor ? shape_text(&tensor->shape) : (shape_string){"[]"};
}

double layer_seconds(const runner *run, const double *seconds)
{
    double total = 0;
    for (size_t n = 0; n < qx_graph_node_count(run->graph); n++)
        total += seconds[n];
    return total;
}

static bool on_device(const runner *run)
{
    return qx_opencl_context_queue(run->context);
}

/* On a device every layer is kernels, so the rest of a run is copies and launches. */
static double host_seconds(const runner *run, const measurement *found)
{
    double rest = found->whole.median - layer_seconds(run, found->node_seconds);
    return rest > 0 ? rest : 0;
}

static void print_layers(const runner *run, const double *seconds)
{
    size_t nodes = qx_graph_node_count(run->graph);
    double total = layer_seconds(run, seconds);
    printf("%5s  %-20s %-20s %10s %6s %8s\n", "index", "operator", "output", "ms", "share", "GOPS");
    for (size_t n = 0; n < nodes; n++) {
        const qx_node_def *node = qx_graph_node(run->graph, n);
        uint64_t macs = qx_session_node_macs(run->session, n);
        printf("%5zu  %-20s %-20s ", n, node->op, output_shape(run, node).text);
        if (seconds[n] > 0)
            printf("%10.4f %5.1f%%", seconds[n] * 1e3, 100 * seconds[n] / total);
        else
            printf("%10s", "-");
        if (seconds[n] > 0 && macs)
            printf(" %8.1f", gops(run, macs, seconds[n]));
        putchar('\n');
    }
    putchar('\n');
}

static void print_text(const runner *run, const measurement *found)
{
    if (run->args->layers)
        print_layers(run, found->node_seconds);
    const qx_backend_info *backend = qx_context_backend(run->context);
    const timing *whole = &found->whole;
    printf("back end  %s (", backend->name);
    print_name(stdout, backend->device);
    printf(")\nthreads   %zu\n", qx_context_threads(run->context));
    printf("batch     %zu\n", run->samples);
    printf("median    %.4f ms (%.4f to %.4f in %zu runs)\n", whole->median * 1e3,
           whole->fastest * 1e3, whole->slowest * 1e3, whole->runs);
    printf("rate      %.1f GOPS\n", gops(run, total_macs(run), whole->median));
    printf("load      %.3f ms\n", run->load_seconds * 1e3);
    printf("arena     %zu bytes\n", qx_session_arena_bytes(run->session));
    if (on_device(run))
        printf("compiled  %zu programs\n", qx_opencl_programs_compiled(run->context));
    if (on_device(run) && run->args->layers)
        printf("host      %.4f ms of copies and launches; no layer\n",
               host_seconds(run, found) * 1e3);
}

static void print_json_layers(const runner *run, const double *seconds)
{
    fputs(", \"layers\": [", stdout);
    for (size_t n = 0; n < qx_graph_node_count(run->graph); n++) {
        const qx_node_def *node = qx_graph_node(run->graph, n);
        uint64_t macs = qx_session_node_macs(run->session, n);
        printf("%s{\"index\": %zu, \"op\": ", n ? ", " : "", n);
        print_json_string(stdout, node->op);
        printf(", \"shape\": %s, \"macs\": %" PRIu64 ", \"median_ms\": %.6g, \"gops\": %.6g}",
               output_shape(run, node).text, macs, seconds[n] * 1e3, gops(run, macs, seconds[n]));
    }
    putchar(']');
}

static void print_json(const runner *run, const measurement *found)
{
    const qx_backend_info *backend = qx_context_backend(run->context);
    const timing *whole = &found->whole;
    fputs("{\"backend\": ", stdout);
    print_json_string(stdout, backend->name);
    fputs(", \"device\": ", stdout);
    print_json_string(stdout, backend->device);
    printf(", \"threads\": %zu, \"batch\": %zu, \"runs\": %zu", qx_context_threads(run->context),
           run->samples, whole->runs);
    printf(", \"median_ms\": %.6g, \"min_ms\": %.6g, \"max_ms\": %.6g, \"load_ms\": %.6g",
           whole->median * 1e3, whole->fastest * 1e3, whole->slowest * 1e3,
           run->load_seconds * 1e3);
    printf(", \"arena_bytes\": %zu, \"macs\": %" PRIu64 ", \"gops\": %.6g",
           qx_session_arena_bytes(run->session), total_macs(run),
           gops(run, total_macs(run), whole->median));
    if (on_device(run))
        printf(", \"programs_compiled\": %zu", qx_opencl_programs_compiled(run->context));
    if (on_device(run) && run->args->layers)
        printf(", \"host_ms\": %.6g", host_seconds(run, found) * 1e3);
    if (run->args->layers)
        print_json_layers(run, found->node_seconds);
    puts("}");
}

static exit_status bench_model(const arguments *args)
{
    runner run = {0};
    measurement found = {0};
    exit_status status = runner_open(&run, args, false);
    if (status == STATUS_OK && !measure(&run, &found))
        status = STATUS_FAILED;
    if (status == STATUS_OK && args->html && !bench_write_page(&run, &found))
        status = STATUS_FAILED;
    if (status == STATUS_OK)
        (args->json ? print_json : print_text)(&run, &found);
    free(found.node_seconds);
    runner_close(&run);
    return status;
}

const command bench_command = {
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
    .options =
        OPTION_BATCH | OPTION_LAYERS | OPTION_SECONDS | OPTION_JSON | OPTION_HTML | OPTIONS_COMMON,
    .files = A_MODEL_AND_INPUTS,
    .execute = bench_model,
};
