/* Faults that users have met in other quantized libraries, each with its answer written out.
 * The first nine are those of the stand-alone operators in docs/rules.md. */
#include "standalone/formulas.h"
#include "standalone/sums.h"
#include "standalone/table.h"

/* Every lane of a vector body and of a tail, both alone and fused. */
static bool stage_takes(qx_context *context, qx_output_stage stage, double sum, qx_type type,
                        double result)
{
    stage.struct_size = sizeof stage;
    array sums = ARRAY(plain(QX_INT32, SHAPE(LANES)), sum);
    array want = ARRAY(plain(type, SHAPE(2, LANES)), result);
    return stage_gives(context, &stage, &sums, &want);
}

static qx_output_stage scaling_by(double real)
{
    return (qx_output_stage){.struct_size = sizeof(qx_output_stage),
                             .multiplier = multiplier_of(real)};
}

static void integer_stage_shifts_left_in_body_and_tail(qx_context *context)
{
    qx_output_stage stage = {.kind = QX_STAGE_INTEGER, .multiplier = {1, 1}};
    CHECK(stage_takes(context, stage, 10, QX_UINT8, 20));
    CHECK(stage_takes(context, stage, -10, QX_INT8, -20));
}

static void stages_saturate_on_a_multiplier_above_1(qx_context *context)
{
    qx_output_stage stages[] = {
        scaling_by(300), scaling_by(300), {.kind = QX_STAGE_INTEGER, .multiplier = {256, 0}}};
    stages[1].kind = QX_STAGE_FIXED_POINT_SINGLE;
    for (size_t i = 0; i < COUNT(stages); i++) {
        CHECK(stage_takes(context, stages[i], 1 << 24, QX_INT8, 127));
        CHECK(stage_takes(context, stages[i], -(1 << 24), QX_INT16, -32768));
        CHECK(stage_takes(context, stages[i], 1 << 24, QX_INT32, INT32_MAX));
    }

    /* The shifted accumulator is past 32 bits, but the result is not. */
    CHECK(stage_takes(context, scaling_by(300), 7000000, QX_INT32, 2100000000));
}

static void multiplies_saturate(qx_context *context)
{
    qx_tensor in = quantized(QX_INT16, SHAPE(LANES), 1, 0);
    qx_binary_desc desc = {.struct_size = sizeof desc, .a = in, .b = in, .output = in};
    desc.output.scale = 0.5F;
    array a = ARRAY(in, 32767, -32768, 3), b = ARRAY(in, 32767, 32767, -5);
    array want = ARRAY(desc.output, 32767, -32768, -30);
    CHECK(gives(context, &op_mul, &desc, INPUTS(&a, &b), &want));

    /* With these zero points the product itself, 65535 squared, is past 31 bits. */
    desc.a.zero_point = desc.b.zero_point = -32768;
    desc.output.scale = 0x1p18F;
    want = ARRAY(desc.output, 16384, 0, 4096);
    CHECK(gives(context, &op_mul, &desc, INPUTS(&a, &b), &want));
}

/* The row normalizes to 1 and -1, and the weights stand for 2^19 or more. */
static void layer_norm_saturates(qx_context *context)
{
    static const float scales[] = {32, 1e20F};
    for (size_t i = 0; i < COUNT(scales); i++) {
        array x = ARRAY(plain(QX_INT16, SHAPE(1, 16)), 1000, -1000);
        array weights = ARRAY(quantized(QX_INT16, SHAPE(16), scales[i], 0), 16384);
        array want = ARRAY(x.tensor, 32767, -32768);
        qx_layer_norm_desc desc = {.struct_size = sizeof desc,
                                   .input = x.tensor,
                                   .weights = weights.tensor,
                                   .output = x.tensor};
        CHECK(gives(context, &op_layer_norm, &desc, INPUTS(&x, &weights), &want));
    }
}

static array filled(qx_tensor tensor, placement where, double value)
{
    array made = array_place(tensor, where);
    for (size_t i = 0; i < made.count; i++)
        array_set(&made, i, value);
    return made;
}

static bool softmax_row_holds(qx_context *context, rng *unused, size_t number)
{
    (void)unused;
    qx_shape shape = SHAPE(number + 1);
    qx_softmax_desc desc = {sizeof desc, quantized(QX_UINT8, shape, 1, 0),
                            softmax_output(QX_UINT8, QX_UINT8, shape), 1, 0};
    qx_op *op = configured(context, &op_softmax, &desc);
    bool passed = true;
    for (placement where = ENDS_AT_GUARD; where <= AT_ODD_ADDRESS; where++) {
        /* The filler around the row is larger than its values, so it would take all the weight. */
        array x = filled(desc.input, where, 0), got = array_place(desc.output, where);
        array want = filled(desc.output, where, 0);
        array_set(&x, 0, 100);
        array_set(&x, number, 100);
        array_set(&want, 0, number ? 128 : 255);
        array_set(&want, number, number ? 128 : 255);
        passed = run_into(op, INPUTS(&x), &got, &want) && passed;
    }
    qx_op_destroy(op);
    return passed;
}

