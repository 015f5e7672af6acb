/* Convolutions and GEMMs of float32 images and weights. */
#include "ops/linear/float.h"

#include "ops/constant.h"
#include "ops/quantization.h"
#include "ops/routine.h"
#include "primitives/routines/depthwise_float.h"

qx_float_stage qx_float_stage_of(const qx_linear *linear)
{
    float most = linear->keeps_infinities ? INFINITY : QX_LARGEST_FLOAT;
    return (qx_float_stage){.channels = (uint32_t)linear->conv.channels,
                            .addend_stride = (uint32_t)linear->bias_stride,
                            .low = fmaxf(qx_activation_low(linear->activation), -most),
                            .high = fminf(qx_activation_high(linear->activation), most)};
}

/* Each pixel has an entry in a table, which must stay under 2 GiB. */
static qx_status expect_few_pixels(size_t pixels, qx_message *why)
{
    if (pixels > INT32_MAX / sizeof(qx_clipped_window))
        return QX_FAIL(why, QX_UNSUPPORTED, "the output has too many pixels");
    return QX_OK;
}

/* Makes a table of the offset in bytes of each point of a grid, whose steps are in elements. Gives
 * the `spare` words that follow those, or NULL if the table is not kept. */
static uint32_t *tabulate(qx_program *program, const size_t counts[4], const size_t steps[4],
                          size_t spare, qx_operand *table)
{
    size_t points = counts[0] * counts[1] * counts[2] * counts[3];
    uint32_t *offsets = qx_new_table(program, points + spare, sizeof *offsets, table);
    for (size_t i = 0; offsets && i < points; i++) {
        size_t offset = 0;
        for (size_t axis = 4, rest = i; axis-- > 0; rest /= counts[axis])
            offset += rest % counts[axis] * steps[axis];
        offsets[i] = (uint32_t)(offset * sizeof(float));
    }
    return offsets ? offsets + points : NULL;
}

/* Lays the weights out in `panels` for each group, as gemm_float.h describes. */
static qx_status pack(const qx_node *node, qx_linear *linear, size_t panels, size_t depth)
{
    const qx_conv *conv = &linear->conv;
    size_t each = conv->channels / conv->groups, full = each / QX_FLOAT_PANEL;
    qx_shape shape = {5, {qx_weight_sets(conv), conv->groups, panels, depth, QX_FLOAT_PANEL}};
    QX_TRY(qx_check_size(QX_FLOAT32, &shape, node->why));
    ptrdiff_t channel = (ptrdiff_t)conv->weights.channel;
    qx_view from = {.place = linear->weights,
                    .type = QX_FLOAT32,
                    .shape = shape,
                    .strides = {(ptrdiff_t)conv->weights.batch, (ptrdiff_t)each * channel,
                                QX_FLOAT_PANEL * channel, (ptrdiff_t)conv->weights.element,
                                channel}};
    qx_view to = qx_temporary_view(node->program, QX_FLOAT32, &shape);
    linear->weights = to.place;
    if (full < panels) {
        qx_view last = qx_view_slice(to, 2, full, 1, 1), rest = qx_view_slice(from, 2, full, 1, 1);
        qx_emit_fill(node->program, &last, 0);
        last.shape.dims[4] = rest.shape.dims[4] = each % QX_FLOAT_PANEL;
        qx_emit_copy(node->program, &last, &rest);
    }
    to.shape.dims[2] = from.shape.dims[2] = full;
    qx_emit_copy(node->program, &to, &from);
    return QX_OK;
}

/* The taps of output `o` that are inside the image: how many, the first, and where that one is. */
static size_t clip_taps(const qx_axis *axis, size_t o, size_t *first, size_t *position)
{
    size_t start = o * axis->stride, end = axis->pad + axis->in;
    size_t upto = start < end ? qx_min(axis->taps, qx_div_up(end - start, axis->dilation)) : 0;
    *first = start < axis->pad ? qx_div_up(axis->pad - start, axis->dilation) : 0;
    *position = start + *first * axis->dilation - axis->pad;
    return *first < upto ? upto - *first : 0;
}

