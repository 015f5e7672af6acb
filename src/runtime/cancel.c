#include "runtime/cancel.h"

#include "base/machine.h"

/* Soon enough for a person who pressed Ctrl-C, and seldom enough for a callback that takes a lock.
 */
#define SECONDS_BETWEEN_CALLS 0.05

enum {
    CYCLES_BETWEEN_LOOKS = 1 << 24, /* of the portable kernels: a few milliseconds */
    LEAST_STEP_CYCLES = 1 << 12     /* for launching, which on a device can exceed the work */
};

void qx_cancellation_init(qx_cancellation *cancellation, const qx_program *program,
                          bool (*should_cancel)(void *user), void *user)
{
    size_t longest = LEAST_STEP_CYCLES;
    for (size_t i = 0; should_cancel && i < program->step_count; i++) {
        const qx_primitive *primitive = &program->steps[i].primitive;
        longest = qx_max(longest,
                         qx_size_mul(qx_primitive_work(primitive), qx_max(1, primitive->samples)));
    }
    cancellation->requested = false;
    cancellation->should_cancel = should_cancel;
    cancellation->user = user;
    cancellation->steps_between_looks = qx_max(1, CYCLES_BETWEEN_LOOKS / longest);
}

void qx_cancellation_poll(qx_cancellation *cancellation)
{
    double now = qx_seconds();
    cancellation->steps_left = cancellation->steps_between_looks;
    if (now < cancellation->next_call)
        return;
    bool is_first_look = cancellation->next_call == 0;
    cancellation->next_call = now + SECONDS_BETWEEN_CALLS;
    if (!is_first_look && cancellation->should_cancel(cancellation->user))
        cancellation->requested = true;
}
