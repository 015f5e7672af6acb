/* Drivers that sum or compare over windows: pooling and reduction. */
#include "cpu/driver.h"

#include <stdalign.h>

enum {
    CHUNK = 16 * QX_PANEL_COLS, /* channels in a task, whose sums take 1 KiB of the stack */
    WINDOW_CYCLES = 8 /* to start and finish a window of 16 channels; each tap takes one more */
};

/* The taps of output o that are inside the image: how many, and in *first, where they start. */
static size_t clip_window(const qx_axis *axis, size_t o, size_t *first)
{
    size_t start = o * axis->stride, end = qx_min(start + axis->taps, axis->pad + axis->in);
    start = qx_max(start, axis->pad);
    *first = start - axis->pad;
    return end - start;
}

/* A task is one output row of one chunk. */
static void pooling_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    (void)thread;
    const qx_cpu_job *job = argument;
    const qx_pooling *pool = &job->step->primitive->pooling;
    const qx_kernels *kernels = job->step->kernels;
    size_t chunks = qx_div_up(pool->channels, CHUNK);
    alignas(QX_ALIGNMENT) int32_t sums[CHUNK];

    for (size_t i = first; i < end; i++) {
        size_t channel = i % chunks * CHUNK, oy = i / chunks % pool->y.out;
        size_t sample = i / chunks / pool->y.out,
               channels = qx_min(CHUNK, pool->channels - channel);
        const uint8_t *image = job->in[QX_OPERAND_INPUT] + sample * pool->in.batch + channel;
        uint8_t *out = job->out + sample * pool->out.batch + oy * pool->out.row + channel;
        size_t y = 0, x = 0;
        qx_window window = {.rows = clip_window(&pool->y, oy, &y),
                            .row_stride = pool->in.row,
                            .col_stride = pool->in.pixel,
                            .type = pool->type};
        for (size_t ox = 0; ox < pool->x.out; ox++) {
            uint8_t *pixel = out + ox * pool->out.pixel;
            window.cols = clip_window(&pool->x, ox, &x);
            window.data = image + y * pool->in.row + x * pool->in.pixel;
            if (pool->average) {
                kernels->window_sum.run(channels, &window, 0, sums);
                kernels->average.run(channels, sums, window.rows * window.cols, pool->min,
                                     pool->max, pixel);
            } else {
                kernels->window_max.run(channels, &window, pool->min, pool->max, pixel);
            }
        }
    }
}

static qx_status plan_pooling(qx_cpu_step *step, qx_constants *constants, qx_message *why)
{
    (void)constants, (void)why;
    const qx_pooling *pool = &step->primitive->pooling;
    size_t rows = pool->batch * pool->y.out;
    size_t taps = qx_min(pool->y.taps, pool->y.in) * qx_min(pool->x.taps, pool->x.in);
    size_t cycles = qx_size_mul(rows * pool->x.out * qx_div_up(pool->channels, QX_PANEL_COLS),
                                taps + WINDOW_CYCLES);
    step->tasks =
        (qx_cpu_phase){.count = rows * qx_div_up(pool->channels, CHUNK), .run = pooling_tasks};
    step->threaded = qx_useful_threads(step->cpu, cycles) > 1;
    step->kernel_name =
        pool->average ? step->kernels->window_sum.name : step->kernels->window_max.name;
    return QX_OK;
}

const qx_cpu_driver qx_cpu_pooling = {.step_bytes = sizeof(qx_cpu_step), .plan = plan_pooling};

typedef struct {
    qx_cpu_step base;
    qx_panel_stage stage;
    size_t chunk;  /* outputs in a task */
    size_t chunks; /* tasks across the inner axis, or across the outer if the inner is 1 */
} reduce_step;

/* Applies a stage with one multiplier to sums that are readable up to a multiple of QX_PANEL_COLS.
 */
static void requantize_consecutive(const qx_kernels *kernels, size_t count, const int32_t *sums,
                                   const qx_panel_stage *stage, uint8_t *out)
{
    size_t rows = count / QX_PANEL_COLS, row_bytes = QX_PANEL_COLS * qx_type_size(stage->type);
    if (rows)
        kernels->requantize.run(rows, QX_PANEL_COLS, sums, stage, out, row_bytes);
    if (count % QX_PANEL_COLS)
        kernels->requantize.run(1, count % QX_PANEL_COLS, sums + rows * QX_PANEL_COLS, stage,
                                out + rows * row_bytes, 0);
}

static void reduce_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    (void)thread;
    const qx_cpu_job *job = argument;
    const reduce_step *step = (const reduce_step *)job->step;
    const qx_reduce *reduce = &step->base.primitive->reduce;
    const qx_kernels *kernels = step->base.kernels;
    alignas(QX_ALIGNMENT) int32_t sums[CHUNK] = {0};

    for (size_t i = first; i < end; i++) {
        size_t outer = i / step->chunks, start = i % step->chunks * step->chunk;
        size_t count =
            qx_min(step->chunk, (reduce->inner > 1 ? reduce->inner : reduce->outer) - start);
        if (reduce->inner > 1) {
            qx_window column = {.data = job->in[QX_OPERAND_INPUT] +
                                        outer * reduce->length * reduce->inner + start,
                                .rows = 1,
                                .cols = reduce->length,
                                .col_stride = reduce->inner,
                                .type = reduce->type};
            kernels->window_sum.run(count, &column, reduce->start, sums);
        } else {
            for (size_t k = 0; k < count; k++) {
                const uint8_t *row = job->in[QX_OPERAND_INPUT] + (start + k) * reduce->length;
                sums[k] = qx_wrap((int64_t)reduce->start +
                                  kernels->row_sum.run(reduce->length, row, reduce->type));
            }
        }
        requantize_consecutive(kernels, count, sums, &step->stage,
                               job->out + (outer * reduce->inner + start) *
                                              qx_type_size(reduce->stage.type));
    }
}

static qx_status plan_reduce(qx_cpu_step *base, qx_constants *constants, qx_message *why)
{
    (void)constants, (void)why;
    reduce_step *step = (reduce_step *)base;
    const qx_reduce *reduce = &base->primitive->reduce;
    qx_panel_stage_init(&step->stage, &reduce->stage, 0, 1);
    base->kernel_name =
        reduce->inner > 1 ? base->kernels->window_sum.name : base->kernels->row_sum.name;
    step->chunk = reduce->inner > 1 ? CHUNK : QX_PANEL_COLS;
    step->chunks = qx_div_up(reduce->inner > 1 ? reduce->inner : reduce->outer, step->chunk);
    base->tasks = (qx_cpu_phase){.count = step->chunks * (reduce->inner > 1 ? reduce->outer : 1),
                                 .run = reduce_tasks};
    base->threaded = qx_useful_threads(base->cpu, reduce->outer * reduce->length * reduce->inner /
                                                      QX_PANEL_COLS) > 1;
    return QX_OK;
}

const qx_cpu_driver qx_cpu_reduce = {.step_bytes = sizeof(reduce_step), .plan = plan_reduce};
