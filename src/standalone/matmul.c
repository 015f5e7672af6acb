/* Float32 rows by quantized weights. */
#include "qexact/matmul.h"

#include "ops/linear/linear.h"
#include "ops/linear/matrix.h"
#include "ops/quantization.h"
#include "standalone/builder.h"

static qx_status check_blocks(const qx_matmul_desc *desc, qx_message *why)
{
    const qx_tensor *weights = &desc->weights;
    if (!desc->block_size || weights->shape.dims[1] % desc->block_size)
        return QX_FAIL(why, QX_INVALID, "blocks of %zu do not divide the rows of %s",
                       desc->block_size, qx_shape_text(&weights->shape).text);
    if (weights->type == QX_UINT8 || weights->scale != 0 || weights->zero_point ||
        weights->channel_scales)
        return QX_FAIL(why, QX_INVALID, "blocks need int2, int4 or int8 with no other scales");
    if (!desc->block_scales ||
        (desc->block_scale_type != QX_FLOAT16 && desc->block_scale_type != QX_FLOAT32))
        return QX_FAIL(why, QX_INVALID, "blocks need scales of float16 or float32");
    if (desc->rows == QX_ROWS_SYMMETRIC)
        return QX_FAIL(why, QX_UNSUPPORTED, "weights in blocks take float or asymmetric rows");
    return QX_OK;
}

static qx_status check_weights(const qx_matmul_desc *desc, qx_message *why)
{
    const qx_tensor *weights = &desc->weights;
    unsigned types = QX_SIGNED_WEIGHTS | (desc->rows == QX_ROWS_FLOAT ? QX_8_BIT : 0);
    QX_TRY(qx_check_named(weights, "weights", why));
    QX_TRY(qx_expect_rank(weights, 2, "weights", why));
    QX_TRY(qx_expect_type(weights, types, "weights", why));
    if (!desc->weights_data || !qx_tensor_is_dense(weights) || !qx_shape_elements(&weights->shape))
        return QX_FAIL(why, QX_INVALID, "weights must be constant, dense and not empty");
    if (desc->block_size || desc->block_scales)
        return check_blocks(desc, why);
    if (weights->channel_scales && weights->channel_axis)
        return QX_FAIL(why, QX_INVALID, "weights have scales along axis %zu, expected 0",
                       weights->channel_axis);
    QX_TRY(qx_expect_scales(weights, types, "weights", why));
    return desc->rows == QX_ROWS_FLOAT ? QX_OK : qx_expect_no_zero_point(weights, "weights", why);
}

static qx_quantized_weights keep_weights(qx_program *program, const qx_matmul_desc *desc)
{
    qx_operand place =
        qx_program_constant(program, desc->weights_data, qx_tensor_bytes(&desc->weights));
    qx_quantized_weights weights = {.value = {.tensor = desc->weights, .place = place},
                                    .scales = desc->weights,
                                    .block_size = desc->block_size,
                                    .block_scale_type = desc->block_scale_type};
    if (desc->block_size) {
        size_t blocks = qx_shape_elements(&desc->weights.shape) / desc->block_size;
        weights.block_scales = qx_program_constant(program, desc->block_scales,
                                                   blocks * qx_type_size(desc->block_scale_type));
    }
    return weights;
}

static qx_status bind_bias(qx_builder *builder, const qx_matmul_desc *desc, qx_operand *place)
{
    if (desc->bias.type == QX_NO_TYPE && !desc->bias_data)
        return QX_OK;
    qx_view bias;
    QX_TRY(qx_bind_input(builder, 2, "bias", &desc->bias, desc->bias_data, &bias));
    QX_TRY(qx_expect_type(&desc->bias, QX_FLOAT32_BIT, "bias", builder->why));
    QX_TRY(qx_expect_dims(&desc->bias, &(qx_shape){1, {desc->weights.shape.dims[0]}}, "bias",
                          builder->why));
    *place = qx_densify(builder->program, &bias);
    return QX_OK;
}

static qx_status describe(qx_builder *builder, const void *theirs)
{
    qx_matmul_desc desc;
    qx_message *why = builder->why;
    QX_TRY(QX_STRUCT_READ(qx_matmul_desc, activation, &desc, theirs, why));
    if ((unsigned)desc.rows > QX_ROWS_ASYMMETRIC || (unsigned)desc.activation > QX_ACTIVATION_RELU6)
        return QX_FAIL(why, QX_INVALID, "rows is %d and activation is %d, and one is unknown",
                       (int)desc.rows, (int)desc.activation);
    QX_TRY(check_weights(&desc, why));

    qx_view in, out;
    qx_operand bias = {0};
    size_t channels = desc.weights.shape.dims[0], depth = desc.weights.shape.dims[1];
    QX_TRY(qx_bind_input(builder, 0, "input", &desc.input, NULL, &in));
    QX_TRY(qx_expect_type(&desc.input, QX_FLOAT32_BIT, "input", why));
    qx_shape shape = in.shape;
    if (!shape.rank || shape.dims[shape.rank - 1] != depth)
        return QX_FAIL(why, QX_INVALID, "weights of shape %s do not fit an input of shape %s",
                       qx_shape_text(&desc.weights.shape).text, qx_shape_text(&shape).text);
    shape.dims[shape.rank - 1] = channels;
    QX_TRY(bind_bias(builder, &desc, &bias));
    QX_TRY(qx_bind_output(builder, 0, "output", &desc.output, 0, &out));
    QX_TRY(qx_expect_type(&desc.output, QX_FLOAT32_BIT, "output", why));
    QX_TRY(qx_expect_dims(&desc.output, &shape, "output", why));
    size_t rows = qx_shape_elements(&shape) / channels;
    if (!rows)
        return QX_OK;

    /* As a model's FULLY_CONNECTED, which is a hybrid if its weights' tensor is not float32. */
    qx_quantized_weights weights = keep_weights(builder->program, &desc);
    qx_view target = qx_dense_target(builder->program, &out);
    qx_linear linear = {.conv = qx_dense_conv(rows, depth, channels),
                        .weight_tensor = desc.rows == QX_ROWS_FLOAT ? &desc.input : &desc.weights,
                        .out = target.place,
                        .in = qx_densify(builder->program, &in),
                        .bias = bias,
                        .bias_type = desc.bias.type,
                        .activation = desc.activation,
                        .keeps_infinities = desc.rows != QX_ROWS_FLOAT,
                        .quantized = &weights,
                        .asymmetric = desc.rows == QX_ROWS_ASYMMETRIC};
    qx_emit_matmul(builder->program, &linear, &(qx_walk){.rank = 1, .dims = {1}}, 1);
    qx_deliver(builder->program, &out, &target);
    return QX_OK;
}

qx_status qx_matmul_validate(const qx_matmul_desc *desc, qx_message *why)
{
    return qx_op_validate(describe, desc, why);
}

qx_status qx_matmul_configure(qx_context *context, const qx_matmul_desc *desc, qx_op **op)
{
    return qx_op_configure(context, describe, desc, op);
}
