/* The output of `inspect`, for people. */
#include "inspect.h"

#include <inttypes.h>
#include <string.h>

#define OPERATOR_WIDTH 20

static void print_end(const inspection *found, size_t index, qx_tensor_id id)
{
    const qx_tensor_def *def = qx_graph_tensor(found->graph, id);
    const qx_tensor *tensor = inspection_tensor(found, id);
    printf("%5zu  ", index);
    print_name(stdout, def->name);
    printf("\n       %s %s", qx_type_name(tensor->type), shape_text(&tensor->shape).text);
    if (def->free_axes)
        printf(", free as %s",
               dims_text(tensor->shape.dims, tensor->shape.rank, def->free_axes).text);
    if (tensor->channel_scales)
        printf(", quantized per channel along axis %zu", tensor->channel_axis);
    else if (tensor->scale != 0)
        printf(", scale %.9g, zero point %" PRId32, tensor->scale, tensor->zero_point);
    putchar('\n');
}

static void print_node(const inspection *found, size_t index)
{
    const qx_node_def *node = qx_graph_node(found->graph, index);
    size_t length = strlen(node->op);
    printf("%5zu  ", index);
    print_name(stdout, node->op);
    printf("%*s", length < OPERATOR_WIDTH ? (int)(OPERATOR_WIDTH - length) : 0, "");
    for (size_t i = 0; i < node->output_count; i++) {
        const qx_tensor *tensor = inspection_tensor(found, node->outputs[i]);
        if (tensor)
            printf("%s %s %s", i ? "," : "", qx_type_name(tensor->type),
                   shape_text(&tensor->shape).text);
    }
    uint64_t macs = found->session ? qx_session_node_macs(found->session, index) : 0;
    if (macs)
        printf(", %" PRIu64 " MACs", macs);
    if (qx_graph_check_node(found->graph, index, NULL) != QX_OK)
        fputs("  (unsupported)", stdout);
    putchar('\n');
}

void inspection_print_text(const inspection *found)
{
    const qx_graph *graph = found->graph;
    puts("Inputs");
    for (size_t i = 0; i < qx_graph_input_count(graph); i++)
        print_end(found, i, qx_graph_input(graph, i));
    puts("Outputs");
    for (size_t i = 0; i < qx_graph_output_count(graph); i++)
        print_end(found, i, qx_graph_output(graph, i));
    puts("Operators");
    for (size_t n = 0; n < qx_graph_node_count(graph); n++)
        print_node(found, n);

    if (found->session) {
        printf("\nThe model can run: %" PRIu64 " MACs, with an arena of %zu bytes.\n", found->macs,
               qx_session_arena_bytes(found->session));
    } else {
        puts("\nThe model cannot run.");
        print_lines(stdout, found->refusal);
        putchar('\n');
    }
}
