/* ADD (section 3.2). */
#include "ops/quantization.h"

#include <math.h>

static qx_status check(const qx_node *node)
{
    QX_TRY(qx_expect_quantized_node(node, QX_8_BIT));
    return qx_expect_quantized(qx_input(node, 1), QX_TYPE_BIT(qx_input(node, 0)->type),
                               "second input", node->why);
}

static qx_status lower_add(const qx_node *node)
{
    const qx_tensor *a = qx_input(node, 0), *b = qx_input(node, 1), *to = qx_output(node);
    qx_shape shape;
    qx_view out, x = qx_input_view(node, 0), y = qx_input_view(node, 1);
    QX_TRY(qx_broadcast_shape(&a->shape, &b->shape, &shape, node->why));
    QX_TRY(qx_place_output(node, &shape, &out));

    qx_binary sum = {.zero = {a->zero_point, b->zero_point},
                     .shift = 20,
                     .stage = qx_stage_into(to, qx_node_activation(node))};
    double common = 2 * (double)fmaxf(a->scale, b->scale);
    QX_TRY(qx_multiplier_from_real(a->scale / common, &sum.scale[0], node->why));
    QX_TRY(qx_multiplier_from_real(b->scale / common, &sum.scale[1], node->why));
    QX_TRY(qx_multiplier_from_real(common / ldexp(to->scale, sum.shift), &sum.stage.multiplier,
                                   node->why));
    qx_emit_map(node->program, (qx_map){.kind = QX_MAP_ADD, .binary = sum}, &out, &x, &y);
    return QX_OK;
}

static const qx_option_spec options[] = {QX_ACTIVATION_OPTION, {0}};

const qx_op_def qx_op_add = {"ADD", 2, 2, .options = options, .check = check, .lower = lower_add};
