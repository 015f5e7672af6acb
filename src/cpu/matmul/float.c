/* The driver of a matmul in float32. It takes the depth a chunk at a time, so that a panel's chunk
 * stays in the first-level cache while the rows go by. Weights that are quantized, or were not
 * packed, become float32 panels only there. A task whose rows are mostly zeros may skip those. */
#include "cpu/matmul/step.h"

enum { CHUNK_DEPTH = QX_SPARSE_PANELS * QX_SPARSE_DEPTH }; /* 16 KiB of a panel */

/* Whole pieces of the depth, or else a part of one. */
typedef struct {
    size_t first, pieces, length;
} chunk;

static chunk chunk_at(const qx_matmul *matmul, size_t first)
{
    size_t piece = matmul->in.piece;
    if (piece <= CHUNK_DEPTH)
        return (chunk){first, qx_min(CHUNK_DEPTH, matmul->depth - first) / piece, piece};
    size_t even = qx_round_up(qx_div_up(piece, qx_div_up(piece, CHUNK_DEPTH)), QX_MATMUL_RUN);
    return (chunk){first, 1, qx_min(even, piece - first % piece)};
}

static void gather_weights(const qx_cpu_job *job, size_t matrix, size_t panel, size_t first,
                           size_t count, float *out)
{
    const qx_matmul *matmul = &job->step->primitive->matmul;
    size_t left = panel * QX_MATMUL_LANES, lanes = qx_min(QX_MATMUL_LANES, matmul->channels - left);
    size_t channel = matmul->weights.channel * sizeof(float);
    size_t element = matmul->weights.element * sizeof(float);
    const uint8_t *from = job->in[QX_OPERAND_WEIGHTS] + left * channel + first * element +
                          matrix * matmul->depth * matmul->channels * sizeof(float);
    if (lanes < QX_MATMUL_LANES)
        memset(out, 0, count * QX_MATMUL_LINE_BYTES);
    if (element == sizeof(float)) {
        job->step->kernels->transpose_words.run(count, lanes, from, (ptrdiff_t)channel,
                                                (uint8_t *)out, QX_MATMUL_LINE_BYTES);
        return;
    }
    QX_ASSERT(channel == sizeof(float) || lanes == 1);
    for (size_t k = 0; k < count; k++, from += element, out += QX_MATMUL_LANES) {
        if (lanes == QX_MATMUL_LANES)
            memcpy(out, from, QX_MATMUL_LINE_BYTES);
        else
            memcpy(out, from, lanes * sizeof(float));
    }
}

/* Where a chunk of a panel is stored. */
static qx_bytes packed_chunk(const qx_matmul_step *step, size_t matrix, size_t panel, chunk part)
{
    const qx_matmul_layout *at = &step->layout;
    size_t first = part.first * at->bits / 32, words = part.pieces * part.length * at->bits / 32;
    return (qx_bytes){step->packed + matrix * at->matrix_bytes + panel * at->panel_bytes +
                          at->words_at + first * QX_MATMUL_LINE_BYTES,
                      words * QX_MATMUL_LINE_BYTES};
}

static const float *weights_of(const qx_cpu_job *job, size_t matrix, size_t panel, chunk part,
                               float *room)
{
    const qx_matmul_step *step = (const qx_matmul_step *)job->step;
    size_t count = part.pieces * part.length;
    if (!step->packed)
        gather_weights(job, matrix, panel, part.first, count, room);
    else if (step->layout.type == QX_FLOAT32)
        return packed_chunk(step, matrix, panel, part).data;
    else
        step->base.kernels->floats->dequantize(&step->layout,
                                               step->packed + matrix * step->layout.matrix_bytes,
                                               panel, part.first, count, room);
    return room;
}

/* The weights that a task takes after these: of its next panel, or its next chunk, or else the next
 * task's first. */
static qx_bytes next_weights(const qx_matmul_step *step, const qx_matmul_task *task, size_t matrix,
                             size_t panel, chunk part)
{
    const qx_matmul *matmul = &step->base.primitive->matmul;
    size_t end = task->first_panel + task->panels, done = part.first + part.pieces * part.length;
    if (!step->packed)
        return (qx_bytes){0};
    if (panel + 1 < end)
        return packed_chunk(step, matrix, panel + 1, part);
    if (done < matmul->depth)
        return packed_chunk(step, matrix, task->first_panel, chunk_at(matmul, done));
    return packed_chunk(step, matrix, end % step->layout.panels, chunk_at(matmul, 0));
}

