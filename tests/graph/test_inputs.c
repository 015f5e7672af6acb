/* Which arrays a model takes, how floats are converted, and what is a sample or a batch. */
#include "support/builder.h"

#include <math.h>
#include <string.h>

#define ARRAY(element, ...)                                                                        \
    ((qx_array){.type = (element), .rank = COUNT(((size_t[]){__VA_ARGS__})), .dims = {__VA_ARGS__}})

static size_t convert(qx_tensor tensor, qx_array array, const void *values, void *converted)
{
    size_t clipped = SIZE_MAX, counted = SIZE_MAX;
    CHECK_EQ(qx_array_convert(&tensor, &array, values, converted, &clipped, NULL), QX_OK);
    CHECK_EQ(qx_array_convert(&tensor, &array, values, NULL, &counted, NULL), QX_OK);
    CHECK_EQ(counted, clipped);
    return clipped;
}

/* The formula of docs/arithmetic.md, on ties, their neighbours and values that are out of range. */
static void floats_are_quantized_as_quantize_does(void)
{
    enum { LENGTH = 1500 };
    static const qx_type types[] = {QX_INT8, QX_UINT8, QX_INT16};
    rng random = {7};
    for (size_t round = 0; round < 60; round++) {
        qx_type type = types[round % COUNT(types)];
        int32_t low = type == QX_UINT8 ? 0 : type == QX_INT8 ? -128 : -32768;
        int32_t high = type == QX_UINT8 ? 255 : -low - 1, beyond = round % 2 ? 4 : -1;
        qx_tensor tensor = {.type = type,
                            .scale = round % 5 ? (float)rng_range(&random, 1, 9999) / 777 : 0.25F,
                            .zero_point = rng_range(&random, low, high)};
        float values[LENGTH];
        for (size_t i = 0; i < LENGTH; i++) {
            int32_t near = i % 7 ? rng_range(&random, low - beyond, high + beyond) : low - beyond;
            float tie = ((float)(near - tensor.zero_point) + 0.5F) * tensor.scale;
            values[i] = i % 3 ? nextafterf(tie, i % 3 == 1 ? 0 : 2 * tie) : tie;
        }
        values[round] = round % 4 == 1 ? 1e30F : values[round];
        int16_t got[LENGTH];
        size_t clipped = convert(tensor, ARRAY(QX_FLOAT32, LENGTH), values, got), outside = 0;
        for (size_t i = 0; i < LENGTH; i++) {
            double want = (double)roundf(values[i] / tensor.scale) + tensor.zero_point;
            outside += want < low - 1 || want > high + 1;
            int32_t stored = type == QX_INT16  ? got[i]
                             : type == QX_INT8 ? ((int8_t *)got)[i]
                                               : ((uint8_t *)got)[i];
            if (!CHECK_EQ(stored, fmin(fmax(want, low), high)))
                return;
        }
        CHECK_EQ(clipped, outside);
    }
}

static void every_type_of_float_is_read(void)
{
    const qx_tensor float32 = {.type = QX_FLOAT32}, int8 = {.type = QX_INT8, .scale = 1};
    const uint16_t halves[] = {0x3c00, 0xc100, 0x0001, 0x7bff, 0xfc00, 0x7e00};
    float got[6];
    CHECK_EQ(convert(float32, ARRAY(QX_FLOAT16, 6), halves, got), 0);
    CHECK(got[0] == 1 && got[1] == -2.5F && got[2] == 0x1p-24F && got[3] == 65504);
    CHECK(got[4] == -INFINITY && isnan(got[5]));

    const double doubles[] = {0x1.fffffep-2, 1e300, -INFINITY, 128};
    CHECK_EQ(convert(float32, ARRAY(QX_FLOAT64, 4), doubles, got), 1);
    int8_t stored[4];
    CHECK_EQ(convert(int8, ARRAY(QX_FLOAT64, 4), doubles, stored), 2);
    CHECK(!memcmp(stored, (int8_t[]){0, 127, -128, 127}, 4));
}

