/* FAKE_QUANT, which rounds floats to the levels that quantizing would leave. */
#include "ops/elementwise/elementwise.h"

#include <float.h>

static qx_status check(const qx_node *node)
{
    float low = (float)qx_option_value(node, "min"), high = (float)qx_option_value(node, "max");
    if (!(low < high))
        return QX_FAIL(node->why, QX_INVALID, "min %g is not below max %g", low, high);
    return qx_check_elementwise(node);
}

static qx_status lower(const qx_node *node, const qx_views *v)
{
    float min = (float)qx_option_value(node, "min"), max = (float)qx_option_value(node, "max");
    float last_level = (float)((1 << qx_option_size(node, "num_bits")) - 1);
    float scale = (max - min) / last_level;

    /* The range is moved so that zero is one of the levels. */
    float zero = roundf(fminf(fmaxf(0 - min / scale, 0), last_level));
    float low = (0 - zero) * scale, high = (last_level - zero) * scale;
    const struct {
        qx_function function;
        float operand;
    } steps[] = {{QX_FN_MAXIMUM, low},   {QX_FN_MINIMUM, high}, {QX_FN_SUB, low},
                 {QX_FN_MUL, 1 / scale}, {QX_FN_ROUND_AWAY, 0}, {QX_FN_MUL, scale},
                 {QX_FN_ADD, low}};

    qx_view in = v->a;
    for (size_t i = 0; i < QX_COUNT(steps); i++) {
        qx_view operand = qx_scalar_view(node->program, QX_FLOAT32, &steps[i].operand);
        qx_view out = i + 1 < QX_COUNT(steps)
                          ? qx_temporary_view(node->program, QX_FLOAT32, &in.shape)
                          : v->out;
        QX_TRY(qx_emit_function(node, qx_function_of(steps[i].function), &out, &in, &operand));
        in = out;
    }
    return QX_OK;
}

/* The references refuse a narrow range. */
static const qx_option_spec options[] = {QX_FLOAT_OPTION(-FLT_MAX, FLT_MAX, "min"),
                                         QX_FLOAT_OPTION(-FLT_MAX, FLT_MAX, "max"),
                                         QX_RANGE_OPTION(2, 16, "num_bits", .fallback = 8),
                                         QX_RANGE_OPTION(0, 0, "narrow_range"),
                                         {0}};

const qx_elementwise_op qx_op_fake_quant = {
    .def = QX_CHECKED_DEF("FAKE_QUANT", 1, options, check),
    .plain_types = QX_FLOAT32_BIT,
    .plain = lower,
};
