/* The product and its output stages against the known answers for section 2 of
 * docs/arithmetic.md. The files have added offsets and right shifts, the negatives of ours. */
#include "standalone/formulas.h"
#include "standalone/sums.h"
#include "standalone/table.h"

#include <math.h>
#include <string.h>

static array transposed(const array *matrix)
{
    size_t rows = matrix->tensor.shape.dims[0], columns = matrix->tensor.shape.dims[1];
    qx_tensor tensor = matrix->tensor;
    tensor.shape = SHAPE(columns, rows);
    array turned = array_make(tensor);
    for (size_t i = 0; i < matrix->count; i++)
        array_set(&turned, i % columns * rows + i / columns, array_get(matrix, i));
    return turned;
}

static bool whole_product_gives(qx_context *context, const array *a, const array *b,
                                const array *want)
{
    const array as[] = {*a, transposed(a)}, bs[] = {*b, transposed(b)};
    bool passed = true;
    for (size_t way = 0; passed && way < 8; way++) {
        qx_gemm_desc desc = {.struct_size = sizeof desc,
                             .transpose_a = way & 1,
                             .transpose_b = way & 2,
                             .output = want->tensor};
        desc.a = as[desc.transpose_a].tensor;
        desc.b = bs[desc.transpose_b].tensor;
        const array *changing = supply(&bs[desc.transpose_b], way & 4, &desc.b_data);
        passed = gives(context, &op_gemm, &desc, INPUTS(&as[desc.transpose_a], changing), want);
    }
    return passed;
}

/* Runs an operator into a new array. */
static array result_of(qx_context *context, const operation *kind, const void *desc,
                       const void *const *inputs, qx_tensor output)
{
    array result = array_make(output);
    qx_op *op = configured(context, kind, desc);
    CHECK_OK(context, qx_op_run(op, inputs, (void *[]){result.data}));
    qx_op_destroy(op);
    return result;
}

static array sums_along(qx_context *context, const array *matrix, size_t axis_from_last)
{
    qx_tensor output = plain(QX_INT32, SHAPE(matrix->tensor.shape.dims[axis_from_last]));
    qx_sum_desc desc = {sizeof desc, matrix->tensor, axis_from_last, output};
    return result_of(context, &op_sum, &desc, (const void *[]){matrix->data}, output);
}

static bool parts_give(qx_context *context, const array *a, const array *b, const array *want)
{
    qx_gemm_desc raw = {.struct_size = sizeof raw,
                        .a = plain(a->tensor.type, a->tensor.shape),
                        .b = plain(b->tensor.type, b->tensor.shape),
                        .output = want->tensor};
    array product =
        result_of(context, &op_gemm, &raw, (const void *[]){a->data, b->data}, want->tensor);
    array row_sums = sums_along(context, a, 0), column_sums = sums_along(context, b, 1);
    qx_offsets_desc desc = {.struct_size = sizeof desc,
                            .product = product.tensor,
                            .a_row_sums = row_sums.tensor,
                            .b_column_sums = column_sums.tensor,
                            .depth = a->tensor.shape.dims[1],
                            .a_zero_point = a->tensor.zero_point,
                            .b_zero_point = b->tensor.zero_point,
                            .output = want->tensor};
    return gives_in_place(context, &op_offsets, &desc, INPUTS(&product, &row_sums, &column_sums), 0,
                          want);
}

static bool core_row(qx_context *context, row at)
{
    qx_type type = cell_type(at, "type");
    size_t m = cell_integer(at, "rows"), n = cell_integer(at, "cols"),
           k = cell_integer(at, "depth");
    array a = cell_array(at, "a", quantized(type, SHAPE(m, k), 0, -cell_integer(at, "a_offset")));
    array b = cell_array(at, "b", quantized(type, SHAPE(k, n), 0, -cell_integer(at, "b_offset")));
    array want = cell_array(at, "out", plain(QX_INT32, SHAPE(m, n)));
    return CHECK(whole_product_gives(context, &a, &b, &want)) &&
           CHECK(parts_give(context, &a, &b, &want));
}

