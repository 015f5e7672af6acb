/* Layer normalization (section 5.1). */
#include "base/multiplier.h"
#include "ops/state/lstm.h"

qx_status qx_emit_norm(qx_program *program, const qx_view *out, const qx_view *in,
                       qx_operand weights, float weight_scale, qx_operand bias, qx_norm_form form,
                       qx_message *why)
{
    qx_norm norm = {.length = in->shape.dims[in->shape.rank - 1],
                    .has_bias = bias.buffer,
                    .ties_up = form == QX_NORM_ACL,
                    .flat_variance = 1};
    QX_TRY(qx_derive_multiplier(weight_scale, &norm.multiplier, why));
    norm.multiplier.shift += 12;
    if (form == QX_NORM_TFLITE)
        norm.flat_variance = qx_clamp((int64_t)fminf(10000 * weight_scale, 0x1p31F), 1, INT32_MAX);
    if (!qx_shape_elements(&in->shape))
        return QX_OK;

    /* What the last step multiplies has 22 bits. Where that could wrap and must not, the step only
     * clamps to int16, which is far past where such a multiplier saturates, and a map follows. */
    enum { SAFE_SHIFT = 9 };
    qx_multiplier multiplier = norm.multiplier;
    bool scales_after =
        qx_multiplier_is_huge(multiplier) || (program->saturates && multiplier.shift > SAFE_SHIFT);
    if (scales_after)
        norm.multiplier = qx_quantize_multiplier(1);

    norm.rows = qx_shape_elements(&in->shape) / norm.length;
    qx_operand rows = qx_densify(program, in);
    qx_view target = scales_after ? qx_temporary_view(program, QX_INT16, &out->shape)
                                  : qx_dense_target(program, out);
    qx_program_add(program, &(qx_step){.primitive = {.kind = QX_PRIMITIVE_NORM, .norm = norm},
                                       .operands = {target.place, rows, weights, bias}});
    qx_map scale = {.kind = QX_MAP_REQUANTIZE, .binary.stage = qx_lstm_stage(QX_INT16, multiplier)};
    if (scales_after)
        qx_emit_map(program, scale, out, &target, NULL);
    else
        qx_deliver(program, out, &target);
    return QX_OK;
}
