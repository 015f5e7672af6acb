#include "tflite/schema.h"

#include "base/memory.h"

#include <string.h>

/* In order of code, ten to a group. */
/* clang-format off */
static const char *const builtin_names[] = {
    [0] = "ADD", "AVERAGE_POOL_2D", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D",
        "DEPTH_TO_SPACE", "DEQUANTIZE", "EMBEDDING_LOOKUP", "FLOOR", "FULLY_CONNECTED",
    [10] = "HASHTABLE_LOOKUP", "L2_NORMALIZATION", "L2_POOL_2D", "LOCAL_RESPONSE_NORMALIZATION",
        "LOGISTIC", "LSH_PROJECTION", "LSTM", "MAX_POOL_2D", "MUL", "RELU",
    [20] = "RELU_N1_TO_1", "RELU6", "RESHAPE", "RESIZE_BILINEAR", "RNN", "SOFTMAX",
        "SPACE_TO_DEPTH", "SVDF", "TANH", "CONCAT_EMBEDDINGS",
    [30] = "SKIP_GRAM", "CALL", "CUSTOM", "EMBEDDING_LOOKUP_SPARSE", "PAD",
        "UNIDIRECTIONAL_SEQUENCE_RNN", "GATHER", "BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND",
        "TRANSPOSE",
    [40] = "MEAN", "SUB", "DIV", "SQUEEZE", "UNIDIRECTIONAL_SEQUENCE_LSTM", "STRIDED_SLICE",
        "BIDIRECTIONAL_SEQUENCE_RNN", "EXP", "TOPK_V2", "SPLIT",
    [50] = "LOG_SOFTMAX", "DELEGATE", "BIDIRECTIONAL_SEQUENCE_LSTM", "CAST", "PRELU", "MAXIMUM",
        "ARG_MAX", "MINIMUM", "LESS", "NEG",
    [60] = "PADV2", "GREATER", "GREATER_EQUAL", "LESS_EQUAL", "SELECT", "SLICE", "SIN",
        "TRANSPOSE_CONV", "SPARSE_TO_DENSE", "TILE",
    [70] = "EXPAND_DIMS", "EQUAL", "NOT_EQUAL", "LOG", "SUM", "SQRT", "RSQRT", "SHAPE", "POW",
        "ARG_MIN",
    [80] = "FAKE_QUANT", "REDUCE_PROD", "REDUCE_MAX", "PACK", "LOGICAL_OR", "ONE_HOT",
        "LOGICAL_AND", "LOGICAL_NOT", "UNPACK", "REDUCE_MIN",
    [90] = "FLOOR_DIV", "REDUCE_ANY", "SQUARE", "ZEROS_LIKE", "FILL", "FLOOR_MOD", "RANGE",
        "RESIZE_NEAREST_NEIGHBOR", "LEAKY_RELU", "SQUARED_DIFFERENCE",
    [100] = "MIRROR_PAD", "ABS", "SPLIT_V", "UNIQUE", "CEIL", "REVERSE_V2", "ADD_N", "GATHER_ND",
        "COS", "WHERE",
    [110] = "RANK", "ELU", "REVERSE_SEQUENCE", "MATRIX_DIAG", "QUANTIZE", "MATRIX_SET_DIAG",
        "ROUND", "HARD_SWISH", "IF", "WHILE",
    [120] = "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "SCATTER_ND", "SELECT_V2",
        "DENSIFY", "SEGMENT_SUM", "BATCH_MATMUL", "PLACEHOLDER_FOR_GREATER_OP_CODES", "CUMSUM",
        "CALL_ONCE",
    [130] = "BROADCAST_TO", "RFFT2D", "CONV_3D", "IMAG", "REAL", "COMPLEX_ABS", "HASHTABLE",
        "HASHTABLE_FIND", "HASHTABLE_IMPORT", "HASHTABLE_SIZE",
    [140] = "REDUCE_ALL", "CONV_3D_TRANSPOSE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE",
        "BROADCAST_ARGS", "RANDOM_STANDARD_NORMAL", "BUCKETIZE", "RANDOM_UNIFORM", "MULTINOMIAL",
    [150] = "GELU", "DYNAMIC_UPDATE_SLICE", "RELU_0_TO_1", "UNSORTED_SEGMENT_PROD",
        "UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_SUM", "ATAN2", "UNSORTED_SEGMENT_MIN", "SIGN",
        "BITCAST",
    [160] = "BITWISE_XOR", "RIGHT_SHIFT", "STABLEHLO_LOGISTIC", "STABLEHLO_ADD", "STABLEHLO_DIVIDE",
        "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_RESHAPE", "STABLEHLO_CLAMP",
        "STABLEHLO_CONCATENATE",
    [170] = "STABLEHLO_BROADCAST_IN_DIM", "STABLEHLO_CONVOLUTION", "STABLEHLO_SLICE",
        "STABLEHLO_CUSTOM_CALL", "STABLEHLO_REDUCE", "STABLEHLO_ABS", "STABLEHLO_AND",
        "STABLEHLO_COSINE", "STABLEHLO_EXPONENTIAL", "STABLEHLO_FLOOR",
    [180] = "STABLEHLO_LOG", "STABLEHLO_MINIMUM", "STABLEHLO_NEGATE", "STABLEHLO_OR",
        "STABLEHLO_POWER", "STABLEHLO_REMAINDER", "STABLEHLO_RSQRT", "STABLEHLO_SELECT",
        "STABLEHLO_SUBTRACT", "STABLEHLO_TANH",
    [190] = "STABLEHLO_SCATTER", "STABLEHLO_COMPARE", "STABLEHLO_CONVERT",
        "STABLEHLO_DYNAMIC_SLICE", "STABLEHLO_DYNAMIC_UPDATE_SLICE", "STABLEHLO_PAD",
        "STABLEHLO_IOTA", "STABLEHLO_DOT_GENERAL", "STABLEHLO_REDUCE_WINDOW", "STABLEHLO_SORT",
    [200] = "STABLEHLO_WHILE", "STABLEHLO_GATHER", "STABLEHLO_TRANSPOSE", "DILATE",
        "STABLEHLO_RNG_BIT_GENERATOR", "REDUCE_WINDOW", "STABLEHLO_COMPOSITE",
        "STABLEHLO_SHIFT_LEFT", "STABLEHLO_CBRT", "STABLEHLO_CASE",
};

