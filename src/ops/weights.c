#include "ops/weights.h"

#include "ops/constant.h"
#include "ops/quantization.h"
#include "ops/routine.h"
#include "primitives/routines/blockwise.h"

bool qx_is_blockwise(const qx_node *node, size_t index)
{
    const qx_tensor_def *def = qx_input_def(node, index);
    return def && def->block_size;
}

qx_status qx_input_weights(const qx_node *node, size_t index, qx_quantized_weights *weights)
{
    const qx_value *value = qx_input_value(node, index);
    *weights = (qx_quantized_weights){.value = *value, .scales = value->tensor};
    if (!qx_is_blockwise(node, index))
        return QX_OK;

    const qx_tensor_def *def = qx_input_def(node, index);
    const qx_shape *shape = &def->tensor.shape;
    QX_TRY(qx_expect_input_shape(node, index, shape)); /* the one that the scales are for */
    size_t count = qx_shape_elements(shape) / def->block_size;
    qx_buffer scales = {.kind = QX_BUFFER_CONSTANT,
                        .bytes = count * qx_type_size(def->block_scale_type),
                        .data = def->block_scales,
                        .lasting = true};
    weights->block_size = def->block_size;
    weights->block_scale_type = def->block_scale_type;
    weights->block_scales = qx_program_buffer(node->program, scales);
    return QX_OK;
}

qx_quantized_weights qx_symmetric_weights(const qx_tensor *tensor, qx_operand place)
{
    qx_quantized_weights weights = {.value = {.tensor = *tensor, .place = place},
                                    .scales = *tensor};
    if (tensor->type == QX_UINT8)
        weights.value.tensor.type = QX_INT8;
    weights.scales.zero_point = 0;
    weights.scales.channel_zero_points = NULL;
    return weights;
}

qx_status qx_input_symmetric_weights(const qx_node *node, size_t index,
                                     qx_quantized_weights *weights)
{
    if (qx_is_blockwise(node, index))
        return qx_input_weights(node, index, weights);
    *weights = qx_symmetric_weights(qx_input(node, index), qx_input_place(node, index));
    return QX_OK;
}

void qx_note_dequantized(qx_program *program, qx_operand floats,
                         const qx_quantized_weights *weights)
{
    if (!qx_program_is_constant(program, weights->value.place) ||
        !qx_type_in(weights->value.tensor.type, QX_8_BIT | QX_PACKED_TYPES))
        return;
    qx_quantized_weights *kept = qx_program_alloc(program, 1, sizeof *kept);
    if (kept && floats.buffer) {
        *kept = *weights;
        program->buffers[floats.buffer].dequantized_from = kept;
    }
}

const qx_quantized_weights *qx_dequantized_along(const qx_node *node, size_t index, size_t axis)
{
    const qx_value *floats = qx_input_value(node, index);
    if (floats->tensor.type != QX_FLOAT32 || floats->place.offset ||
        !qx_program_is_constant(node->program, floats->place))
        return NULL;
    const qx_quantized_weights *weights =
        node->program->buffers[floats->place.buffer].dequantized_from;
    if (!weights || !qx_shape_equal(&weights->value.tensor.shape, &floats->tensor.shape))
        return NULL;
    if (weights->block_size)
        return axis == 0 && floats->tensor.shape.rank > 1 ? weights : NULL;
    return !weights->scales.channel_scales || weights->scales.channel_axis == axis ? weights : NULL;
}

qx_operand qx_affine_table(qx_program *program, const qx_tensor *tensor, size_t count)
{
    qx_operand table;
    qx_affine *each = qx_new_table(program, count, sizeof *each, &table);
    size_t channels = qx_channel_count(tensor);
    for (size_t i = 0, j = 0; each && i < count; i++, j = j + 1 < channels ? j + 1 : 0)
        each[i] = (qx_affine){tensor->channel_scales ? tensor->channel_scales[j] : tensor->scale,
                              qx_zero_point_at(tensor, j)};
    return table;
}

qx_status qx_emit_dequantized_blocks(const qx_node *node, const qx_quantized_weights *weights,
                                     const qx_view *indices, qx_operand out)
{
    /* An index picks all the rows beneath it, whose blocks follow one another. */
    const qx_shape *shape = &weights->value.tensor.shape;
    size_t first_inner = indices ? 1 : shape->rank - 1;
    size_t entries = qx_axes_elements(shape, 0, first_inner);
    size_t blocks = qx_axes_elements(shape, first_inner, shape->rank) / weights->block_size;
    qx_dequantize_blocks_args args = {
        .format = {.bits = (uint32_t)qx_type_bits(weights->value.tensor.type),
                   .block_size = (uint32_t)weights->block_size,
                   .blocks = (uint32_t)blocks,
                   .has_half_scales = weights->block_scale_type == QX_FLOAT16},
        .table_rows = (uint32_t)entries,
        .index_type = indices ? indices->type : QX_NO_TYPE};
    qx_routine routine = {QX_ROUTINE(dequantize_blocks, &args),
                          .rows = indices ? qx_shape_elements(&indices->shape) : entries,
                          .cols = blocks, .cycles = 2 * weights->block_size};
    qx_operand chosen = indices ? indices->place : (qx_operand){0};
    return qx_emit_routine(node, routine,
                           QX_OPERANDS(out, weights->value.place, weights->block_scales, chosen));
}

void qx_set_matmul_weights(qx_program *program, const qx_quantized_weights *weights, qx_step *step)
{
    qx_matmul *matmul = &step->primitive.matmul;
    qx_type type = weights->value.tensor.type;
    matmul->weights.type = type == QX_INT2 ? QX_INT4 : type;
    matmul->weights.block_size = weights->block_size;
    matmul->weights.block_scale_type = weights->block_scale_type;
    step->operands[QX_OPERAND_WEIGHTS] = qx_widen_packed(program, &weights->value, QX_INT4);
    step->operands[QX_OPERAND_SCALES] =
        weights->block_size ? weights->block_scales
                            : qx_affine_table(program, &weights->scales, matmul->channels);
}
