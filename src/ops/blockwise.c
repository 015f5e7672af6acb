#include "ops/blockwise.h"

#include "ops/routine.h"
#include "ops/shape.h"

bool qx_is_blockwise(const qx_node *node, size_t index)
{
    const qx_tensor_def *def = qx_input_def(node, index);
    return def && def->block_size;
}

qx_status qx_input_blocks(const qx_node *node, size_t index, qx_blocks *blocks)
{
    const qx_tensor_def *def = qx_input_def(node, index);
    const qx_shape *shape = &def->tensor.shape;
    QX_TRY(qx_expect_input_shape(node, index, shape)); /* the one that the scales are for */
    size_t count = qx_shape_elements(shape) / def->block_size;
    qx_buffer scales = {.kind = QX_BUFFER_CONSTANT,
                        .bytes = count * qx_type_size(def->block_scale_type),
                        .data = def->block_scales,
                        .lasting = true};
    *blocks =
        (qx_blocks){.format = {.bits = (uint32_t)qx_type_bits(def->tensor.type),
                               .block_size = (uint32_t)def->block_size,
                               .blocks = (uint32_t)(shape->dims[shape->rank - 1] / def->block_size),
                               .has_half_scales = def->block_scale_type == QX_FLOAT16},
                    .values = qx_input_place(node, index),
                    .scales = qx_program_buffer(node->program, scales),
                    .rows = qx_axes_elements(shape, 0, shape->rank - 1)};
    return QX_OK;
}

qx_status qx_emit_dequantized_blocks(const qx_node *node, size_t index, const qx_view *indices,
                                     qx_operand out)
{
    const qx_shape *shape = &qx_input(node, index)->shape;
    qx_blocks table;
    QX_TRY(qx_input_blocks(node, index, &table));
    size_t row_blocks = table.format.blocks;
    if (indices) { /* each picks all the rows beneath it, whose blocks follow one another */
        table.rows = shape->dims[0];
        row_blocks = qx_axes_elements(shape, 1, shape->rank) / table.format.block_size;
    }
    qx_dequantize_blocks_args args = {.format = table.format,
                                      .table_rows = (uint32_t)table.rows,
                                      .index_type = indices ? indices->type : QX_NO_TYPE};
    args.format.blocks = (uint32_t)row_blocks;
    qx_routine routine = {QX_ROUTINE(dequantize_blocks, &args),
                          .rows = indices ? qx_shape_elements(&indices->shape) : table.rows,
                          .cols = row_blocks, .cycles = 2 * (size_t)args.format.block_size};
    qx_operand chosen = indices ? indices->place : (qx_operand){0};
    return qx_emit_routine(node, routine, QX_OPERANDS(out, table.values, table.scales, chosen));
}
