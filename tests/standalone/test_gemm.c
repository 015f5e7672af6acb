/* The product, its sums, its offsets and its stage against plain loops (section 2). */
#include "standalone/draw.h"
#include "standalone/formulas.h"
#include "standalone/operation.h"

#include <math.h>

typedef enum { NO_BIAS, CONSTANT_BIAS, CHANGING_BIAS } bias_kind;

typedef struct {
    size_t m, n, k;
    qx_shape batch;
    qx_type a_type, b_type;
    bool transpose_a, transpose_b, constant_b;
    bias_kind bias;
    size_t stage_variant;
} product_form;

enum { FORMS = 96 };

/* Everything but the sizes. Each run of FORMS numbers has every combination once. */
static product_form form_of(size_t number)
{
    return (product_form){.a_type = number & 1 ? QX_INT8 : QX_UINT8,
                          .b_type = number & 2 ? QX_INT8 : QX_UINT8,
                          .transpose_a = number & 4,
                          .transpose_b = number & 8,
                          .constant_b = number & 16,
                          .bias = (bias_kind)(number / 32 % 3),
                          .stage_variant = number % STAGE_VARIANTS};
}

static qx_shape matrices(qx_shape batch, size_t rows, size_t columns, bool transposed)
{
    return shape_with(shape_with(batch, transposed ? columns : rows), transposed ? rows : columns);
}

static array draw_factor(rng *random, qx_type type, qx_shape shape)
{
    static const int32_t far[] = {-255, 255, 0, 0};
    qx_tensor tensor = draw_quantized(random, type, shape, 0);
    if (one_in(random, 2))
        tensor.zero_point = PICK(random, far);
    return draw_array(random, tensor);
}

static array bias_of(rng *random, bias_kind kind, size_t columns)
{
    return kind == NO_BIAS ? (array){0} : draw_sums(random, SHAPE(columns), 20000);
}

static qx_tensor draw_output(rng *random, size_t stage_variant, qx_shape shape)
{
    return draw_strides(random, plain(stage_output_type(stage_variant), shape));
}

static void finish(array *want, size_t index, int64_t sum, const array *bias,
                   const qx_output_stage *stage)
{
    size_t column = index % last_dim(&want->tensor.shape, 0);
    sum += bias->data ? array_get(bias, column) : 0;
    array_set(want, index, staged(qx_wrap(sum), stage, column, want->tensor.type));
}

static bool product_holds(qx_context *context, rng *random, product_form form)
{
    size_t m = form.m, n = form.n, depth = form.k;
    qx_shape a_batch = draw_broadcast(random, form.batch);
    qx_shape b_batch = draw_broadcast(random, form.batch);
    qx_shape batch = broadcast_shape(&a_batch, &b_batch);
    array a = draw_factor(random, form.a_type, matrices(a_batch, m, depth, form.transpose_a));
    array b = draw_factor(random, form.b_type, matrices(b_batch, depth, n, form.transpose_b));
    array bias = bias_of(random, form.bias, n);
    array want = array_make(draw_output(random, form.stage_variant, matrices(batch, m, n, false)));

    const int32_t *as = array_values(&a), *bs = array_values(&b);
    int64_t *sums = scratch(want.count, sizeof *sums);
    double size = 20000;
    for (size_t index = 0; index < want.count; index++) {
        size_t matrix = index / (m * n), i = index / n % m, j = index % n;
        const int32_t *left = as + broadcast_index(&a_batch, &batch, matrix) * m * depth;
        const int32_t *right = bs + broadcast_index(&b_batch, &batch, matrix) * depth * n;
        for (size_t k = 0; k < depth; k++)
            sums[index] +=
                (left[form.transpose_a ? k * m + i : i * depth + k] - a.tensor.zero_point) *
                (right[form.transpose_b ? j * depth + k : k * n + j] - b.tensor.zero_point);
        size = fmax(size, fabs((double)sums[index]));
    }

    qx_gemm_desc desc = {.struct_size = sizeof desc,
                         .a = a.tensor,
                         .b = b.tensor,
                         .transpose_a = form.transpose_a,
                         .transpose_b = form.transpose_b,
                         .bias = bias.tensor,
                         .stage = draw_stage(random, form.stage_variant, n, size),
                         .output = want.tensor};
    for (size_t index = 0; index < want.count; index++)
        finish(&want, index, sums[index], &bias, desc.stage);
    input_list inputs = INPUTS(&a, supply(&b, form.constant_b, &desc.b_data),
                               supply(&bias, form.bias == CONSTANT_BIAS, &desc.bias_data));
    return gives(context, &op_gemm, &desc, inputs, &want);
}

