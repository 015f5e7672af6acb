/* GEMM on the panels of octets.h by way of int16: it widens the rows, and then each panel in turn,
 * for the kernel of avx2_gemm_s16.c. It takes the blocks that have too many outliers, and large
 * weights that suit no other method. */
#include "cpu/kernels/x86/octets.h"

/* Byte offsets in the scratch, after the strip. */
typedef struct {
    size_t starts, panel, band, end;
} scratch_layout;

static scratch_layout lay_out(size_t rows, size_t depth)
{
    scratch_layout at = {.starts = rows * QX_PANEL_COLS * sizeof(int32_t)};
    at.panel = at.starts + qx_round_up(rows * sizeof(uint32_t), QX_ALIGNMENT);
    at.band = at.panel + 2 * quad_panel_bytes(1, depth);
    at.end = at.band + qx_round_up(rows * depth * sizeof(int16_t) + QX_BAND_SLACK, QX_ALIGNMENT);
    return at;
}

size_t qx_widened_scratch_bytes(size_t rows, size_t depth)
{
    return lay_out(rows, depth).end;
}

/* Evenly spaced rows of one tap, with no gaps between them, are widened in one piece. */
static void widen_rows(const qx_block *block, int32_t zero, uint32_t *starts, uint8_t *band)
{
    const qx_band_view *in = &block->in;
    size_t step = in->tap_count * in->depth;
    if (in->tap_count == 1 && in->row_step && in->row_step <= in->depth) {
        step = in->row_step;
        qx_avx2_load_s16(1, (block->rows - 1) * step + in->depth, in->band, 0, block->in_type, zero,
                         band);
    } else {
        for (size_t i = 0; i < block->rows; i++)
            for (size_t t = 0; t < in->tap_count; t++)
                qx_avx2_load_s16(1, in->depth, in->band + in->rows[i] + in->taps[t], 0,
                                 block->in_type, zero,
                                 band + (i * step + t * in->depth) * sizeof(int16_t));
    }
    for (size_t i = 0; i < block->rows; i++)
        starts[i] = (uint32_t)(i * step * sizeof(int16_t));
}

void qx_avx2_compute_widened(const qx_block *block)
{
    QX_ASSERT(qx_is_block(block));
    static const uint32_t one_tap = 0;
    size_t depth = block->in.tap_count * block->in.depth;
    scratch_layout at = lay_out(block->rows, depth);
    uint8_t *scratch = block->scratch;
    uint32_t *starts = (uint32_t *)(scratch + at.starts);
    int32_t centre = centre_of(block->in_type, block->in_zero);
    widen_rows(block, centre - unsigned_shift(block->in_type), starts, scratch + at.band);

    uint8_t flip = centre ? 0 : 0x80; /* a panel for centred inputs is uint8 already */
    qx_band_view view = {.band = scratch + at.band,
                         .rows = starts,
                         .taps = &one_tap,
                         .tap_count = 1,
                         .depth = depth};
    const qx_panel_stage *stage = block->stages;
    for (size_t j = 0; j < block->cols; j += QX_PANEL_COLS, stage++) {
        const uint8_t *panel = qx_read_panels(&block->panels, j / QX_PANEL_COLS, 1);
        size_t cols = qx_min(QX_PANEL_COLS, block->cols - j);
        qx_avx2_widen_panel(cols, depth, panel, flip, block->weight_zero + 128, scratch + at.panel);
        qx_avx2_accumulate_s16_fetching(block->rows, cols, &view, scratch + at.panel,
                                        qx_panel_address(&block->panels, j / QX_PANEL_COLS + 1),
                                        block->panels.stored_bytes, block->scratch);
        qx_avx2_requantize(block->rows, cols, block->scratch, stage,
                           block->out + j * qx_type_size(stage->type), block->out_stride);
    }
}

/* Any depth is taken, so a block may have to be one row. It has as many as the second-level cache
 * allows, since each block widens every panel again. */
const qx_conv_method qx_avx2_gemm_widening = {
    .name = "avx2_gemm_widening",
    .takes = qx_takes_any,
    .format = &qx_avx2_octet_panels,
    .stages = &qx_avx2_fitted_stages,
    .band = &qx_avx2_u8_band,
    .plan = qx_plan_blocks,
    .run = qx_run_blocks,
    .block = {.compute = qx_avx2_compute_widened,
              .scratch_bytes = qx_widened_scratch_bytes,
              .reads_image = true},
    .sizes = {QX_OCTET_BLOCK_SIZES, .least_rows = 1, .uncached_input_bytes = (size_t)256 * 1024},
};
