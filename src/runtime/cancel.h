/* Stopping a run between two of its steps. */
#ifndef QX_RUNTIME_CANCEL_H
#define QX_RUNTIME_CANCEL_H

#include "primitives/program.h"

#include <stdatomic.h>

typedef struct {
    atomic_bool requested; /* any thread, or a signal handler, may set it */

    /* The caller's callback, if it has one. Only the thread that started the run uses the rest. */
    bool (*should_cancel)(void *user);
    void *user;
    size_t steps_between_looks, steps_left; /* at the clock, which costs as much as a small step */
    double next_call;                       /* on qx_seconds(); 0 until the run first looks */
} qx_cancellation;

void qx_cancellation_init(qx_cancellation *cancellation, const qx_program *program,
                          bool (*should_cancel)(void *user), void *user);

/* Before each run. A short run then never reads the clock. */
static inline void qx_cancellation_start(qx_cancellation *cancellation)
{
    cancellation->steps_left = cancellation->steps_between_looks;
    cancellation->next_call = 0;
}

/* Calls the callback if that is due. */
void qx_cancellation_poll(qx_cancellation *cancellation);

/* Whether to stop. `is_caller` says that this is the thread that started the run. */
static inline bool qx_is_cancelled(qx_cancellation *cancellation, bool is_caller)
{
    if (is_caller && cancellation->should_cancel && !--cancellation->steps_left)
        qx_cancellation_poll(cancellation);
    return atomic_load_explicit(&cancellation->requested, memory_order_relaxed);
}

#define QX_FAIL_CANCELLED(why) QX_FAIL(why, QX_CANCELLED, "the run was cancelled")

#endif
