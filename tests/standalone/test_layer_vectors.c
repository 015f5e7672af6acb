/* Add, softmax and layer normalization against the known answers for sections 3 to 5 of
 * docs/arithmetic.md. The rows also check the formulas that other tests rely on. */
#include "standalone/formulas.h"
#include "standalone/operation.h"
#include "standalone/table.h"

static softmax_tables tables;

static qx_tensor operand_in(row at, const char *scale, const char *zero_point)
{
    return quantized(cell_type(at, "type"), SHAPE(0), (float)cell_real(at, scale),
                     cell_integer(at, zero_point));
}

static bool add_rows(qx_context *context, row first, size_t count)
{
    array a = column_in_lanes(first, count, "a", operand_in(first, "a_scale", "a_zero"));
    array b = column_in_lanes(first, count, "b", operand_in(first, "b_scale", "b_zero"));
    array want = column_in_lanes(first, count, "out", operand_in(first, "out_scale", "out_zero"));
    qx_binary_desc desc = {.struct_size = sizeof desc,
                           .a = a.tensor,
                           .b = b.tensor,
                           .output = want.tensor,
                           .formula = QX_FORMULA_FLOAT};
    const operation *kind = cell_is(first, "op", "add") ? &op_add : &op_sub;
    return gives(context, kind, &desc, INPUTS(&a, &b), &want);
}

static void float_add_and_sub(qx_context *context)
{
    static const char *const keys[] = {"op",     "type",      "a_scale",  "a_zero", "b_scale",
                                       "b_zero", "out_scale", "out_zero", NULL};
    for_each_group("vectors/add_float.tsv", 1920, keys, context, add_rows);
}

/* A list in each row of a matrix. */
static array repeated(row at, const char *column, qx_tensor matrix)
{
    array list = cell_array(at, column, plain(matrix.type, SHAPE(matrix.shape.dims[1])));
    array rows = array_make(matrix);
    for (size_t i = 0; i < rows.count; i++)
        array_set(&rows, i, array_get(&list, i % list.count));
    return rows;
}

static bool softmax_row(qx_context *context, row at, qx_type from, qx_type to)
{
    qx_shape shape = SHAPE(3, cell_length(at, "x"));
    array x = repeated(at, "x", quantized(from, shape, (float)cell_real(at, "scale"), 0));
    array want = repeated(at, "out", softmax_output(from, to, shape));
    qx_softmax_desc desc = {sizeof desc, x.tensor, want.tensor, (float)cell_real(at, "beta"), 0};
    array formula = expected_softmax(&desc, &x, &tables);
    return CHECK(array_same(&formula, &want)) &&
           gives(context, &op_softmax, &desc, INPUTS(&x), &want);
}

static bool softmax8_row(qx_context *context, row at)
{
    qx_multiplier m =
        softmax_multiplier((float)cell_real(at, "beta"), (float)cell_real(at, "scale"));
    return CHECK_EQ(m.mantissa, cell_integer(at, "m")) &&
           CHECK_EQ(m.shift, cell_integer(at, "e")) &&
           CHECK_EQ(softmax_cut_off(m), cell_integer(at, "diff_min")) &&
           softmax_row(context, at, cell_type(at, "in_type"), cell_type(at, "out_type"));
}

static bool softmax16_row(qx_context *context, row at)
{
    return softmax_row(context, at, QX_INT16, QX_INT16);
}

static void softmax_of_8_bits(qx_context *context)
{
    for_each_row("vectors/softmax8.tsv", 260, context, softmax8_row);
}

static void softmax_of_16_bits(qx_context *context)
{
    for_each_row("vectors/softmax16.tsv", 100, context, softmax16_row);
}

/* At this scale, the largest value beside each other one walks through both tables. */
static void every_entry_of_the_softmax_tables(qx_context *context)
{
    qx_shape shape = SHAPE(65536, 2);
    array x = array_make(quantized(QX_INT16, shape, 10.0f / 65535, 0));
    for (size_t i = 0; i < x.count; i++)
        array_set(&x, i, i % 2 ? INT16_MAX : INT16_MIN + (int32_t)(i / 2));
    qx_softmax_desc desc = {sizeof desc, x.tensor, softmax_output(QX_INT16, QX_INT16, shape), 1, 0};
    softmax_tables fresh = softmax_tables_read();
    array want = expected_softmax(&desc, &x, &fresh);
    for (size_t i = 0; i < COUNT(fresh.exp.used); i++)
        CHECK(fresh.exp.used[i] && fresh.recip.used[i]);
    CHECK(gives(context, &op_softmax, &desc, INPUTS(&x), &want));
}

static bool layer_norm_form(qx_context *context, row at, qx_norm_form form, const char *column)
{
    size_t n = cell_integer(at, "n");
    float scale = (float)cell_real(at, "weight_scale");
    array x = repeated(at, "x", quantized(QX_INT16, SHAPE(3, n), 1, 0));
    array weights = cell_array(at, "weight", quantized(QX_INT16, SHAPE(n), scale, 0));
    array bias = cell_array(at, "bias", plain(QX_INT32, SHAPE(n)));
    qx_layer_norm_desc desc = {.struct_size = sizeof desc,
                               .input = x.tensor,
                               .weights = weights.tensor,
                               .bias = bias.tensor,
                               .output = quantized(QX_INT16, SHAPE(3, n), 0x1p-12f, 0),
                               .form = form};
    input_list inputs = INPUTS(&x, supply(&weights, at.index % 2, &desc.weights_data),
                               supply(&bias, at.index % 2, &desc.bias_data));

    /* Where Arm Compute Library overflows, the file has no answer and the formula stands in. */
    array formula = expected_layer_norm(&desc, &x, &weights, &bias);
    bool stored = form == QX_NORM_TFLITE || cell_length(at, column);
    array want = stored ? repeated(at, column, desc.output) : formula;
    return CHECK(array_same(&formula, &want)) &&
           gives(context, &op_layer_norm, &desc, inputs, &want);
}

static bool layer_norm_row(qx_context *context, row at)
{
    return CHECK(layer_norm_form(context, at, QX_NORM_TFLITE, "out_tflite")) &&
           CHECK(layer_norm_form(context, at, QX_NORM_ACL, "out_acl"));
}

static void layer_norm(qx_context *context)
{
    for_each_row("vectors/layer_norm.tsv", 160, context, layer_norm_row);
}

int main(void)
{
    tables = softmax_tables_read();
    RUN_AND_FREE(float_add_and_sub);
    RUN_AND_FREE(softmax_of_8_bits);
    RUN_AND_FREE(softmax_of_16_bits);
    RUN_AND_FREE(every_entry_of_the_softmax_tables);
    RUN_AND_FREE(layer_norm);
    return check_finish();
}
