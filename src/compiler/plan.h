/* A plan is a graph compiled for given input shapes. Sessions that ask for the same share one. */
#ifndef QX_COMPILER_PLAN_H
#define QX_COMPILER_PLAN_H

#include "compiler/executable.h"
#include "graph/graph.h"

typedef struct {
    const qx_shape *input_shapes;    /* NULL for the graph's own */
    const bool *shape_inputs;        /* by input: its value decides a shape. NULL if none does. */
    const void *const *input_values; /* of those; may be NULL */
    bool keep_tensors;
    qx_reference reference;
    size_t batch; /* this and the next are the executable's, and zero without a device */
    bool whole_batch;
    bool serial; /* for one thread */

    /* Stops after lowering. The plan then has its `values`, but cannot run. */
    bool shapes_only;
} qx_plan_key;

static inline const qx_shape *qx_key_input_shape(const qx_plan_key *key, const qx_graph *graph,
                                                 size_t index)
{
    return key->input_shapes ? &key->input_shapes[index]
                             : &graph->tensors[graph->inputs.ids[index]]->tensor.shape;
}

#define QX_NO_STEP SIZE_MAX

/* A subgraph as it was lowered for one of its calls. */
typedef struct qx_lowered_call {
    const struct qx_lowered_call *earlier; /* of the same node of the model */
    const qx_graph *graph;
    qx_value *values;
} qx_lowered_call;

/* Its externals are the graph's inputs, then its outputs, then `lengths` unless that is empty, and
 * then two for each of the program's variables. */
typedef struct qx_plan {
    qx_executable executable;
    qx_value *values;              /* by tensor id */
    uint64_t *macs;                /* by node */
    const qx_lowered_call **calls; /* by node: the last that it led to, at any depth, or NULL */
    size_t *main_steps;            /* by node: the step that does most of its work, or QX_NO_STEP */
    size_t *updated_inputs;        /* by output: 1 plus the input whose buffer it may be, or 0 */
    const void **input_values; /* by input: the value that it is made for, or NULL. May be NULL. */
    qx_tensor lengths;         /* an int32 for each bounded output or kept tensor: see qx_value */
    bool keep_tensors;
    qx_reference reference;
    bool serial;

    struct qx_plan *next; /* these two are the model's, under its lock */
    size_t users;
} qx_plan;

static inline bool qx_reports_lengths(const qx_plan *plan)
{
    return plan->lengths.shape.dims[0];
}

qx_status qx_plan_create(const qx_graph *graph, const qx_plan_key *key, qx_plan **made,
                         qx_message *why);
void qx_plan_destroy(qx_plan *plan);
bool qx_plan_matches(const qx_plan *plan, const qx_graph *graph, const qx_plan_key *key);

#endif