static void find_rows(const qx_matmul *matmul, const qx_matmul_task *task, size_t *offsets)
{
    size_t line = task->top / matmul->in.line_rows, column = task->top % matmul->in.line_rows;
    for (size_t i = 0; i < task->rows; i++) {
        offsets[i] = (line * matmul->in.line + column * matmul->in.row) * sizeof(float);
        if (++column == matmul->in.line_rows) {
            column = 0;
            line++;
        }
    }
}

static void set_chunk(const qx_matmul *matmul, const uint8_t *in, chunk part, qx_float_block *block)
{
    block->in = in + part.first / matmul->in.piece * block->piece_stride +
                part.first % matmul->in.piece * sizeof(float);
    block->pieces = part.pieces;
    block->length = part.length;
    block->continues = part.first != 0;
}

/* In these two, `block` has the task's rows, and starts at their matrix and the task's strip. */
static void multiply_dense(const qx_cpu_job *job, const qx_matmul_task *task, qx_float_block block,
                           float *room)
{
    const qx_matmul_step *step = (const qx_matmul_step *)job->step;
    const qx_matmul *matmul = &step->base.primitive->matmul;
    const qx_float_kernels *kernels = step->base.kernels->floats;
    size_t matrix = qx_matmul_offset(matmul, task->matrix, QX_OPERAND_WEIGHTS);
    const uint8_t *in = block.in;
    uint8_t *strip = block.accumulators;
    for (size_t k = 0; k < matmul->depth; k += block.pieces * block.length) {
        chunk part = chunk_at(matmul, k);
        set_chunk(matmul, in, part, &block);
        for (size_t j = 0; j < task->panels; j++) {
            size_t panel = task->first_panel + j;
            block.weights = weights_of(job, matrix, panel, part, room);
            block.accumulators = strip + j * QX_MATMUL_LINE_BYTES;
            if (task->rows > 2 * kernels->tile_rows)
                block.next = next_weights(step, task, matrix, panel, part);
            kernels->multiply(&block);
        }
    }
}

/* For the QX_SPARSE_PANELS from the task's first. */
static void multiply_sparse(const qx_cpu_job *job, const qx_matmul_task *task, qx_float_block block,
                            float *room)
{
    const qx_matmul_step *step = (const qx_matmul_step *)job->step;
    const qx_matmul *matmul = &step->base.primitive->matmul;
    const qx_float_kernels *kernels = step->base.kernels->floats;
    size_t matrix = qx_matmul_offset(matmul, task->matrix, QX_OPERAND_WEIGHTS);
    size_t piece = matmul->in.piece, most = qx_min(piece, QX_SPARSE_DEPTH);
    qx_sparse_block sparse = {.rows = block, .streams = step->layout.type == QX_FLOAT32};
    for (size_t k = 0; k < matmul->depth; k += sparse.rows.length) {
        chunk part = {k, 1, qx_min(most, piece - k % piece)};
        set_chunk(matmul, block.in, part, &sparse.rows);
        bool is_finite = true;
        for (size_t p = 0; p < QX_SPARSE_PANELS; p++) {
            sparse.weights[p] = weights_of(job, matrix, task->first_panel + p, part,
                                           room + p * most * QX_MATMUL_LANES);
            is_finite &=
                isfinite(qx_float_of(kernels->largest_size((const uint8_t *)sparse.weights[p], 1,
                                                           part.length * QX_MATMUL_LANES, 0))) != 0;
        }
        if (is_finite)
            step->base.kernels->multiply_sparse(&sparse);
        for (size_t p = 0; !is_finite && p < QX_SPARSE_PANELS; p++) {
            qx_float_block one = sparse.rows;
            one.weights = sparse.weights[p];
            one.accumulators += p * QX_MATMUL_LINE_BYTES;
            kernels->multiply(&one);
        }
    }
}

/* Enough rows to repay checking the weights, and pieces long enough to repay finding the zeros. */
static bool may_be_sparse(const qx_matmul_step *step)
{
    enum { LEAST_ROWS = 16, LEAST_PIECE = 48 };
    const qx_matmul *matmul = &step->base.primitive->matmul;
    return step->base.kernels->multiply_sparse && step->packed && matmul->rows >= LEAST_ROWS &&
           matmul->in.piece >= LEAST_PIECE && step->layout.panels >= QX_SPARSE_PANELS;
}

