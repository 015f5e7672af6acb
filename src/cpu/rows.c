/* Drivers that give each thread whole rows: softmax and layer normalization. */
#include "cpu/driver.h"

static void softmax_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    (void)thread;
    const qx_cpu_job *job = argument;
    const qx_softmax *softmax = &job->plan->primitive->softmax;
    size_t skip = first * softmax->length;
    job->plan->kernels->softmax(end - first, softmax,
                                job->in[0] + skip * qx_type_size(softmax->in_type),
                                job->out + skip * qx_type_size(softmax->out_type));
}

static qx_status prepare_softmax(const qx_cpu *cpu, qx_cpu_plan *plan, const void *const *constants,
                                 qx_message *why)
{
    (void)constants, (void)why;
    const qx_softmax *softmax = &plan->primitive->softmax;
    plan->tasks = (qx_cpu_phase){softmax->rows, softmax_tasks};
    plan->threaded =
        qx_useful_threads(cpu, qx_size_mul(softmax->rows, 2 * softmax->length + 60)) > 1;
    return QX_OK;
}

const qx_cpu_driver qx_cpu_softmax = {sizeof(qx_cpu_plan), prepare_softmax};

static void norm_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    (void)thread;
    const qx_cpu_job *job = argument;
    const qx_norm *norm = &job->plan->primitive->norm;
    size_t skip = first * norm->length * sizeof(int16_t);
    job->plan->kernels->norm(end - first, norm, job->in[0] + skip, job->in[1], job->in[2],
                             job->out + skip);
}

static qx_status prepare_norm(const qx_cpu *cpu, qx_cpu_plan *plan, const void *const *constants,
                              qx_message *why)
{
    (void)constants, (void)why;
    const qx_norm *norm = &plan->primitive->norm;
    plan->tasks = (qx_cpu_phase){norm->rows, norm_tasks};
    plan->threaded = qx_useful_threads(cpu, qx_size_mul(norm->rows, 2 * norm->length + 200)) > 1;
    return QX_OK;
}

const qx_cpu_driver qx_cpu_norm = {sizeof(qx_cpu_plan), prepare_norm};
