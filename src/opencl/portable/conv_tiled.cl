/* A GEMM for devices with fast local memory. A group of ACROSS x DOWN work-items computes one tile
 * of a matrix. At each step it gathers a slab of inputs and of weights into local memory, and each
 * work-item multiplies from there into accumulators that stay in its registers. */
#include "portable/conv.cl"

#define ITEMS (ACROSS * DOWN)
#define TILE_ROWS (DOWN * QX_CL_ITEM_ROWS)
#define TILE_QUADS (ACROSS * ITEM_QUADS)
#define ITEM_QUADS (QX_CL_ITEM_COLS / 4)
#define STEP QX_CL_STEP_WORDS

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void
conv_tiled(CONV_PARAMETERS, global qx_cl_loop_guard *guard)
{
    /* The spare quad puts the words of one row, which neighbours write, in different banks. */
    local uint4 inputs[STEP][DOWN + 1], weights[STEP][TILE_QUADS];
    local uint4 windows[TILE_ROWS];

    LOAD_LARGE_STRUCT(qx_cl_conv, conv);
    uint id = get_local_id(0), across = id % ACROSS, down = id / ACROSS, tile = group_number();
    uint first_col = split(&tile, conv.col_tiles) * TILE_QUADS * 4;
    uint first_row = split(&tile, conv.row_tiles) * TILE_ROWS;
    matrix m = matrix_at(&conv, tile);
    packed += packed_offset / 4 + m.weights;
    image += image_offset + (long)m.group * conv.depth;

    /* Rows beyond the last repeat it, and are not stored. */
    for (uint i = id; i < TILE_ROWS; i += ITEMS) {
        pixel p = pixel_at(&conv, m, min(first_row + i, conv.rows - 1));
        windows[i] = (uint4)(as_uint2(p.image * conv.images.in_batch), p.y, p.x);
    }

    uint4 accumulators[QX_CL_ITEM_ROWS][ITEM_QUADS] = {{0}};
    uint input_totals[QX_CL_ITEM_ROWS] = {0};
    for (uint first = 0; first < conv.words; first += STEP) {
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = id; i < TILE_ROWS * STEP; i += ITEMS) {
            uint4 window = windows[i / STEP];
            ((local uint *)inputs[i % STEP])[i / STEP] =
                gather(&conv, image + as_long(window.lo), window.z, window.w, first + i % STEP);
        }
        for (uint i = id; i < TILE_QUADS * STEP; i += ITEMS) {
            uint k = first + i / TILE_QUADS, col = first_col + i % TILE_QUADS * 4;
            weights[i / TILE_QUADS][i % TILE_QUADS] =
                k < conv.words && col < conv.pitch ? load_weights(&conv, packed, k, col) : 0;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        for (uint k = 0; k < min(conv.words - first, (uint)STEP); k++) {
            uint4 quad = inputs[k][down];
            uint rows[QX_CL_ITEM_ROWS] = {quad.x, quad.y, quad.z, quad.w};
#pragma unroll
            for (uint i = 0; i < QX_CL_ITEM_ROWS; i++) {
#pragma unroll
                for (uint j = 0; j < ITEM_QUADS; j++)
                    accumulators[i][j] =
                        dot_quad(accumulators[i][j], rows[i], weights[k][j * ACROSS + across]);
                if (conv.weight_zero)
                    input_totals[i] = add_inputs(input_totals[i], rows[i]);
            }
        }
    }

#pragma unroll
    for (uint j = 0; j < ITEM_QUADS; j++) {
        uint col = first_col + (j * ACROSS + across) * 4, channel = m.group * conv.cols + col;
        if (col >= conv.cols)
            break;
        uint4 start = load_starts(&conv, packed, col);
        multiplier_quad scales =
            load_multipliers(conv.stage, per_channel, channel, conv.cols - col);
#pragma unroll
        for (uint i = 0; i < QX_CL_ITEM_ROWS; i++) {
            uint row = first_row + down * QX_CL_ITEM_ROWS + i;
            if (row < conv.rows)
                epilogue(&conv, out + out_offset, residual ? residual + residual_offset : 0,
                         pixel_at(&conv, m, row).out + (long)channel * SIZE_OF(conv.stage),
                         conv.cols - col, scales,
                         start + accumulators[i][j] - as_uint(conv.weight_zero) * input_totals[i]);
        }
    }
    check_loops(guard);
}
