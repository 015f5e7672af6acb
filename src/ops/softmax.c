/* SOFTMAX (section 4). */
#include "base/multiplier.h"
#include "ops/quantization.h"

#include <float.h>
#include <math.h>

static double scaled_beta(const qx_node *node)
{
    return (double)(float)qx_option_value(node, "beta") * qx_input(node, 0)->scale * 0x1p26;
}

static qx_status check(const qx_node *node)
{
    const qx_tensor *in = qx_input(node, 0), *out = qx_output(node);
    QX_TRY(qx_expect_quantized(in, QX_8_BIT, "input", node->why));
    QX_TRY(qx_expect_type(out, QX_TYPE_BIT(in->type) | QX_TYPE_BIT(QX_INT16), "output", node->why));
    if (scaled_beta(node) <= 1)
        return QX_FAIL(node->why, QX_UNSUPPORTED,
                       "beta times the input's scale is not above 2^-26");

    /* The reference takes a uint8 input's results to be on this scale, whatever the model says. */
    double steps = out->type == QX_INT16 ? 65536 : 256;
    if (in->type != QX_UINT8 &&
        (out->zero_point != qx_type_min(out->type) || !(fabs(out->scale * steps - 1) <= 1e-3)))
        return QX_FAIL(node->why, QX_INVALID,
                       "output has scale %g and zero point %ld, expected 1/%g and %ld", out->scale,
                       (long)out->zero_point, steps, (long)qx_type_min(out->type));
    return QX_OK;
}

static const int32_t *tabulate_exps(const qx_node *node)
{
    int32_t *exps = qx_program_alloc(node->program, 256, sizeof *exps);
    qx_multiplier m = qx_split_real(fmin(scaled_beta(node), INT32_MAX));
    int64_t cut_off = ((int64_t)31 << 26) >> m.shift;
    for (int64_t d = 0; exps && d < 256; d++)
        exps[d] = d > cut_off
                      ? 0
                      : qx_exp(qx_high_mul((int32_t) - (d << m.shift), m.mantissa, 32), 5, 32);
    return exps;
}

static qx_status lower(const qx_node *node)
{
    enum { LONGEST_16_BIT_ROW = 4095 };
    qx_view in = qx_input_view(node, 0), out;
    if (!in.shape.rank)
        return QX_FAIL(node->why, QX_INVALID, "input is a scalar, expected at least one axis");
    QX_TRY(qx_place_output(node, &in.shape, &out));
    size_t length = in.shape.dims[in.shape.rank - 1], elements = qx_shape_elements(&in.shape);
    if (out.type == QX_INT16 && length > LONGEST_16_BIT_ROW)
        return QX_FAIL(node->why, QX_UNSUPPORTED,
                       "rows of %zu are too long for int16 results; the limit is %d", length,
                       LONGEST_16_BIT_ROW);
    if (!elements)
        return QX_OK;
    qx_softmax softmax = {elements / length, length, in.type, out.type, tabulate_exps(node)};
    qx_program_add(node->program,
                   &(qx_step){.primitive = {QX_PRIMITIVE_SOFTMAX, .softmax = softmax},
                              .operands = {out.place, in.place}});
    return QX_OK;
}

static const qx_option_spec options[] = {
    {.name = "beta", .high = FLT_MAX, .fallback = 1, .real = true}, {0}};

const qx_op_def qx_op_softmax = {"SOFTMAX",     1, 1, .options = options, .check = check,
                                 .lower = lower};
