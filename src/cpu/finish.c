/* The driver of an output stage alone. It gathers strips, as a product would have left them. */
#include "cpu/driver.h"

#include <stdalign.h>

enum {
    TASK_ROWS = 8,   /* few enough for a prefetcher to follow them all along their length */
    STRIP_ROWS = 64, /* for short rows, which lie close together anyway */
    TASK_PANELS = 64,
    TASK_SUMS = 4096
};

typedef struct {
    qx_cpu_plan base;
    qx_stage_block *stages; /* for each panel, or one for all */
    size_t rows, blocks_down, blocks_across;
} finish_plan;

static void column_terms(const qx_cpu_job *job, size_t sample, size_t first, size_t cols,
                         int32_t *terms)
{
    const qx_finish *finish = &job->plan->primitive->finish;
    memset(terms, 0, QX_LANES * sizeof *terms);
    if (finish->has_bias)
        memcpy(terms, job->in[1] + first * sizeof *terms, cols * sizeof *terms);
    for (size_t j = 0; finish->col_factor && j < cols; j++)
        terms[j] = qx_wrap(
            terms[j] + (int64_t)finish->col_factor *
                           qx_load(job->in[2], sample * finish->col_batch + first + j, QX_INT32));
}

static void finish_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    (void)thread;
    const qx_cpu_job *job = argument;
    const finish_plan *plan = (const finish_plan *)job->plan;
    const qx_finish *finish = &plan->base.primitive->finish;
    size_t size = qx_type_size(finish->stage.type), width = TASK_PANELS * QX_LANES;
    bool by_row = finish->row_factor || finish->constant;
    alignas(QX_ALIGNMENT) int32_t sums[STRIP_ROWS * QX_LANES] = {0}, col_terms[QX_LANES],
                                                    row_terms[STRIP_ROWS];

    for (size_t task = first; task < end; task++) {
        size_t left = task % plan->blocks_across * width, block = task / plan->blocks_across;
        size_t sample = block / plan->blocks_down, top = block % plan->blocks_down * plan->rows;
        size_t rows = qx_min(plan->rows, finish->rows - top);
        for (size_t i = 0; by_row && i < rows; i++) {
            int64_t term = finish->row_factor
                               ? qx_load(job->in[3], sample * finish->row_batch + top + i, QX_INT32)
                               : 0;
            row_terms[i] = qx_wrap(term * finish->row_factor + finish->constant);
        }
        const uint8_t *in =
            job->in[0] + (sample * finish->in.batch + top * finish->in.row) * sizeof *sums;
        uint8_t *out = job->out + (sample * finish->out.batch + top * finish->out.row) * size;
        for (size_t j = left; j < qx_min(left + width, finish->cols); j += QX_LANES) {
            size_t cols = qx_min(QX_LANES, finish->cols - j);
            column_terms(job, sample, j, cols, col_terms);
            plan->base.kernels->gather(rows, cols, in + j * sizeof *sums,
                                       finish->in.row * sizeof *sums, col_terms,
                                       by_row ? row_terms : NULL, sums);
            plan->base.kernels->stage(rows, cols, sums,
                                      &plan->stages[finish->stage.per_channel ? j / QX_LANES : 0],
                                      out + j * size, finish->out.row * size);
        }
    }
}

static qx_status prepare(const qx_cpu *cpu, qx_cpu_plan *base, const void *const *constants,
                         qx_message *why)
{
    (void)constants;
    finish_plan *plan = (finish_plan *)base;
    const qx_finish *finish = &base->primitive->finish;
    size_t panels = qx_div_up(finish->cols, QX_LANES),
           stages = finish->stage.per_channel ? panels : 1;
    plan->stages = qx_region_alloc(&base->memory, stages, sizeof *plan->stages);
    if (!plan->stages)
        return QX_FAIL_MEMORY(why);
    for (size_t i = 0; i < stages; i++)
        qx_prepare_stage(base->kernels, &plan->stages[i], &finish->stage, i * QX_LANES,
                         qx_min(QX_LANES, finish->cols - i * QX_LANES));

    plan->rows = qx_max(TASK_ROWS, qx_min(STRIP_ROWS, TASK_SUMS / finish->cols));
    plan->blocks_down = qx_div_up(finish->rows, plan->rows);
    plan->blocks_across = qx_div_up(panels, TASK_PANELS);
    base->tasks =
        (qx_cpu_phase){finish->batch * plan->blocks_down * plan->blocks_across, finish_tasks};
    base->threaded = qx_useful_threads(cpu, finish->batch * finish->rows * panels * 8) > 1;
    return QX_OK;
}

const qx_cpu_driver qx_cpu_finish = {sizeof(finish_plan), prepare};
