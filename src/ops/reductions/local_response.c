/* LOCAL_RESPONSE_NORMALIZATION. */
#include "primitives/routines/local_response.h"
#include "ops/known.h"
#include "ops/routine.h"

#include <float.h>

static qx_status check(const qx_node *node)
{
    return qx_expect_one_type(node, QX_FLOAT32_BIT);
}

static qx_status lower(const qx_node *node)
{
    qx_view in = qx_input_view(node, 0), out;
    size_t last = 0;
    QX_TRY(qx_resolve_axis(-1, in.shape.rank, &last, node->why));
    QX_TRY(qx_place_output(node, &in.shape, &out));
    size_t count = in.shape.dims[last], radius = qx_min(qx_option_size(node, "radius"), count);
    qx_local_response_args args = {.count = (uint32_t)count,
                                   .radius = (uint32_t)radius,
                                   .bias = (float)qx_option_value(node, "bias"),
                                   .alpha = (float)qx_option_value(node, "alpha"),
                                   .exponent = (float)-qx_option_value(node, "beta")};
    qx_routine routine = {QX_ROUTINE(local_response, &args),
                          .rows = qx_axes_elements(&in.shape, 0, last), .cols = count,
                          .cycles = 64 + 8 * radius};
    return qx_emit_routine(node, routine, QX_OPERANDS(out.place, in.place));
}

static const qx_option_spec options[] = {QX_RANGE_OPTION(0, INT32_MAX, "radius"),
                                         QX_FLOAT_OPTION(-FLT_MAX, FLT_MAX, "bias"),
                                         QX_FLOAT_OPTION(-FLT_MAX, FLT_MAX, "alpha"),
                                         QX_FLOAT_OPTION(-FLT_MAX, FLT_MAX, "beta"),
                                         {0}};

const qx_op_def qx_op_local_response_normalization = {
    .name = "LOCAL_RESPONSE_NORMALIZATION",
    .required_inputs = 1,
    .most_inputs = 1,
    .options = options,
    .check = check,
    .lower = lower,
};