static qx_status emit_depthwise(const qx_node *node, const qx_linear *linear)
{
    const qx_conv *conv = &linear->conv;
    size_t pixel = conv->channels * sizeof(float), row = conv->x.in * pixel;
    size_t pixels = qx_output_pixels(linear);
    QX_TRY(expect_few_pixels(pixels, node->why));
    qx_operand table;
    qx_clipped_window *windows = qx_new_table(node->program, pixels, sizeof *windows, &table);
    for (size_t i = 0; windows && i < pixels; i++) {
        size_t line = i / conv->x.out, ty, tx, y, x;
        windows[i].rows = (uint32_t)clip_taps(&conv->y, line % conv->y.out, &ty, &y);
        windows[i].pixels = (uint32_t)clip_taps(&conv->x, i % conv->x.out, &tx, &x);
        windows[i].image_at = (uint32_t)((line / conv->y.out * conv->y.in + y) * row + x * pixel);
        windows[i].weights_at = (uint32_t)((ty * conv->x.taps + tx) * pixel);
    }
    qx_depthwise_float_args args = {.row_step = (uint32_t)(conv->y.dilation * row),
                                    .pixel_step = (uint32_t)(conv->x.dilation * pixel),
                                    .weights_row_step = (uint32_t)(conv->x.taps * pixel),
                                    .stage = qx_float_stage_of(linear)};
    qx_routine routine = {QX_ROUTINE(depthwise_float, &args), .rows = pixels,
                          .cols = conv->channels, .cycles = conv->y.taps * conv->x.taps / 4 + 1};
    return qx_emit_routine(
        node, routine, QX_OPERANDS(linear->out, linear->in, linear->weights, linear->bias, table));
}

qx_status qx_prepare_float_gemm(const qx_node *node, qx_linear linear, qx_float_gemm *gemm)
{
    const qx_conv *conv = &linear.conv;
    const qx_axis *z = &linear.z, *y = &conv->y, *x = &conv->x;
    size_t pixels = qx_output_pixels(&linear), taps = z->taps * y->taps * x->taps;
    QX_TRY(expect_few_pixels(pixels, node->why));

    /* Neighbouring taps of a kernel row make one deep tap. */
    size_t pixel = conv->groups * conv->depth, row = x->in * pixel, plane = y->in * row;
    size_t joined = conv->groups == 1 && x->dilation == 1 ? x->taps : 1;
    size_t sets = qx_weight_sets(conv), each = conv->channels / conv->groups;
    size_t tiles = qx_div_up(pixels / sets, QX_TILE_PIXELS);
    size_t panels = qx_div_up(each, QX_FLOAT_PANEL);
    bool scaled = linear.weight_tensor->type != QX_FLOAT32;

    tabulate(node->program, (size_t[]){conv->batch, z->out, y->out, x->out},
             (size_t[]){z->in * plane, z->stride * plane, y->stride * row, x->stride * pixel}, 0,
             &gemm->windows);
    uint32_t *scales =
        tabulate(node->program, (size_t[]){1, z->taps, y->taps, x->taps / joined},
                 (size_t[]){0, z->dilation * plane, y->dilation * row, x->dilation * pixel},
                 scaled ? panels * QX_FLOAT_PANEL : 0, &gemm->taps);
    for (size_t j = 0; scaled && scales && j < panels * QX_FLOAT_PANEL; j++)
        scales[j] = qx_bits_of(qx_weight_scale(&linear, j));

    gemm->args = (qx_gemm_float_args){.taps = (uint32_t)(taps / joined),
                                      .depth = (uint32_t)(conv->depth * joined),
                                      .pixels = (uint32_t)(pixels / sets),
                                      .tiles = (uint32_t)tiles,
                                      .panels = (uint32_t)(panels * conv->groups),
                                      .group_panels = (uint32_t)panels,
                                      .group_channels = (uint32_t)each,
                                      .stage = qx_float_stage_of(&linear)};
    gemm->rows = sets * tiles;
    gemm->cycles = QX_TILE_PIXELS * (taps * conv->depth + 8);
    QX_TRY(pack(node, &linear, panels, taps * conv->depth));
    gemm->weights = linear.weights;
    return QX_OK;
}

qx_status qx_emit_float_gemm(const qx_node *node, const qx_linear *linear,
                             const qx_float_gemm *gemm, qx_routine routine)
{
    routine.rows = gemm->rows;
    routine.cols = gemm->args.panels;
    routine.cycles = gemm->cycles;
    return qx_emit_routine(node, routine,
                           QX_OPERANDS(linear->out, linear->in, gemm->weights, linear->bias,
                                       gemm->windows, gemm->taps));
}

qx_status qx_emit_float_linear(const qx_node *node, qx_linear linear)
{
    const qx_conv *conv = &linear.conv;
    if (conv->groups > 1 && conv->groups == conv->channels && conv->depth == 1 &&
        conv->weights.channel == 1)
        return emit_depthwise(node, &linear);

    qx_float_gemm gemm;
    QX_TRY(qx_write_out_padding(node, &linear));
    QX_TRY(qx_prepare_float_gemm(node, linear, &gemm));
    return qx_emit_float_gemm(node, &linear, &gemm,
                              linear.partial_sums
                                  ? (qx_routine){QX_ROUTINE(gemm_partial_sums, &gemm.args)}
                                  : (qx_routine){QX_ROUTINE(gemm_float, &gemm.args)});
}
