/* Rules of the operators that have weights: convolutions, GEMMs and recurrent layers. */
#include "ops/weights.h"
#include "notes/notes.h"
#include "ops/linear/rounding.h"
#include "ops/state/lstm_node.h"

/* The references' x86 code for hybrids takes weights in vectors of this many. */
enum { VECTOR_BYTES = 16 };

static bool has_int32_bias_for_int16(const qx_node *node)
{
    return qx_input_type(node, qx_data_index(node)) == QX_INT16 &&
           qx_input_type(node, qx_bias_index(node)) == QX_INT32;
}

static bool has_undeclared_int32_bias(const qx_node *node)
{
    return has_int32_bias_for_int16(node) && !qx_option_size(node, "accumulator_bits");
}

static bool is_int16_by_int4(const qx_node *node)
{
    return qx_input_type(node, 0) == QX_INT16 && qx_input_type(node, 1) == QX_INT4;
}

static bool broadcasts_over_adj_x(const qx_node *node)
{
    const qx_tensor *a = qx_input(node, 0), *b = qx_input(node, 1);
    return qx_option_size(node, "adj_x") && qx_dim_from_last(a, 2) > 1 && b->shape.rank > 2 &&
           qx_dim_from_last(b, 2) == 1;
}

static size_t groups_of(const qx_node *node)
{
    return qx_dim_from_last(qx_input(node, 0), 0) / qx_dim_from_last(qx_input(node, 1), 0);
}

static bool is_grouped_with_one_scale(const qx_node *node)
{
    return qx_is_hybrid(node) && groups_of(node) > 1 && !qx_input(node, 1)->channel_scales;
}

static bool is_hybrid_with_two_batch_axes(const qx_node *node)
{
    const qx_shape *shape = &qx_output(node)->shape;
    size_t axes = 0;
    for (size_t i = 0; i + 2 < shape->rank; i++)
        axes += shape->dims[i] > 1;
    return qx_is_hybrid(node) && axes > 1;
}

static bool is_asymmetric_hybrid(const qx_node *node)
{
    return qx_is_hybrid(node) && qx_option_size(node, "asymmetric_inputs");
}

static bool is_asymmetric_with_five_axes(const qx_node *node)
{
    const qx_shape *weights = &qx_input(node, 1)->shape;
    return is_asymmetric_hybrid(node) && weights->rank == 5 && weights->dims[0] > 1;
}

/* The rows of a hybrid's matrix of weights. Element k of row r of matrix m is at
 * m * rows * depth + r * row_stride + k * stride. */
typedef struct {
    const int8_t *data; /* NULL if the graph computes them */
    size_t matrices, rows, depth, row_stride, stride;
} weight_rows;

/* False if the input is not a matrix of bytes that the references multiply by. */
static bool rows_of(const qx_node *node, size_t index, weight_rows *rows)
{
    const qx_tensor *weights = qx_input(node, index);
    if (!weights || qx_is_blockwise(node, index) || !qx_type_in(weights->type, QX_8_BIT) ||
        weights->shape.rank < 2 || !qx_shape_elements(&weights->shape) ||
        (qx_op_is(node, "SVDF") && index > 1))
        return false;
    size_t elements = qx_shape_elements(&weights->shape);
    bool by_columns = qx_op_is(node, "BATCH_MATMUL") && !qx_option_size(node, "adj_y");
    size_t count = qx_op_is(node, "CONV_2D") ? weights->shape.dims[0]
                                             : qx_dim_from_last(weights, by_columns ? 0 : 1);
    size_t depth = qx_op_is(node, "CONV_2D") ? elements / count
                                             : qx_dim_from_last(weights, by_columns ? 1 : 0);
    *rows = (weight_rows){.data = qx_constant_input(node, index),
                          .matrices = elements / count / depth,
                          .rows = count,
                          .depth = depth,
                          .row_stride = by_columns ? 1 : depth,
                          .stride = by_columns ? count : 1};
    return true;
}

static bool any_matrix(const qx_node *node, bool (*holds)(const weight_rows *rows))
{
    weight_rows rows;
    for (size_t i = 1; i < node->def->input_count; i++)
        if (rows_of(node, i, &rows) && holds(&rows))
            return true;
    return false;
}

