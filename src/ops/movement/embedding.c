/* EMBEDDING_LOOKUP. A quantized table stays as it is, and only the chosen rows are dequantized. */
#include "ops/movement/gather.h"
#include "ops/quantization.h"
#include "ops/routine.h"

static bool dequantizes(const qx_node *node)
{
    return qx_output(node)->type == QX_FLOAT32 && qx_input(node, 1)->type != QX_FLOAT32;
}

static qx_status check(const qx_node *node)
{
    const qx_tensor *table = qx_input(node, 1);
    QX_TRY(qx_expect_type(qx_input(node, 0), QX_GATHER_INDEX_TYPES, "indices", node->why));
    if (qx_is_blockwise(node, 1))
        return qx_expect_type(qx_output(node), QX_FLOAT32_BIT, "output", node->why);
    if (!dequantizes(node))
        return qx_check_moved(node, 1);
    if (table->channel_scales && table->channel_axis)
        return QX_FAIL(node->why, QX_UNSUPPORTED, "the table's scales are not one for each row");
    QX_TRY(qx_expect_scales(table, QX_8_BIT | QX_PACKED_TYPES, "table", node->why));
    return qx_expect_symmetric(node, table, "table");
}

/* Gives the chosen rows as [rows, length] of 8 bits. Of a packed table only those are unpacked,
 * unless rows start in the middle of a byte. */
static qx_status gather_rows(const qx_node *node, qx_value table, const qx_view *indices,
                             qx_view *rows)
{
    qx_shape *shape = &table.tensor.shape;
    *shape = (qx_shape){2, {shape->dims[0], qx_axes_elements(shape, 1, shape->rank)}};
    size_t per_byte = CHAR_BIT / qx_type_bits(table.tensor.type);
    if (shape->dims[1] % per_byte) {
        table.place = qx_widen_packed(node->program, &table, QX_INT8);
        table.tensor.type = QX_INT8;
        per_byte = 1;
    }
    qx_shape bytes = {.rank = 2, .dims = {shape->dims[0], shape->dims[1] / per_byte}};
    qx_view all = qx_dense_view(QX_INT8, &bytes, table.place);
    qx_gather gather = qx_gather_along(&all, 0, indices);
    gather.cause = QX_INDEX_OUT_OF_RANGE;
    QX_TRY(qx_emit_gather(node, &gather, &table.place));
    shape->dims[0] = gather.count;
    *rows = qx_dense_view(qx_unpacked_type(table.tensor.type), shape,
                          qx_widen_packed(node->program, &table, QX_INT8));
    return QX_OK;
}

static qx_status dequantize_rows(const qx_node *node, const qx_tensor *table, const qx_view *rows,
                                 const qx_view *indices, qx_operand place)
{
    qx_view out = qx_dense_view(QX_FLOAT32, &rows->shape, place);
    qx_map map = {.kind = QX_MAP_DEQUANTIZE};
    if (!table->channel_scales) {
        map.affine = (qx_affine){table->scale, table->zero_point};
        qx_emit_map(node->program, map, &out, rows, NULL);
        return QX_OK;
    }

    size_t count = qx_channel_count(table);
    qx_view all = qx_dense_view(QX_UINT8, &(qx_shape){2, {count, sizeof(qx_affine)}},
                                qx_affine_table(node->program, table, count));
    qx_view scales = {.place = all.place, .shape = rows->shape};
    if (count > 1) {
        qx_gather gather = qx_gather_along(&all, 0, indices);
        QX_TRY(qx_emit_gather(node, &gather, &scales.place));
        scales.strides[0] = 1;
    }
    qx_emit_map(node->program, map, &out, rows, &scales);
    return QX_OK;
}

qx_status qx_look_up_quantized(const qx_node *node, const qx_quantized_weights *table,
                               const qx_view *indices, const qx_shape *shape)
{
    size_t entries = table->value.tensor.shape.dims[0];
    qx_view out, rows;
    QX_TRY(qx_place_output(node, shape, &out));
    if (!table->block_size) {
        QX_TRY(gather_rows(node, table->value, indices, &rows));
        return dequantize_rows(node, &table->scales, &rows, indices, out.place);
    }
    if (!entries && qx_shape_elements(&indices->shape))
        return QX_FAIL(node->why, QX_INVALID, "the table has no rows");
    qx_screen_args rule = {.high = {(int64_t)entries - 1}};
    QX_TRY(qx_emit_screen(node, indices, rule, QX_INDEX_OUT_OF_RANGE));
    return qx_emit_dequantized_blocks(node, table, indices, out.place);
}

static qx_status lower(const qx_node *node)
{
    qx_view indices = qx_input_view(node, 0), table = qx_input_view(node, 1);
    QX_TRY(qx_expect_rank(qx_input(node, 0), 1, "indices", node->why));
    if (table.shape.rank < 2)
        return QX_FAIL(node->why, QX_INVALID, "the table has shape %s, expected rank 2 or more",
                       qx_shape_text(&table.shape).text);
    qx_shape shape = table.shape;
    shape.dims[0] = indices.shape.dims[0];

    const qx_quantized_weights *original = qx_dequantized_along(node, 1, 0);
    if (original)
        return qx_look_up_quantized(node, original, &indices, &shape);
    if (dequantizes(node)) {
        qx_quantized_weights weights;
        QX_TRY(qx_input_symmetric_weights(node, 1, &weights));
        if (weights.scales.channel_scales && node->arithmetic->embedding_has_one_scale)
            weights.scales.shape.dims[0] = qx_min(1, weights.scales.shape.dims[0]);
        return qx_look_up_quantized(node, &weights, &indices, &shape);
    }
    qx_gather gather = qx_gather_along(&table, 0, &indices);
    qx_operand rows;
    gather.cause = QX_INDEX_OUT_OF_RANGE;
    QX_TRY(qx_emit_gather(node, &gather, &rows));
    return qx_alias_output(node, &shape, rows);
}

const qx_op_def qx_op_embedding_lookup = {
    .name = "EMBEDDING_LOOKUP",
    .required_inputs = 2,
    .most_inputs = 2,
    .blockwise_inputs = 1 << 1,
    .check = check,
    .lower = lower,
};
