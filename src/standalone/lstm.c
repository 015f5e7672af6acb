/* The LSTM cell and its layer normalization. */
#include "ops/state/lstm.h"

#include "ops/quantization.h"
#include "standalone/builder.h"

static qx_status describe_layer_norm(qx_builder *builder, const void *theirs)
{
    qx_message *why = builder->why;
    qx_layer_norm_desc desc;
    qx_view in, weights, out;
    qx_operand bias;
    QX_TRY(QX_STRUCT_READ(qx_layer_norm_desc, form, &desc, theirs, why));
    if (desc.form != QX_NORM_TFLITE && desc.form != QX_NORM_ACL)
        return QX_FAIL(why, QX_INVALID, "form is %d, which does not exist", (int)desc.form);
    QX_TRY(qx_bind_input(builder, 0, "input", &desc.input, NULL, &in));
    QX_TRY(qx_expect_type(&desc.input, QX_INT16_BIT, "input", why));
    if (!in.shape.rank)
        return QX_FAIL(why, QX_INVALID, "input is a scalar, expected at least rank 1");
    size_t length = in.shape.dims[in.shape.rank - 1];
    QX_TRY(qx_bind_input(builder, 1, "weights", &desc.weights, desc.weights_data, &weights));
    QX_TRY(qx_expect_quantized(&desc.weights, QX_INT16_BIT, "weights", why));
    QX_TRY(qx_expect_dims(&desc.weights, &(qx_shape){1, {length}}, "weights", why));
    QX_TRY(qx_bind_bias(builder, 2, &desc.bias, desc.bias_data, length, &bias));
    QX_TRY(qx_bind_output(builder, 0, "output", &desc.output, 0, &out));
    QX_TRY(qx_expect_type(&desc.output, QX_INT16_BIT, "output", why));
    QX_TRY(qx_expect_dims(&desc.output, &in.shape, "output", why));
    if (desc.weights.zero_point || desc.output.zero_point)
        return QX_FAIL(why, QX_UNSUPPORTED, "weights and output must have zero point 0");
    if (desc.output.scale != 0 || desc.output.channel_scales)
        QX_TRY(qx_expect_fixed_scale(&desc.output, 4096, 0, why));
    return qx_emit_norm(builder->program, &out, &in, qx_densify(builder->program, &weights),
                        desc.weights.scale, bias, desc.form, why);
}

static qx_status describe_lstm(qx_builder *builder, const void *theirs)
{
    qx_lstm_desc desc;
    qx_view x, h, c, new_h, new_c;
    QX_TRY(QX_STRUCT_READ(qx_lstm_desc, projection_clip, &desc, theirs, builder->why));
    QX_TRY(qx_bind_input(builder, 0, "input", &desc.input, NULL, &x));
    QX_TRY(qx_bind_input(builder, 1, "output_state", &desc.output_state, NULL, &h));
    QX_TRY(qx_bind_input(builder, 2, "cell_state", &desc.cell_state, NULL, &c));
    QX_TRY(qx_bind_output(builder, 0, "the new output_state", &desc.output_state, 1 << 1, &new_h));
    QX_TRY(qx_bind_output(builder, 1, "the new cell_state", &desc.cell_state, 1 << 2, &new_c));
    QX_TRY(qx_lstm_check(&desc, builder->why));
    QX_TRY(qx_expect_held_zero_point(&desc.input, "input", builder->why));
    QX_TRY(qx_expect_held_zero_point(&desc.output_state, "output_state", builder->why));
    return qx_emit_lstm(builder->program, &desc,
                        &(qx_lstm_run){.input = x.place,
                                       .output_state = h.place,
                                       .cell_state = c.place,
                                       .new_output_state = new_h.place,
                                       .new_cell_state = new_c.place,
                                       .steps = 1},
                        builder->why);
}

qx_status qx_layer_norm_validate(const qx_layer_norm_desc *desc, qx_message *why)
{
    return qx_op_validate(describe_layer_norm, desc, why);
}

qx_status qx_layer_norm_configure(qx_context *context, const qx_layer_norm_desc *desc, qx_op **op)
{
    return qx_op_configure(context, describe_layer_norm, desc, op);
}

qx_status qx_lstm_validate(const qx_lstm_desc *desc, qx_message *why)
{
    return qx_op_validate(describe_lstm, desc, why);
}

qx_status qx_lstm_configure(qx_context *context, const qx_lstm_desc *desc, qx_op **op)
{
    return qx_op_configure(context, describe_lstm, desc, op);
}
