/* What the parts of lowering share. A scope is one lowering of one graph: the model's own, or a
 * subgraph at one of its calls. All of them add their steps to the plan's one program. */
#ifndef QX_COMPILER_SCOPE_H
#define QX_COMPILER_SCOPE_H

#include "compiler/plan.h"

/* The places of a subgraph's variable tensors, which last for one run of the node that calls it. */
typedef struct qx_locals {
    const struct qx_locals *outer;
    const qx_graph *graph;
    qx_operand *places; /* by tensor id */
} qx_locals;

/* One for a plan. */
typedef struct {
    qx_plan *plan;
    qx_program *program;
    uint64_t macs;           /* so far, of the model's node that is being lowered */
    const qx_locals *locals; /* of the nodes that are being lowered, the innermost first */
    size_t called_size;      /* what counts towards QX_MOST_LOWERED */
    qx_message *why;
} qx_lowering;

typedef struct {
    qx_lowering *lowering;
    const qx_graph *graph;
    qx_value *values;     /* by tensor id */
    struct qx_loop *loop; /* if the graph is the body of one that is not unrolled */
} qx_scope;

/* Gives the graph's constants and variable tensors their places. */
qx_status qx_open_scope(qx_lowering *lowering, const qx_graph *graph, qx_scope *scope);

/* Lowers all the graph's nodes, once its inputs are placed. */
qx_status qx_lower_nodes(const qx_scope *scope);

qx_status qx_lower_node(const qx_scope *scope, const qx_node_def *def);

/* The same for node `index` of a loop's body. */
qx_status qx_lower_in_loop(const qx_scope *body, size_t index);

/* calls.c */

/* The `places` for a subgraph with variable tensors, whose node is being lowered. */
const qx_operand *qx_find_locals(const qx_lowering *lowering, const qx_graph *graph);

/* Lowers a node that has subgraphs. */
qx_status qx_lower_call(qx_lowering *lowering, const qx_node *node);

/* Makes `to` a new name for the elements of `from`. It keeps its own quantization. */
qx_status qx_bind_value(qx_value *to, const qx_value *from, qx_message *why);

static inline const qx_value *qx_result_of(const qx_scope *scope, size_t index)
{
    return &scope->values[scope->graph->outputs.ids[index]];
}

/* Lowers subgraph `index` of a node, with `arguments` for its inputs. `loop` is for its scope. */
qx_status qx_lower_subgraph(qx_lowering *lowering, const qx_node *node, size_t index,
                            const qx_value *arguments, struct qx_loop *loop, qx_scope *scope);

/* Checks that a condition has one element. Gives that if it is constant, and otherwise NULL. */
qx_status qx_read_condition(const qx_node *node, const qx_value *condition, const uint8_t **known);

/* Adds an IF or a BREAK_UNLESS on a condition. */
void qx_emit_test(qx_program *program, qx_step_kind kind, const qx_value *condition);

/* Lowering a node's blocks goes between these two. See ops/state/variables.c for the cells. */
typedef struct {
    size_t first_step;
    bool owns_cells; /* it is the outermost node whose blocks assign variables */
} qx_blocks;

qx_blocks qx_begin_blocks(const qx_node *node);
void qx_end_blocks(qx_program *program, qx_blocks blocks);

/* while.c */

/* `carried` starts as a copy of the node's inputs, and is overwritten. */
qx_status qx_lower_while(qx_lowering *lowering, const qx_node *node, qx_value *carried);

#endif
