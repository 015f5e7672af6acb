/* The driver of products. It packs the weights, and chooses among three kernels. */
#include "opencl/portable/portable.h"
#include "opencl/portable/weights.cl.h"

enum {
    GROUP_ITEMS = 128,
    THIN_ROWS = 8,       /* at most; each row reads all the weights again */
    THIN_QUADS = 4,      /* of columns in a group, which fill 64 bytes of a packed row */
    COMMON_ARGUMENTS = 6 /* for CONV_PARAMETERS of conv.cl */
};

static bool is_depthwise(const qx_conv *conv)
{
    return conv->depth == 1 && conv->groups == conv->channels && conv->groups > 1;
}

static qx_cl_packing packing_of(qx_cl_plan *plan, const qx_conv *conv)
{
    size_t groups = is_depthwise(conv) ? 1 : conv->groups, cols = conv->channels / groups;
    size_t taps = qx_size_mul(conv->y.taps, conv->x.taps), tap_words = qx_div_up(conv->depth, 4);
    qx_cl_narrow(plan, conv->channels);
    return (qx_cl_packing){.batch = (int64_t)conv->weights.batch,
                           .channel = (int64_t)conv->weights.channel,
                           .element = (int64_t)conv->weights.element,
                           .matrices =
                               qx_cl_narrow(plan, groups * (conv->weights.batch ? conv->batch : 1)),
                           .groups = (uint32_t)groups,
                           .cols = (uint32_t)cols,
                           .pitch = qx_cl_narrow(plan, qx_round_up(cols, 4)),
                           .taps = qx_cl_narrow(plan, taps),
                           .depth = qx_cl_narrow(plan, conv->depth),
                           .tap_words = (uint32_t)tap_words,
                           .words = qx_cl_narrow(plan, qx_size_mul(taps, tap_words)),
                           .depthwise = is_depthwise(conv),
                           .flip = qx_cl_flip(conv->weight_type),
                           .in_zero = qx_cl_zero(conv->in_type, conv->in_zero),
                           .weight_zero = qx_cl_zero(conv->weight_type, conv->weight_zero)};
}

static size_t packed_words(const qx_cl_packing *p)
{
    return qx_size_mul(qx_size_mul(p->matrices, p->pitch), (size_t)p->words + 1);
}

static qx_cl_argument pack_on_host(qx_cl_plan *plan, qx_cl_packing p)
{
    const unsigned char *weights = plan->constants[QX_CL_WEIGHTS];
    const unsigned char *bias = plan->primitive->conv.has_bias ? plan->constants[QX_CL_BIAS] : NULL;
    uint32_t *packed = qx_cl_temporary(plan, packed_words(&p), sizeof *packed);
    for (uint32_t m = 0; packed && m < p.matrices; m++) {
        for (uint32_t col = 0; col < p.cols; col++) {
            for (uint32_t k = 0; k < p.words; k++)
                packed[qx_cl_packed_index(p, m, k, col)] = qx_cl_weight_word(p, weights, m, k, col);
            packed[qx_cl_packed_index(p, m, p.words, col)] =
                qx_cl_start_word(p, packed, bias, m, col);
        }
    }
    return qx_cl_with_offset(qx_cl_table(plan, packed, packed_words(&p) * sizeof *packed));
}

static qx_cl_argument pack_on_device(qx_cl_plan *plan, qx_cl_packing p)
{
    qx_cl_argument packed = qx_cl_scratch(plan, qx_size_mul(packed_words(&p), sizeof(uint32_t)));
    size_t columns = qx_size_mul(p.matrices, p.pitch);
    qx_cl_kernel kernel = {.file = "portable/weights.cl", .name = "pack_weights"};
    if (p.words)
        qx_cl_launch_items(
            plan, &kernel, qx_size_mul(columns, p.words),
            &(qx_cl_launch){.arguments = {packed, qx_cl_operand(QX_CL_WEIGHTS), QX_CL_VALUE(p)}});
    kernel.name = "pack_starts";
    qx_cl_launch_items(
        plan, &kernel, columns,
        &(qx_cl_launch){.arguments = {packed, qx_cl_operand(QX_CL_BIAS), QX_CL_VALUE(p)}});
    return packed;
}