static void softmax_touches_exactly_its_row(qx_context *context)
{
    for_each_case(context, 33, softmax_row_holds);
}

static bool softmax_takes(qx_context *context, array x, array want)
{
    qx_softmax_desc desc = {sizeof desc, x.tensor, want.tensor, 1, 0};
    return gives(context, &op_softmax, &desc, INPUTS(&x), &want);
}

static void softmax_overflows_neither_differences_nor_sums(qx_context *context)
{
    /* At this scale, differences of 64 and 128 would wrap to 0. */
    array x = ARRAY(quantized(QX_UINT8, SHAPE(4), 0.75f, 0), 255, 191, 127, 0);
    CHECK(softmax_takes(context, x,
                        ARRAY(softmax_output(QX_UINT8, QX_UINT8, SHAPE(4)), 255, 0, 0, 0)));
    CHECK(softmax_takes(context, ARRAY(quantized(QX_UINT8, SHAPE(600), 0.1f, 0), 9),
                        ARRAY(softmax_output(QX_UINT8, QX_UINT8, SHAPE(600)), 0)));
}

static void per_channel_stage_takes_the_longest_shifts_both_ways(qx_context *context)
{
    const qx_multiplier each[] = {{INT32_MAX, -31}, {1 << 30, 30}, {INT32_MAX, -31}};
    qx_multiplier multipliers[LANES];
    for (size_t j = 0; j < LANES; j++)
        multipliers[j] = each[j % COUNT(each)];
    qx_output_stage stage = {.struct_size = sizeof stage, .channel_multipliers = multipliers};
    array sums = ARRAY(plain(QX_INT32, SHAPE(LANES)), INT32_MAX, -1, INT32_MIN);
    array want = ARRAY(plain(QX_INT32, SHAPE(1, LANES)), 1, -(1 << 29), -1);
    CHECK(stage_gives(context, &stage, &sums, &want));
}

static void add_always_saturates(qx_context *context)
{
    const qx_type types[] = {QX_UINT8, QX_INT8, QX_INT16};
    for (size_t i = 0; i < 2 * COUNT(types); i++) {
        qx_tensor tensor = quantized(types[i / 2], SHAPE(LANES), 0.3f, 0);
        array x = ARRAY(tensor, type_max(tensor.type), type_min(tensor.type));
        qx_binary_desc desc = {sizeof desc, tensor, tensor, tensor,
                               .formula = i % 2 ? QX_FORMULA_FLOAT : QX_FORMULA_INTEGER};
        CHECK(gives(context, &op_add, &desc, INPUTS(&x, &x), &x));
    }
}

/* The variance is 2^30 - 2^16 + 1, so the row becomes 1 and -1 at the scale 2^-12. */
static void layer_norm_does_not_overflow_its_squares(qx_context *context)
{
    array x = ARRAY(quantized(QX_INT16, SHAPE(64), 1, 0), 32767, -32767);
    array weights = ARRAY(quantized(QX_INT16, SHAPE(64), 0x1p-10f, 0), 1024);
    array want = ARRAY(quantized(QX_INT16, SHAPE(64), 0x1p-12f, 0), 4096, -4096);
    qx_layer_norm_desc desc = {.struct_size = sizeof desc,
                               .input = x.tensor,
                               .weights = weights.tensor,
                               .output = want.tensor};
    for (desc.form = QX_NORM_TFLITE; desc.form <= QX_NORM_ACL; desc.form++)
        CHECK(gives(context, &op_layer_norm, &desc, INPUTS(&x, &weights), &want));
}

static void the_two_roundings_of_a_quarter(qx_context *context)
{
    qx_output_stage stage = scaling_by(0.25);
    array sums = ARRAY(plain(QX_INT32, SHAPE(LANES)), 1, 5, -2, -6);
    array twice = ARRAY(plain(QX_INT8, SHAPE(1, LANES)), 1, 2, -1, -2);
    array once = ARRAY(twice.tensor, 0, 1, 0, -1);
    CHECK(stage_gives(context, &stage, &sums, &twice));
    stage.kind = QX_STAGE_FIXED_POINT_SINGLE;
    CHECK(stage_gives(context, &stage, &sums, &once));
}

static bool channels_round_alike(qx_context *context, rng *unused, size_t number)
{
    (void)unused;
    qx_output_stage stage = scaling_by(0.25);
    array sums = ARRAY(plain(QX_INT32, SHAPE(number + 1)), 5);
    array want = ARRAY(plain(QX_INT8, SHAPE(1, number + 1)), 2);
    return stage_gives(context, &stage, &sums, &want);
}

