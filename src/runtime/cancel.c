#include "runtime/cancel.h"

#include "base/machine.h"

/* Soon enough for a person who pressed Ctrl-C, and seldom enough for a callback that takes a lock.
 */
#define SECONDS_BETWEEN_CALLS 0.05

void qx_cancellation_init(qx_cancellation *cancellation, bool (*should_cancel)(void *user),
                          void *user)
{
    cancellation->requested = false;
    cancellation->should_cancel = should_cancel;
    cancellation->user = user;
}

void qx_cancellation_poll(qx_cancellation *cancellation)
{
    double now = qx_seconds();
    cancellation->work_left = QX_WORK_BETWEEN_LOOKS;
    if (now < cancellation->next_call)
        return;
    bool is_first_look = cancellation->next_call == 0;
    cancellation->next_call = now + SECONDS_BETWEEN_CALLS;
    if (!is_first_look && cancellation->should_cancel(cancellation->user))
        cancellation->requested = true;
}
