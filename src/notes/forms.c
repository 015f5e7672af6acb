/* Forms that the chosen reference cannot run, and that are computed as another reference does.
 * Operators that only move elements are left out, since those have one possible answer. */
#include "notes/notes.h"
#include "ops/state/lstm_node.h"

enum { SVDF_BIAS = 3, SVDF_STATE = 4 };

static bool input_in(const qx_node *node, unsigned types)
{
    return qx_type_in(qx_input_type(node, 0), types);
}

static bool only_in_tflm(const qx_node *node)
{
    if (qx_op_in(node, QX_OPS("ADD_N", "CUMSUM")))
        return input_in(node, QX_INT8_BIT);
    if (qx_op_is(node, "SQUARED_DIFFERENCE"))
        return input_in(node, QX_INT16_BIT);
    if (qx_op_is(node, "TRANSPOSE_CONV"))
        return qx_input_type(node, qx_bias_index(node)) == QX_INT16;
    if (qx_op_is(node, "SVDF"))
        return qx_input_type(node, SVDF_STATE) == QX_INT8;
    if (qx_op_is(node, "UNIDIRECTIONAL_SEQUENCE_LSTM"))
        return input_in(node, QX_INT16_BIT) ||
               (input_in(node, QX_INT8_BIT) &&
                node->def->intermediate_count != QX_LSTM_INTERMEDIATES);
    return false;
}

static bool not_in_tflite(const qx_node *node)
{
    if (qx_op_in(node, QX_OPS("CEIL", "CUMSUM", "ELU", "RFFT2D", "ROUND", "SEGMENT_SUM")))
        return true;
    if (qx_op_in(node, QX_OPS("DIV", "NEG", "SQRT")))
        return input_in(node, QX_INT8_BIT | QX_INT16_BIT);
    if (qx_op_in(node, QX_OPS("GELU", "PRELU", "GREATER", "LESS_EQUAL", "NOT_EQUAL")))
        return input_in(node, QX_INT16_BIT);
    if (qx_op_is(node, "FULLY_CONNECTED"))
        return qx_input_type(node, 1) == QX_INT16;
    if (qx_op_is(node, "BATCH_MATMUL"))
        return input_in(node, QX_INT16_BIT) && qx_input_type(node, 1) == QX_INT8;
    if (qx_op_is(node, "SUM"))
        return input_in(node, QX_INT16_BIT) && qx_input(node, 0)->scale != qx_output(node)->scale;
    if (qx_op_in(node, QX_OPS("QUANTIZE", "ATAN2")))
        return qx_input_type(node, 0) == QX_FLOAT16;
    return only_in_tflm(node);
}

static bool not_in_tflm(const qx_node *node)
{
    const char *const *absent =
        QX_OPS("CONV_3D", "CONV_3D_TRANSPOSE", "GELU", "LSTM", "POW", "REDUCE_PROD", "RELU_0_TO_1",
               "RELU_N1_TO_1", "RNN", "SIGN", "TOPK_V2", "UNIDIRECTIONAL_SEQUENCE_RNN", "ATAN2",
               "COMPLEX_ABS", "FAKE_QUANT", "IMAG", "LOCAL_RESPONSE_NORMALIZATION",
               "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "REAL", "RFFT2D", "BUCKETIZE",
               "STABLEHLO_REDUCE_WINDOW", "STABLEHLO_SCATTER");
    const char *const *without_uint8 =
        QX_OPS("ADD", "SUB", "MUL", "DIV", "AVERAGE_POOL_2D", "MAX_POOL_2D", "MEAN", "SUM",
               "CONCATENATION", "RESIZE_BILINEAR", "SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION",
               "LOGISTIC", "TANH", "HARD_SWISH", "RELU", "RELU6", "LEAKY_RELU", "PRELU",
               QX_COMPARISON_OPS, "TFLite_Detection_PostProcess");
    if (qx_op_in(node, absent) ||
        (qx_op_in(node, without_uint8) && qx_input_type(node, 0) == QX_UINT8))
        return true;
    if (qx_op_in(node, QX_OPS("EXP", "LOG", "SQRT", "NEG")))
        return input_in(node, QX_INT8_BIT | QX_INT16_BIT);
    if (qx_op_in(node, QX_OPS("DIV", "RESIZE_BILINEAR")))
        return input_in(node, QX_INT16_BIT);
    if (qx_op_is(node, "UNIDIRECTIONAL_SEQUENCE_LSTM"))
        return qx_is_hybrid(node) || !qx_tflm_has_lstm_cell(node);
    if (qx_op_is(node, "SVDF"))
        return qx_is_hybrid(node) || !qx_input(node, SVDF_BIAS);
    if (!qx_op_in(node, QX_OPS(QX_WEIGHTED_OPS)))
        return false;
    qx_type data = qx_input_type(node, qx_data_index(node)), weights = qx_input_type(node, 1);
    bool int16_weights_too = qx_op_is(node, "BATCH_MATMUL");
    return data == QX_UINT8 || qx_is_hybrid(node) ||
           (data == QX_INT16 && weights != (int16_weights_too ? QX_INT16 : QX_INT8));
}

const qx_rule qx_form_rules[] = {
    {.note = {"not_in_tflite",
              "TensorFlow Lite's reference kernels cannot run this operator with these types. The "
              "result is LiteRT's, or TFLite Micro's if only that can."},
     .references = QX_TFLITE_BIT,
     .is_met = not_in_tflite},
    {.note = {"not_in_litert", "LiteRT cannot run this operator with these types. The result is "
                               "TFLite Micro's."},
     .references = QX_LITERT_BIT,
     .is_met = only_in_tflm},
    {.note = {"not_in_tflm", "TFLite Micro cannot run this form of the operator. The result is "
                             "TensorFlow Lite's, or LiteRT's if only that can."},
     .references = QX_TFLM_BIT,
     .is_met = not_in_tflm},
    {.is_met = NULL}};