/* By code, the member of the BuiltinOptions union that holds an operator's options. Every operator
 * whose member has a field is here, whether or not it can run. */
static const uint8_t options_types[] = {
    /* ADD */ [0] = 11, /* AVERAGE_POOL_2D */ [1] = 5, /* CONCATENATION */ [2] = 10,
    /* CONV_2D */ [3] = 1, /* DEPTHWISE_CONV_2D */ [4] = 2, /* DEPTH_TO_SPACE */ [5] = 94,
    /* FULLY_CONNECTED */ [9] = 8, /* L2_NORMALIZATION */ [11] = 12, /* L2_POOL_2D */ [12] = 5,
    /* LOCAL_RESPONSE_NORMALIZATION */ [13] = 13, /* LSH_PROJECTION */ [15] = 4,
    /* LSTM */ [16] = 14, /* MAX_POOL_2D */ [17] = 5, /* MUL */ [18] = 21, /* RESHAPE */ [22] = 17,
    /* RESIZE_BILINEAR */ [23] = 15, /* RNN */ [24] = 7, /* SOFTMAX */ [25] = 9,
    /* SPACE_TO_DEPTH */ [26] = 19, /* SVDF */ [27] = 6, /* CONCAT_EMBEDDINGS */ [29] = 3,
    /* SKIP_GRAM */ [30] = 18, /* CALL */ [31] = 16, /* EMBEDDING_LOOKUP_SPARSE */ [33] = 20,
    /* UNIDIRECTIONAL_SEQUENCE_RNN */ [35] = 31, /* GATHER */ [36] = 23, /* MEAN */ [40] = 27,
    /* SUB */ [41] = 28, /* DIV */ [42] = 29, /* SQUEEZE */ [43] = 30,
    /* UNIDIRECTIONAL_SEQUENCE_LSTM */ [44] = 71, /* STRIDED_SLICE */ [45] = 32,
    /* BIDIRECTIONAL_SEQUENCE_RNN */ [46] = 70, /* SPLIT */ [49] = 35,
    /* BIDIRECTIONAL_SEQUENCE_LSTM */ [52] = 69, /* CAST */ [53] = 37, /* ARG_MAX */ [56] = 40,
    /* TRANSPOSE_CONV */ [67] = 49, /* SPARSE_TO_DENSE */ [68] = 50, /* SUM */ [74] = 27,
    /* SHAPE */ [77] = 55, /* ARG_MIN */ [79] = 57, /* FAKE_QUANT */ [80] = 58,
    /* REDUCE_PROD */ [81] = 27, /* REDUCE_MAX */ [82] = 27, /* PACK */ [83] = 59,
    /* ONE_HOT */ [85] = 61, /* UNPACK */ [88] = 64, /* REDUCE_MIN */ [89] = 27,
    /* REDUCE_ANY */ [91] = 27, /* RESIZE_NEAREST_NEIGHBOR */ [97] = 74, /* LEAKY_RELU */ [98] = 75,
    /* MIRROR_PAD */ [100] = 77, /* SPLIT_V */ [102] = 79, /* UNIQUE */ [103] = 80,
    /* REVERSE_SEQUENCE */ [112] = 87, /* IF */ [118] = 92, /* WHILE */ [119] = 93,
    /* BATCH_MATMUL */ [126] = 101, /* CUMSUM */ [128] = 102, /* CALL_ONCE */ [129] = 103,
    /* CONV_3D */ [132] = 106, /* HASHTABLE */ [136] = 107, /* REDUCE_ALL */ [140] = 27,
    /* CONV_3D_TRANSPOSE */ [141] = 106, /* VAR_HANDLE */ [142] = 111,
    /* RANDOM_STANDARD_NORMAL */ [146] = 114, /* BUCKETIZE */ [147] = 115,
    /* RANDOM_UNIFORM */ [148] = 114, /* MULTINOMIAL */ [149] = 114, /* GELU */ [150] = 116,
};
/* clang-format on */

