#include "ops/elementwise/elementwise.h"

#include "ops/constant.h"
#include "ops/curve.h"

#include <float.h>

bool qx_node_is_quantized(const qx_node *node)
{
    const qx_elementwise_op *op = qx_elementwise_op_of(node);
    const qx_tensor *in = qx_input(node, 0);
    return qx_type_in(in->type, op->quantized_types) &&
           (in->scale != 0 || in->channel_scales || !qx_type_in(in->type, op->plain_types));
}

bool qx_ratios_in_f32(const qx_node *node)
{
    return qx_input(node, 0)->type == QX_UINT8 ? node->arithmetic->uint8_ratios_in_f32
                                               : node->arithmetic->signed_ratios_in_f32;
}

double qx_scale_ratio(bool in_f32, float a, float b, float c, float d)
{
    if (!in_f32)
        return (double)a * b / ((double)c * d);
    float above = a * b, below = c * d;
    return above / below;
}

static qx_status expect_like_input(const qx_node *node, const qx_tensor *tensor, const char *name)
{
    unsigned type = QX_TYPE_BIT(qx_input(node, 0)->type);
    return qx_node_is_quantized(node) ? qx_expect_quantized(tensor, type, name, node->why)
                                      : qx_expect_type(tensor, type, name, node->why);
}

qx_status qx_check_elementwise_inputs(const qx_node *node)
{
    const qx_elementwise_op *op = qx_elementwise_op_of(node);
    QX_TRY(qx_expect_type(qx_input(node, 0), op->plain_types | op->quantized_types, "input",
                          node->why));
    for (size_t i = 0; i < node->def->input_count; i++)
        QX_TRY(expect_like_input(node, qx_input(node, i),
                                 i == 0   ? "input"
                                 : i == 1 ? "second input"
                                          : "a later input"));
    return QX_OK;
}

qx_status qx_check_elementwise(const qx_node *node)
{
    QX_TRY(qx_check_elementwise_inputs(node));
    return expect_like_input(node, qx_output(node), "output");
}

qx_status qx_lower_elementwise(const qx_node *node)
{
    const qx_elementwise_op *op = qx_elementwise_op_of(node);
    qx_views views = {.a = qx_input_view(node, 0),
                      .b = qx_input_view(node, node->def->input_count > 1)};
    qx_shape shape;
    QX_TRY(qx_broadcast_shape(&views.a.shape, &views.b.shape, &shape, node->why));
    QX_TRY(qx_place_output(node, &shape, &views.out));
    qx_lowering *lower = qx_node_is_quantized(node) ? op->quantized : op->plain;
    return lower ? lower(node, &views)
                 : qx_emit_function(node, qx_function_of(op->function), &views.out, &views.a,
                                    &views.b);
}

/* A recipe's settings. Its list is the context. */
typedef struct {
    qx_entry_fn *entry;
    int32_t in_type, out_type, in_zero, out_zero;
} entry_settings;

static qx_status fill_entries(const qx_table_recipe *recipe, void *table, qx_message *why)
{
    (void)why;
    const entry_settings *s = recipe->settings.data;
    qx_type in = (qx_type)s->in_type, out = (qx_type)s->out_type;
    int32_t low = qx_type_min(in), high = qx_type_max(in), mask = high - low;
    for (int32_t x = low; table && x <= high; x++)
        qx_store(table, (size_t)(x & mask), out,
                 qx_clamp(s->out_zero + s->entry(recipe->list.data, x - s->in_zero),
                          qx_type_min(out), qx_type_max(out)));
    return QX_OK;
}

void qx_emit_table(const qx_node *node, const qx_views *views, qx_entry_fn *entry,
                   const void *context, size_t context_bytes)
{
    entry_settings settings = {.entry = entry,
                               .in_type = views->a.type,
                               .out_type = views->out.type,
                               .in_zero = qx_input(node, 0)->zero_point,
                               .out_zero = qx_output(node)->zero_point};
    size_t entries = (size_t)1 << 8 * qx_type_size(views->a.type);
    qx_table_recipe recipe = {.fill = fill_entries,
                              .settings = {&settings, sizeof settings},
                              .list = {context, context_bytes},
                              .bytes = entries * qx_type_size(views->out.type)};
    qx_emit_lookup(node->program, qx_derived_table(node->program, recipe), &views->out, &views->a);
}

typedef struct {
    qx_curve curve;
    float (*g)(float);
    float undefined, scale, unit;
} float_function;

static double value_at(double x, const qx_curve *curve)
{
    const float_function *f = (const float_function *)curve;
    float y = f->g((float)x);
    return isnan(y) ? f->undefined : y;
}

static int64_t float_entry(const void *context, int32_t x)
{
    const float_function *f = context;
    return qx_quantize_steps((float)value_at(f->scale * (float)x, &f->curve) * f->unit, 0,
                             QX_INT32);
}

/* LOOK, for every input. The recipe's settings are a float_function. */
static qx_status interpolate(const qx_table_recipe *recipe, void *table, qx_message *why)
{
    (void)why;
    if (!table)
        return QX_OK;
    int32_t words[QX_CURVE_WORDS];
    qx_tabulate_curve(recipe->settings.data, words);
    for (size_t i = 0; i < QX_CURVE_WORDS; i++) {
        int32_t entry = (int16_t)words[i], slope = words[i] >> 16;
        int16_t *row = (int16_t *)table + 128 * (i ^ 256);
        for (int32_t k = 0; k < 128; k++)
            row[k] = (int16_t)(entry + ((slope * k + 64) >> 7));
    }
    return QX_OK;
}

void qx_emit_float_table(const qx_node *node, const qx_views *views, float (*g)(float),
                         float undefined)
{
    const qx_tensor *in = qx_input(node, 0), *out = qx_output(node);
    float_function f;
    memset(&f, 0, sizeof f); /* its padding too, since it is compared as bytes */
    f.curve.g = value_at;
    f.curve.in_scale = in->scale;
    f.curve.in_zero = in->zero_point;
    f.curve.out_scale = out->scale;
    f.curve.single = true;
    f.g = g;
    f.undefined = undefined;
    f.scale = in->scale;
    f.unit = fminf(1 / out->scale, FLT_MAX); /* so that 0 stays 0 */
    if (in->type != QX_INT16) {
        qx_emit_table(node, views, float_entry, &f, sizeof f);
        return;
    }
    qx_table_recipe recipe = {
        .fill = interpolate, .settings = {&f, sizeof f}, .bytes = 65536 * sizeof(int16_t)};
    qx_emit_lookup(node->program, qx_derived_table(node->program, recipe), &views->out, &views->a);
}
