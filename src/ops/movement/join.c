/* CONCATENATION and PACK: each input is copied to a slice of the output. */
#include "ops/movement/movement.h"
#include "ops/quantization.h"

static bool quantized_alike(const qx_tensor *a, const qx_tensor *b)
{
    return a->scale == b->scale && a->zero_point == b->zero_point;
}

/* Inputs of `free_types` need not be quantized as the output is. */
static qx_status check_inputs(const qx_node *node, unsigned free_types)
{
    QX_TRY(qx_check_moved_types(node, 0));
    const qx_tensor *out = qx_output(node);
    for (size_t i = 0; i < node->def->input_count; i++) {
        const qx_tensor *in = qx_input(node, i);
        QX_TRY(qx_expect_type(in, QX_TYPE_BIT(out->type), "an input", node->why));
        if (quantized_alike(in, out))
            continue;
        if (!qx_type_in(out->type, free_types))
            return QX_FAIL(node->why, QX_INVALID, "input %zu is not quantized as the output is", i);
        if (out->type == QX_UINT8) {
            QX_TRY(qx_expect_quantized(in, QX_8_BIT, "an input", node->why));
            QX_TRY(qx_expect_quantized(out, QX_8_BIT, "output", node->why));
        } else {
            QX_TRY(qx_expect_not_rescaled(node, in, out));
        }
    }
    return QX_OK;
}

static qx_status check_pack(const qx_node *node)
{
    return check_inputs(node, 0);
}

static qx_status check_concatenation(const qx_node *node)
{
    return check_inputs(node, ~QX_INT8_BIT);
}

/* What takes an input to the output's quantization (section 6.3). */
static qx_map conversion(const qx_node *node, const qx_tensor *in, const qx_tensor *out)
{
    if (out->type != QX_UINT8 || quantized_alike(in, out))
        return (qx_map){.kind = QX_MAP_COPY};
    uint8_t *table = qx_program_alloc(node->program, 256, 1);
    float factor = in->scale * (1 / out->scale), bias = (float)-in->zero_point * factor;
    for (int x = 0; table && x < 256; x++) {
        float steps = (float)x * factor + bias;
        table[x] = (uint8_t)qx_quantize_steps(steps, out->zero_point, QX_UINT8);
    }
    return (qx_map){.kind = QX_MAP_LOOKUP, .table = table};
}

/* Joins the inputs along an axis that they have or, if `stacked`, along a new one. */
static qx_status join(const qx_node *node, bool stacked)
{
    const qx_shape *first = &qx_input(node, 0)->shape;
    size_t axis = 0, total = 0;
    QX_TRY(qx_option_axis(node, first->rank + stacked, &axis));
    qx_shape shape = *first;
    for (size_t i = 0; i < node->def->input_count; i++) {
        const qx_shape *each = &qx_input(node, i)->shape;
        if (!stacked && each->rank == first->rank)
            shape.dims[axis] = each->dims[axis];
        QX_TRY(qx_expect_input_shape(node, i, &shape));
        total = qx_size_add(total, stacked ? 1 : each->dims[axis]);
    }
    if (stacked)
        QX_TRY(qx_insert_axis(&shape, axis, 1, node->why));
    shape.dims[axis] = total;
    if (node->def->input_count == 1 && quantized_alike(qx_input(node, 0), qx_output(node)))
        return qx_alias_output(node, &shape, qx_input_place(node, 0));

    qx_view out;
    QX_TRY(qx_place_output(node, &shape, &out));
    out = qx_view_around(&out, axis);
    for (size_t i = 0, start = 0; i < node->def->input_count; i++) {
        const qx_value *value = qx_input_value(node, i);
        size_t count = stacked ? 1 : value->tensor.shape.dims[axis];
        qx_view slice = qx_view_slice(out, 1, start, count, 1);
        qx_view in = qx_dense_view(out.type, &slice.shape, value->place);
        qx_emit_map(node->program, conversion(node, &value->tensor, qx_output(node)), &slice, &in,
                    NULL);
        start += count;
    }
    return QX_OK;
}

static qx_status lower_pack(const qx_node *node)
{
    return join(node, true);
}

static qx_status lower_concatenation(const qx_node *node)
{
    return join(node, !qx_input(node, 0)->shape.rank);
}

static const qx_option_spec pack_options[] = {QX_INT_OPTION("axis"), {0}};
static const qx_option_spec concatenation_options[] = {
    QX_INT_OPTION("axis"), QX_RANGE_OPTION(0, QX_ACTIVATION_NONE, "activation"), {0}};

const qx_op_def qx_op_pack = {
    .name = "PACK",
    .required_inputs = 1,
    .most_inputs = QX_ANY_INPUTS,
    .options = pack_options,
    .check = check_pack,
    .lower = lower_pack,
};

const qx_op_def qx_op_concatenation = {
    .name = "CONCATENATION",
    .required_inputs = 1,
    .most_inputs = QX_ANY_INPUTS,
    .options = concatenation_options,
    .check = check_concatenation,
    .lower = lower_concatenation,
};
