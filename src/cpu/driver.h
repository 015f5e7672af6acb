/* A *driver* plans one kind of primitive: it cuts the work into *tasks*, which may run in any order
 * and on any thread, and which call the kernels. What it leaves is a *step*. A launch is a *job*:
 * a step, with the addresses of its operands and of its scratch memory:
 *
 *   scratch   | shared by all threads | thread 0's | thread 1's | ...
 *
 * No task splits an accumulator with another, so the number of threads never changes a result. */
#ifndef QX_CPU_DRIVER_H
#define QX_CPU_DRIVER_H

#include "base/pool.h"
#include "cpu/kernels.h"
#include "primitives/backend.h"

typedef struct {
    qx_backend backend;
    qx_kernels kernels;
} qx_cpu;

/* Tasks that can run in any order, and at once. */
typedef struct {
    size_t count;
    qx_task_fn *run; /* its job is a qx_cpu_job */
} qx_cpu_phase;

/* A driver that needs more makes this the first member of its own step. */
typedef struct {
    qx_cpu *cpu;
    const qx_kernels *kernels; /* that CPU's */
    const qx_primitive *primitive;
    const char *kernel_name;
    qx_cpu_phase before; /* may be empty; it finishes before the first of `tasks` starts */
    qx_cpu_phase tasks;
    bool threaded;
    size_t shared_scratch, thread_scratch; /* bytes, in multiples of QX_ALIGNMENT */
    qx_region memory;                      /* freed with the step */
    qx_pack_list *packs;                   /* released with it */
} qx_cpu_step;

typedef struct {
    const qx_cpu_step *step;
    uint8_t *out;
    const uint8_t *in[QX_MAX_OPERANDS]; /* by QX_OPERAND_*, from QX_OPERAND_INPUT on */
    uint8_t *scratch;
} qx_cpu_job;

static inline uint8_t *qx_thread_scratch(const qx_cpu_job *job, size_t thread)
{
    return job->scratch + job->step->shared_scratch + thread * job->step->thread_scratch;
}

/* How many threads are worth using on work that takes one about this many cycles. Sharing at all
 * costs a microsecond, and moves data between cores; one more thread then costs little. */
static inline size_t qx_useful_threads(const qx_cpu *cpu, size_t cycles)
{
    enum { LEAST_SHARED_CYCLES = 5000, LEAST_THREAD_CYCLES = 600 };
    return cycles < LEAST_SHARED_CYCLES
               ? 1
               : qx_min(cpu->backend.threads, cycles / LEAST_THREAD_CYCLES);
}

typedef struct {
    size_t step_bytes;
    /* Fills in a step that is zero but for its CPU, kernels, primitive and memory. */
    qx_status (*plan)(qx_cpu_step *step, qx_constants *constants, qx_message *why);
} qx_cpu_driver;

extern const qx_cpu_driver qx_cpu_conv, qx_cpu_pooling, qx_cpu_reduce, qx_cpu_finish,
    qx_cpu_softmax, qx_cpu_norm, qx_cpu_map, qx_cpu_matmul, qx_cpu_attention, qx_cpu_routine;

/* Plans a primitive with its driver. */
qx_status qx_cpu_step_create(qx_cpu *cpu, const qx_primitive *primitive, qx_constants *constants,
                             qx_cpu_step **made, qx_message *why);
void qx_cpu_step_destroy(qx_cpu_step *step);

#endif
