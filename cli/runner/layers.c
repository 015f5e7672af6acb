#include "layers.h"

#include "common/path.h"

#include <stdlib.h>

static void add(layers *self, const runner *run, layer found)
{
    const qx_tensor *tensor = qx_session_tensor(run->session, found.id);
    found.tensor = tensor && qx_type_size(tensor->type) ? tensor : NULL;
    self->list[self->count++] = found;
}

bool layers_find(layers *self, const runner *run)
{
    size_t nodes = qx_graph_node_count(run->graph), room = run->input_count + nodes, largest = 0;
    for (size_t n = 0; n < nodes; n++)
        room += qx_graph_node(run->graph, n)->output_count;
    self->list = allocate(room, sizeof *self->list);
    if (!self->list)
        return false;
    for (size_t i = 0; i < run->input_count; i++)
        add(self, run, (layer){LAYER_INPUT, i, "(input)", qx_graph_input(run->graph, i), NULL});
    for (size_t n = 0; n < nodes; n++) {
        const qx_node_def *node = qx_graph_node(run->graph, n);
        if (node->output_count == 0)
            add(self, run, (layer){n, 0, node->op, QX_NO_TENSOR, NULL});
        for (size_t i = 0; i < node->output_count; i++)
            add(self, run, (layer){n, i, node->op, node->outputs[i], NULL});
    }
    for (const layer *each = self->list; each < self->list + self->count; each++)
        if (each->tensor && qx_tensor_bytes(each->tensor) > largest)
            largest = qx_tensor_bytes(each->tensor);
    self->scratch = allocate(largest, 1);
    return self->scratch;
}

bool layers_read(layers *self, const runner *run, const layer *which, array *values)
{
    *values = array_form(which->tensor, 1);
    values->data = self->scratch;
    if (which->node != LAYER_INPUT)
        return qx_session_read_tensor(run->session, which->id, values->data, values->bytes) ==
                   QX_OK ||
               runner_fail(run);
    memcpy(values->data, run->input_data[which->slot], values->bytes);
    return true;
}

void layers_free(layers *self)
{
    free(self->list);
    free(self->scratch);
}

char *dump_path(const char *folder, qx_tensor_id id, const char *extension)
{
    char name[32];
    snprintf(name, sizeof name, "tensor_%d.%s", (int)id, extension);
    return join_path(folder, name);
}
