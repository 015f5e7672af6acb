/* Packing on the device, with a work-item for each word. */
#include "portable/access.cl"
#include "portable/weights.cl.h"

kernel void pack_weights(global uint *packed, ulong packed_offset, global const uchar *weights,
                         ulong weights_offset, qx_cl_packing p)
{
    uint id = get_global_id(0), col = id % p.pitch;
    uint k = id / p.pitch % p.words, matrix = id / p.pitch / p.words;
    if (matrix < p.matrices)
        packed[packed_offset / 4 + qx_cl_packed_index(p, matrix, k, col)] =
            qx_cl_weight_word(p, weights + weights_offset, matrix, k, col);
}

kernel void pack_starts(global uint *packed, ulong packed_offset, global const uchar *bias,
                        ulong bias_offset, qx_cl_packing p, global qx_cl_loop_guard *guard)
{
    uint id = get_global_id(0), col = id % p.pitch, matrix = id / p.pitch;
    packed += packed_offset / 4;
    if (matrix < p.matrices)
        packed[qx_cl_packed_index(p, matrix, p.words, col)] =
            qx_cl_start_word(p, packed, bias ? bias + bias_offset : bias, matrix, col);
    check_loops(guard);
}
