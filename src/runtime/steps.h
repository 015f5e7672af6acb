/* The step loop: the one place where an executable's steps are launched, on any back end. */
#ifndef QX_RUNTIME_STEPS_H
#define QX_RUNTIME_STEPS_H

#include "compiler/executable.h"
#include "runtime/cancel.h"

/* The memory that one trip through the steps works on. A trip computes one sample on a CPU, and one
 * chunk of samples on a device. */
typedef struct {
    const qx_executable *executable;
    const qx_address *externals; /* by the number of each external buffer */
    size_t sample;               /* the first to compute, of those that each external holds */
    qx_address arena;
    double *seconds; /* if not NULL, each step's time is added to the entry of its node */
    qx_cancellation *cancellation; /* may be NULL */
    bool on_worker;                /* this is not the thread that started the run */
} qx_frame;

/* Launches every step in turn. On a CPU it fails if a step finds that the data has no result. A
 * device may still be at work when it returns, so its caller reads the executable's `faults` later.
 */
qx_status qx_run_steps(const qx_frame *frame, qx_message *why);

qx_address qx_locate(const qx_frame *frame, qx_operand operand);

/* The first aligned address in an arena on the host, which may start anywhere. */
static inline qx_address qx_aligned_arena(void *arena)
{
    return (qx_address){.base = arena, .offset = (0 - (uintptr_t)arena) % QX_ALIGNMENT};
}

static inline uint8_t *qx_host_pointer(qx_address address)
{
    return (uint8_t *)address.base + address.offset;
}

#endif
