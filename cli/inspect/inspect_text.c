/* The output of `inspect`, for people. */
#include "inspect.h"

#include <inttypes.h>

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

static void print_names(const char *const *names, size_t count)
{
    putchar('(');
    for (size_t i = 0; i < count; i++) {
        fputs(i ? ", " : "", stdout);
        print_name(stdout, names[i]);
    }
    putchar(')');
}

static void print_signatures(const qx_graph *graph)
{
    for (size_t i = 0; i < qx_graph_signature_count(graph); i++) {
        const qx_signature *signature = qx_graph_signature(graph, i);
        fputs(i ? "       " : "Signatures\n       ", stdout);
        print_name(stdout, signature->name);
        print_names(signature->input_names, signature->input_count);
        fputs(" -> ", stdout);
        print_names(signature->output_names, signature->output_count);
        printf(", subgraph %zu\n", signature->subgraph);
    }
}

static void print_state(const qx_session *session)
{
    for (size_t i = 0; i < qx_session_variable_count(session); i++) {
        const qx_variable *variable = qx_session_variable(session, i);
        printf("%s%5zu  ", i ? "" : "State\n", i);
        print_name(stdout, variable->name);
        printf("\n       %s %s\n", qx_type_name(variable->tensor.type),
               shape_text(&variable->tensor.shape).text);
    }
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
    print_signatures(graph);
    if (found->session)
        print_state(found->session);
    puts("Operators");
    for (size_t n = 0; n < qx_graph_node_count(graph); n++)
        print_node(found, n);

    putchar('\n');
    if (qx_graph_has_state(graph))
        puts("The model keeps state from one step to the next; see --stream.");
    if (qx_graph_computes_in_float(graph))
        puts("The model computes in float32: its outputs are the same on every back end,\n"
             "and close to the reference's rather than equal to them.");
    if (found->session) {
        printf("The model can run: %" PRIu64 " MACs, with an arena of %zu bytes.\n", found->macs,
               qx_session_arena_bytes(found->session));
    } else {
        puts("The model cannot run.");
        print_lines(stdout, found->refusal);
        putchar('\n');
    }
}
