/* STABLEHLO_REDUCE_WINDOW, which converters write for the pools that TFLite's own lack. */
#include "ops/combiner.h"
#include "ops/movement/spread.h"
#include "ops/routine.h"
#include "primitives/routines/windows.h"

static qx_status check(const qx_node *node)
{
    QX_TRY(qx_expect_type(qx_input(node, 0), QX_COMBINED_TYPES, "input", node->why));
    QX_TRY(qx_check_movement(node));
    return qx_check_moved(node, 1);
}

/* The input, with the first value as its padding. */
static qx_status pad(const qx_node *node, const qx_view *first, qx_view *in)
{
    size_t rank = in->shape.rank;
    qx_integers steps, margins;
    QX_TRY(qx_option_list_of(node, "base_dilations", rank, 1, &steps));
    QX_TRY(qx_option_list_of(node, "padding", 2 * rank, INT32_MIN, &margins));
    qx_spreading axes[QX_MAX_RANK] = {0};
    bool spreads = false;
    for (size_t i = 0; i < rank; i++) {
        axes[i] = (qx_spreading){
            .before = margins.at[2 * i], .step = steps.at[i], .after = margins.at[2 * i + 1]};
        spreads = spreads || axes[i].before || axes[i].step > 1 || axes[i].after;
    }
    return spreads ? qx_emit_spread(node, axes, first, in) : QX_OK;
}

static qx_status lower(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0), first, out;
    size_t rank = in.shape.rank, taps = 1;
    qx_integers window, strides, dilations;
    if (!rank)
        return QX_FAIL(node->why, QX_INVALID, "the input is a scalar");
    QX_TRY(qx_option_list_of(node, "window_dimensions", rank, 1, &window));
    QX_TRY(qx_option_list_of(node, "window_strides", rank, 1, &strides));
    QX_TRY(qx_option_list_of(node, "window_dilations", rank, 1, &dilations));
    QX_TRY(qx_input_scalar(node, 1, "the first value", &first));
    QX_TRY(pad(node, &first, &in));

    /* A stride that wraps is that of an axis with one window or one tap, and is never used. */
    qx_reduce_window_args args = {
        .type = in.type, .function = qx_combining_function(node), .rank = (uint32_t)rank};
    qx_shape shape = in.shape;
    for (size_t i = 0; i < rank; i++) {
        int64_t room = (int64_t)in.shape.dims[i] - (window.at[i] - 1) * dilations.at[i];
        shape.dims[i] = room > 0 ? (size_t)((room - 1) / strides.at[i] + 1) : 0;
        args.dims[i] = (uint32_t)shape.dims[i];
        args.strides[i] = (uint32_t)strides.at[i] * (uint32_t)in.strides[i];
        args.window[i] = (uint32_t)window.at[i];
        args.tap_strides[i] = (uint32_t)dilations.at[i] * (uint32_t)in.strides[i];
        taps = qx_size_mul(taps, (size_t)window.at[i]);
    }
    args.taps = (uint32_t)taps; /* if there is any output, a window fits in the input */
    QX_TRY(qx_place_output(node, &shape, &out));
    qx_emit_copy(node->program, &out, &first);
    qx_routine routine = {QX_ROUTINE(reduce_window, &args),
                          .rows = qx_axes_elements(&shape, 0, rank - 1),
                          .cols = shape.dims[rank - 1], .cycles = qx_size_mul(taps, 2)};
    return qx_emit_routine(node, routine, QX_OPERANDS(out.place, in.place));
}

static const qx_option_spec options[] = {QX_SIZE_OPTION("window_dimensions"),
                                         QX_SIZE_OPTION("window_strides"),
                                         QX_SIZE_OPTION("base_dilations"),
                                         QX_SIZE_OPTION("window_dilations"),
                                         QX_INT_OPTION("padding"),
                                         QX_COMBINER_OPTION,
                                         {0}};

const qx_op_def qx_op_stablehlo_reduce_window = {
    .name = "STABLEHLO_REDUCE_WINDOW",
    .required_inputs = 2,
    .most_inputs = 2,
    .options = options,
    .check = check,
    .lower = lower,
};
