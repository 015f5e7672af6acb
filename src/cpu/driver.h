/* A driver cuts one kind of primitive into tasks and calls kernels on them. */
#ifndef QX_CPU_DRIVER_H
#define QX_CPU_DRIVER_H

#include "base/pool.h"
#include "cpu/kernels.h"
#include "primitives/backend.h"

typedef struct {
    qx_backend backend;
    const qx_allocator *allocator;
    qx_pool *pool;
    qx_kernels kernels;
} qx_cpu;

/* Tasks that can run in any order, and at once. */
typedef struct {
    size_t count;
    qx_task_fn *run; /* its job is a qx_cpu_job */
} qx_cpu_phase;

/* What prepare() returns. A driver that needs more makes this its plan's first member. */
typedef struct {
    const qx_primitive *primitive;
    const qx_kernels *kernels;
    qx_cpu_phase before; /* optional: finishes before the first task starts */
    qx_cpu_phase tasks;
    bool threaded;
    size_t shared_scratch, thread_scratch; /* bytes, in multiples of QX_ALIGNMENT */
    qx_region memory;                      /* freed with the plan */
    void *packed;                          /* from qx_alloc(), and freed with it too */
} qx_cpu_plan;

typedef struct {
    const qx_cpu_plan *plan;
    uint8_t *out;
    const uint8_t *in[QX_MAX_OPERANDS - 1];
    uint8_t *scratch; /* the shared part, then each thread's */
} qx_cpu_job;

static inline uint8_t *qx_thread_scratch(const qx_cpu_job *job, size_t thread)
{
    return job->scratch + job->plan->shared_scratch + thread * job->plan->thread_scratch;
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

/* qx_stage_block_init(), for a block that is worth making as fast as the level can. */
static inline void qx_prepare_stage(const qx_kernels *kernels, qx_stage_block *block,
                                    const qx_stage *stage, size_t first, size_t cols)
{
    qx_stage_block_init(block, stage, first, cols);
    if (kernels->fit_stage)
        kernels->fit_stage(block);
}

typedef struct {
    size_t plan_bytes;
    /* Fills in a plan that is zero but for its primitive, kernels and memory. */
    qx_status (*prepare)(const qx_cpu *cpu, qx_cpu_plan *plan, const void *const *constants,
                         qx_message *why);
} qx_cpu_driver;

extern const qx_cpu_driver qx_cpu_conv, qx_cpu_pooling, qx_cpu_reduce, qx_cpu_finish,
    qx_cpu_softmax, qx_cpu_norm, qx_cpu_map, qx_cpu_routine;

/* Prepares a primitive with the driver that suits it. */
qx_status qx_cpu_plan_create(const qx_cpu *cpu, const qx_primitive *primitive,
                             const void *const *constants, qx_cpu_plan **made, qx_message *why);
void qx_cpu_plan_destroy(const qx_cpu *cpu, qx_cpu_plan *plan);

#endif