static bool small_product(qx_context *context, rng *random, size_t number)
{
    product_form form = form_of(number);
    form.batch = draw_batch(random, one_in(random, 2) ? 0 : 3);
    form.m = draw_size(random, form.batch.rank ? 9 : 25);
    form.n = draw_size(random, form.batch.rank ? 33 : 65);
    form.k = draw_size(random, form.batch.rank ? 33 : 65);
    return product_holds(context, random, form);
}

static void products_in_every_form(qx_context *context)
{
    for_each_case(context, 6 * FORMS, small_product);
}

/* M, N and K: empty, single, long on one side, and large enough to be shared by threads. */
static const size_t special_sizes[][3] = {
    {0, 5, 3},     {5, 0, 3},    {7, 19, 0},    {0, 0, 0},    {1, 1, 1},      {1, 1, 40000},
    {1, 515, 257}, {601, 1, 35}, {3, 17, 4099}, {2, 2051, 5}, {131, 133, 130}};

static bool special_product(qx_context *context, rng *random, size_t number)
{
    const size_t *sizes = special_sizes[number / 2];
    product_form form = form_of(rng_next(random));
    form.constant_b = number % 2;
    form.m = sizes[0];
    form.n = sizes[1];
    form.k = sizes[2];
    return product_holds(context, random, form);
}

static void empty_thin_and_large_products(qx_context *context)
{
    for_each_case(context, 2 * COUNT(special_sizes), special_product);
}

static bool sum_holds(qx_context *context, rng *random, size_t number)
{
    qx_shape shape = shape_with(draw_batch(random, 2), draw_size(random, 40));
    if (!one_in(random, 6))
        shape = shape_with(shape, draw_size(random, 70));
    if (number < 4)
        shape = SHAPE(301, 523);
    size_t from_last = number / 2 % shape.rank, length = last_dim(&shape, from_last), step = 1;
    qx_shape rest = {0};
    for (size_t axis = shape.rank; axis-- > 0;) {
        if (axis != from_last)
            rest = shape_with(rest, last_dim(&shape, axis));
        if (axis < from_last)
            step *= last_dim(&shape, axis);
    }
    array x = draw_factor(random, number % 2 ? QX_INT8 : QX_UINT8, shape);
    array want = array_make(draw_strides(random, plain(QX_INT32, rest)));
    for (size_t i = 0; i < want.count; i++) {
        int32_t sum = 0;
        for (size_t k = 0; k < length; k++)
            sum += array_get(&x, (i / step * length + k) * step + i % step);
        array_set(&want, i, sum);
    }
    qx_sum_desc desc = {sizeof desc, x.tensor, from_last, want.tensor};
    return gives(context, &op_sum, &desc, INPUTS(&x), &want);
}

static void sums_along_any_axis(qx_context *context)
{
    for_each_case(context, 80, sum_holds);
}

/* An int32 output takes the layout of the sums, and is then also written over them. */
static array output_for(rng *random, size_t stage_variant, const array *sums)
{
    bool same_type = stage_output_type(stage_variant) == QX_INT32;
    return array_make(same_type ? sums->tensor
                                : draw_output(random, stage_variant, sums->tensor.shape));
}

static bool gives_also_in_place(qx_context *context, const operation *kind, const void *desc,
                                input_list inputs, const array *want)
{
    return want->tensor.type == QX_INT32 ? gives_in_place(context, kind, desc, inputs, 0, want)
                                         : gives(context, kind, desc, inputs, want);
}

