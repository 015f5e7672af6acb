/* Products of a float32 image: with float32 weights, and hybrids, which quantize it in each run. */
#include "ops/constant.h"
#include "ops/products/forms.h"
#include "ops/products/matrix.h"
#include "ops/quantization.h"
#include "ops/routine.h"
#include "primitives/routines/products_hybrid.h"

static qx_real_stage stage_of(const qx_product_def *product)
{
    return (qx_real_stage){(uint32_t)product->conv.channels, (uint32_t)product->bias_stride,
                           qx_activation_low(product->activation),
                           qx_activation_high(product->activation)};
}

/* A table of the offset in bytes of each point of a grid, whose steps are in elements. */
static qx_operand tabulate(qx_program *program, const size_t counts[4], const size_t steps[4])
{
    qx_operand table;
    size_t points = counts[0] * counts[1] * counts[2] * counts[3];
    uint32_t *offsets = qx_new_table(program, points, sizeof *offsets, &table);
    for (size_t i = 0; offsets && i < points; i++) {
        size_t offset = 0;
        for (size_t axis = 4, rest = i; axis-- > 0; rest /= counts[axis])
            offset += rest % counts[axis] * steps[axis];
        offsets[i] = (uint32_t)(offset * sizeof(float));
    }
    return table;
}

