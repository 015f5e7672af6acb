/* A product with too few rows to fill a tile, whose time goes in reading the weights. A group does
 * `across` quads of columns in one row, and its work-items share out the words of each. */
#include "portable/conv.cl"

kernel void conv_thin(CONV_PARAMETERS, local uint4 *parts, uint across)
{
    uint id = get_local_id(0), items = get_local_size(0), tile = get_group_id(0);
    uint col = (split(&tile, conv.col_tiles) * across + id % across) * 4;
    uint row = split(&tile, conv.row_tiles);
    matrix m = matrix_at(&conv, tile);
    pixel p = pixel_at(&conv, m, row);
    packed += packed_offset / 4 + m.weights + col;
    image += image_offset + p.image * conv.images.in_batch + (long)m.group * conv.depth;

    uint4 sums = 0;
    for (uint k = id / across; col < conv.cols && k < conv.words; k += items / across) {
        uint word = gather(&conv, image, p.y, p.x, k);
        sums += dot_quad(word, *(global const uint4 *)(packed + (long)k * conv.pitch)) -
                as_uint(conv.weight_zero) * sum_bytes(word);
    }
    parts[id] = sums;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (id < across && col < conv.cols) {
        uint4 total = *(global const uint4 *)(packed + (long)conv.words * conv.pitch);
        for (uint i = id; i < items; i += across)
            total += parts[i];
        uint channel = m.group * conv.cols + col, count = conv.cols - col;
        store_sums(&conv, out + out_offset, residual ? residual + residual_offset : 0,
                   p.out + (long)channel * SIZE_OF(conv.stage), count,
                   load_multipliers(conv.stage, per_channel, channel, count), total);
    }
}
