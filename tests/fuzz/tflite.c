/* Reads a .tflite file, plainly and by its signatures, and looks at all that the graph offers. */
#include "fuzz.h"

enum { HEAP_BYTES = 16 << 20, MOST_SIGNATURES = 2 };

static void require_tensors(const qx_graph *graph, const qx_tensor_id *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        REQUIRE(ids[i] == QX_NO_TENSOR || qx_graph_tensor(graph, ids[i]));
}

static void look_at(qx_context *context, qx_graph *graph)
{
    for (size_t i = 0; i < qx_graph_tensor_count(graph); i++) {
        const qx_tensor_def *def = qx_graph_tensor(graph, (qx_tensor_id)i);
        REQUIRE(!def->data || def->data_bytes == qx_tensor_bytes(&def->tensor));
    }
    for (size_t i = 0; i < qx_graph_node_count(graph); i++) {
        const qx_node_def *node = qx_graph_node(graph, i);
        require_tensors(graph, node->inputs, node->input_count);
        require_tensors(graph, node->outputs, node->output_count);
        require_tensors(graph, node->intermediates, node->intermediate_count);
        qx_message why = {""};
        REQUIRE(qx_graph_check_node(graph, i, &why) == QX_OK || why.text[0]);
    }
    qx_graph_has_state(graph);
    qx_graph_computes_in_float(graph);
    qx_model *model = NULL;
    fuzz_succeeded(context, qx_model_create(graph, &model));
    qx_model_destroy(model);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    fuzz_heap heap = {.left = HEAP_BYTES};
    qx_context *context = fuzz_context("portable", &heap);
    qx_graph *graph = NULL;
    /* With no copy, a sanitizer sees a read of even one byte past the end. */
    if (fuzz_succeeded(context, qx_graph_borrow_memory(context, data, bytes, NULL, &graph)))
        look_at(context, graph);
    for (size_t i = 0; graph && i < qx_graph_signature_count(graph) && i <= MOST_SIGNATURES; i++) {
        const char *name = i < MOST_SIGNATURES ? qx_graph_signature(graph, i)->name : "absent";
        qx_graph *named = NULL;
        qx_status status = qx_graph_read_signature_memory(context, data, bytes, name, &named);
        if (fuzz_succeeded(context, status))
            look_at(context, named);
        qx_graph_destroy(named);
    }
    qx_graph_destroy(graph);
    qx_context_destroy(context);
    REQUIRE(heap.live_blocks == 0);
    return 0;
}
