/* The panels and tasks of winograd.h. */
#include "cpu/winograd.h"

qx_status qx_winograd_allocate(qx_winograd_plan *plan, const qx_cpu *cpu, size_t points,
                               size_t point_bytes, qx_message *why)
{
    plan->panel_count = qx_div_up(plan->conv.channels, QX_LANES);
    plan->point_bytes = point_bytes;
    plan->weight_bytes = qx_size_mul(plan->panel_count, points * point_bytes);
    plan->base.packed = qx_alloc(cpu->allocator, plan->weight_bytes);
    plan->endings = qx_region_alloc(&plan->base.memory, plan->panel_count, sizeof *plan->endings);
    return plan->base.packed && plan->endings ? QX_OK : QX_FAIL_MEMORY(why);
}

qx_weights qx_end_panel(qx_winograd_plan *plan, const void *const *constants, size_t index)
{
    const qx_conv *conv = &plan->base.primitive->conv; /* which has only the real taps */
    qx_panel_ending *ending = &plan->endings[index];
    size_t first = index * QX_LANES, cols = qx_min(QX_LANES, conv->channels - first);
    qx_weights weights = qx_conv_weights(conv, constants[2], constants[3], first, cols);
    qx_prepare_stage(plan->base.kernels, &ending->stage, &conv->stage, first, cols);
    for (size_t j = 0; j < QX_LANES; j++)
        ending->bias[j] = qx_bias_at(&weights, j);
    weights.bias = NULL;
    return weights;
}

static void run_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    const qx_cpu_job *job = argument;
    const qx_winograd_plan *plan = (const qx_winograd_plan *)job->plan;
    const qx_conv *conv = &plan->conv;
    size_t tiles = plan->tiles_down * plan->tiles_across;
    for (size_t i = first; i < end; i++) {
        size_t part = i / tiles / conv->batch, sample = i / tiles % conv->batch;
        size_t y = i % tiles / plan->tiles_across * plan->tile_height;
        size_t x = i % plan->tiles_across * plan->tile_width;
        qx_winograd_task task = {
            .tile = {y, x, qx_min(plan->tile_height, conv->y.out - y),
                     qx_min(plan->tile_width, conv->x.out - x)},
            .first = part * plan->panel_count / plan->parts,
            .end = (part + 1) * plan->panel_count / plan->parts,
            .image = job->in[0] + sample * conv->in.batch,
            .out = job->out + sample * conv->out.batch * qx_type_size(conv->stage.type),
            .scratch = qx_thread_scratch(job, thread),
        };
        plan->run(plan, &task);
    }
}

void qx_winograd_divide(qx_winograd_plan *plan, size_t height, size_t width, size_t threads,
                        bool by_weights)
{
    plan->tile_height = height;
    plan->tile_width = width;
    plan->tiles_down = qx_div_up(plan->conv.y.out, height);
    plan->tiles_across = qx_div_up(plan->conv.x.out, width);
    size_t tiles = plan->conv.batch * plan->tiles_down * plan->tiles_across;
    plan->parts = qx_min(plan->panel_count, by_weights ? threads : qx_div_up(threads, tiles));
    plan->base.threaded = threads > 1;
    plan->base.tasks = (qx_cpu_phase){tiles * plan->parts, run_tasks};
}
