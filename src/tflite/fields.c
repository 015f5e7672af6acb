#include "tflite/fields.h"

#include "base/memory.h"

/* clang-format off */
#define FIELD(field_kind, ...) {.kind = TFL_FIELD_##field_kind, .name = __VA_ARGS__}
#define TABLE(...) {(const qx_tflite_field[]){__VA_ARGS__}, \
                    sizeof((const qx_tflite_field[]){__VA_ARGS__}) / sizeof(qx_tflite_field)}

#define PADDING FIELD(PADDING, "padding")
#define STRIDE(axis) FIELD(INT32, "stride_" axis)
#define DILATION(axis) FIELD(INT32, "dilation_" axis, .fallback = 1)
#define ACTIVATION FIELD(ENUM, "activation")
#define ASYMMETRIC FIELD(BOOL, "asymmetric_inputs")
#define BIAS_TYPE FIELD(BIAS_TYPE, "accumulator_bits")
#define AXIS FIELD(INT32, "axis")
#define CLIPS FIELD(FLOAT, "cell_clip"), FIELD(FLOAT, "proj_clip")
#define SAMPLING FIELD(BOOL, "align_corners"), FIELD(BOOL, "half_pixel_centers")
#define POT_SCALE FIELD(BOOL, "pot_scale_int16", .fallback = 1)

/* By member of the union, whose name in the schema is that of the comment and then "Options". A
 * field's place in its list is its slot. */
static const qx_tflite_fields tables[] = {
    /* Conv2D */ [1] = TABLE(PADDING, STRIDE("w"), STRIDE("h"), ACTIVATION, DILATION("w"),
        DILATION("h"), BIAS_TYPE),
    /* DepthwiseConv2D */ [2] = TABLE(PADDING, STRIDE("w"), STRIDE("h"),
        FIELD(SKIPPED, "depth_multiplier"), ACTIVATION, DILATION("w"), DILATION("h")),
    /* Pool2D */ [5] = TABLE(PADDING, STRIDE("w"), STRIDE("h"), FIELD(INT32, "filter_w"),
        FIELD(INT32, "filter_h"), ACTIVATION),
    /* SVDF */ [6] = TABLE(FIELD(INT32, "rank"), ACTIVATION, ASYMMETRIC),
    /* RNN */ [7] = TABLE(ACTIVATION, ASYMMETRIC),
    /* FullyConnected */ [8] = TABLE(ACTIVATION, FIELD(ENUM, "weights_format"),
        FIELD(BOOL, "keep_dims"), ASYMMETRIC, BIAS_TYPE, FIELD(REFUSED, "quant_spec")),
    /* Softmax */ [9] = TABLE(FIELD(FLOAT, "beta")),
    /* Concatenation */ [10] = TABLE(AXIS, ACTIVATION),
    /* Add */ [11] = TABLE(ACTIVATION, POT_SCALE),
    /* L2Norm */ [12] = TABLE(ACTIVATION),
    /* LocalResponseNormalization */ [13] = TABLE(FIELD(INT32, "radius"), FIELD(FLOAT, "bias"),
        FIELD(FLOAT, "alpha"), FIELD(FLOAT, "beta")),
    /* LSTM */ [14] = TABLE(ACTIVATION, CLIPS, FIELD(ENUM, "kernel_type"), ASYMMETRIC),
    /* ResizeBilinear */ [15] = TABLE(FIELD(SKIPPED, "new_height"), FIELD(SKIPPED, "new_width"),
        SAMPLING),
    /* Reshape */ [17] = TABLE(FIELD(SHAPE, "new_shape")),
    /* SpaceToDepth */ [19] = TABLE(FIELD(INT32, "block_size")),
    /* Mul */ [21] = TABLE(ACTIVATION),
    /* Gather */ [23] = TABLE(AXIS, FIELD(INT32, "batch_dims")),
    /* Reducer */ [27] = TABLE(FIELD(BOOL, "keep_dims")),
    /* Sub */ [28] = TABLE(ACTIVATION, POT_SCALE),
    /* Div */ [29] = TABLE(ACTIVATION),
    /* Squeeze */ [30] = TABLE(FIELD(AXES, "axes")),
    /* SequenceRNN */ [31] = TABLE(FIELD(BOOL, "time_major"), ACTIVATION, ASYMMETRIC),
    /* StridedSlice */ [32] = TABLE(FIELD(INT32, "begin_mask"), FIELD(INT32, "end_mask"),
        FIELD(INT32, "ellipsis_mask"), FIELD(INT32, "new_axis_mask"),
        FIELD(INT32, "shrink_axis_mask"), FIELD(BOOL, "offset")),
    /* Split */ [35] = TABLE(FIELD(SKIPPED, "num_splits")),
    /* Cast */ [37] = TABLE(FIELD(SKIPPED, "in_data_type"), FIELD(SKIPPED, "out_data_type")),
    /* ArgMax */ [40] = TABLE(FIELD(SKIPPED, "output_type")),
    /* TransposeConv */ [49] = TABLE(PADDING, STRIDE("w"), STRIDE("h"), ACTIVATION, BIAS_TYPE),
    /* SparseToDense */ [50] = TABLE(FIELD(SKIPPED, "validate_indices")),
    /* Shape */ [55] = TABLE(FIELD(SKIPPED, "out_type")),
    /* ArgMin */ [57] = TABLE(FIELD(SKIPPED, "output_type")),
    /* FakeQuant */ [58] = TABLE(FIELD(FLOAT, "min"), FIELD(FLOAT, "max"), FIELD(INT32, "num_bits"),
        FIELD(BOOL, "narrow_range")),
    /* Pack */ [59] = TABLE(FIELD(SKIPPED, "values_count"), AXIS),
    /* OneHot */ [61] = TABLE(AXIS),
    /* Unpack */ [64] = TABLE(FIELD(SKIPPED, "num"), AXIS),
    /* UnidirectionalSequenceLSTM */ [71] = TABLE(ACTIVATION, CLIPS, FIELD(BOOL, "time_major"),
        ASYMMETRIC, FIELD(BOOL, "diagonal_recurrence")),
    /* ResizeNearestNeighbor */ [74] = TABLE(SAMPLING),
    /* LeakyRelu */ [75] = TABLE(FIELD(FLOAT, "alpha")),
    /* MirrorPad */ [77] = TABLE(FIELD(ENUM, "symmetric")),
    /* SplitV */ [79] = TABLE(FIELD(SKIPPED, "num_splits")),
    /* Unique */ [80] = TABLE(FIELD(SKIPPED, "idx_out_type")),
    /* ReverseSequence */ [87] = TABLE(FIELD(INT32, "seq_dim"), FIELD(INT32, "batch_dim")),
    /* If */ [92] = TABLE(FIELD(SKIPPED, "then_subgraph_index"),
        FIELD(SKIPPED, "else_subgraph_index")),
    /* While */ [93] = TABLE(FIELD(SKIPPED, "cond_subgraph_index"),
        FIELD(SKIPPED, "body_subgraph_index")),
    /* DepthToSpace */ [94] = TABLE(FIELD(INT32, "block_size")),
    /* BatchMatMul */ [101] = TABLE(FIELD(BOOL, "adj_x"), FIELD(BOOL, "adj_y"), ASYMMETRIC),
    /* Cumsum */ [102] = TABLE(FIELD(BOOL, "exclusive"), FIELD(BOOL, "reverse")),
    /* CallOnce */ [103] = TABLE(FIELD(INT32, "subgraph")),
    /* Conv3D */ [106] = TABLE(PADDING, STRIDE("d"), STRIDE("w"), STRIDE("h"), ACTIVATION,
        DILATION("d"), DILATION("w"), DILATION("h")),
    /* VarHandle */ [111] = TABLE(FIELD(SKIPPED, "container"), FIELD(SKIPPED, "shared_name")),
    /* Bucketize */ [115] = TABLE(FIELD(FLOAT_LIST, "boundaries")),
    /* Gelu */ [116] = TABLE(FIELD(BOOL, "approximate")),
};