/* Judges by the middle pieces of a few rows, since those at an image's edge are padding. */
static bool has_many_zeros(const qx_matmul *matmul, const qx_float_block *block)
{
    enum { SAMPLED_ROWS = 8, LEAST_PERCENT = 35 };
    size_t length = qx_min(matmul->in.piece, (size_t)2 * QX_SPARSE_DEPTH), zeros = 0;
    const uint8_t *middle = block->in + matmul->depth / matmul->in.piece / 2 * block->piece_stride +
                            (matmul->in.piece - length) / 2 * sizeof(float);
    for (size_t i = 0; i < SAMPLED_ROWS; i++) {
        const uint8_t *row = middle + block->rows[(2 * i + 1) * block->count / SAMPLED_ROWS / 2];
        for (size_t k = 0; k < length; k++)
            zeros += qx_get_float(row, k) == 0;
    }
    return 100 * zeros >= LEAST_PERCENT * length * SAMPLED_ROWS;
}

static void run_task(const qx_cpu_job *job, const qx_matmul_task *task, uint8_t *scratch)
{
    const qx_matmul_step *step = (const qx_matmul_step *)job->step;
    const qx_matmul *matmul = &step->base.primitive->matmul;
    const qx_float_kernels *kernels = step->base.kernels->floats;
    size_t offsets[QX_MOST_BLOCK_ROWS];
    find_rows(matmul, task, offsets);
    qx_float_block block = {.count = task->rows,
                            .in = job->in[QX_OPERAND_INPUT] +
                                  qx_matmul_offset(matmul, task->matrix, QX_OPERAND_INPUT) *
                                      sizeof(float),
                            .rows = offsets,
                            .piece_stride = matmul->in.piece_stride * sizeof(float),
                            .element = sizeof(float),
                            .lanes = QX_MATMUL_LANES,
                            .accumulators = scratch,
                            .accumulator_stride = QX_STRIP_STRIDE};

    float *room = (void *)(scratch + step->strip_bytes);
    qx_matmul_task rest = *task;
    if (may_be_sparse(step) && has_many_zeros(matmul, &block)) {
        for (; rest.panels >= QX_SPARSE_PANELS; rest.panels -= QX_SPARSE_PANELS) {
            multiply_sparse(job, &rest, block, room);
            rest.first_panel += QX_SPARSE_PANELS;
            block.accumulators += (size_t)QX_SPARSE_PANELS * QX_MATMUL_LINE_BYTES;
        }
    }
    if (rest.panels)
        multiply_dense(job, &rest, block, room);
    qx_finish_block finish = qx_finish_block_of(job, task, scratch);
    kernels->finish(&finish);
}

static void float_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    const qx_cpu_job *job = argument;
    for (size_t index = first; index < end; index++) {
        qx_matmul_task task = qx_matmul_task_at((const qx_matmul_step *)job->step, index);
        run_task(job, &task, qx_thread_scratch(job, thread));
    }
}

qx_status qx_plan_float_matmul(qx_matmul_step *step, qx_constants *constants, qx_message *why)
{
    enum { MULTIPLIES_PER_CYCLE = 12 };
    const qx_matmul *matmul = &step->base.primitive->matmul;
    const qx_float_kernels *kernels = step->base.kernels->floats;
    QX_TRY(qx_pack_matmul(step, false, constants, why));
    size_t cycles = qx_primitive_work(step->base.primitive) / MULTIPLIES_PER_CYCLE;
    qx_divide_matmul(step, QX_MOST_BLOCK_ROWS, kernels->tile_rows,
                     may_be_sparse(step) ? QX_SPARSE_PANELS : 1,
                     qx_size_add(cycles, qx_streaming_cycles(step, constants)));
    step->base.kernel_name = kernels->matmul_name;
    step->base.tasks.run = float_tasks;
    size_t lines = may_be_sparse(step) ? CHUNK_DEPTH : qx_min(matmul->depth, CHUNK_DEPTH);
    bool needs_room = !step->packed || step->layout.type != QX_FLOAT32;
    step->base.thread_scratch = step->strip_bytes + (needs_room ? lines * QX_MATMUL_LINE_BYTES : 0);
    return QX_OK;
}