static void channels_are_counted_from_the_last_axis(void)
{
    qx_tensor tensor = {.type = QX_INT8,
                        .shape = SHAPE(2, 2),
                        .channel_scales = (float[]){1, 2},
                        .channel_zero_points = (int32_t[]){0, 10}};
    const float values[] = {4, 4, 4, 4, 8, 8, 8, 8};
    int8_t got[8];
    CHECK_EQ(convert(tensor, ARRAY(QX_FLOAT32, 2, 2, 2), values, got), 0);
    CHECK(!memcmp(got, (int8_t[]){4, 4, 12, 12, 8, 8, 14, 14}, 8));
    tensor.channel_axis = 1;
    CHECK_EQ(convert(tensor, ARRAY(QX_FLOAT32, 4, 2), values, got), 0);
    CHECK(!memcmp(got, (int8_t[]){4, 12, 4, 12, 8, 14, 8, 14}, 8));
    CHECK_EQ(qx_array_convert(&tensor, &ARRAY(QX_FLOAT32, 8), values, got, &(size_t){0}, NULL),
             QX_INVALID);
}

static void what_cannot_be_converted_is_refused(void)
{
    static float values[1000];
    static int32_t converted[1000];
    values[300] = NAN;
    const struct {
        qx_tensor tensor;
        qx_type type;
        const char *cause;
    } cases[] = {
        {{.type = QX_INT8, .scale = 1}, QX_FLOAT32, "x.npy: element 300 is NaN"},
        {{.type = QX_INT8, .scale = 1}, QX_INT32, "cannot convert int32 to int8"},
        {{.type = QX_INT8}, QX_FLOAT32, "cannot convert float32 to int8"},
        {{.type = QX_INT32, .scale = 1}, QX_FLOAT32, "cannot convert float32 to int32"},
        {{.type = QX_INT8, .scale = -1}, QX_FLOAT32, "the scale is -1"},
        {{.type = QX_INT8, .scale = 1, .zero_point = INT32_MAX}, QX_FLOAT32, "zero point"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        qx_array array = {.name = "x.npy", .type = cases[i].type, .rank = 1, .dims = {1000}};
        qx_message why;
        CHECK_EQ(qx_array_convert(&cases[i].tensor, &array, values, NULL, &(size_t){0}, NULL),
                 QX_INVALID);
        CHECK_EQ(qx_array_convert(&cases[i].tensor, &array, values, converted, &(size_t){0}, &why),
                 QX_INVALID);
        CHECK_CONTAINS(why.text, cases[i].cause);
    }
}

/* Adds two inputs of shape [1, 4], and reshapes the result. */
static qx_model *make_adder(qx_context *context, uint32_t free_axes, int32_t leading_size)
{
    builder b = build_graph(context);
    qx_tensor_def def = {.struct_size = sizeof def,
                         .tensor = int8_tensor(SHAPE(1, 4), 1, 0),
                         .free_axes = free_axes};
    qx_tensor_id x[2];
    for (size_t i = 0; i < 2; i++) {
        CHECK_OK(context, qx_graph_add_tensor(b.graph, &def, &x[i]));
        CHECK_OK(context, qx_graph_add_input(b.graph, x[i]));
    }
    qx_tensor_id sum = build_node(b, "ADD", x, 2, int8_result(1, 0), NULL);
    return build_model(b, build_node(b, "RESHAPE", INPUTS(sum), int8_result(1, 0),
                                     OPTIONS({"new_shape", leading_size}, {"new_shape", 4})));
}

static void shapes_are_one_sample_or_a_batch(void)
{
    const struct {
        uint32_t free_axes;
        int32_t leading_size;
        qx_layout_preference preference;
        qx_array given;
        qx_layout want;
    } cases[] = {
        {0, 1, QX_PREFER_SINGLE, ARRAY(QX_INT8, 1, 4), {QX_LAYOUT_SINGLE, 1}},
        {0, 1, QX_PREFER_SINGLE, ARRAY(QX_INT8, 3, 4), {QX_LAYOUT_FIRST_AXIS, 3}},
        {0, 1, QX_PREFER_SINGLE, ARRAY(QX_FLOAT64, 3, 1, 4), {QX_LAYOUT_EXTRA_AXIS, 3}},
        {0, 1, QX_PREFER_SINGLE, ARRAY(QX_INT8, 1, 1, 4), {QX_LAYOUT_EXTRA_AXIS, 1}},
        {1, -1, QX_PREFER_SINGLE, ARRAY(QX_INT8, 3, 4), {QX_LAYOUT_SINGLE, 1}},
        {1, -1, QX_PREFER_SAMPLES, ARRAY(QX_INT8, 3, 4), {QX_LAYOUT_FIRST_AXIS, 3}},
        {1, 1, QX_PREFER_SINGLE, ARRAY(QX_INT8, 3, 4), {QX_LAYOUT_FIRST_AXIS, 3}},
    };
    qx_context *context = make_context(1);
    for (size_t i = 0; i < COUNT(cases); i++) {
        qx_model *model = make_adder(context, cases[i].free_axes, cases[i].leading_size);
        qx_array given = cases[i].given;
        qx_layout layout;
        qx_session *session = NULL;
        CHECK_OK(context, qx_session_create_for_arrays(model, NULL, (qx_array[]){given, given},
                                                       cases[i].preference, &layout, &session));
        CHECK_EQ(layout.kind, cases[i].want.kind);
        CHECK_EQ(layout.samples, cases[i].want.samples);
        qx_array output = qx_layout_array(layout, qx_session_output(session, 0));
        CHECK(output.rank == given.rank && !memcmp(output.dims, given.dims, sizeof given.dims));
        qx_session_destroy(session);
        qx_model_destroy(model);
    }
    qx_context_destroy(context);
}

static void arrays_that_do_not_fit_are_named(void)
{
    const struct {
        qx_array arrays[2];
        const char *cause;
    } cases[] = {
        {{ARRAY(QX_INT8, 1, 4), ARRAY(QX_UINT8, 1, 4)},
         "wrong type for input 1: expected int8 [1, 4], got uint8 [1, 4]"},
        {{ARRAY(QX_INT8, 1, 5), ARRAY(QX_INT8, 1, 4)},
         "wrong shape for input 0: expected int8 [1, 4] or a batch of those, got int8 [1, 5]"},
        {{ARRAY(QX_INT8, 2, 4), ARRAY(QX_INT8, 3, 4)},
         "input 1: expected 2 samples, as in input 0, got 3"},
        {{ARRAY(QX_INT8, 0, 4), ARRAY(QX_INT8, 0, 4)},
         "input 0: the shape [0, 4] holds no samples"},
        {{{.type = QX_INT8, .rank = 40}, ARRAY(QX_INT8, 1, 4)}, "more than 9 axes"},
    };
    qx_context *context = make_context(1);
    qx_model *model = make_adder(context, 0, 1);
    for (size_t i = 0; i < COUNT(cases); i++) {
        qx_session *session = NULL;
        CHECK_FAILS(context,
                    qx_session_create_for_arrays(model, NULL, cases[i].arrays, QX_PREFER_SINGLE,
                                                 &(qx_layout){0}, &session),
                    QX_INVALID, cases[i].cause);
    }
    qx_model_destroy(model);
    qx_context_destroy(context);
}

int main(void)
{
    RUN(floats_are_quantized_as_quantize_does);
    RUN(every_type_of_float_is_read);
    RUN(channels_are_counted_from_the_last_axis);
    RUN(what_cannot_be_converted_is_refused);
    RUN(shapes_are_one_sample_or_a_batch);
    RUN(arrays_that_do_not_fit_are_named);
    return check_finish();
}
