/* Drivers that sum or compare over windows: pooling and reduction. */
#include "cpu/driver.h"

#include <stdalign.h>

enum { CHUNK = 16 * QX_LANES }; /* channels in a task */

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
    const qx_pooling *pool = &job->plan->primitive->pooling;
    const qx_kernels *kernels = job->plan->kernels;
    size_t chunks = qx_div_up(pool->channels, CHUNK);
    alignas(QX_ALIGNMENT) int32_t sums[CHUNK];

    for (size_t i = first; i < end; i++) {
        size_t channel = i % chunks * CHUNK, oy = i / chunks % pool->y.out;
        size_t sample = i / chunks / pool->y.out,
               channels = qx_min(CHUNK, pool->channels - channel);
        const uint8_t *image = job->in[0] + sample * pool->in.batch + channel;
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
                kernels->window_sum(channels, &window, 0, sums);
                kernels->average(channels, sums, window.rows * window.cols, pool->min, pool->max,
                                 pixel);
            } else {
                kernels->window_max(channels, &window, pool->min, pool->max, pixel);
            }
        }
    }
}

static qx_status prepare_pooling(const qx_cpu *cpu, qx_cpu_plan *plan, const void *const *constants,
                                 qx_message *why)
{
    (void)constants, (void)why;
    const qx_pooling *pool = &plan->primitive->pooling;
    size_t rows = pool->batch * pool->y.out;
    size_t taps = qx_min(pool->y.taps, pool->y.in) * qx_min(pool->x.taps, pool->x.in);
    size_t cycles = qx_size_mul(rows * pool->x.out * qx_div_up(pool->channels, QX_LANES), taps + 8);
    plan->tasks = (qx_cpu_phase){rows * qx_div_up(pool->channels, CHUNK), pooling_tasks};
    plan->threaded = qx_useful_threads(cpu, cycles) > 1;
    return QX_OK;
}

const qx_cpu_driver qx_cpu_pooling = {sizeof(qx_cpu_plan), prepare_pooling};

typedef struct {
    qx_cpu_plan base;
    qx_stage_block stage;
    size_t chunk;  /* outputs in a task */
    size_t chunks; /* tasks across the inner axis, or across the outer if the inner is 1 */
} reduce_plan;

/* Applies a stage with one multiplier to sums that are readable up to a multiple of QX_LANES. */
static void stage_consecutive(const qx_kernels *kernels, size_t count, const int32_t *sums,
                              const qx_stage_block *stage, uint8_t *out)
{
    size_t rows = count / QX_LANES, row_bytes = QX_LANES * qx_type_size(stage->type);
    if (rows)
        kernels->stage(rows, QX_LANES, sums, stage, out, row_bytes);
    if (count % QX_LANES)
        kernels->stage(1, count % QX_LANES, sums + rows * QX_LANES, stage, out + rows * row_bytes,
                       0);
}

static void reduce_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    (void)thread;
    const qx_cpu_job *job = argument;
    const reduce_plan *plan = (const reduce_plan *)job->plan;
    const qx_reduce *reduce = &plan->base.primitive->reduce;
    const qx_kernels *kernels = plan->base.kernels;
    alignas(QX_ALIGNMENT) int32_t sums[CHUNK] = {0};

    for (size_t i = first; i < end; i++) {
        size_t outer = i / plan->chunks, start = i % plan->chunks * plan->chunk;
        size_t count =
            qx_min(plan->chunk, (reduce->inner > 1 ? reduce->inner : reduce->outer) - start);
        if (reduce->inner > 1) {
            qx_window column = {job->in[0] + outer * reduce->length * reduce->inner + start,
                                1,
                                reduce->length,
                                0,
                                reduce->inner,
                                reduce->type};
            kernels->window_sum(count, &column, reduce->start, sums);
        } else {
            for (size_t k = 0; k < count; k++) {
                const uint8_t *row = job->in[0] + (start + k) * reduce->length;
                sums[k] = qx_wrap((int64_t)reduce->start +
                                  kernels->row_sum(reduce->length, row, reduce->type));
            }
        }
        stage_consecutive(kernels, count, sums, &plan->stage,
                          job->out +
                              (outer * reduce->inner + start) * qx_type_size(reduce->stage.type));
    }
}

static qx_status prepare_reduce(const qx_cpu *cpu, qx_cpu_plan *base, const void *const *constants,
                                qx_message *why)
{
    (void)constants, (void)why;
    reduce_plan *plan = (reduce_plan *)base;
    const qx_reduce *reduce = &base->primitive->reduce;
    qx_stage_block_init(&plan->stage, &reduce->stage, 0, 1);
    plan->chunk = reduce->inner > 1 ? CHUNK : QX_LANES;
    plan->chunks = qx_div_up(reduce->inner > 1 ? reduce->inner : reduce->outer, plan->chunk);
    base->tasks =
        (qx_cpu_phase){plan->chunks * (reduce->inner > 1 ? reduce->outer : 1), reduce_tasks};
    base->threaded =
        qx_useful_threads(cpu, reduce->outer * reduce->length * reduce->inner / QX_LANES) > 1;
    return QX_OK;
}

const qx_cpu_driver qx_cpu_reduce = {sizeof(reduce_plan), prepare_reduce};