static qx_cl_conv conv_of(qx_cl_plan *plan, const qx_conv *conv, const qx_cl_packing *p)
{
    size_t images = conv->weights.batch ? 1 : conv->batch; /* in a matrix */
    qx_type type = conv->stage.type;
    return (qx_cl_conv){.images = qx_cl_images_of(plan, conv->batch, &conv->y, &conv->x, &conv->in,
                                                  &conv->out, qx_type_size(type)),
                        .groups = qx_cl_divisor_of(plan, p->groups),
                        .height = qx_cl_divisor_of(plan, conv->y.out),
                        .width = qx_cl_divisor_of(plan, conv->x.out),
                        .x_taps = qx_cl_divisor_of(plan, conv->x.taps),
                        .tap_words = qx_cl_divisor_of(plan, p->tap_words),
                        .rows = qx_cl_narrow(plan, images * conv->y.out * conv->x.out),
                        .cols = p->cols,
                        .pitch = p->pitch,
                        .words = p->words,
                        .depth = p->depth,
                        .flip = qx_cl_flip(conv->in_type),
                        .weights_by_image = conv->weights.batch != 0,
                        .in_zero = p->in_zero,
                        .weight_zero = p->weight_zero,
                        .product_is_second = conv->residual.product_is_second,
                        .stage = qx_cl_stage_of(&conv->stage),
                        .residual = qx_cl_binary_of(&conv->residual.sum, type, type)};
}

/* The kind of product that models have: a short stage, to 8 bits. */
static bool is_common(const qx_conv *conv)
{
    return qx_type_in(conv->stage.type, QX_8_BIT) &&
           qx_cl_stage_scaling(&conv->stage, conv->channels) == QX_CL_SCALE_SHORT &&
           (!conv->residual.present || qx_cl_sum_scaling(&conv->residual.sum) >= QX_CL_SCALE_SHORT);
}

static qx_cl_kernel conv_kernel(const qx_cl_plan *plan, const char *file, const char *name)
{
    qx_cl_kernel kernel = qx_cl_portable_kernel(plan, file, name);
    if (plan->facts->dot != QX_CL_DOT_NONE)
        qx_cl_define(&kernel, plan->facts->dot == QX_CL_DOT_KHR ? "DOT_KHR" : "DOT_ARM", 1);
    if (is_common(&plan->primitive->conv)) {
        qx_cl_define(&kernel, "SCALING", QX_CL_SCALE_SHORT);
        qx_cl_define(&kernel, "OUT_SIZE", 1);
    }
    return kernel;
}

/* Each launch_*() completes *c, which the launch's arguments point to, and adds the launch. */
static void launch_depthwise(qx_cl_plan *plan, qx_cl_conv *c, qx_cl_launch *launch)
{
    const qx_conv *conv = &plan->primitive->conv;
    qx_cl_kernel kernel = conv_kernel(plan, "portable/conv_depthwise.cl", "conv_depthwise");
    if (is_common(conv) && qx_cl_images_aligned(plan, &c->images, c->cols, 4) &&
        (!conv->residual.present || plan->alignments[QX_OPERAND_RESIDUAL] >= 4))
        qx_cl_define(&kernel, "ALIGNED", 1);
    c->col_tiles = qx_cl_divisor_of(plan, c->pitch / 4);
    c->row_tiles = qx_cl_divisor_of(plan, qx_div_up(conv->x.out, QX_CL_DEPTHWISE_PIXELS));
    c->items =
        qx_cl_narrow(plan, conv->batch * conv->y.out * c->row_tiles.value * c->col_tiles.value);
    qx_cl_launch_items(plan, &kernel, c->items, launch);
}

/* A group of `items` for each tile of each matrix. */
static void set_tiles(qx_cl_plan *plan, qx_cl_conv *c, size_t matrices, size_t rows, size_t cols,
                      size_t items, qx_cl_launch *launch)
{
    c->row_tiles = qx_cl_divisor_of(plan, qx_div_up(c->rows, rows));
    c->col_tiles = qx_cl_divisor_of(plan, qx_div_up(c->cols, cols));
    size_t tiles = qx_size_mul(qx_size_mul(matrices, c->row_tiles.value), c->col_tiles.value);
    launch->global[0] = qx_cl_narrow(plan, qx_size_mul(tiles, items));
    launch->local[0] = items;
}

