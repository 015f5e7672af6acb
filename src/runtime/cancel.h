/* Stopping a run between two of its steps. */
#ifndef QX_RUNTIME_CANCEL_H
#define QX_RUNTIME_CANCEL_H

#include "primitives/program.h"

#include <stdatomic.h>

/* As qx_primitive_work() counts it. A look at the clock costs as much as a small step. */
enum {
    QX_WORK_BETWEEN_LOOKS = 1 << 24, /* a few milliseconds of the portable kernels */
    QX_LEAST_STEP_WORK = 1 << 12     /* for launching, which on a device can exceed the work */
};

typedef struct {
    atomic_bool requested; /* any thread, or a signal handler, may set it */

    /* The caller's callback, if it has one. Only the thread that started the run uses the rest. */
    bool (*should_cancel)(void *user);
    void *user;
    size_t work_left; /* before the next look at the clock */
    double next_call; /* on qx_seconds(); 0 until the run first looks */
} qx_cancellation;

void qx_cancellation_init(qx_cancellation *cancellation, bool (*should_cancel)(void *user),
                          void *user);

/* Before each run. A short run then never reads the clock. */
static inline void qx_cancellation_start(qx_cancellation *cancellation)
{
    cancellation->work_left = QX_WORK_BETWEEN_LOOKS;
    cancellation->next_call = 0;
}

/* Calls the callback if that is due. */
void qx_cancellation_poll(qx_cancellation *cancellation);

/* Whether to stop, before doing so much `work`. `is_caller` says that this is the thread that
 * started the run. */
static inline bool qx_is_cancelled(qx_cancellation *cancellation, bool is_caller, size_t work)
{
    if (is_caller && cancellation->should_cancel) {
        if (!cancellation->work_left)
            qx_cancellation_poll(cancellation);
        cancellation->work_left -=
            qx_min(cancellation->work_left, qx_max(work, QX_LEAST_STEP_WORK));
    }
    return atomic_load_explicit(&cancellation->requested, memory_order_relaxed);
}

#define QX_FAIL_CANCELLED(why) QX_FAIL(why, QX_CANCELLED, "the run was cancelled")

#endif
