#include "cpu/matmul/step.h"

qx_status qx_pack_matmul(qx_matmul_step *step, bool signed_bytes, qx_constants *constants,
                         qx_message *why)
{
    const qx_matmul *matmul = &step->base.primitive->matmul;
    step->layout = qx_matmul_layout_of(matmul, signed_bytes);
    if (!qx_is_constant(constants, QX_OPERAND_WEIGHTS))
        return matmul->weights.type == QX_FLOAT32
                   ? QX_OK
                   : QX_FAIL(why, QX_UNSUPPORTED, "a matmul's quantized weights must be constant");
    qx_packing packing = qx_matmul_packing(&step->layout);
    const void *packed = NULL;
    QX_TRY(qx_pack(&step->base.cpu->backend, constants, &packing, &step->base.packs, &packed, why));
    step->packed = packed;
    return QX_OK;
}

size_t qx_streaming_cycles(const qx_matmul_step *step, const qx_constants *constants)
{
    enum { CACHED_MODEL_BYTES = 2 << 20, BYTES_PER_CYCLE = 6 };
    return constants->model_bytes > CACHED_MODEL_BYTES
               ? step->layout.matrices * step->layout.matrix_bytes / BYTES_PER_CYCLE
               : 0;
}

void qx_divide_matmul(qx_matmul_step *step, size_t most_rows, size_t row_multiple,
                      size_t panel_multiple, size_t cycles)
{
    enum { TASKS_PER_THREAD = 4 }; /* so that a thread which falls behind can be helped */
    const qx_matmul *matmul = &step->base.primitive->matmul;
    size_t matrices = qx_matmul_matrices(matmul), panels = step->layout.panels;
    size_t threads = qx_useful_threads(step->base.cpu, cycles);
    size_t wanted = threads > 1 ? qx_div_up(threads * TASKS_PER_THREAD, matrices) : 1;

    /* Groups narrow before blocks shorten, since each block reads and expands the weights again. */
    size_t blocks = qx_div_up(matmul->rows, qx_min(most_rows, QX_MOST_BLOCK_ROWS));
    size_t groups = qx_max(qx_div_up(panels, QX_MOST_GROUP_PANELS), qx_div_up(wanted, blocks));
    step->group_panels = qx_round_up(qx_div_up(panels, groups), panel_multiple);
    step->groups = qx_div_up(panels, step->group_panels);
    if (threads > 1 && matrices * blocks * step->groups < 2 * threads)
        blocks = qx_max(blocks, qx_div_up(wanted, step->groups));
    step->block_rows =
        qx_min(matmul->rows, qx_round_up(qx_div_up(matmul->rows, blocks), row_multiple));
    step->row_blocks = qx_div_up(matmul->rows, step->block_rows);
    QX_ASSERT(step->block_rows <= QX_MOST_BLOCK_ROWS);

    step->strip_bytes = qx_round_up(step->block_rows, row_multiple) * QX_STRIP_STRIDE;
    step->base.tasks.count = matrices * step->row_blocks * step->groups;
    step->base.threaded = threads > 1 && step->base.tasks.count > 1;
}

qx_matmul_task qx_matmul_task_at(const qx_matmul_step *step, size_t index)
{
    size_t block = index / step->groups;
    qx_matmul_task task = {.matrix = block / step->row_blocks,
                           .top = block % step->row_blocks * step->block_rows,
                           .first_panel = index % step->groups * step->group_panels};
    task.rows = qx_min(step->block_rows, step->base.primitive->matmul.rows - task.top);
    task.panels = qx_min(step->group_panels, step->layout.panels - task.first_panel);
    return task;
}

qx_finish_block qx_finish_block_of(const qx_cpu_job *job, const qx_matmul_task *task,
                                   const uint8_t *strip)
{
    static const float zeros[QX_MOST_GROUP_PANELS * QX_MATMUL_LANES];
    const qx_matmul *matmul = &job->step->primitive->matmul;
    size_t row = task->matrix * matmul->rows + task->top;
    size_t left = task->first_panel * QX_MATMUL_LANES;
    qx_finish_block block = {.matmul = matmul,
                             .rows = task->rows,
                             .cols =
                                 qx_min(task->panels * QX_MATMUL_LANES, matmul->channels - left),
                             .accumulators = strip,
                             .accumulator_stride = QX_STRIP_STRIDE,
                             .addend = (const uint8_t *)zeros,
                             .out = job->out + (row * matmul->channels + left) * sizeof(float)};
    if (matmul->has_addend) {
        block.addend_stride = matmul->addend_stride * sizeof(float);
        block.addend = job->in[QX_OPERAND_BIAS] + row * block.addend_stride + left * sizeof(float);
    }
    return block;
}

static qx_status plan_matmul(qx_cpu_step *base, qx_constants *constants, qx_message *why)
{
    qx_matmul_step *step = (qx_matmul_step *)base;
    return qx_is_hybrid_matmul(&base->primitive->matmul)
               ? qx_plan_hybrid_matmul(step, constants, why)
               : qx_plan_float_matmul(step, constants, why);
}

const qx_cpu_driver qx_cpu_matmul = {.step_bytes = sizeof(qx_matmul_step), .plan = plan_matmul};
