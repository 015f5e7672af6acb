/* Blockwise quantization, whose scales are another tensor of the subgraph. */
#include "graph/graph.h"
#include "tflite/importer.h"

#include <inttypes.h>

/* A block's shape, where a file gives one, takes the place of its size. False if that shape reaches
 * across any axis but the last. */
static bool read_block_size(qx_flat_table details, size_t rank, int32_t *size)
{
    qx_flat_vector shape = qx_flat_list(details, TFL_BLOCKWISE_SHAPE, sizeof(int32_t));
    *size = qx_flat_i32(details, TFL_BLOCKWISE_SIZE, 0);
    for (size_t axis = 0; axis < shape.count; axis++) {
        *size = qx_flat_i32_at(shape, axis);
        if (shape.count != rank || (axis + 1 < rank && *size != 1))
            return false;
    }
    return true;
}

/* Scales for another axis would be as many, so their last axis is checked too. */
static qx_status read_scales(qx_importer *importer, qx_flat_table table, qx_tensor_def *def)
{
    const qx_shape *shape = &def->tensor.shape;
    qx_tensor_def scales = {.tensor.type = def->block_scale_type};
    qx_flat_vector data = {0};
    QX_TRY(qx_import_shape(importer, table, &scales));
    QX_TRY(qx_import_buffer(importer, qx_flat_u32(table, TFL_TENSOR_BUFFER, 0), &data));
    const qx_shape *given = &scales.tensor.shape;
    size_t count = qx_shape_elements(shape) / def->block_size;
    size_t in_row = shape->dims[shape->rank - 1] / def->block_size;
    if (qx_shape_elements(given) != count ||
        (given->rank == shape->rank && given->dims[given->rank - 1] != in_row))
        return QX_FAIL(importer->why, QX_INVALID,
                       "scales of shape %s do not suit blocks of %zu in %s",
                       qx_shape_text(given).text, def->block_size, qx_shape_text(shape).text);
    if (data.count < qx_tensor_bytes(&scales.tensor))
        return QX_FAIL(importer->why, QX_INVALID, "its %zu scales have only %zu bytes of data",
                       count, data.count);
    def->block_scales = qx_flat_bytes(data);
    return QX_OK;
}

qx_status qx_import_blocks(qx_importer *importer, qx_flat_table details, qx_tensor_def *def)
{
    const qx_shape *shape = &def->tensor.shape;
    uint32_t index = qx_flat_u32(details, TFL_BLOCKWISE_SCALES, 0);
    if (index >= importer->tensors.count)
        return QX_FAIL(importer->why, QX_INVALID,
                       "its scales are tensor %" PRId32 ", which does not exist", (int32_t)index);
    qx_flat_table scales = qx_flat_table_at(importer->tensors, index);
    qx_type type = qx_tflite_type(qx_flat_u8(scales, TFL_TENSOR_TYPE, 0));
    int32_t size = 0;
    bool in_rows = read_block_size(details, shape->rank, &size);
    if (in_rows && (size <= 0 || shape->rank == 0))
        return QX_FAIL(importer->why, QX_INVALID, "it has blocks of %" PRId32 " in the shape %s",
                       size, qx_shape_text(shape).text);

    unsigned new_field = 0;
    if (qx_flat_has_field_from(details, TFL_BLOCKWISE_FIELDS, &new_field))
        def->opaque_kind = "quantized in a way that is newer than this release";
    else if (!in_rows)
        def->opaque_kind = "quantized in blocks that span several rows";
    else if (shape->dims[shape->rank - 1] % (size_t)size)
        def->opaque_kind = "quantized in blocks that do not divide its rows";
    else if (qx_flat_i32(details, TFL_BLOCKWISE_ZERO_POINTS, 0) >= 0)
        def->opaque_kind = "quantized in blocks with zero points";
    else if ((type != QX_FLOAT16 && type != QX_FLOAT32) ||
             qx_flat_child(scales, TFL_TENSOR_SPARSITY).present)
        def->opaque_kind = "quantized in blocks whose scales are not dense float16 or float32";
    if (def->opaque_kind)
        return QX_OK;
    def->block_size = (size_t)size;
    def->block_scale_type = type;
    return read_scales(importer, scales, def);
}