static bool offsets_hold(qx_context *context, rng *random, size_t number)
{
    static const int32_t zero_points[] = {0, 0, -255, 255, -128, 1, 77};
    product_form form = form_of(number);
    qx_shape batch = draw_batch(random, number ? 3 : 0);
    qx_shape a_batch = draw_broadcast(random, batch), b_batch = draw_broadcast(random, batch);
    size_t m = number ? draw_size(random, 7) : 203, n = number ? draw_size(random, 50) : 307;
    qx_offsets_desc desc = {.struct_size = sizeof desc, .depth = draw_size(random, 9)};
    desc.a_zero_point = PICK(random, zero_points);
    desc.b_zero_point = PICK(random, zero_points);
    array product = draw_sums(random, matrices(batch, m, n, false), 300000), rows = {0}, cols = {0};
    if (desc.b_zero_point || one_in(random, 2))
        rows = draw_sums(random, shape_with(a_batch, m), 1000);
    if (desc.a_zero_point || one_in(random, 2))
        cols = draw_sums(random, shape_with(b_batch, n), 1000);
    array bias = bias_of(random, form.bias, n);
    array want = output_for(random, form.stage_variant, &product);
    desc.product = product.tensor;
    desc.a_row_sums = rows.tensor;
    desc.b_column_sums = cols.tensor;
    desc.bias = bias.tensor;
    desc.stage = draw_stage(random, form.stage_variant, n, 500000);
    desc.output = want.tensor;

    int64_t a_zero = desc.a_zero_point, b_zero = desc.b_zero_point;
    for (size_t index = 0; index < want.count; index++) {
        size_t matrix = index / (m * n), i = index / n % m, j = index % n;
        int64_t sum = array_get(&product, index) + (int64_t)desc.depth * a_zero * b_zero;
        if (a_zero)
            sum -= a_zero * array_get(&cols, broadcast_index(&b_batch, &batch, matrix) * n + j);
        if (b_zero)
            sum -= b_zero * array_get(&rows, broadcast_index(&a_batch, &batch, matrix) * m + i);
        finish(&want, index, sum, &bias, desc.stage);
    }
    input_list inputs =
        INPUTS(&product, &rows, &cols, supply(&bias, form.bias == CONSTANT_BIAS, &desc.bias_data));
    return gives_also_in_place(context, &op_offsets, &desc, inputs, &want);
}

static void offsets_with_every_stage(qx_context *context)
{
    for_each_case(context, 2 * FORMS, offsets_hold);
}

static bool stage_holds(qx_context *context, rng *random, size_t number)
{
    size_t variant = 1 + number % (STAGE_VARIANTS - 1);
    bias_kind kind = form_of(number).bias;
    qx_shape shape = draw_batch(random, 3);
    shape = number % 50 ? shape_with(shape, draw_size(random, 130)) : SHAPE(203, 307);
    array x = draw_sums(random, shape, 100000), bias = bias_of(random, kind, last_dim(&shape, 0));
    array want = output_for(random, variant, &x);
    qx_stage_desc desc = {.struct_size = sizeof desc,
                          .input = x.tensor,
                          .bias = bias.tensor,
                          .stage = draw_stage(random, variant, last_dim(&shape, 0), 100000),
                          .output = want.tensor};
    for (size_t i = 0; i < want.count; i++)
        finish(&want, i, array_get(&x, i), &bias, desc.stage);
    input_list inputs = INPUTS(&x, supply(&bias, kind == CONSTANT_BIAS, &desc.bias_data));
    return gives_also_in_place(context, &op_stage, &desc, inputs, &want);
}

static void every_stage_alone(qx_context *context)
{
    for_each_case(context, 2 * FORMS, stage_holds);
}

int main(void)
{
    RUN_AND_FREE(products_in_every_form);
    RUN_AND_FREE(empty_thin_and_large_products);
    RUN_AND_FREE(sums_along_any_axis);
    RUN_AND_FREE(offsets_with_every_stage);
    RUN_AND_FREE(every_stage_alone);
    return check_finish();
}