static void vector_body_and_tail_round_alike(qx_context *context)
{
    for_each_case(context, LANES, channels_round_alike);
}

/* A matrix of one value. */
typedef struct {
    qx_type type;
    int32_t value, zero_point;
} factor;

/* With one row and with several, and with b constant and changing. */
static bool product_is(qx_context *context, factor left, factor right, size_t depth,
                       const qx_output_stage *stage, double result)
{
    bool passed = true;
    for (size_t way = 0; passed && way < 4; way++) {
        size_t rows = way & 1 ? 7 : 1;
        array a = ARRAY(quantized(left.type, SHAPE(rows, depth), 0, left.zero_point), left.value);
        array b = ARRAY(quantized(right.type, SHAPE(depth, 19), 0, right.zero_point), right.value);
        array want = ARRAY(plain(stage ? QX_INT8 : QX_INT32, SHAPE(rows, 19)), result);
        qx_gemm_desc desc = {sizeof desc, a.tensor, b.tensor, .stage = stage,
                             .output = want.tensor};
        input_list inputs = INPUTS(&a, supply(&b, way & 2, &desc.b_data));
        passed = gives(context, &op_gemm, &desc, inputs, &want);
    }
    return passed;
}

static void pairs_of_products_do_not_saturate(qx_context *context)
{
    factor u255 = {QX_UINT8, 255, 0}, s127 = {QX_INT8, 127, 0};
    CHECK(product_is(context, u255, s127, 2, NULL, 64770));
    CHECK(product_is(context, s127, u255, 2, NULL, 64770));
    CHECK(product_is(context, u255, u255, 2, NULL, 130050));
    CHECK(product_is(context, s127, s127, 64, NULL, 1032256));
}

static void minus_128_on_both_sides(qx_context *context)
{
    factor lowest = {QX_INT8, -128, 0};
    CHECK(product_is(context, lowest, lowest, 2, NULL, 32768));
    CHECK(product_is(context, lowest, lowest, 16, NULL, 262144));
}

static void sums_wrap_modulo_2_to_the_32(qx_context *context)
{
    factor farthest = {QX_UINT8, 255, -255};
    CHECK(product_is(context, farthest, farthest, 9000, NULL, 510.0 * 510 * 9000 - 0x1p32));
}

static void fused_stage_equals_unfused(qx_context *context)
{
    factor a = {QX_INT8, 100, 0}, b = {QX_INT8, 3, 0};
    qx_output_stage stage = scaling_by(1);
    CHECK(product_is(context, a, b, 2, &stage, 127));
    CHECK(product_is(context, a, b, 2, NULL, 600));
    CHECK(stage_takes(context, stage, 600, QX_INT8, 127));
}

static void zero_points_are_subtracted(qx_context *context)
{
    CHECK(product_is(context, (factor){QX_UINT8, 130, 128}, (factor){QX_UINT8, 125, 128}, 1, NULL,
                     -6));
}

static void multiplier_from_scales(qx_context *context)
{
    qx_output_stage stage = {0};
    CHECK_EQ(qx_multipliers_from_scales(0.5416631102561951f, (float[]){0.003441296052187681f}, 1,
                                        0.1264280378818512f, &stage.multiplier, NULL),
             QX_OK);
    CHECK_EQ(stage.multiplier.mantissa, 2026365287);
    CHECK_EQ(stage.multiplier.shift, -6);
    CHECK(stage_takes(context, stage, 5523, QX_INT8, 81));
}

static void multipliers_above_1(qx_context *context)
{
    const double reals[] = {1, 1.11, 256, 300, 0.25}, results[] = {100, 111, 25600, 30000, 25};
    qx_multiplier mixed[LANES];
    for (size_t j = 0; j < LANES; j++)
        mixed[j] = multiplier_of(reals[j % COUNT(reals)]);
    for (size_t i = 0; i < COUNT(reals); i++)
        CHECK(stage_takes(context, scaling_by(reals[i]), 100, QX_INT16, results[i]));
    qx_output_stage stage = {.struct_size = sizeof stage, .channel_multipliers = mixed};
    array sums = ARRAY(plain(QX_INT32, SHAPE(LANES)), 100);
    array want = array_cycle(plain(QX_INT16, SHAPE(1, LANES)), results, COUNT(results));
    CHECK(stage_gives(context, &stage, &sums, &want));
}

static void integers_above_2_to_the_24_are_exact(qx_context *context)
{
    /* 2^24 + 1 = 97 * 257 * 673 */
    CHECK(product_is(context, (factor){QX_INT8, 97, 0}, (factor){QX_UINT8, 255, -2}, 673, NULL,
                     0x1p24 + 1));
    CHECK(stage_takes(context, scaling_by(1), 0x1p24 + 1, QX_INT32, 0x1p24 + 1));
}

