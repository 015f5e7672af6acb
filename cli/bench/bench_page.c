/* The output of `bench --html`. */
#include "bench.h"
#include "common/page.h"
#include "common/staging.h"

#include <math.h>
#include <stdlib.h>

static void write_facts(FILE *stream, const runner *run, const timing *whole)
{
    const qx_backend_info *backend = qx_context_backend(run->context);
    size_t threads = qx_context_threads(run->context);
    char text[512];
    snprintf(text, sizeof text, "%.4g ms, the median of %zu runs (%.4g to %.4g): %.1f GOPS.",
             whole->median * 1e3, whole->runs, whole->fastest * 1e3, whole->slowest * 1e3,
             gops(run, total_macs(run), whole->median));
    page_say(stream, text);
    snprintf(text, sizeof text, "Back end %s (%s), %zu thread%s, batch %zu, arena of %zu bytes.",
             backend->name, backend->device, threads, plural(threads), run->samples,
             qx_session_arena_bytes(run->session));
    page_say(stream, text);
    page_say(stream, "An operator with no time was folded away or fused into another.");
}

static void write_table(FILE *stream, const runner *run, const double *seconds)
{
    static const char *const headings[] = {"Index", "Operator", "Output", "Shape",
                                           "MACs",  "ms",       "Share",  "GOPS"};
    page_table(stream, headings, COUNT(headings), 4);
    double total = layer_seconds(run, seconds);
    for (size_t n = 0; n < qx_graph_node_count(run->graph); n++) {
        const qx_node_def *node = qx_graph_node(run->graph, n);
        const qx_tensor_def *def =
            node->output_count ? qx_graph_tensor(run->graph, node->outputs[0]) : NULL;
        uint64_t macs = qx_session_node_macs(run->session, n);
        double time = seconds[n] > 0 ? seconds[n] : NAN;
        page_row(stream, false);
        page_number(stream, "%.0f", (double)n);
        page_cell(stream, node->op);
        page_cell(stream, def ? def->name : NULL);
        page_cell(stream, output_shape(run, node).text);
        page_number(stream, "%.0f", macs ? (double)macs : NAN);
        page_number(stream, "%.4f", time * 1e3);
        page_number(stream, "%.1f%%", 100 * time / total);
        page_number(stream, "%.1f", macs && time > 0 ? gops(run, macs, time) : NAN);
    }
}

bool bench_write_page(const runner *run, const measurement *found)
{
    staged_file *file = staging_open(run->args->html);
    if (!file)
        return false;
    size_t nodes = qx_graph_node_count(run->graph);
    bar *bars = allocate(nodes, sizeof *bars);
    if (!bars)
        return false;
    FILE *stream = staging_stream(file);
    page_begin(stream, "Time by layer", run->args->model);
    write_facts(stream, run, &found->whole);
    for (size_t n = 0; n < nodes; n++)
        bars[n] = (bar){n, qx_graph_node(run->graph, n)->op, found->node_seconds[n] * 1e3};
    page_legend(stream, bars, nodes);
    page_chart(stream, "Time", "ms", bars, nodes);
    for (size_t n = 0; n < nodes; n++)
        bars[n].value = gops(run, qx_session_node_macs(run->session, n), found->node_seconds[n]);
    page_chart(stream, "Rate", "GOPS", bars, nodes);
    free(bars);
    write_table(stream, run, found->node_seconds);
    page_end(stream);
    return staging_commit();
}
