/* A convolution with one input channel for each output. Each work-item does four channels of
 * QX_CL_DEPTHWISE_PIXELS pixels in a row, which share their weights and multipliers. */
#include "portable/conv.cl"

#define PIXELS QX_CL_DEPTHWISE_PIXELS

kernel void conv_depthwise(CONV_PARAMETERS, global qx_cl_loop_guard *guard)
{
    LOAD_LARGE_STRUCT(qx_cl_conv, conv);
    uint n = get_global_id(0);
    if (n >= conv.items)
        return;
    qx_cl_axis down = conv.images.y, across = conv.images.x;
    uint col = split(&n, conv.col_tiles) * 4, count = conv.cols - col;
    uint ox = split(&n, conv.row_tiles) * PIXELS, oy = split(&n, conv.height);
    packed += packed_offset / 4 + matrix_at(&conv, conv.weights_by_image ? n : 0).weights + col;
    image += image_offset + n * conv.images.in_batch + col;

    uint4 accumulators[PIXELS] = {0};
    for (uint ty = 0; ty < down.taps; ty++) {
        uint y = oy * down.stride + ty * down.dilation - down.pad;
        uint width = y < down.in ? across.in : 0;
        long row = as_long((ulong)y * down.in_stride);
        for (uint tx = 0; tx < across.taps; tx++, packed += conv.pitch) {
            int4 weights = *(global const int4 *)packed;
#pragma unroll
            for (uint i = 0; i < PIXELS; i++) {
                uint x = (ox + i) * across.stride + tx * across.dilation - across.pad;
                uint word = padding_word(&conv) ^ conv.flip;
                if (x < width)
                    word = load_word(image + row + (long)x * across.in_stride, count);
                accumulators[i] += as_uint4(mul24(unpack_bytes(word ^ conv.flip), weights));
            }
        }
    }

    uint4 start = *(global const uint4 *)packed;
    multiplier_quad scales = load_multipliers(conv.stage, per_channel, col, count);
    long at =
        n * conv.images.out_batch + (long)oy * down.out_stride + (long)col * SIZE_OF(conv.stage);
#pragma unroll
    for (uint i = 0; i < PIXELS; i++)
        if (ox + i < conv.width.value)
            epilogue(&conv, out + out_offset, residual ? residual + residual_offset : 0,
                     at + (long)(ox + i) * across.out_stride, count, scales,
                     start + accumulators[i]);
    check_loops(guard);
}
