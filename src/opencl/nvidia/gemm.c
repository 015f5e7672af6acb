/* Convolutions of one group, dense layers and GEMM on the tensor cores. */
#include "opencl/nvidia/nvidia.h"
#include "opencl/portable/portable.h"

enum {
    WARP_ITEMS = 32,
    MOST_GROUPS = 65535 /* along any axis but the first */
};

/* A GEMM as the kernels see it. */
typedef struct {
    qx_conv conv;
    qx_nv_tap_strides taps; /* of the original's weights */
    size_t copy;            /* COPY of gemm.cl */
    size_t count, rows;     /* GEMMs with weights of their own, and the rows of each */
    size_t depth;           /* of a row, with all its taps */
    bool spread;            /* whether `conv` describes a copy of the image, made by spread.cl */
} gemm;

static size_t extent(const qx_axis *axis)
{
    return (axis->out - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
}

static bool is_padded(const qx_axis *axis)
{
    return axis->pad || extent(axis) > axis->in;
}

static bool is_pointwise(const qx_conv *conv)
{
    return !is_padded(&conv->y) && !is_padded(&conv->x) && conv->y.stride == 1 &&
           conv->x.stride == 1 && conv->y.taps * conv->x.taps == 1;
}

/* Describes a copy of the image with aligned pixels and no padding. The taps of a row then follow
 * one another, and are taken as one: 3 x 3 pixels of three channels are 3 runs of 16 bytes. */
static void use_spread_image(gemm *p)
{
    qx_conv *conv = &p->conv;
    size_t pixel = conv->depth <= 8 ? qx_round_up(conv->depth, 4) : qx_round_up(conv->depth, 16);
    size_t width = extent(&conv->x);
    p->spread = true;
    p->copy = qx_nv_access(pixel, 16, &(qx_image_strides){0}, 1);
    p->taps = (qx_nv_tap_strides){.row = conv->x.taps * pixel, .pixel = pixel};
    conv->depth = pixel;
    if (conv->x.dilation == 1) {
        p->copy = qx_nv_access(pixel * conv->x.stride, 16, &(qx_image_strides){0}, 1);
        conv->depth = p->taps.row = qx_round_up(p->taps.row, p->copy);
        width += conv->depth / pixel - conv->x.taps;
        conv->x.taps = 1;
    }
    conv->y.in = extent(&conv->y);
    conv->x.in = width;
    conv->y.pad = conv->x.pad = 0;
    conv->in.pixel = pixel;
    conv->in.row = qx_round_up(qx_size_mul(width, pixel), 16);
    conv->in.batch = qx_size_mul(conv->y.in, conv->in.row);
}

/* Adds the launch that makes that copy, and gives its place. */
static qx_cl_argument spread_image(qx_cl_plan *plan, const qx_conv *from, const qx_conv *to)
{
    size_t bytes = to->batch * to->in.batch;
    qx_cl_argument copy = qx_cl_scratch(plan, bytes);
    qx_cl_kernel kernel = {.file = "nvidia/spread.cl", .name = "spread"};
    qx_cl_option(&kernel, "-DDEPTH=%zu -DSPAN=%zu -DHEIGHT=%zu -DROW_UNITS=%zu", from->depth,
                 to->in.pixel, to->y.in, to->in.row / 16);
    qx_cl_option(&kernel, "-DIN_H=%zu -DIN_W=%zu -DPAD_Y=%zu -DPAD_X=%zu", from->y.in, from->x.in,
                 from->y.pad, from->x.pad);
    qx_cl_option(&kernel, "-DIN_BATCH=%zu -DIN_ROW=%zu -DIN_PIXEL=%zu", from->in.batch,
                 from->in.row, from->in.pixel);
    qx_cl_add_launch(
        plan, &kernel,
        &(qx_cl_launch){.global = {bytes / 16},
                        .local = {256},
                        .arguments = {copy, qx_cl_operand(QX_OPERAND_INPUT), qx_cl_int(bytes / 16),
                                      qx_cl_int(qx_nv_fill(from))}});
    return copy;
}

/* If a GEMM's rows are evenly spaced at these strides, makes that spacing the pixel's stride. */
static bool flatten(const gemm *p, qx_image_strides *strides)
{
    const qx_conv *conv = &p->conv;
    size_t width = conv->x.out, pixels = conv->y.out * width;
    size_t step = width > 1 ? strides->pixel : pixels > 1 ? strides->row : strides->batch;
    if ((pixels > width && strides->row != width * step) ||
        (p->rows > pixels && strides->batch != pixels * step))
        return false;
    *strides = (qx_image_strides){.batch = p->count > 1 ? strides->batch : 0, .pixel = step};
    return true;
}

/* Defines the geometry. Layers that differ only in their number of rows share a program. */
static void define_rows(qx_cl_kernel *kernel, const gemm *p)
{
    qx_conv conv = p->conv;
    bool padded = is_padded(&conv.y) || is_padded(&conv.x);
    bool in_flat = is_pointwise(&conv) && flatten(p, &conv.in);
    bool out_flat = flatten(p, &conv.out);
    if (in_flat && out_flat)
        conv.y = conv.x = (qx_axis){.in = 1, .out = 1, .taps = 1, .stride = 1, .dilation = 1};
    qx_nv_define_geometry(kernel, &conv);
    qx_cl_option(kernel, "-DIN_FLAT=%d -DOUT_FLAT=%d -DPADDED=%d", in_flat, out_flat, padded);
    qx_cl_option(kernel, "-DDEPTH=%zu -DCOPY=%zu -DDILATION_Y=%zu -DDILATION_X=%zu", conv.depth,
                 p->copy, conv.y.dilation, conv.x.dilation);
}

static void define_tile(qx_cl_kernel *kernel, qx_nv_tile tile)
{
    qx_cl_define(kernel, "WARPGROUPS", tile.warpgroups);
    qx_cl_option(kernel, "-DWARPS_DOWN=%zu -DWARPS_ACROSS=%zu -DWARP_ROWS=%zu -DWARP_COLUMNS=%zu",
                 tile.warps_down, tile.warps_across, tile.warp_rows, tile.warp_columns);
    qx_cl_option(kernel, "-DSLICE=%zu -DSTAGES=%zu -cl-nv-maxrregcount=%zu", tile.slice,
                 tile.stages, tile.registers);
}

static bool can_pack_on_device(const qx_conv *conv, const gemm *p)
{
    bool taps_follow = (conv->x.taps == 1 || p->taps.pixel == conv->depth) &&
                       (conv->y.taps == 1 || p->taps.row == conv->x.taps * conv->depth);
    size_t last = (p->count - 1) * conv->weights.batch +
                  (conv->channels - 1) * conv->weights.channel +
                  (conv->y.taps * conv->x.taps * conv->depth - 1) * conv->weights.element;
    return taps_follow && last <= QX_NV_MAX_SIZE && p->count <= MOST_GROUPS;
}

static size_t output_access(const qx_cl_plan *plan, const qx_conv *conv, size_t run)
{
    size_t size = qx_type_size(conv->stage.type), alignment = plan->alignments[QX_OPERAND_OUTPUT];
    if (conv->residual.present)
        alignment |= plan->alignments[QX_OPERAND_RESIDUAL];
    return qx_nv_access((conv->channels | run) * size, alignment, &conv->out, size);
}

/* False if the kernels cannot index it. */
static bool describe(const qx_cl_plan *plan, const qx_conv *conv, gemm *p)
{
    *p = (gemm){.conv = *conv,
                .taps = {.row = conv->x.taps * conv->depth, .pixel = conv->depth},
                .copy = qx_nv_access(conv->depth, plan->alignments[QX_OPERAND_INPUT], &conv->in, 1),
                .count = conv->weights.batch ? conv->batch : 1};
    p->rows = conv->batch / p->count * conv->y.out * conv->x.out;
    if (p->copy < 4)
        use_spread_image(p);
    p->depth = qx_size_mul(p->taps.row, conv->y.taps);
    return p->depth <= QX_NV_MAX_SIZE && qx_nv_indexable(&p->conv);
}

/* Adds the launches that make the kernel's operands, and then its own, of `groups` work-groups.
 * `packed_as` is the convolution as its weights are to be packed. Declines if they cannot be. */
static void add_launches(qx_cl_plan *plan, const qx_conv *conv, const qx_conv *packed_as,
                         const gemm *p, qx_nv_panel panel, qx_cl_kernel *kernel, size_t groups,
                         size_t items, qx_cl_argument layer)
{
    size_t columns = qx_round_up(conv->channels, (size_t)panel.warps * panel.columns);
    size_t column_bytes = (size_t)panel.steps * QX_NV_STEP_BYTES + sizeof(int32_t);
    bool fixed = qx_nv_weights_are_fixed(plan, conv);
    if (qx_size_mul(qx_size_mul(p->count, columns), column_bytes) > QX_NV_MAX_SIZE ||
        !(fixed || can_pack_on_device(conv, p)))
        return;
    qx_cl_define(kernel, "FIXED_WEIGHTS", fixed);
    qx_cl_argument image =
        p->spread ? spread_image(plan, conv, &p->conv) : qx_cl_operand(QX_OPERAND_INPUT);
    qx_nv_weights weights = qx_nv_pack_gemm(plan, packed_as, panel, p->taps, columns);
    qx_cl_launch launch = {.global = {groups * items, p->count},
                           .local = {items},
                           .arguments = {qx_cl_operand(QX_OPERAND_OUTPUT), image,
                                         qx_cl_operand(QX_OPERAND_RESIDUAL), layer, weights.table,
                                         weights.packed}};
    qx_cl_add_launch(plan, kernel, &launch);
}

void qx_nv_gemm(qx_cl_plan *plan, const qx_conv *conv, bool wgmma)
{
    gemm p;
    if (!describe(plan, conv, &p))
        return;
    qx_nv_shape shape = {.count = p.count,
                         .rows = p.rows,
                         .depth = p.depth,
                         .channels = conv->channels,
                         .has_residual = conv->residual.present};
    qx_nv_tiles tiles = (wgmma ? qx_nv_wgmma_tiles : qx_nv_mma_tiles)(plan->facts, &shape);
    size_t candidates = plan->exploring ? tiles.count : tiles.preferred;
    if (!candidates)
        return;
    qx_nv_tile tile = tiles.at[qx_cl_candidate(plan, candidates)];
    size_t down = qx_div_up(p.rows, qx_nv_tile_rows(tile));
    size_t across = qx_div_up(conv->channels, qx_nv_tile_columns(tile));
    size_t band = qx_nv_choose_band(down, across), slices = qx_div_up(p.depth, tile.slice);
    qx_nv_panel panel = {.steps = slices * (tile.slice / QX_NV_STEP_BYTES),
                         .warps = tile.warps_across,
                         .columns = tile.warp_columns,
                         .run = qx_min(tile.warp_columns / 4, 16 / qx_type_size(conv->stage.type))};

    qx_cl_kernel kernel = {.file = "nvidia/gemm.cl", .name = "gemm", .sm_90a = tile.warpgroups};
    qx_nv_layer layer = qx_nv_define_layer(&kernel, conv, p.rows);
    define_rows(&kernel, &p);
    define_tile(&kernel, tile);
    qx_cl_option(&kernel, "-DSLICES=%zu -DBAND=%zu -DRUN=%u -DACCESS=%zu", slices, band, panel.run,
                 output_access(plan, conv, panel.run));
    add_launches(plan, conv, conv, &p, panel, &kernel, qx_round_up(down, band) * across,
                 WARP_ITEMS * tile.warps_down * tile.warps_across, QX_CL_VALUE(layer));
}

void qx_nv_gemm_small(qx_cl_plan *plan, const qx_conv *conv)
{
    enum { UNSHARED_STEPS = 5 }; /* so few take less time than meeting at a barrier */
    gemm p;
    if (!describe(plan, conv, &p))
        return;
    size_t steps = qx_div_up(p.depth, QX_NV_STEP_BYTES);
    size_t across = qx_div_up(conv->channels, QX_NV_SMALL_TILE);
    size_t tiles = qx_div_up(p.rows, QX_NV_SMALL_TILE) * across;
    size_t all_steps = qx_size_mul(qx_size_mul(p.count, tiles), steps);
    bool is_small = steps <= QX_NV_SMALL_STEPS &&
                    all_steps <= plan->facts->compute_units * QX_NV_SMALL_STEPS_PER_UNIT;
    if (!is_small && !plan->exploring)
        return;

    qx_cl_kernel kernel = {.file = "nvidia/gemm_small.cl", .name = "gemm_small"};
    qx_nv_small_layer layer = qx_nv_define_small_layer(&kernel, conv, p.rows);
    qx_nv_set_geometry(plan, &layer, &p.conv);
    qx_cl_option(&kernel, "-DIN_SIGNED=1 -DOUT_SIGNED=1"); /* the flips make both so */
    layer.tap_words = qx_cl_divisor_of(plan, p.conv.depth / 4);
    layer.x_taps = qx_cl_divisor_of(plan, p.conv.x.taps);
    layer.column_tiles = qx_cl_divisor_of(plan, across);
    layer.steps = (uint32_t)steps;
    layer.shares_depth = steps > UNSHARED_STEPS;
    layer.flip = qx_cl_flip(conv->in_type);
    layer.residual_flip = qx_cl_flip(conv->stage.type);
    qx_image_strides in = p.conv.in, out = p.conv.out;
    layer.flat = is_pointwise(&p.conv) && flatten(&p, &in) && flatten(&p, &out);
    layer.in_pitch = (uint32_t)in.pixel;
    layer.out_pitch = (uint32_t)(out.pixel * qx_type_size(conv->stage.type));

    qx_conv flipped = *conv;
    flipped.in_zero = qx_cl_zero(conv->in_type, conv->in_zero);
    qx_nv_panel panel = {.steps = layer.steps, .warps = 1, .columns = QX_NV_SMALL_TILE, .run = 4};
    add_launches(plan, conv, &flipped, &p, panel, &kernel,
                 layer.shares_depth ? tiles : qx_div_up(tiles, QX_NV_SMALL_WARPS),
                 (size_t)WARP_ITEMS * QX_NV_SMALL_WARPS, QX_CL_VALUE(layer));
}
