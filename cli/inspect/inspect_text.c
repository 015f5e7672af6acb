/* The output of `inspect`, for people. */
#include "inspect.h"

#include <inttypes.h>

/* Leaves the second line open. */
static void print_tensor(size_t index, const char *name, const qx_tensor *tensor)
{
    print_name(format("%5zu  ", index).text, name, "\n");
    printf("       %s", tensor_text(tensor).text);
}

/* An input or an output of the model. */
static void print_end(const inspection *found, size_t index, qx_tensor_id id)
{
    const qx_tensor_def *def = qx_graph_tensor(found->graph, id);
    const qx_tensor *tensor = inspection_tensor(found, id);
    print_tensor(index, def->name, tensor);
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
    print_name("", format("%5zu  %-20s", index, node->op).text, "");
    for (size_t i = 0; i < node->output_count; i++) {
        const qx_tensor *tensor = inspection_tensor(found, node->outputs[i]);
        if (tensor)
            printf("%s %s", i ? "," : "", tensor_text(tensor).text);
    }
    uint64_t macs = found->session ? qx_session_node_macs(found->session, index) : 0;
    if (macs)
        printf(", %" PRIu64 " MACs", macs);
    if (qx_graph_check_node(found->graph, index, NULL) != QX_OK)
        fputs("  (unsupported)", stdout);
    putchar('\n');
}

static void print_signature(const qx_signature *signature)
{
    print_name("       ", signature->name, "(");
    for (size_t i = 0; i < signature->input_count; i++)
        print_name(i ? ", " : "", signature->input_names[i], "");
    fputs(") -> (", stdout);
    for (size_t i = 0; i < signature->output_count; i++)
        print_name(i ? ", " : "", signature->output_names[i], "");
    printf("), subgraph %zu\n", signature->subgraph);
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
    fputs(qx_graph_signature_count(graph) ? "Signatures\n" : "", stdout);
    for (size_t i = 0; i < qx_graph_signature_count(graph); i++)
        print_signature(qx_graph_signature(graph, i));
    for (size_t i = 0; found->session && i < qx_session_variable_count(found->session); i++) {
        const qx_variable *variable = qx_session_variable(found->session, i);
        fputs(i ? "" : "State\n", stdout);
        print_tensor(i, variable->name, &variable->tensor);
        putchar('\n');
    }
    puts("Operators");
    for (size_t n = 0; n < qx_graph_node_count(graph); n++)
        print_node(found, n);

    putchar('\n');
    if (qx_graph_has_state(graph))
        puts("The model keeps state from one step to the next; see --stream.");
    if (qx_graph_computes_in_float(graph))
        puts("The model computes in float32: its outputs are the same on every back end,\n"
             "and close to the reference's rather than equal to them.");
    if (found->session)
        printf("The model can run: %" PRIu64 " MACs, with an arena of %zu bytes.\n", found->macs,
               qx_session_arena_bytes(found->session));
    else
        print_text(stdout, format("The model cannot run.\n%s\n", found->refusal).text, AS_LINES);
}