/* The gaps are strings, complex numbers, resources and variants. */
static const qx_type tensor_types[] = {
    [0] = QX_FLOAT32, [1] = QX_FLOAT16, [2] = QX_INT32, [3] = QX_UINT8,    [4] = QX_INT64,
    [6] = QX_BOOL,    [7] = QX_INT16,   [9] = QX_INT8,  [10] = QX_FLOAT64, [12] = QX_UINT64,
    [15] = QX_UINT32, [16] = QX_UINT16, [17] = QX_INT4,
};

const char *qx_tflite_builtin_name(int32_t code)
{
    return code >= 0 && (size_t)code < QX_COUNT(builtin_names) ? builtin_names[code] : NULL;
}

bool qx_tflite_is_builtin_name(const char *name)
{
    for (size_t i = 0; i < QX_COUNT(builtin_names); i++)
        if (strcmp(name, builtin_names[i]) == 0)
            return true;
    return false;
}

uint8_t qx_tflite_options_type(int32_t code)
{
    return code >= 0 && (size_t)code < QX_COUNT(options_types) ? options_types[code] : 0;
}

qx_type qx_tflite_type(uint8_t code)
{
    bool known = code < QX_COUNT(tensor_types) && tensor_types[code] != QX_NO_TYPE;
    return known ? tensor_types[code] : QX_OPAQUE;
}