/* Shorter rows are multiplied without vectors. */
static bool holds_minus_128(const weight_rows *rows)
{
    return rows->data && rows->depth >= VECTOR_BYTES / 4 &&
           memchr(rows->data, (uint8_t)INT8_MIN, rows->matrices * rows->rows * rows->depth);
}

static bool has_weight_of_minus_128(const qx_node *node)
{
    /* Only a symmetric convolution takes that code, and not with a multiple of 4 channels. */
    bool spared = qx_op_is(node, "CONV_2D") &&
                  (groups_of(node) > 1 || qx_has_unequal_scales(qx_input(node, 1)) ||
                   qx_input(node, 1)->shape.dims[0] % 4 == 0);
    return qx_is_hybrid(node) && !spared && any_matrix(node, holds_minus_128);
}

/* The references add each pair of a vector's weights into an int16 lane of its own. */
static bool row_overflows(const int8_t *row, size_t depth, size_t stride)
{
    enum { LANES = VECTOR_BYTES / 2 };
    int64_t lanes[LANES] = {0};
    size_t k = 0;
    for (; k < depth - depth % VECTOR_BYTES; k++)
        lanes[k / 2 % LANES] += row[k * stride];
    for (; k < depth - depth % LANES; k++) /* half a vector gives each lane one more */
        lanes[k % LANES] += row[k * stride];
    for (size_t lane = 0; lane < LANES; lane++)
        if (lanes[lane] < INT16_MIN || lanes[lane] > INT16_MAX)
            return true;
    return false;
}

static bool has_overflowing_row(const weight_rows *rows)
{
    enum { LONGEST_SAFE_ROW = 2048 }; /* which gives each lane 256 weights */
    if (rows->depth <= LONGEST_SAFE_ROW || !rows->data)
        return rows->depth > LONGEST_SAFE_ROW;
    for (size_t m = 0; m < rows->matrices; m++) {
        const int8_t *matrix = rows->data + m * rows->rows * rows->depth;
        for (size_t r = 0; r < rows->rows; r++)
            if (row_overflows(matrix + r * rows->row_stride, rows->depth, rows->stride))
                return true;
    }
    return false;
}

static bool row_sum_overflows(const qx_node *node)
{
    return is_asymmetric_hybrid(node) && !qx_has_sparse_weights(node) &&
           any_matrix(node, has_overflowing_row);
}

static bool is_full_float_lstm(const qx_node *node)
{
    return qx_input_type(node, 0) == QX_FLOAT32 && !qx_option_size(node, "kernel_type");
}

static bool has_no_activation(const qx_node *node)
{
    return is_full_float_lstm(node) && qx_node_activation(node) == QX_ACTIVATION_NONE;
}

static bool projects_to_more_outputs(const qx_node *node)
{
    const qx_tensor *projection = qx_input(node, QX_LSTM_PROJECTION);
    return is_full_float_lstm(node) && projection &&
           qx_dim_from_last(projection, 1) > qx_dim_from_last(projection, 0);
}

static bool has_diagonal_bytes(const qx_node *node)
{
    return is_full_float_lstm(node) && qx_is_hybrid(node) &&
           qx_input(node, QX_LSTM_RECURRENT_WEIGHTS + QX_LSTM_OUTPUT_GATE)->shape.rank == 1;
}

static bool has_blockwise_weights(const qx_node *node)
{
    return qx_is_blockwise(node, qx_op_is(node, "DEQUANTIZE") ? 0 : 1);
}