/* Lays the weights out in `panels` for each group, as qx_real_product_routine() reads them. */
static qx_status pack(const qx_node *node, qx_product_def *product, size_t panels, size_t depth)
{
    const qx_conv *conv = &product->conv;
    size_t each = conv->channels / conv->groups, full = each / QX_REAL_PANEL;
    qx_shape shape = {5, {qx_weight_sets(conv), conv->groups, panels, depth, QX_REAL_PANEL}};
    QX_TRY(qx_check_size(QX_FLOAT32, &shape, node->why));
    ptrdiff_t channel = (ptrdiff_t)conv->weights.channel;
    qx_view from = {product->weights,
                    QX_FLOAT32,
                    shape,
                    {(ptrdiff_t)conv->weights.batch, (ptrdiff_t)each * channel,
                     QX_REAL_PANEL * channel, (ptrdiff_t)conv->weights.element, channel}};
    qx_view to = qx_temporary_view(node->program, QX_FLOAT32, &shape);
    product->weights = to.place;
    if (full < panels) {
        qx_view last = qx_view_slice(to, 2, full, 1, 1), rest = qx_view_slice(from, 2, full, 1, 1);
        qx_emit_fill(node->program, &last, 0);
        last.shape.dims[4] = rest.shape.dims[4] = each % QX_REAL_PANEL;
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

static qx_status emit_depthwise(const qx_node *node, const qx_product_def *product)
{
    const qx_conv *conv = &product->conv;
    size_t pixel = conv->channels * sizeof(float), row = conv->x.in * pixel;
    size_t pixels = qx_output_pixels(product);
    qx_operand table;
    qx_clipped_window *windows = qx_new_table(node->program, pixels, sizeof *windows, &table);
    for (size_t i = 0; windows && i < pixels; i++) {
        size_t line = i / conv->x.out, ty, tx, y, x;
        windows[i].rows = (uint32_t)clip_taps(&conv->y, line % conv->y.out, &ty, &y);
        windows[i].pixels = (uint32_t)clip_taps(&conv->x, i % conv->x.out, &tx, &x);
        windows[i].image_at = (uint32_t)((line / conv->y.out * conv->y.in + y) * row + x * pixel);
        windows[i].weights_at = (uint32_t)((ty * conv->x.taps + tx) * pixel);
    }
    qx_real_depthwise_args args = {(uint32_t)(conv->y.dilation * row),
                                   (uint32_t)(conv->x.dilation * pixel),
                                   (uint32_t)(conv->x.taps * pixel), stage_of(product)};
    qx_routine routine = {QX_ROUTINE(real_depthwise, &args), .rows = pixels, .cols = conv->channels,
                          .cycles = conv->y.taps * conv->x.taps / 4 + 1};
    return qx_emit_routine(
        node, routine,
        QX_OPERANDS(product->out, product->in, product->weights, product->bias, table));
}

qx_status qx_emit_real_product(const qx_node *node, qx_product_def product)
{
    const qx_conv *conv = &product.conv;
    const qx_axis *z = &product.z, *y = &conv->y, *x = &conv->x;
    size_t pixels = qx_output_pixels(&product), taps = z->taps * y->taps * x->taps;
    if (pixels > INT32_MAX / sizeof(qx_clipped_window))
        return QX_FAIL(node->why, QX_UNSUPPORTED, "the output has too many pixels");
    if (conv->groups > 1 && conv->groups == conv->channels && conv->depth == 1 &&
        conv->weights.channel == 1)
        return emit_depthwise(node, &product);

    /* Neighbouring taps of a kernel row make one deep tap. */
    QX_TRY(qx_write_out_padding(node, &product));
    size_t pixel = conv->groups * conv->depth, row = x->in * pixel, plane = y->in * row;
    size_t joined = conv->groups == 1 && x->dilation == 1 ? x->taps : 1;
    qx_operand starts =
        tabulate(node->program, (size_t[]){conv->batch, z->out, y->out, x->out},
                 (size_t[]){z->in * plane, z->stride * plane, y->stride * row, x->stride * pixel});
    qx_operand offsets =
        tabulate(node->program, (size_t[]){1, z->taps, y->taps, x->taps / joined},
                 (size_t[]){0, z->dilation * plane, y->dilation * row, x->dilation * pixel});

    size_t sets = qx_weight_sets(conv), each = conv->channels / conv->groups;
    size_t tiles = qx_div_up(pixels / sets, QX_REAL_PIXELS),
           panels = qx_div_up(each, QX_REAL_PANEL);
    qx_real_product_args args = {.taps = (uint32_t)(taps / joined),
                                 .depth = (uint32_t)(conv->depth * joined),
                                 .pixels = (uint32_t)(pixels / sets),
                                 .tiles = (uint32_t)tiles,
                                 .panels = (uint32_t)(panels * conv->groups),
                                 .group_panels = (uint32_t)panels,
                                 .group_channels = (uint32_t)each,
                                 .stage = stage_of(&product)};
    QX_TRY(pack(node, &product, panels, taps * conv->depth));
    qx_routine routine = {QX_ROUTINE(real_product, &args), .rows = sets * tiles,
                          .cols = args.panels, .cycles = QX_REAL_PIXELS * (taps * conv->depth + 8)};
    return qx_emit_routine(
        node, routine,
        QX_OPERANDS(product.out, product.in, product.weights, product.bias, starts, offsets));
}

/* Quantizes the image into one buffer: the runs' scales and zero points, and then the values. */
static qx_status quantize(const qx_node *node, const qx_product_def *product, qx_operand *values)
{
    size_t runs = product->runs, length = qx_image_elements(product) / runs;
    size_t pieces = qx_div_up(length, QX_HYBRID_PIECE), pair = 2 * sizeof(float);
    size_t values_at = qx_round_up(runs * pair, QX_ALIGNMENT);
    qx_operand ranges = qx_program_temporary(node->program, runs * pieces * pair);
    qx_operand out =
        qx_program_temporary(node->program, qx_round_up(values_at + runs * length, sizeof(float)));
    *values = (qx_operand){out.buffer, values_at};
    qx_hybrid_range_args args = {(uint32_t)length, (uint32_t)pieces, product->asymmetric,
                                 (uint32_t)values_at};
    size_t cycles = qx_min(length, QX_HYBRID_PIECE) / 4 + 16;
    qx_routine ranging = {QX_ROUTINE(hybrid_range, &args), .rows = runs, .cols = pieces,
                          .cycles = cycles};
    QX_TRY(qx_emit_routine(node, ranging, QX_OPERANDS(ranges, product->in)));
    qx_routine quantizing = {QX_ROUTINE(hybrid_quantize, &args), .rows = runs, .cols = pieces,
                             .cycles = 2 * cycles};
    return qx_emit_routine(node, quantizing, QX_OPERANDS(out, product->in, ranges));
}

/* The sum of each channel's weights, in each set: their product with one window of ones. */
static qx_operand total_weights(qx_program *program, const qx_product_def *product)
{
    qx_conv conv = product->conv;
    size_t pixel = conv.groups * conv.depth;
    conv.batch = qx_weight_sets(&conv);
    conv.y = (qx_axis){conv.y.taps, 1, conv.y.taps, 1, 1, 0};
    conv.x = (qx_axis){conv.x.taps, 1, conv.x.taps, 1, 1, 0};
    conv.in = qx_dense_image(conv.y.in, conv.x.in, pixel);
    conv.out = qx_dense_image(1, 1, conv.channels);
    conv.in_zero = -1;
    qx_operand totals = qx_program_temporary(program, conv.batch * conv.channels * sizeof(int32_t));
    qx_emit_sums(program, conv, totals, qx_zeros(program, conv.batch, conv.in.batch),
                 product->weights);
    return totals;
}

qx_status qx_emit_hybrid_product(const qx_node *node, qx_product_def product)
{
    /* A run's zero point is taken off afterwards, for whole windows. */
    if (product.asymmetric)
        QX_TRY(qx_write_out_padding(node, &product));
    qx_program *program = node->program;
    const qx_conv *conv = &product.conv;
    size_t pixels = qx_output_pixels(&product), sets = qx_weight_sets(conv);
    qx_operand values, scales;
    QX_TRY(quantize(node, &product, &values));
    qx_operand sums = qx_program_temporary(program, pixels * conv->channels * sizeof(int32_t));
    qx_emit_sums(program, *conv, sums, values, product.weights);
    qx_operand totals = product.asymmetric
                            ? total_weights(program, &product)
                            : qx_zeros(program, sets * conv->channels, sizeof(int32_t));
    float *each = qx_new_table(program, conv->channels, sizeof *each, &scales);
    for (size_t j = 0; each && j < conv->channels; j++)
        each[j] = qx_weight_scale(&product, j);

    qx_hybrid_finish_args args = {(uint32_t)(pixels / product.runs), (uint32_t)(pixels / sets),
                                  stage_of(&product)};
    qx_routine routine = {QX_ROUTINE(hybrid_finish, &args), .rows = pixels, .cols = conv->channels};
    return qx_emit_routine(
        node, routine,
        QX_OPERANDS(product.out, sums, {values.buffer, 0}, totals, scales, product.bias));
}
