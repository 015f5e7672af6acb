/* Drivers that give each thread whole rows: softmax and layer normalization. */
#include "cpu/driver.h"

/* Roughly the cost of an element, and of the reciprocal or inverse root that each row needs. */
enum { ELEMENT_CYCLES = 2, SOFTMAX_ROW_CYCLES = 60, NORM_ROW_CYCLES = 200 };

static void softmax_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    (void)thread;
    const qx_cpu_job *job = argument;
    const qx_softmax *softmax = &job->step->primitive->softmax;
    size_t skip = first * softmax->length;
    job->step->kernels->softmax.run(
        end - first, softmax, job->in[QX_OPERAND_INPUT] + skip * qx_type_size(softmax->in_type),
        job->out + skip * qx_type_size(softmax->out_type));
}

static qx_status plan_softmax(qx_cpu_step *step, qx_constants *constants, qx_message *why)
{
    (void)constants, (void)why;
    const qx_softmax *softmax = &step->primitive->softmax;
    step->tasks = (qx_cpu_phase){.count = softmax->rows, .run = softmax_tasks};
    size_t row_cycles = ELEMENT_CYCLES * softmax->length + SOFTMAX_ROW_CYCLES;
    step->threaded = qx_useful_threads(step->cpu, qx_size_mul(softmax->rows, row_cycles)) > 1;
    step->kernel_name = step->kernels->softmax.name;
    return QX_OK;
}

const qx_cpu_driver qx_cpu_softmax = {.step_bytes = sizeof(qx_cpu_step), .plan = plan_softmax};

static void norm_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    (void)thread;
    const qx_cpu_job *job = argument;
    const qx_norm *norm = &job->step->primitive->norm;
    size_t skip = first * norm->length * sizeof(int16_t);
    job->step->kernels->norm.run(end - first, norm, job->in[QX_OPERAND_INPUT] + skip,
                                 job->in[QX_OPERAND_WEIGHTS], job->in[QX_OPERAND_BIAS],
                                 job->out + skip);
}

static qx_status plan_norm(qx_cpu_step *step, qx_constants *constants, qx_message *why)
{
    (void)constants, (void)why;
    const qx_norm *norm = &step->primitive->norm;
    step->tasks = (qx_cpu_phase){.count = norm->rows, .run = norm_tasks};
    size_t row_cycles = ELEMENT_CYCLES * norm->length + NORM_ROW_CYCLES;
    step->threaded = qx_useful_threads(step->cpu, qx_size_mul(norm->rows, row_cycles)) > 1;
    step->kernel_name = step->kernels->norm.name;
    return QX_OK;
}

const qx_cpu_driver qx_cpu_norm = {.step_bytes = sizeof(qx_cpu_step), .plan = plan_norm};
