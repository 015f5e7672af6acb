/* A session's notes. */
#include "notes/notes.h"

#include "runtime/session.h"

const qx_note *qx_session_note(const qx_session *session, size_t node, size_t index)
{
    if (!session || node >= session->model->graph->node_count)
        return NULL;
    const qx_graph *graph = session->model->graph;
    qx_plan *plan = session->plan;
    const qx_noted_node noted = {.node = {.op = qx_op_find(graph->nodes[node]->op),
                                          .def = graph->nodes[node],
                                          .declared = graph->tensors,
                                          .values = plan->values,
                                          .program = &plan->executable.program,
                                          .arithmetic = qx_arithmetic_of(plan->reference)},
                                 .earlier = graph->nodes,
                                 .earlier_count = node};
    const qx_note *note = NULL;
    QX_IN_DEFAULT_FLOAT_MODE(note = qx_find_note(&noted, plan->reference, index));
    return note;
}
