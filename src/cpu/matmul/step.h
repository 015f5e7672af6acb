/* What the two drivers of the matmul primitive share.
 *
 * A task is a block of one matrix's rows by a group of panels. Its accumulators are a strip in the
 * thread's scratch, [row][QX_STRIP_STRIDE bytes], from which the output stage takes whole rows. */
#ifndef QX_CPU_MATMUL_STEP_H
#define QX_CPU_MATMUL_STEP_H

#include "cpu/driver.h"
#include "cpu/matmul/kernels.h"

enum {
    QX_MOST_BLOCK_ROWS = 192,
    QX_MOST_GROUP_PANELS = 8,

    /* One line more than a power of two, so that a panel's rows spread over the cache's sets. */
    QX_STRIP_STRIDE = (QX_MOST_GROUP_PANELS + 1) * QX_MATMUL_LINE_BYTES
};

typedef struct {
    qx_cpu_step base;
    qx_matmul_layout layout;
    const uint8_t *packed; /* NULL if the weights are not constant */
    size_t block_rows, row_blocks, group_panels, groups;
    size_t strip_bytes; /* at the start of a thread's scratch */

    const qx_hybrid_method *method; /* this and the rest are a hybrid's */
    size_t row_bytes, rows_at;      /* in the shared scratch, after the rows' scales */
} qx_matmul_step;

typedef struct {
    size_t matrix, top, rows, first_panel, panels;
} qx_matmul_task;

/* Cuts the work into tasks, of at most `most_rows` rows and of whole `panel_multiple`s. `cycles` is
 * roughly what one thread would take. */
void qx_divide_matmul(qx_matmul_step *step, size_t most_rows, size_t row_multiple,
                      size_t panel_multiple, size_t cycles);

qx_matmul_task qx_matmul_task_at(const qx_matmul_step *step, size_t index);

/* The output stage of a task, but for what only a hybrid has. */
qx_finish_block qx_finish_block_of(const qx_cpu_job *job, const qx_matmul_task *task,
                                   const uint8_t *strip);

/* Each is given a step that has no more than qx_cpu_step_create() fills in. */
qx_status qx_plan_float_matmul(qx_matmul_step *step, qx_constants *constants, qx_message *why);
qx_status qx_plan_hybrid_matmul(qx_matmul_step *step, qx_constants *constants, qx_message *why);

/* Sets the layout, and packs the weights if they are constant. */
qx_status qx_pack_matmul(qx_matmul_step *step, bool signed_bytes, qx_constants *constants,
                         qx_message *why);

/* What one thread spends on reading the weights, if the model's are too large for a cache. */
size_t qx_streaming_cycles(const qx_matmul_step *step, const qx_constants *constants);

#endif