const qx_rule qx_weight_rules[] = {
    {.note = {"blockwise_dense", "No reference kernel has blockwise weights. The result follows "
                                 "LiteRT's default runtime, but for the order of a float32 sum."},
     .references = QX_ALL_REFERENCES,
     .ops = QX_OPS("FULLY_CONNECTED"),
     .is_met = has_blockwise_weights},
    {.note = {"blockwise_table", "Each block is multiplied by its scale, as in LiteRT. The "
                                 "reference does not read those scales."},
     .references = QX_TFLITE_BIT | QX_TFLM_BIT,
     .ops = QX_OPS("EMBEDDING_LOOKUP", "DEQUANTIZE"),
     .is_met = has_blockwise_weights},
    {.note = {"tflm_sparse", "The sparse weights are expanded. The reference reads their stored "
                             "values as if they were dense."},
     .references = QX_TFLM_BIT,
     .ops = QX_OPS("FULLY_CONNECTED"),
     .is_met = qx_has_sparse_weights},
    {.note = {"int32_bias", "The int32 bias selects a 32-bit accumulator. With no "
                            "quantized_bias_type, the reference reads the bias as int64."},
     .references = QX_TFLITE_BIT,
     .ops = QX_OPS("CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"),
     .is_met = has_undeclared_int32_bias},
    {.note = {"transpose_conv_int32_bias", "The int32 bias selects a 32-bit accumulator. The "
                                           "reference reads the bias as int64."},
     .references = QX_TFLM_BIT,
     .ops = QX_OPS("TRANSPOSE_CONV"),
     .is_met = has_int32_bias_for_int16},
    {.note = {"int4_depthwise", "The int4 weights are unpacked. Beside int16 data, the reference "
                                "reads the packed bytes as weights."},
     .references = QX_ALL_REFERENCES,
     .ops = QX_OPS("DEPTHWISE_CONV_2D"),
     .is_met = is_int16_by_int4},
    {.note = {"adj_x_broadcast", "adj_x transposes each matrix. Where the second operand is "
                                 "broadcast, the reference mixes up the rows of the first."},
     .references = QX_TFLITE_BIT,
     .ops = QX_OPS("BATCH_MATMUL"),
     .is_met = broadcasts_over_adj_x},
    {.note = {"hybrid_minus_128",
              "A weight of -128 is multiplied exactly. The reference negates it "
              "in 8 bits, which gives the wrong sign for a negative input."},
     .references = QX_BOTH_LITES,
     .ops = QX_OPS("CONV_2D", "FULLY_CONNECTED", QX_RECURRENT_OPS),
     .is_met = has_weight_of_minus_128},
    {.note = {"hybrid_row_sum", "The sum of each row of weights is exact. The reference adds them "
                                "in 16 bits, which overflows here and makes its result wrong."},
     .references = QX_BOTH_LITES,
     .ops = QX_OPS("FULLY_CONNECTED", "BATCH_MATMUL", QX_RECURRENT_OPS),
     .is_met = row_sum_overflows},
    {.note = {"hybrid_groups", "The weights' one scale serves every channel. For a grouped "
                               "convolution the reference reads past it, or refuses."},
     .references = QX_BOTH_LITES,
     .ops = QX_OPS("CONV_2D"),
     .is_met = is_grouped_with_one_scale},
    {.note = {"hybrid_batch_scales",
              "Each row is scaled by its own range. With two batch axes, the "
              "reference takes the scales of other rows."},
     .references = QX_BOTH_LITES,
     .ops = QX_OPS("BATCH_MATMUL"),
     .is_met = is_hybrid_with_two_batch_axes},
    {.note = {"hybrid_batch_offset",
              "The input's offset is taken away for every matrix of weights. The reference does so "
              "only at the first index of the first of five axes."},
     .references = QX_TFLITE_BIT,
     .ops = QX_OPS("BATCH_MATMUL"),
     .is_met = is_asymmetric_with_five_axes},
    {.note = {"lstm_identity", "With no activation the cell uses the identity, which the reference "
                               "does not give."},
     .references = QX_BOTH_LITES,
     .ops = QX_OPS(QX_LSTM_OPS),
     .is_met = has_no_activation},
    {.note = {"lstm_wide_projection", "The projection has more outputs than there are cells, which "
                                      "can crash the reference. Qexact computes it."},
     .references = QX_BOTH_LITES,
     .ops = QX_OPS(QX_LSTM_OPS),
     .is_met = projects_to_more_outputs},
    {.note = {"lstm_diagonal_hybrid", "The reference gives NaN for diagonal 8-bit recurrent "
                                      "weights. Qexact computes them."},
     .references = QX_BOTH_LITES,
     .ops = QX_OPS(QX_LSTM_OPS),
     .is_met = has_diagonal_bytes},
    {.is_met = NULL}};
