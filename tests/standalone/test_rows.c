/* Softmax and layer normalization against plain loops (sections 4 and 5.1). */
#include "standalone/draw.h"
#include "standalone/formulas.h"
#include "standalone/operation.h"

static softmax_tables tables;

static const qx_type pairs[][2] = {{QX_UINT8, QX_UINT8},
                                   {QX_INT8, QX_INT8},
                                   {QX_INT16, QX_INT16},
                                   {QX_INT8, QX_INT16},
                                   {QX_UINT8, QX_INT16}};

/* Over the whole type, or within a few steps of one value. */
static array draw_rows(rng *random, qx_tensor tensor)
{
    int32_t spread = rng_range(random, 0, 20);
    int32_t low = rng_range(random, type_min(tensor.type), type_max(tensor.type) - spread);
    return one_in(random, 3) ? draw_between(random, tensor, low, low + spread)
                             : draw_array(random, tensor);
}

static bool softmax_gives_the_formula(qx_context *context, const qx_softmax_desc *desc,
                                      const array *x)
{
    array want = expected_softmax(desc, x, &tables);
    return gives(context, &op_softmax, desc, INPUTS(x), &want);
}

static bool softmax_holds(qx_context *context, rng *random, size_t number)
{
    qx_type from = pairs[number % COUNT(pairs)][0], to = pairs[number % COUNT(pairs)][1];
    qx_shape shape = shape_with(draw_batch(random, 2), draw_size(random, 130));
    for (size_t more = one_in(random, 2) ? rng_size(random, 1, 2) : 0; more > 0; more--)
        shape = shape_with(shape, draw_size(random, 5));
    if (number < COUNT(pairs))
        shape = SHAPE(101, 203);
    float scale = draw_scale(random, 0.004, 1) / (from == QX_INT16 ? 256.0f : 1.0f);
    array x = draw_rows(random, draw_quantized(random, from, shape, scale));
    qx_softmax_desc desc = {.struct_size = sizeof desc, .input = x.tensor};
    desc.output = draw_strides(random, softmax_output(from, to, shape));
    desc.beta = one_in(random, 3) ? 0 : draw_scale(random, 0.01, 50);
    desc.axis_from_last = rng_size(random, 0, shape.rank - 1);
    return softmax_gives_the_formula(context, &desc, &x);
}

static void softmax_along_any_axis(qx_context *context)
{
    for_each_case(context, 200, softmax_holds);
}

/* The sum needs a shift of 32 from 512, passes 2^31 at 4096 for 8 bits and near 65536 for 16, and
 * passes 2^32 at twice those. */
static const size_t long_rows[] = {511, 512, 1001, 4095, 4096, 8192, 32000, 65536, 65600, 140000};

/* A flat row, and one with a peak that stays visible while the rest make the sum large. */
static bool long_row_holds(qx_context *context, rng *unused, size_t number)
{
    (void)unused;
    qx_type from = pairs[number % COUNT(pairs)][0], to = pairs[number % COUNT(pairs)][1];
    size_t length = long_rows[number / COUNT(pairs)];
    qx_shape shape = SHAPE(2, from != to && length > 4095 ? 4095 - number : length);
    array x = ARRAY(quantized(from, shape, 0.125f, 0), 100);
    array_set(&x, x.count - 2, 104);
    qx_softmax_desc desc = {sizeof desc, x.tensor, softmax_output(from, to, shape), 1, 0};
    return softmax_gives_the_formula(context, &desc, &x);
}

static void softmax_of_long_flat_rows(qx_context *context)
{
    for_each_case(context, COUNT(long_rows) * COUNT(pairs), long_row_holds);
}

static bool layer_norm_holds(qx_context *context, rng *random, size_t number)
{
    qx_shape shape = draw_batch(random, 3);
    shape = number < 2 ? SHAPE(37, 1031) : shape_with(shape, draw_size(random, 130));
    size_t length = last_dim(&shape, 0);
    float scale = draw_scale(random, 1e-5, one_in(random, 4) ? 1 : 1e-3);
    array x = draw_rows(random, draw_quantized(random, QX_INT16, shape, 0.01f));
    array weights = draw_array(random, draw_quantized(random, QX_INT16, SHAPE(length), scale));
    array bias = one_in(random, 4) ? (array){0} : draw_sums(random, SHAPE(length), 9000000);
    qx_layer_norm_desc desc = {.struct_size = sizeof desc,
                               .input = x.tensor,
                               .weights = weights.tensor,
                               .bias = bias.tensor,
                               .output = draw_quantized(random, QX_INT16, shape, 0x1p-12f),
                               .form = number & 1 ? QX_NORM_ACL : QX_NORM_TFLITE};
    array want = expected_layer_norm(&desc, &x, &weights, &bias);
    input_list inputs = INPUTS(&x, supply(&weights, number & 2, &desc.weights_data),
                               supply(&bias, number & 4, &desc.bias_data));
    return gives(context, &op_layer_norm, &desc, inputs, &want);
}

static void layer_norm_in_both_forms(qx_context *context)
{
    for_each_case(context, 160, layer_norm_holds);
}

int main(void)
{
    tables = softmax_tables_read();
    RUN_AND_FREE(softmax_along_any_axis);
    RUN_AND_FREE(softmax_of_long_flat_rows);
    RUN_AND_FREE(layer_norm_in_both_forms);
    return check_finish();
}