static qx_output_stage stage_in(row at)
{
    qx_output_stage stage = {.struct_size = sizeof stage,
                             .offset = cell_integer(at, "offset"),
                             .min = cell_integer(at, "min"),
                             .max = cell_integer(at, "max")};
    qx_type type = cell_type(at, "type");
    stage.clamp = stage.min != type_min(type) || stage.max != type_max(type);
    if (strstr(at.of->name, "float")) {
        stage.kind = QX_STAGE_FLOAT;
        stage.scale = (float)cell_real(at, "multiplier");
    } else {
        stage.kind = strstr(at.of->name, "integer") ? QX_STAGE_INTEGER : QX_STAGE_FIXED_POINT;
        stage.multiplier.mantissa = cell_integer(at, "multiplier");
        stage.multiplier.shift = -cell_integer(at, "shift");
    }
    return stage;
}

static int32_t sum_in(row at)
{
    return qx_wrap(cell_integer(at, "acc") + cell_integer(at, "bias"));
}

/* Whether a multiplier above 1 took the row's source past 32 bits, where it wrapped. */
static bool source_wrapped(row at)
{
    qx_output_stage stage = stage_in(at);
    qx_multiplier m = stage.multiplier;
    double x = sum_in(at);
    if (stage.kind == QX_STAGE_INTEGER && fabs(ldexp(m.mantissa, m.shift)) > 1)
        x = (x + stage.offset) * m.mantissa;
    x = ldexp(x, m.shift > 0 ? m.shift : 0);
    return x < INT32_MIN || x > INT32_MAX;
}

/* The source's answer, unless that wrapped: we saturate there. */
static int32_t answer_in(row at)
{
    qx_output_stage stage = stage_in(at);
    return source_wrapped(at) ? staged(sum_in(at), &stage, 0, cell_type(at, "type"))
                              : cell_integer(at, "out");
}

/* Each row in every lane, with a bias that changes from run to run. */
static bool rows_in_lanes(qx_context *context, row first, size_t count)
{
    qx_output_stage stage = stage_in(first);
    qx_tensor vector = plain(QX_INT32, SHAPE(LANES));
    array input = array_make(plain(QX_INT32, SHAPE(1, LANES))), bias = array_make(vector);
    array want = array_make(plain(cell_type(first, "type"), SHAPE(1, LANES)));
    array got = array_make(want.tensor), got_fused = array_make(want.tensor);
    qx_stage_desc desc = {sizeof desc, input.tensor, vector, NULL, &stage, want.tensor};
    known_product product = product_of_sums(&bias, &stage, want.tensor);
    product.desc.bias_data = NULL;

    qx_op *alone = configured(context, &op_stage, &desc);
    qx_op *fused = configured(context, &op_gemm, &product.desc);
    bool passed = true;
    for (size_t i = 0; passed && i < count; i++) {
        row at = row_after(first, i);
        int32_t acc = cell_integer(at, "acc"), added = cell_integer(at, "bias"), sum = sum_in(at);
        int32_t out = answer_in(at);
        for (size_t lane = 0; lane < LANES; lane++) {
            array_set(&input, lane, acc);
            array_set(&bias, lane, added);
            set_sum(&product, lane, sum);
            array_set(&want, lane, out);
        }
        passed = CHECK_EQ(staged(sum, &stage, 0, want.tensor.type), out) &&
                 CHECK(run_into(alone, INPUTS(&input, &bias), &got, &want)) &&
                 CHECK(run_into(fused, INPUTS(&product.a, NULL, &product.bias), &got_fused, &want));
    }
    qx_op_destroy(alone);
    qx_op_destroy(fused);
    return passed;
}

/* One row in each column, with a constant bias. */
static bool rows_side_by_side(qx_context *context, row first, size_t count)
{
    qx_output_stage stage = stage_in(first);
    size_t columns = count + 3;
    array sums = array_make(plain(QX_INT32, SHAPE(columns)));
    array want = array_make(plain(cell_type(first, "type"), SHAPE(7, columns)));
    for (size_t i = 0; i < want.count; i++) {
        row at = row_after(first, i % columns % count);
        array_set(&sums, i % columns, sum_in(at));
        array_set(&want, i, answer_in(at));
    }
    return stage_gives(context, &stage, &sums, &want);
}

/* A row from elsewhere in the file. If it has a shift, that goes the other way than `stage`'s. */
static row contrasting_row(row from, const qx_output_stage *stage)
{
    do
        from = row_after(from, 389);
    while (stage->kind != QX_STAGE_FLOAT &&
           (cell_integer(from, "shift") < 0) == (stage->multiplier.shift > 0));
    return from;
}

