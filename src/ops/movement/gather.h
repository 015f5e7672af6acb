/* Copying runs of bytes that are chosen by indices. */
#ifndef QX_OPS_MOVEMENT_GATHER_H
#define QX_OPS_MOVEMENT_GATHER_H

#include "ops/movement/movement.h"
#include "ops/weights.h"

#define QX_GATHER_INDEX_TYPES (QX_INDEX_TYPES | QX_INT16_BIT)
#define QX_INDEX_OUT_OF_RANGE "an index is out of range"

/* For r < rows and i < count, run [r][i] is the `bytes` of the data from
 *
 *   r * row_stride + sum over k < depth of indices[r / rows_per_list][i][k] * strides[k] */
typedef struct {
    qx_operand data;
    qx_view indices;
    size_t rows, count, depth, bytes;
    size_t row_stride, rows_per_list; /* the latter is 0 if all rows share one list */
    size_t strides[QX_MAX_RANK], limits[QX_MAX_RANK];
    const char *cause; /* of the error if an index is not below its limit; NULL if none can be */
} qx_gather;

/* Puts the runs in a new buffer. */
qx_status qx_emit_gather(const qx_node *node, const qx_gather *gather, qx_operand *runs);

/* The gather of dense `data` along one axis, by indices that all the axes before it share. */
qx_gather qx_gather_along(const qx_view *data, size_t axis, const qx_view *indices);

/* Makes the output, which has `shape`, the dequantized entries of a table's first axis. */
qx_status qx_look_up_quantized(const qx_node *node, const qx_quantized_weights *table,
                               const qx_view *indices, const qx_shape *shape);

#endif