static void launch_thin(qx_cl_plan *plan, qx_cl_conv *c, size_t matrices, qx_cl_launch *launch)
{
    qx_cl_kernel kernel = conv_kernel(plan, "portable/conv_thin.cl", "conv_thin");
    size_t part_bytes = 4 * sizeof(uint32_t);
    size_t items = qx_cl_group_size(plan, &kernel, GROUP_ITEMS, part_bytes);
    size_t across = qx_min(THIN_QUADS, items);
    set_tiles(plan, c, matrices, 1, 4 * across, items, launch);
    launch->arguments[COMMON_ARGUMENTS] = qx_cl_local(items * part_bytes);
    launch->arguments[COMMON_ARGUMENTS + 1] = qx_cl_int((int64_t)across);
    qx_cl_add_launch(plan, &kernel, launch);
}

/* The local memory of conv_tiled. */
static size_t tile_bytes(size_t across, size_t down)
{
    size_t rows = down * QX_CL_ITEM_ROWS, cols = across * QX_CL_ITEM_COLS;
    return (QX_CL_STEP_WORDS * (rows + 4 + cols) + 4 * rows) * sizeof(uint32_t);
}

static qx_cl_kernel tiled_kernel(const qx_cl_plan *plan, size_t across, size_t down)
{
    qx_cl_kernel kernel = conv_kernel(plan, "portable/conv_tiled.cl", "conv_tiled");
    qx_cl_option(&kernel, "-DACROSS=%zu -DDOWN=%zu", across, down);
    return kernel;
}

/* Whether the device runs conv_tiled with a group of this shape. */
static bool group_fits(qx_cl_plan *plan, size_t across, size_t down)
{
    const qx_cl_facts *facts = plan->facts;
    qx_cl_kernel kernel = tiled_kernel(plan, across, down);
    return across * down <= qx_min(facts->group_items, facts->group_dims[0]) &&
           tile_bytes(across, down) <= facts->local_bytes / 2 &&
           across * down <= qx_cl_group_limit(plan, &kernel);
}

static void launch_tiled(qx_cl_plan *plan, qx_cl_conv *c, size_t matrices, qx_cl_launch *launch)
{
    /* 64 columns by 64 rows, or 32 by 128 if a quarter of the wider tiles would be empty. */
    size_t across = qx_round_up(c->cols, 32) * 4 <= qx_round_up(c->cols, 64) * 3 ? 4 : 8;
    size_t down = GROUP_ITEMS / across;
    while (across * down > 1 && !group_fits(plan, across, down)) {
        if (down > across)
            down /= 2;
        else
            across /= 2;
    }
    set_tiles(plan, c, matrices, down * QX_CL_ITEM_ROWS, across * QX_CL_ITEM_COLS, across * down,
              launch);
    qx_cl_kernel kernel = tiled_kernel(plan, across, down);
    qx_cl_add_launch(plan, &kernel, launch);
}

void qx_cl_portable_conv(qx_cl_plan *plan)
{
    const qx_conv *conv = &plan->primitive->conv;
    qx_cl_packing packing = packing_of(plan, conv);
    qx_cl_conv c = conv_of(plan, conv, &packing);
    bool fixed = plan->constants[QX_CL_WEIGHTS] && (!conv->has_bias || plan->constants[QX_CL_BIAS]);
    qx_cl_argument packed = fixed ? pack_on_host(plan, packing) : pack_on_device(plan, packing);
    qx_cl_launch launch = {.arguments = {qx_cl_operand(QX_CL_OUT), qx_cl_operand(QX_CL_IMAGE),
                                         qx_cl_operand(QX_OPERAND_RESIDUAL),
                                         qx_cl_multipliers(plan, &conv->stage, conv->channels),
                                         QX_CL_VALUE(c), packed}};

    if (packing.depthwise)
        launch_depthwise(plan, &c, &launch);
    else if (c.rows <= THIN_ROWS)
        launch_thin(plan, &c, packing.matrices, &launch);
    else
        launch_tiled(plan, &c, packing.matrices, &launch);
}
