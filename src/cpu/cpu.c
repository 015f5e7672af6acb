#include "cpu/cpu.h"

#include "base/machine.h"
#include "cpu/conv.h"

#include <stdio.h>

static const qx_cpu_driver *const drivers[QX_PRIMITIVE_KINDS] = {
    [QX_PRIMITIVE_CONV] = &qx_cpu_conv,       [QX_PRIMITIVE_POOLING] = &qx_cpu_pooling,
    [QX_PRIMITIVE_REDUCE] = &qx_cpu_reduce,   [QX_PRIMITIVE_FINISH] = &qx_cpu_finish,
    [QX_PRIMITIVE_SOFTMAX] = &qx_cpu_softmax, [QX_PRIMITIVE_NORM] = &qx_cpu_norm,
    [QX_PRIMITIVE_MAP] = &qx_cpu_map,         [QX_PRIMITIVE_ROUTINE] = &qx_cpu_routine,
};

void qx_cpu_plan_destroy(const qx_cpu *cpu, qx_cpu_plan *plan)
{
    qx_region_free(&plan->memory);
    qx_free(cpu->allocator, plan->packed);
    qx_free(cpu->allocator, plan);
}

qx_status qx_cpu_plan_create(const qx_cpu *cpu, const qx_primitive *primitive,
                             const void *const *constants, qx_cpu_plan **made, qx_message *why)
{
    const qx_cpu_driver *driver = drivers[primitive->kind];
    if (driver == &qx_cpu_conv && qx_suits_columns(&cpu->kernels, &primitive->conv, constants))
        driver = &qx_cpu_columns;
    if (driver == &qx_cpu_conv && qx_suits_winograd(&cpu->kernels, &primitive->conv, constants))
        driver = &qx_cpu_winograd;
    if (driver == &qx_cpu_conv && qx_suits_winograd_row(&cpu->kernels, &primitive->conv, constants))
        driver = &qx_cpu_winograd_row;
    qx_cpu_plan *plan = qx_alloc_zeroed(cpu->allocator, 1, driver->plan_bytes);
    if (!plan)
        return QX_FAIL_MEMORY(why);
    plan->primitive = primitive;
    plan->kernels = &cpu->kernels;
    plan->memory.allocator = cpu->allocator;
    qx_status status = driver->prepare(cpu, plan, constants, why);
    if (status == QX_OK)
        *made = plan;
    else
        qx_cpu_plan_destroy(cpu, plan);
    return status;
}

static void release(qx_backend *backend, void *prepared)
{
    qx_cpu_plan_destroy((qx_cpu *)backend, prepared);
}

static qx_status prepare(qx_backend *backend, const qx_primitive *primitive,
                         qx_constants *constants, void **prepared, size_t *scratch_bytes,
                         qx_message *why)
{
    qx_cpu_plan *plan = NULL;
    QX_TRY(qx_cpu_plan_create((qx_cpu *)backend, primitive, constants->data, &plan, why));
    size_t threads = plan->threaded ? backend->threads : 1;
    *scratch_bytes = qx_size_add(plan->shared_scratch, qx_size_mul(threads, plan->thread_scratch));
    *prepared = plan;
    return QX_OK;
}

/* Spreads the threads' parts evenly over the bytes. A threaded plan asked for all of them, so none
 * shrinks. Any other has only thread 0, whose scratch may run on into the unused parts. */
static void widen_scratch(qx_backend *backend, void *prepared, size_t bytes)
{
    qx_cpu_plan *plan = prepared;
    size_t lines = (bytes - plan->shared_scratch) / QX_ALIGNMENT;
    plan->thread_scratch = lines / backend->threads * QX_ALIGNMENT;
}

static uint8_t *pointer(qx_address address)
{
    return address.base ? (uint8_t *)address.base + address.offset : NULL;
}

static void run_phase(const qx_cpu *cpu, const qx_cpu_phase *phase, const qx_cpu_job *job)
{
    if (job->plan->threaded)
        qx_pool_run(cpu->pool, phase->run, job, phase->count);
    else
        phase->run(job, 0, phase->count, 0);
}

static qx_status launch(qx_backend *backend, const void *prepared,
                        const qx_address operands[QX_MAX_OPERANDS], qx_address scratch,
                        qx_message *why)
{
    (void)why;
    const qx_cpu *cpu = (qx_cpu *)backend;
    qx_cpu_job job = {.plan = prepared, .out = pointer(operands[0]), .scratch = pointer(scratch)};
    for (size_t i = 1; i < QX_MAX_OPERANDS; i++)
        job.in[i - 1] = pointer(operands[i]);
    if (job.plan->before.count)
        run_phase(cpu, &job.plan->before, &job);
    run_phase(cpu, &job.plan->tasks, &job);
    return QX_OK;
}

static void destroy(qx_backend *backend)
{
    qx_cpu *cpu = (qx_cpu *)backend;
    qx_pool_destroy(cpu->pool);
    qx_free(cpu->allocator, cpu);
}

static void describe(const qx_level *level, qx_backend_info *info)
{
    snprintf(info->name, sizeof info->name, "%s", level->name);
    qx_cpu_name(info->device, sizeof info->device);
}

static bool can_run(const qx_level *level, unsigned features)
{
    return !(level->needs & ~features) && qx_cpu_permits(level->needs);
}

size_t qx_cpu_list(qx_backend_info *list, size_t capacity)
{
    size_t count = 0, usable = 0;
    const qx_level *levels = qx_levels(&count);
    unsigned features = qx_cpu_features();
    for (size_t i = 0; i < count; i++) {
        if (!can_run(&levels[i], features))
            continue;
        if (usable < capacity)
            describe(&levels[i], &list[usable]);
        usable++;
    }
    return usable;
}

qx_status qx_cpu_create(const qx_allocator *allocator, const char *name, size_t threads,
                        qx_backend **backend, qx_message *why)
{
    size_t count = 0;
    const qx_level *levels = qx_levels(&count), *level = NULL;
    unsigned features = qx_cpu_features();
    for (size_t i = 0; i < count; i++)
        if (name ? !strcmp(name, levels[i].name) : can_run(&levels[i], features))
            level = &levels[i];
    if (!level)
        return QX_FAIL(why, QX_INVALID, "this build has no back end \"%s\"", name ? name : "auto");
    if (level->needs & ~features)
        return QX_FAIL(why, QX_UNSUPPORTED, "this CPU cannot run the back end \"%s\"", level->name);
    if (!qx_cpu_permits(level->needs))
        return QX_FAIL(why, QX_UNSUPPORTED,
                       "the system does not let this process use the back end \"%s\"", level->name);

    qx_cpu *cpu = qx_alloc_zeroed(allocator, 1, sizeof *cpu);
    qx_pool *pool = cpu ? qx_pool_create(allocator, threads) : NULL;
    if (!pool) {
        qx_free(allocator, cpu);
        return QX_FAIL_MEMORY(why);
    }
    cpu->backend = (qx_backend){.threads = qx_pool_threads(pool),
                                .pool = pool,
                                .allocator = allocator,
                                .plan = prepare,
                                .widen_scratch = qx_pool_threads(pool) > 1 ? widen_scratch : NULL,
                                .launch = launch,
                                .release = release,
                                .destroy = destroy};
    describe(level, &cpu->backend.info);
    cpu->allocator = allocator;
    cpu->pool = pool;
    qx_kernels_select(&cpu->kernels, level->needs);
    *backend = &cpu->backend;
    return QX_OK;
}
