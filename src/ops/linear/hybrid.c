/* Hybrid (dynamic-range) convolutions and GEMMs: a float32 image with 8-bit weights. The image is
 * quantized in each run, the 8-bit kernels accumulate, and an output stage returns to float32. */
#include "ops/constant.h"
#include "ops/linear/float.h"
#include "ops/routine.h"
#include "primitives/routines/hybrid_quantize.h"
#include "primitives/routines/weight_totals.h"

/* Pads the image with zeros. Gives where a run's tail then starts. */
static qx_status write_out_padding(const qx_node *node, qx_linear *linear, size_t *tail_at)
{
    const qx_conv before = linear->conv;
    size_t pixel = before.groups * before.depth, row = before.x.in * pixel;
    QX_TRY(qx_write_out_padding(node, linear));
    if (linear->conv.y.in != before.y.in || linear->conv.x.in != before.x.in)
        *tail_at = (*tail_at / row + before.y.pad) * linear->conv.x.in * pixel +
                   before.x.pad * pixel + *tail_at % row;
    return QX_OK;
}

/* Quantizes the image into one buffer: the runs' scales and zero points, and then the values. */
static qx_status quantize(const qx_node *node, qx_linear *linear, qx_operand *values)
{
    size_t runs = linear->runs, tail_at = qx_image_elements(linear) / runs - linear->tail;
    /* A run's zero point is taken off afterwards, for whole windows. */
    if (linear->asymmetric)
        QX_TRY(write_out_padding(node, linear, &tail_at));

    bool as_floats = linear->scaling == QX_HYBRID_EACH_TERM;
    enum { IMAGE_PIECE = 2048, ROW_PIECE = 128 }; /* a CPU's task, and a device's work-item */
    size_t length = qx_image_elements(linear) / runs;
    size_t piece = qx_hybrid_piece(length, linear->is_matrix ? ROW_PIECE : IMAGE_PIECE);
    size_t pieces = qx_div_up(length, piece);
    size_t pair = 2 * sizeof(float), values_at = qx_round_up(runs * pair, QX_ALIGNMENT);
    size_t bytes = values_at + runs * length * (as_floats ? sizeof(float) : 1);
    qx_operand ranges = qx_program_temporary(node->program, runs * pieces * pair);
    qx_operand out = qx_program_temporary(node->program, qx_round_up(bytes, sizeof(float)));
    *values = (qx_operand){.buffer = out.buffer, .offset = values_at};
    qx_hybrid_range_args args = {.length = (uint32_t)length,
                                 .piece = (uint32_t)piece,
                                 .pieces = (uint32_t)pieces,
                                 .tail_at = (uint32_t)qx_min(tail_at, length),
                                 .form = linear->asymmetric ? QX_RUN_ASYMMETRIC : QX_RUN_SYMMETRIC,
                                 .as_floats = as_floats,
                                 .values_at = (uint32_t)values_at};
    size_t cycles = qx_min(length, piece) / 4 + 16;
    qx_routine ranging = {QX_ROUTINE(hybrid_range, &args), .rows = runs, .cols = pieces,
                          .cycles = cycles};
    QX_TRY(qx_emit_routine(node, ranging, QX_OPERANDS(ranges, linear->in)));
    qx_routine quantizing = {QX_ROUTINE(hybrid_quantize, &args), .rows = runs, .cols = pieces,
                             .cycles = 2 * cycles};
    return qx_emit_routine(node, quantizing, QX_OPERANDS(out, linear->in, ranges));
}

/* The reference's transposed convolution scales every term and adds it in float32, so the 8-bit
 * kernels cannot give its bytes. */
static qx_status emit_scaled_terms(const qx_node *node, qx_linear linear, qx_operand values)
{
    qx_shape shape = {.rank = 1, .dims = {linear.conv.channels * linear.conv.weights.channel}};
    QX_TRY(qx_check_size(QX_FLOAT32, &shape, node->why));
    qx_view bytes = qx_dense_view(QX_INT8, &shape, linear.weights);
    qx_view floats = qx_temporary_view(node->program, QX_FLOAT32, &shape);
    qx_map widen = {.kind = QX_MAP_DEQUANTIZE, .affine = {.scale = 1}};
    qx_emit_map(node->program, widen, &floats, &bytes, NULL);
    linear.weights = floats.place;
    linear.in = (qx_operand){.buffer = values.buffer};

    qx_float_gemm gemm;
    QX_TRY(qx_prepare_float_gemm(node, linear, &gemm));
    gemm.args.run_pixels = (uint32_t)(qx_output_pixels(&linear) / linear.runs);
    gemm.args.values_at = (uint32_t)values.offset;
    gemm.cycles *= 2;
    return qx_emit_float_gemm(node, &linear, &gemm,
                              (qx_routine){QX_ROUTINE(gemm_scaled_terms, &gemm.args)});
}

/* The total of each channel's weights, in each set. Only an asymmetric layer needs them. */
static qx_status total_weights(const qx_node *node, const qx_linear *linear, qx_operand *totals)
{
    const qx_conv *conv = &linear->conv;
    size_t sets = qx_weight_sets(conv), length = conv->y.taps * conv->x.taps * conv->depth;
    if (!linear->asymmetric) {
        *totals = qx_zeros(node->program, sets * conv->channels, sizeof(int32_t));
        return QX_OK;
    }
    *totals = qx_program_temporary(node->program, sets * conv->channels * sizeof(int32_t));
    qx_weight_totals_args args = {.channels = (uint32_t)conv->channels,
                                  .length = (uint32_t)length,
                                  .set = (uint32_t)conv->weights.batch,
                                  .channel = (uint32_t)conv->weights.channel,
                                  .element = (uint32_t)conv->weights.element,
                                  .nibbles = conv->weight_type == QX_INT4};
    qx_routine routine = {QX_ROUTINE(weight_totals, &args), .rows = sets, .cols = conv->channels,
                          .cycles = length / 4 + 1};
    return qx_emit_routine(node, routine, QX_OPERANDS(*totals, linear->weights));
}

qx_status qx_emit_hybrid_linear(const qx_node *node, qx_linear linear)
{
    qx_operand values, totals, scales;
    QX_TRY(quantize(node, &linear, &values));
    if (linear.scaling == QX_HYBRID_EACH_TERM)
        return emit_scaled_terms(node, linear, values);

    qx_program *program = node->program;
    const qx_conv *conv = &linear.conv;
    size_t pixels = qx_output_pixels(&linear), sets = qx_weight_sets(conv);
    qx_operand accumulators =
        qx_program_temporary(program, pixels * conv->channels * sizeof(int32_t));
    qx_emit_accumulators(program, *conv, accumulators, values, linear.weights);
    QX_TRY(total_weights(node, &linear, &totals));
    float *each = qx_new_table(program, conv->channels, sizeof *each, &scales);
    for (size_t j = 0; each && j < conv->channels; j++)
        each[j] = qx_weight_scale(&linear, j);

    qx_hybrid_stage_args args = {.run_pixels = (uint32_t)(pixels / linear.runs),
                                 .set_pixels = (uint32_t)(pixels / sets),
                                 .scaling = linear.scaling,
                                 .stage = qx_float_stage_of(&linear)};
    qx_routine routine = {QX_ROUTINE(hybrid_stage, &args), .rows = pixels, .cols = conv->channels};
    return qx_emit_routine(node, routine,
                           QX_OPERANDS(linear.out, accumulators, {.buffer = values.buffer}, totals,
                                       scales, linear.bias));
}
