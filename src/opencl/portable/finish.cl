/* qx_finish. Each work-item does four columns of QX_CL_FINISH_ROWS rows, so that what depends on
 * the column alone is loaded once. An absent input is NULL. */
#include "portable/stage.cl"

kernel void finish(global uchar *out, ulong out_offset, global const uchar *in, ulong in_offset,
                   global const uchar *bias, ulong bias_offset, global const uchar *col_terms,
                   ulong col_offset, global const uchar *row_terms, ulong row_offset,
                   global const qx_multiplier *restrict per_channel, qx_cl_finish f)
{
    uint n = get_global_id(0);
    if (n >= f.items)
        return;
    uint col = split(&n, f.quads) * 4, row = split(&n, f.bands) * QX_CL_FINISH_ROWS;
    uint count = min(f.cols - col, 4u), rows = f.rows - row, size = SIZE_OF(f.stage);
    in += in_offset + n * f.in_batch + row * f.in_row + col * 4L;
    out += out_offset + n * f.out_batch + row * f.out_row + (long)col * size;

    /* The output may be the input, so a compiler could not move these loads above the stores. */
    uint4 accumulators[QX_CL_FINISH_ROWS];
#pragma unroll
    for (uint i = 0; i < QX_CL_FINISH_ROWS; i++)
        accumulators[i] = i < rows ? load_vector(in + i * f.in_row, count * 4) : 0;

    uint4 common = as_uint(f.constant_term);
    if (bias)
        common += load_vector(bias + bias_offset + col * 4L, count * 4);
    if (col_terms)
        common += as_uint(f.col_factor) *
                  load_vector(col_terms + col_offset + n * f.col_batch + col * 4L, count * 4);
    multiplier_quad m = load_multipliers(f.stage, per_channel, col, count);

#pragma unroll
    for (uint i = 0; i < QX_CL_FINISH_ROWS; i++) {
        uint4 accumulator = accumulators[i] + common;
        if (row_terms && i < rows)
            accumulator += as_uint(f.row_factor) *
                           load_word(row_terms + row_offset + n * f.row_batch + (row + i) * 4L, 4);
        if (i < rows)
            store_quad(out + i * f.out_row, count, size, apply_stage_quad(f.stage, m, accumulator));
    }
}
