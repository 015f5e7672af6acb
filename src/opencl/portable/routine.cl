/* Runs the routine that is named by ROUTINE, with a work-item for each span. */
#include "portable/access.cl"
#include "portable/binary32.cl"

/* Any of a routine's loops may add floats. */
#ifdef SCALAR_LOOPS
#define for NOT_VECTORIZED for
#define do NOT_VECTORIZED do
#endif
#include "primitives/routines/all.h"
#undef for
#undef do

kernel void routine(global uchar *out, ulong out_offset, global const uchar *a, ulong a_offset,
                    global const uchar *b, ulong b_offset, global const uchar *c, ulong c_offset,
                    global const uchar *d, ulong d_offset, global const uchar *e, ulong e_offset,
                    qx_cl_grid grid, LARGE_STRUCT(ARGS, args), global qx_cl_loop_guard *guard)
{
    LOAD_LARGE_STRUCT(ARGS, args);
    uint item = (uint)get_global_id(0);
    if (item >= grid.items)
        return;
    qx_span span;
    span.first = split(&item, grid.pieces) * grid.grain;
    span.end = min(span.first + grid.grain, grid.cols);
    span.row = split(&item, grid.rows);
    ulong sample = item;
    span.out = out + out_offset + sample * grid.sample_strides[0];
    span.in[0] = a + a_offset + sample * grid.sample_strides[1];
    span.in[1] = b + b_offset + sample * grid.sample_strides[2];
    span.in[2] = c + c_offset + sample * grid.sample_strides[3];
    span.in[3] = d + d_offset + sample * grid.sample_strides[4];
    span.in[4] = e + e_offset + sample * grid.sample_strides[5];
    ROUTINE(&args, span);
    check_loops(guard);
}
