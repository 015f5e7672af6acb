/* The hybrid kernel of AMX, on plain rows. Tiles 0 to 3 hold the sums of 32 rows by the pair, 4 and
 * 5 those rows' values, and 6 and 7 the weights. A panel's last tile may run on into whatever
 * follows it, which meets zeros in the rows.
 *
 * Blocks are left to AVX-512: a tile would have to be stored and scaled after each one. */
#include "cpu/kernels/x86/avx512.h"
#include "cpu/kernels/x86/quads.h"

enum { TILE_ROWS = 16, TILE_DEPTH = 64, LEAST_ROWS = 8 };

static void configure_tiles(void)
{
    static const tile_config config = {.palette = 1,
                                       .row_bytes = {64, 64, 64, 64, 64, 64, 64, 64},
                                       .rows = {16, 16, 16, 16, 16, 16, 16, 16}};
    TILES_CONFIGURE(&config);
}

static void release_tiles(void)
{
    TILES_RELEASE();
}

QX_TEMPLATE void multiply_square(bool tall, const qx_hybrid_block *block, size_t top)
{
    size_t stride = block->in_stride, out_stride = block->accumulator_stride;
    const uint8_t *in = block->in + top * stride;
    uint8_t *out = block->accumulators + top * out_stride;
    TILE_ZERO(0);
    TILE_ZERO(1);
    TILE_ZERO(2);
    TILE_ZERO(3);
    for (size_t k = 0, depth = block->layout->depth; k < depth; k += TILE_DEPTH) {
        TILE_LOAD(4, in + k, stride);
        TILE_LOAD(6, block->words[0] + k * QX_MATMUL_LANES, QUAD_BYTES);
        TILE_MULTIPLY_SIGNED(0, 4, 6);
        TILE_LOAD(7, block->words[1] + k * QX_MATMUL_LANES, QUAD_BYTES);
        TILE_MULTIPLY_SIGNED(1, 4, 7);
        if (tall) {
            TILE_LOAD(5, in + TILE_ROWS * stride + k, stride);
            TILE_MULTIPLY_SIGNED(2, 5, 6);
            TILE_MULTIPLY_SIGNED(3, 5, 7);
        }
    }
    TILE_STORE(0, out, out_stride);
    TILE_STORE(1, out + QX_MATMUL_LINE_BYTES, out_stride);
    if (tall) {
        TILE_STORE(2, out + TILE_ROWS * out_stride, out_stride);
        TILE_STORE(3, out + TILE_ROWS * out_stride + QX_MATMUL_LINE_BYTES, out_stride);
    }
}

static void amx_hybrid(const qx_hybrid_block *block)
{
    qx_bytes next = block->next;
    for (size_t top = 0; top < block->rows; top += QX_HYBRID_ROW_MULTIPLE) {
        qx_prefetch_part(&next, qx_div_up(block->rows - top, QX_HYBRID_ROW_MULTIPLE));
        if (block->rows - top > TILE_ROWS)
            multiply_square(true, block, top);
        else
            multiply_square(false, block, top);
    }
    const uint8_t *terms = block->in + qx_row_terms_at(block->layout);
    for (size_t i = 0; i < block->rows; i++) {
        __m512i term = _mm512_set1_epi32(load_quad(terms + i * block->in_stride));
        uint8_t *out = block->accumulators + i * block->accumulator_stride;
        for (size_t p = 0; p < QX_PAIR; p++, out += QX_MATMUL_LINE_BYTES)
            _mm512_storeu_si512(out, _mm512_add_epi32(_mm512_loadu_si512(out), term));
    }
}

static bool takes_many_rows(const qx_matmul *matmul)
{
    return matmul->rows >= LEAST_ROWS && !matmul->weights.block_size;
}

const qx_hybrid_method qx_amx_hybrid = {
    .name = "amx_hybrid",
    .takes = takes_many_rows,
    .pads_rows = true,
    .row_bytes = qx_plain_row_bytes,
    .prepare_row = qx_prepare_plain_row,
    .multiply = amx_hybrid,
    .enter = configure_tiles,
    .leave = release_tiles,
};