#define LIST(name) FIELD(INT64_LIST, name)
#define INDEX_AXIS FIELD(INT64, "index_vector_dim")

/* The same for the BuiltinOptions2 union. */
static const qx_tflite_fields second_tables[] = {
    /* StablehloScatter */ [7] = TABLE(FIELD(SKIPPED, "indices_are_sorted"),
        LIST("update_window_dims"), LIST("inserted_window_dims"),
        LIST("scatter_dims_to_operand_dims"), INDEX_AXIS, FIELD(SKIPPED, "unique_indices"),
        FIELD(COMBINER, "combiner")),
    /* StablehloPad */ [10] = TABLE(LIST("edge_padding_low"), LIST("edge_padding_high"),
        LIST("interior_padding")),
    /* StablehloReduceWindow */ [13] = TABLE(LIST("window_dimensions"), LIST("window_strides"),
        LIST("base_dilations"), LIST("window_dilations"), LIST("padding"),
        FIELD(COMBINER, "combiner")),
    /* StablehloGather */ [16] = TABLE(LIST("offset_dims"), LIST("collapsed_slice_dims"),
        LIST("start_index_map"), INDEX_AXIS, LIST("slice_sizes"),
        FIELD(SKIPPED, "indices_are_sorted")),
    /* StableHLOComposite */ [21] = TABLE(FIELD(SKIPPED, "name"),
        FIELD(SKIPPED, "decomposition_subgraph_index"), FIELD(SKIPPED, "composite_attributes"),
        FIELD(SKIPPED, "composite_attributes_format"), FIELD(SKIPPED, "version")),
};
/* clang-format on */

qx_tflite_fields qx_tflite_fields_of(const qx_tflite_builtin *builtin)
{
    uint8_t first = builtin->options_type, second = builtin->options_2_type;
    if (second)
        return second < QX_COUNT(second_tables) ? second_tables[second] : (qx_tflite_fields){0};
    return first < QX_COUNT(tables) ? tables[first] : (qx_tflite_fields){0};
}
