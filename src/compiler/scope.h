/* What the parts of lowering share. A scope is one lowering of one graph: the model's own, or a
 * subgraph at one of its calls. All of them add their steps to the plan's one program. */
#ifndef QX_COMPILER_SCOPE_H
#define QX_COMPILER_SCOPE_H

#include "compiler/plan.h"

/* One for a plan. */
typedef struct {
    qx_plan *plan;
    qx_program *program;
    uint64_t macs; /* so far, of the model's node that is being lowered */
    qx_message *why;
} qx_lowering;

typedef struct {
    qx_lowering *lowering;
    const qx_graph *graph;
    qx_value *values; /* by tensor id */
} qx_scope;

/* Gives the graph's constants and variable tensors their places. */
qx_status qx_open_scope(qx_lowering *lowering, const qx_graph *graph, qx_scope *scope);

/* Lowers all the graph's nodes, once its inputs are placed. */
qx_status qx_lower_nodes(const qx_scope *scope);

/* Lowers a node that has subgraphs. */
qx_status qx_lower_call(qx_lowering *lowering, const qx_node *node);

/* Makes `to` a new name for the elements of `from`. It keeps its own quantization. */
qx_status qx_bind_value(qx_value *to, const qx_value *from, qx_message *why);

#endif
