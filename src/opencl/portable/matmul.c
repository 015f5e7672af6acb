/* The driver of matmul.cl. A hybrid's rows are first quantized into scratch, by two routines. */
#include "primitives/matmul.h"

#include "opencl/portable/portable.h"
#include "primitives/routines/hybrid_quantize.h"
#include "primitives/routines/hybrid_stage.h"

static qx_cl_argument quantize_rows(qx_cl_plan *plan, uint32_t *values_at)
{
    enum { PAIR_BYTES = 2 * sizeof(float), LEAST_PIECE = 64 };
    const qx_matmul *matmul = &plan->primitive->matmul;
    size_t rows = qx_matmul_input_rows(matmul), depth = matmul->depth;
    size_t piece = qx_hybrid_piece(depth, LEAST_PIECE), pieces = qx_div_up(depth, piece);
    *values_at = qx_cl_narrow(plan, rows * PAIR_BYTES);
    qx_hybrid_range_args args = {.length = qx_cl_narrow(plan, depth),
                                 .piece = (uint32_t)piece,
                                 .pieces = (uint32_t)pieces,
                                 .tail_at = (uint32_t)(depth - qx_hybrid_tail(depth)),
                                 .form = qx_run_form_of(matmul),
                                 .values_at = *values_at};
    qx_cl_argument ranges = qx_cl_scratch(plan, rows * pieces * PAIR_BYTES);
    qx_cl_argument quantized = qx_cl_scratch(plan, *values_at + rows * depth);
    qx_cl_argument in = qx_cl_operand(QX_OPERAND_INPUT); /* also in the places that are not read */
    qx_routine routine = {.name = "hybrid_range",
                          .args = &args,
                          .args_bytes = sizeof args,
                          .rows = rows,
                          .cols = pieces};
    qx_cl_launch_routine(plan, &routine, (qx_cl_argument[]){ranges, in, in, in, in, in});
    routine.name = "hybrid_quantize";
    qx_cl_launch_routine(plan, &routine, (qx_cl_argument[]){quantized, in, ranges, in, in, in});
    return quantized;
}

/* For each of the output's matrices: where its input starts, and which weights it has. */
static qx_cl_argument list_matrices(qx_cl_plan *plan, size_t count)
{
    const qx_matmul *matmul = &plan->primitive->matmul;
    uint32_t *list = qx_cl_temporary(plan, count, 2 * sizeof *list);
    for (size_t n = 0; list && n < count; n++) {
        list[2 * n] = qx_cl_narrow(plan, qx_matmul_offset(matmul, n, QX_OPERAND_INPUT));
        list[2 * n + 1] = (uint32_t)qx_matmul_offset(matmul, n, QX_OPERAND_WEIGHTS);
    }
    return qx_cl_table(plan, list, count * 2 * sizeof *list);
}

static qx_cl_argument place_weights(qx_cl_plan *plan, const qx_matmul_layout *at, qx_cl_matmul *p)
{
    if (!qx_is_constant(plan->constants, QX_OPERAND_WEIGHTS)) {
        if (at->type != QX_FLOAT32)
            qx_cl_fail(plan, QX_UNSUPPORTED, "a matmul's quantized weights must be constant");
        p->matrix_bytes = qx_cl_narrow(plan, at->depth * at->channels * sizeof(float));
        p->lane_bytes = qx_cl_narrow(plan, qx_cl_stride(at->channels, at->channel) * sizeof(float));
        p->panel_bytes = at->panels > 1 ? QX_MATMUL_LANES * p->lane_bytes : 0;
        p->word_bytes = qx_cl_narrow(plan, at->element * sizeof(float));
        return qx_cl_operand(QX_OPERAND_WEIGHTS);
    }
    p->matrix_bytes = qx_cl_narrow(plan, at->matrix_bytes);
    p->panel_bytes = (uint32_t)at->panel_bytes;
    p->lane_bytes = sizeof(uint32_t);
    p->word_bytes = QX_MATMUL_LINE_BYTES;
    p->words_at = (uint32_t)at->words_at;
    p->terms_at = (uint32_t)at->terms_at;
    p->scales_at = (uint32_t)at->scales_at;
    p->scale_bytes = (uint32_t)at->scale_bytes;
    qx_packing packing = qx_matmul_packing(at);
    return qx_cl_with_offset(qx_cl_pack(plan, &packing));
}

void qx_cl_portable_matmul(qx_cl_plan *plan)
{
    const qx_matmul *m = &plan->primitive->matmul;
    qx_matmul_layout layout = qx_matmul_layout_of(m, false);
    size_t matrices = qx_matmul_matrices(m), row_tiles = qx_div_up(m->rows, QX_CL_MATMUL_ROWS);
    size_t col_tiles = qx_div_up(m->channels, (size_t)QX_CL_MATMUL_PANELS * QX_MATMUL_LANES);
    qx_cl_narrow(plan, qx_size_mul(qx_matmul_input_rows(m), qx_has_dense_rows(m) ? m->depth : 1));
    qx_cl_matmul p = {
        .col_tiles = qx_cl_divisor_of(plan, col_tiles),
        .row_tiles = qx_cl_divisor_of(plan, row_tiles),
        .line_rows = qx_cl_divisor_of(plan, m->in.line_rows),
        .block_size = qx_cl_narrow(plan, layout.block_size ? layout.block_size : m->depth),
        .rows = qx_cl_narrow(plan, m->rows),
        .depth = qx_cl_narrow(plan, m->depth),
        .channels = qx_cl_narrow(plan, m->channels),
        .items = qx_cl_narrow(plan, qx_size_mul(matrices * row_tiles, col_tiles * QX_MATMUL_LANES)),
        .line = qx_cl_narrow(plan, m->in.line_rows < m->rows ? m->in.line : 0),
        .row = qx_cl_narrow(plan, qx_cl_stride(m->in.line_rows, m->in.row)),
        .piece = qx_cl_narrow(plan, m->in.piece),
        .piece_stride = qx_cl_narrow(plan, m->in.piece < m->depth ? m->in.piece_stride : 0),
        .scaling = m->arithmetic == QX_MATMUL_FLOAT_OFFSET ? QX_HYBRID_FLOAT_OFFSET
                                                           : QX_HYBRID_JOINT_SCALE,
        .has_addend = m->has_addend,
        .addend_stride = qx_cl_narrow(plan, m->addend_stride),
        .low = m->low,
        .high = m->high};
    qx_cl_argument in = qx_is_hybrid_matmul(m) ? quantize_rows(plan, &p.values_at)
                                               : qx_cl_operand(QX_OPERAND_INPUT);
    qx_cl_argument weights = place_weights(plan, &layout, &p);

    qx_cl_kernel kernel = qx_cl_float_kernel(plan, "portable/matmul.cl", "matmul");
    qx_cl_define(&kernel, "BITS", (int64_t)layout.bits);
    qx_cl_define(&kernel, "HYBRID", qx_is_hybrid_matmul(m));
    qx_cl_launch launch = {
        .local = {64}, /* small, so that one row still spreads over the device */
        .arguments = {qx_cl_operand(QX_OPERAND_OUTPUT), in, weights, qx_cl_operand(QX_OPERAND_BIAS),
                      list_matrices(plan, matrices), QX_CL_LARGE_STRUCT(plan, p)}};
    qx_cl_guard_loops(plan, &launch);
    qx_cl_launch_items(plan, &kernel, p.items, &launch);
}
