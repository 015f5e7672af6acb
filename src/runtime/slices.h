/* Running one large tensor of independent samples a few samples at a time.
 *
 * A caller who gives [N, ...] to a model with a free leading axis sees a session of those shapes.
 * Where compiler/independence.h proves it safe, the session's plan is for a slice of that axis, and
 * a run goes through the slices as it would through a batch:
 *
 *     input   | slice 0 | slice 1 | slice 2 | rest |       N = 3 * length + rest
 *
 * So the arena does not grow with N. A slice holds several samples where they are small, since a
 * dense layer is only fast on many rows at once. */
#ifndef QX_RUNTIME_SLICES_H
#define QX_RUNTIME_SLICES_H

#include "compiler/independence.h"
#include "qexact/session.h"
#include "runtime/batch.h"

/* Starts as zero, and may be freed at any point from then on. */
typedef struct {
    size_t count;       /* of full slices; 0 if the session is not sliced */
    size_t length;      /* samples in each */
    size_t rest;        /* samples after them */
    qx_plan *rest_plan; /* the session takes and releases it, as it does its own */
    bool shares_input;  /* some input has no samples, and every slice reads all of it */

    qx_growth *growth;  /* by tensor id */
    qx_tensor *tensors; /* by tensor id: as the caller sees them, with all N samples */
    qx_shape *shapes;   /* by input: room for qx_slices_shapes() */
} qx_slices;

/* Decides whether and how to slice a session with these options. Fails with QX_NO_MEMORY, or with
 * QX_INVALID if it finds that the model takes one sample and no more. */
qx_status qx_slices_choose(qx_slices *slices, const qx_graph *graph,
                           const qx_session_options *options, qx_message *why);

void qx_slices_free(qx_slices *slices, const qx_allocator *allocator);

/* The inputs' shapes for so many samples. They last until the next call. */
const qx_shape *qx_slices_shapes(qx_slices *slices, const qx_graph *graph, size_t samples);

/* How many slices a run takes as one batch. */
static inline size_t qx_slices_batch(const qx_slices *slices)
{
    return slices->shares_input ? 1 : slices->count;
}

/* Runs all the slices on a CPU. `batch` is as for the whole tensors, with the executable of a full
 * slice, and `externals` are its externals. `pool` is NULL unless threads take whole slices. */
qx_status qx_slices_run(const qx_slices *slices, const qx_graph *graph, qx_batch batch,
                        qx_address *externals, qx_pool *pool, double *seconds, qx_message *why);

#endif