static void equal_bounds_and_large_offsets_clamp(qx_context *context)
{
    qx_output_stage stage = scaling_by(0.75);
    stage.offset = INT32_MAX;
    CHECK(stage_takes(context, stage, 1000, QX_INT32, INT32_MAX));
    CHECK(stage_takes(context, stage, 1000, QX_INT8, 127));
    stage.clamp = true;
    CHECK(stage_takes(context, stage, 1000, QX_INT8, 0));
}

static void average_pool_rounds_away_from_zero(qx_context *context)
{
    array x = ARRAY(quantized(QX_INT8, SHAPE(1, 2, 2, 1), 1, 0), 1, 2, -1, -2);
    array want = ARRAY(quantized(QX_INT8, SHAPE(1, 2, 1, 1), 1, 0), 2, -2);
    qx_pool2d_desc desc = {sizeof desc, x.tensor, want.tensor, .filter_h = 1, .filter_w = 2};
    CHECK(gives(context, &op_average_pool, &desc, INPUTS(&x), &want));
}

static void dilated_padding_has_the_zero_point(qx_context *context)
{
    array x = ARRAY(quantized(QX_INT8, SHAPE(1, 1, 8, 1), 1, -128), -127);
    array weights = ARRAY(quantized(QX_INT8, SHAPE(1, 1, 3, 1), 1, 0), 1);
    array want = ARRAY(quantized(QX_INT8, SHAPE(1, 1, 8, 1), 1, 0), 2, 2, 3, 3, 3, 3, 2, 2);
    qx_conv2d_desc desc = {sizeof desc,           x.tensor,
                           weights.tensor,        weights.data,
                           .output = want.tensor, .window.padding = QX_PADDING_SAME,
                           .dilation_w = 2};
    CHECK(gives(context, &op_conv2d, &desc, INPUTS(&x), &want));
    CHECK(gives(context, &op_depthwise, &desc, INPUTS(&x), &want));
}

static bool add_at_guard_holds(qx_context *context, rng *unused, size_t number)
{
    (void)unused;
    const qx_type types[] = {QX_INT8, QX_INT16};
    qx_tensor tensor = quantized(types[number % 2], SHAPE(number / 2 + 1), 0.3f, 0);
    qx_binary_desc desc = {sizeof desc, .a = tensor, .b = tensor, .output = tensor};
    qx_op *op = configured(context, &op_add, &desc);
    bool passed = true;
    for (placement where = ENDS_AT_GUARD; where <= STARTS_AT_GUARD; where++) {
        array a = filled(tensor, where, 40), b = filled(tensor, where, -7);
        array got = array_place(tensor, where), want = filled(tensor, where, 33);
        passed = run_into(op, INPUTS(&a, &b), &got, &want) && passed;
    }
    qx_op_destroy(op);
    return passed;
}

static void add_stops_at_a_guard_page(qx_context *context)
{
    for_each_case(context, 2 * 65, add_at_guard_holds);
}

int main(void)
{
    RUN_AND_FREE(integer_stage_shifts_left_in_body_and_tail);
    RUN_AND_FREE(stages_saturate_on_a_multiplier_above_1);
    RUN_AND_FREE(multiplies_saturate);
    RUN_AND_FREE(layer_norm_saturates);
    RUN_AND_FREE(softmax_touches_exactly_its_row);
    RUN_AND_FREE(softmax_overflows_neither_differences_nor_sums);
    RUN_AND_FREE(per_channel_stage_takes_the_longest_shifts_both_ways);
    RUN_AND_FREE(add_always_saturates);
    RUN_AND_FREE(layer_norm_does_not_overflow_its_squares);
    RUN_AND_FREE(the_two_roundings_of_a_quarter);
    RUN_AND_FREE(vector_body_and_tail_round_alike);
    RUN_AND_FREE(pairs_of_products_do_not_saturate);
    RUN_AND_FREE(minus_128_on_both_sides);
    RUN_AND_FREE(sums_wrap_modulo_2_to_the_32);
    RUN_AND_FREE(fused_stage_equals_unfused);
    RUN_AND_FREE(zero_points_are_subtracted);
    RUN_AND_FREE(multiplier_from_scales);
    RUN_AND_FREE(multipliers_above_1);
    RUN_AND_FREE(integers_above_2_to_the_24_are_exact);
    RUN_AND_FREE(equal_bounds_and_large_offsets_clamp);
    RUN_AND_FREE(average_pool_rounds_away_from_zero);
    RUN_AND_FREE(dilated_padding_has_the_zero_point);
    RUN_AND_FREE(add_stops_at_a_guard_page);
    return check_finish();
}