/* The rows take the even channels, and rows with other multipliers the odd ones. Those must share
 * the offset and the bounds, so their answers come from the formula. */
static bool rows_per_channel(qx_context *context, row first, size_t count)
{
    qx_output_stage stage = stage_in(first);
    size_t columns = 2 * count + 1;
    qx_multiplier *multipliers = scratch(columns, sizeof *multipliers);
    float *scales = scratch(columns, sizeof *scales);
    if (stage.kind == QX_STAGE_FLOAT)
        stage.channel_scales = scales;
    else
        stage.channel_multipliers = multipliers;

    array sums = array_make(plain(QX_INT32, SHAPE(columns)));
    array want = array_make(plain(cell_type(first, "type"), SHAPE(2, columns)));
    row other = first;
    for (size_t j = 0; j < columns; j++) {
        other = contrasting_row(other, &stage);
        row at = j % 2 ? other : row_after(first, j / 2 % count);
        multipliers[j] = stage_in(at).multiplier;
        scales[j] = stage_in(at).scale;
        double out = j % 2 ? staged(sum_in(at), &stage, j, want.tensor.type) : answer_in(at);
        array_set(&sums, j, sum_in(at));
        array_set(&want, j, out);
        array_set(&want, columns + j, out);
    }
    return stage_gives(context, &stage, &sums, &want);
}

static bool stage_rows(qx_context *context, row first, size_t count)
{
    return CHECK(rows_in_lanes(context, first, count)) &&
           CHECK(rows_side_by_side(context, first, count)) &&
           CHECK(rows_per_channel(context, first, count));
}

static const char *const stage_keys[] = {"shift", "type", "multiplier", "offset",
                                         "min",   "max",  NULL};

static void products(qx_context *context)
{
    for_each_row("vectors/gemm_core.tsv", 40, context, core_row);
}

static void integer_stage(qx_context *context)
{
    for_each_group("vectors/stage_integer.tsv", 3072, stage_keys, context, stage_rows);
}

static void fixed_point_stage(qx_context *context)
{
    for_each_group("vectors/stage_fixed.tsv", 3070, stage_keys, context, stage_rows);
}

static void float_stage(qx_context *context)
{
    const char *const *all_but_the_shift = stage_keys + 1;
    for_each_group("vectors/stage_float.tsv", 1920, all_but_the_shift, context, stage_rows);
}

/* With an int32 output and no offset a stage is M2 or M1 itself, so every row fits in one.
 * Where the left shift wrapped in the source, it saturates. */
static void both_roundings(qx_context *context)
{
    enum { ROWS = 2100 };
    table file = table_read("vectors/multiply_quantized.tsv", ROWS);
    qx_multiplier *multipliers = scratch(ROWS, sizeof *multipliers);
    array sums = array_make(plain(QX_INT32, SHAPE(ROWS)));
    array twice = array_make(plain(QX_INT32, SHAPE(1, ROWS))), once = array_make(twice.tensor);
    for (row at = {&file, 0}; at.index < ROWS; at.index++) {
        multipliers[at.index] = (qx_multiplier){cell_integer(at, "m"), cell_integer(at, "e")};
        array_set(&sums, at.index, cell_real(at, "x"));
        double x = cell_real(at, "x"), shifted = ldexp(x, multipliers[at.index].shift);
        bool wraps = shifted < INT32_MIN || shifted > INT32_MAX;
        double exact = saturated(scaled_twice((int64_t)x, multipliers[at.index]), QX_INT32);
        array_set(&twice, at.index, wraps ? exact : cell_real(at, "m2"));
        array_set(&once, at.index, wraps ? exact : cell_real(at, "m1"));
    }
    qx_output_stage stage = {.struct_size = sizeof stage, .channel_multipliers = multipliers};
    CHECK(stage_gives(context, &stage, &sums, &twice));
    stage.kind = QX_STAGE_FIXED_POINT_SINGLE;
    CHECK(stage_gives(context, &stage, &sums, &once));
    table_free(&file);
}

int main(void)
{
    RUN_AND_FREE(products);
    RUN_AND_FREE(integer_stage);
    RUN_AND_FREE(fixed_point_stage);
    RUN_AND_FREE(float_stage);
    RUN_AND_FREE(both_roundings);
    return check_finish();
}
