/* The inside of a session. */
#ifndef QX_RUNTIME_SESSION_H
#define QX_RUNTIME_SESSION_H

#include "runtime/model.h"
#include "runtime/offload.h"
#include "runtime/slices.h"
#include "runtime/state.h"

struct qx_session {
    qx_context *context;
    qx_model *model;
    qx_plan *plan; /* for one sample of the batch, or for one slice */
    qx_slices slices;
    size_t batch, arena_bytes;
    void *arena, *own_arena; /* for a CPU; the second is NULL if the caller gave one */
    qx_offload offload;      /* for a device */
    qx_state state;
    qx_cancellation cancellation;
    bool has_run; /* and the latest run succeeded */

    /* The fault of an enqueued run, from when it is found until a call reports it. */
    qx_status unreported_status;
    qx_message unreported_why;

    int32_t *lengths; /* the plan's, for each sample of the latest run; NULL if it has none */

    size_t input_count,
        buffer_count;     /* the buffers are the inputs, the outputs, and any `lengths` */
    size_t *buffer_bytes; /* of each, for the whole batch */
    qx_address *buffers;  /* those of the latest run, then the variables' externals */
};

/* Waits for any enqueued run that may have failed, of this session or one that shares its
 * variables. Then commits that run's state, or keeps its fault for its session to report. */
void qx_session_confirm_enqueued(const qx_session *session);

#endif
