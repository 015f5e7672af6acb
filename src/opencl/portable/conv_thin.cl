/* A GEMM with too few rows to fill a tile, whose time goes in reading the weights. A group does
 * `across` quads of columns in one row, and its work-items share out the words of each. */
#include "portable/conv.cl"

kernel void conv_thin(CONV_PARAMETERS, local uint4 *parts, uint across,
                      global qx_cl_loop_guard *guard)
{
    LOAD_LARGE_STRUCT(qx_cl_conv, conv);
    uint id = get_local_id(0), items = get_local_size(0), tile = group_number();
    uint col = (split(&tile, conv.col_tiles) * across + id % across) * 4;
    uint row = split(&tile, conv.row_tiles);
    matrix m = matrix_at(&conv, tile);
    pixel p = pixel_at(&conv, m, row);
    packed += packed_offset / 4 + m.weights;
    image += image_offset + p.image * conv.images.in_batch + (long)m.group * conv.depth;

    uint4 accumulators = 0;
    for (uint k = id / across; col < conv.cols && k < conv.words; k += items / across) {
        uint word = gather(&conv, image, p.y, p.x, k);
        accumulators = dot_quad(accumulators, word, load_weights(&conv, packed, k, col)) -
                       as_uint(conv.weight_zero) * add_inputs(0, word);
    }
    parts[id] = accumulators;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (id < across && col < conv.cols) {
        uint4 total = load_starts(&conv, packed, col);
        for (uint i = id; i < items; i += across)
            total += parts[i];
        uint channel = m.group * conv.cols + col, count = conv.cols - col;
        epilogue(&conv, out + out_offset, residual ? residual + residual_offset : 0,
                 p.out + (long)channel * SIZE_OF(conv.stage), count,
                 load_multipliers(conv.stage, per_channel, channel, count), total);
    }
    check_loops(guard);
}
