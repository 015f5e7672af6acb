/* The driver of an output stage alone. It fills strips, as a GEMM would have left them. */
#include "cpu/driver.h"

#include <stdalign.h>

enum {
    TASK_ROWS = 8,      /* few enough for a prefetcher to follow them all along their length */
    STRIP_ROWS = 64,    /* for short rows, which lie close together anyway */
    TASK_PANELS = 64,   /* a page of each row of accumulators */
    TASK_VALUES = 4096, /* about a microsecond of work */
    ROW_CYCLES = 8      /* to fill and requantize one row of a strip */
};

typedef struct {
    qx_cpu_step base;
    qx_panel_stage *stages; /* for each panel, or one for all */
    size_t rows, blocks_down, blocks_across;
} finish_step;

static void column_terms(const qx_cpu_job *job, size_t sample, size_t first, size_t cols,
                         int32_t *terms)
{
    const qx_finish *finish = &job->step->primitive->finish;
    memset(terms, 0, QX_PANEL_COLS * sizeof *terms);
    if (finish->has_bias)
        memcpy(terms, job->in[QX_OPERAND_FINISH_BIAS] + first * sizeof *terms,
               cols * sizeof *terms);
    for (size_t j = 0; finish->col_factor && j < cols; j++)
        terms[j] =
            qx_wrap(terms[j] + (int64_t)finish->col_factor *
                                   qx_load(job->in[QX_OPERAND_COLUMN_TERMS],
                                           sample * finish->col_batch + first + j, QX_INT32));
}

static void finish_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    (void)thread;
    const qx_cpu_job *job = argument;
    const finish_step *step = (const finish_step *)job->step;
    const qx_finish *finish = &step->base.primitive->finish;
    size_t size = qx_type_size(finish->stage.type), width = TASK_PANELS * QX_PANEL_COLS;
    bool by_row = finish->row_factor || finish->constant;
    alignas(QX_ALIGNMENT) int32_t strip[STRIP_ROWS * QX_PANEL_COLS] = {0}, col_terms[QX_PANEL_COLS],
                                                     row_terms[STRIP_ROWS];

    for (size_t task = first; task < end; task++) {
        size_t left = task % step->blocks_across * width, block = task / step->blocks_across;
        size_t sample = block / step->blocks_down, top = block % step->blocks_down * step->rows;
        size_t rows = qx_min(step->rows, finish->rows - top);
        for (size_t i = 0; by_row && i < rows; i++) {
            int64_t term = finish->row_factor
                               ? qx_load(job->in[QX_OPERAND_ROW_TERMS],
                                         sample * finish->row_batch + top + i, QX_INT32)
                               : 0;
            row_terms[i] = qx_wrap(term * finish->row_factor + finish->constant);
        }
        const uint8_t *in = job->in[QX_OPERAND_INPUT] +
                            (sample * finish->in.batch + top * finish->in.row) * sizeof *strip;
        uint8_t *out = job->out + (sample * finish->out.batch + top * finish->out.row) * size;
        for (size_t j = left; j < qx_min(left + width, finish->cols); j += QX_PANEL_COLS) {
            size_t cols = qx_min(QX_PANEL_COLS, finish->cols - j);
            column_terms(job, sample, j, cols, col_terms);
            step->base.kernels->fill_strip.run(rows, cols, in + j * sizeof *strip,
                                               finish->in.row * sizeof *strip, col_terms,
                                               by_row ? row_terms : NULL, strip);
            step->base.kernels->requantize.run(
                rows, cols, strip, &step->stages[finish->stage.per_channel ? j / QX_PANEL_COLS : 0],
                out + j * size, finish->out.row * size);
        }
    }
}

static qx_status plan_finish(qx_cpu_step *base, qx_constants *constants, qx_message *why)
{
    (void)constants;
    finish_step *step = (finish_step *)base;
    const qx_finish *finish = &base->primitive->finish;
    size_t panels = qx_div_up(finish->cols, QX_PANEL_COLS),
           stages = finish->stage.per_channel ? panels : 1;
    step->stages = qx_region_alloc(&base->memory, stages, sizeof *step->stages);
    if (!step->stages)
        return QX_FAIL_MEMORY(why);
    for (size_t i = 0; i < stages; i++)
        base->kernels->stages->pack(&finish->stage, i * QX_PANEL_COLS,
                                    qx_min(QX_PANEL_COLS, finish->cols - i * QX_PANEL_COLS),
                                    &step->stages[i]);

    base->kernel_name = base->kernels->requantize.name;
    step->rows = qx_max(TASK_ROWS, qx_min(STRIP_ROWS, TASK_VALUES / finish->cols));
    step->blocks_down = qx_div_up(finish->rows, step->rows);
    step->blocks_across = qx_div_up(panels, TASK_PANELS);
    base->tasks = (qx_cpu_phase){.count = finish->batch * step->blocks_down * step->blocks_across,
                                 .run = finish_tasks};
    base->threaded =
        qx_useful_threads(base->cpu, finish->batch * finish->rows * panels * ROW_CYCLES) > 1;
    return QX_OK;
}

const qx_cpu_driver qx_cpu_finish = {.step_bytes = sizeof(finish_step), .plan = plan_finish};
