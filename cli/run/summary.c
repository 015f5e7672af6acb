/* What `run` prints of the outputs. */
#include "run.h"

#define TOP_CLASSES 5
#define TOP_CLASSES_IN_BATCH 3
#define SHOWN_SAMPLES 10
#define SHOWN_VALUES 8

static void print_classes(const runner *run, size_t output, size_t samples, const labels *names)
{
    size_t top = samples == 1 ? TOP_CLASSES : TOP_CLASSES_IN_BATCH;
    for (size_t sample = 0; sample < samples && sample < SHOWN_SAMPLES; sample++) {
        ranked best[MAX_TOP];
        size_t found =
            rank_classes(run, output, sample, best, run->args->top ? run->args->top : top);
        if (samples > 1)
            printf("  sample %zu:", sample);
        for (size_t i = 0; i < found; i++) {
            const char *name = labels_name(names, best[i].index);
            if (samples == 1) {
                printf("  class %-5zu %.4f", best[i].index, best[i].score);
                print_name(name ? "  " : "", name, "\n");
            } else {
                printf("%s class %zu", i ? "," : "", best[i].index);
                print_name(name ? " " : "", name, format(" (%.4f)", best[i].score).text);
            }
        }
        fputs(samples > 1 ? "\n" : "", stdout);
    }
    if (samples > SHOWN_SAMPLES)
        printf("  and %zu more; -o DIR writes them all\n", samples - SHOWN_SAMPLES);
}

static void print_values(const runner *run, size_t output, size_t elements)
{
    const qx_tensor *tensor = qx_session_output(run->session, output);
    int digits = is_quantized(tensor) || tensor->type == QX_FLOAT32 ? 6 : 16;
    fputs(is_quantized(tensor) ? "  dequantized:" : "  values:", stdout);
    for (size_t i = 0; i < elements && i < SHOWN_VALUES; i++)
        printf(" %.*g", digits, output_value(run, output, i));
    puts(elements > SHOWN_VALUES ? " ..." : "");
    if (run->output_count == 1 && vector_length(run, output))
        puts("  if these are scores, --top N or --labels FILE ranks them");
}

void summary_print(const runner *run, size_t scores, const labels *names, double seconds)
{
    for (size_t i = 0; i < run->output_count; i++) {
        const array *values = &run->outputs[i];
        printf("output %zu: %s", i, array_text(values).text);
        print_name("  ", qx_graph_tensor(run->graph, qx_graph_output(run->graph, i))->name, "\n");
        size_t elements = values->bytes / qx_type_size(values->type);
        if (i == scores || ends_in_softmax(run, i))
            print_classes(run, i, elements / vector_length(run, i),
                          i == scores ? names : &(labels){0});
        else if (elements)
            print_values(run, i, elements);
    }
    printf("back end %s: %.3f ms", runner_backend(run).text, seconds * 1e3);
    if (run->layout.samples > 1)
        printf(" for %zu %s", run->layout.samples, run->args->stream ? "steps" : "samples");
    printf(", after %.3f ms to load\n", run->load_seconds * 1e3);
}
