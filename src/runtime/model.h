/* The inside of a model. */
#ifndef QX_RUNTIME_MODEL_H
#define QX_RUNTIME_MODEL_H

#include "compiler/plan.h"
#include "qexact/model.h"

struct qx_model {
    atomic_size_t references;
    qx_graph *graph;
    bool has_shape_inputs;

    /* These are guarded by the context's plans_lock. */
    qx_model *next, **link; /* in the context's list: the next, and what points to this one */
    qx_plan *plans;         /* those in use, and at most one that is not */

    bool shape_inputs[]; /* by input: its value decides a shape */
};

/* Finds or makes the model's plan for a key, whose `shape_inputs` are the model's own. It lives at
 * least until it is released. */
qx_status qx_model_acquire(qx_model *model, const qx_plan_key *key, qx_plan **acquired,
                           qx_message *why);
void qx_model_release(qx_model *model, qx_plan *plan);

/* A budget's `reclaim`, for a context. */
bool qx_free_an_idle_plan(void *argument);

#endif
