/* The driver of an output stage alone. */
#include "opencl/portable/portable.h"

static bool is_aligned(const qx_cl_plan *plan, const qx_cl_finish *f)
{
    const qx_finish *finish = &plan->primitive->finish;
    const size_t *alignments = plan->alignments;
    size_t out_quad = 4 * (size_t)f->stage.size;
    size_t vectors =
        alignments[QX_OPERAND_INPUT] | (size_t)(f->in_batch | f->in_row) |
        (finish->has_bias ? alignments[QX_OPERAND_FINISH_BIAS] : 0) |
        (finish->col_factor ? alignments[QX_OPERAND_COLUMN_TERMS] | (size_t)f->col_batch : 0);
    return f->cols % 4 == 0 && vectors % 16 == 0 &&
           (!finish->row_factor || alignments[QX_OPERAND_ROW_TERMS] >= 4) &&
           (alignments[QX_OPERAND_OUTPUT] | (size_t)(f->out_batch | f->out_row)) % out_quad == 0;
}

void qx_cl_portable_finish(qx_cl_plan *plan)
{
    const qx_finish *finish = &plan->primitive->finish;
    size_t batch = finish->batch, rows = finish->rows, size = qx_type_size(finish->stage.type);
    size_t quads = qx_div_up(finish->cols, 4), bands = qx_div_up(rows, QX_CL_FINISH_ROWS);
    qx_cl_finish f = {.in_batch = (int64_t)qx_cl_stride(batch, finish->in.batch * 4),
                      .in_row = (int64_t)qx_cl_stride(rows, finish->in.row * 4),
                      .out_batch = (int64_t)qx_cl_stride(batch, finish->out.batch * size),
                      .out_row = (int64_t)qx_cl_stride(rows, finish->out.row * size),
                      .col_batch = (int64_t)qx_cl_stride(batch, finish->col_batch * 4),
                      .row_batch = (int64_t)qx_cl_stride(batch, finish->row_batch * 4),
                      .quads = qx_cl_divisor_of(plan, quads),
                      .bands = qx_cl_divisor_of(plan, bands),
                      .rows = qx_cl_narrow(plan, rows),
                      .cols = qx_cl_narrow(plan, finish->cols),
                      .items = qx_cl_narrow(plan, batch * bands * quads),
                      .col_factor = finish->col_factor,
                      .row_factor = finish->row_factor,
                      .constant_term = finish->constant,
                      .stage = qx_cl_stage_of(&finish->stage)};

    qx_cl_kernel kernel = qx_cl_portable_kernel(plan, "portable/finish.cl", "finish");
    if (batch * rows * finish->cols >= QX_CL_LARGE) {
        qx_cl_define(&kernel, "ALIGNED", is_aligned(plan, &f));
        qx_cl_define(&kernel, "SCALING", qx_cl_stage_scaling(&finish->stage, finish->cols));
        qx_cl_define(&kernel, "OUT_SIZE", (int64_t)size);
    }
    qx_cl_launch_items(
        plan, &kernel, f.items,
        &(qx_cl_launch){
            .arguments = {qx_cl_operand(QX_OPERAND_OUTPUT), qx_cl_operand(QX_OPERAND_INPUT),
                          qx_cl_operand(QX_OPERAND_FINISH_BIAS),
                          qx_cl_operand(QX_OPERAND_COLUMN_TERMS),
                          qx_cl_operand(QX_OPERAND_ROW_TERMS),
                          qx_cl_multipliers(plan, &finish->stage, finish->cols), QX_CL_VALUE(f)}});
}
