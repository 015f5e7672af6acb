/* A multiplier of 2^30 or more saturates, in every operator that has one. The expected values are
 * those of real arithmetic: the zero point for a result of 0, and otherwise an end of the range. */
#include "support/builder.h"
#include "support/node.h"

#include <stdio.h>
#include <string.h>

enum { ELEMENTS = 4, ZERO_POINT = 3 };

static const int8_t bytes[] = {-100, 0, 1, 64}, byte_ones[] = {1, 1, 1, 1}, byte_zeros[4];
static const int16_t halves[] = {-30000, 0, 1, 16384}, half_ones[] = {1, 1, 1, 1}, half_zeros[4];

/* An output scale that gives a multiplier just above 2^30, one far above, and an infinite one. */
static const float tiny_scales[] = {0x1p-52F, 3e-35F, 1e-44F};

typedef struct {
    const char *signs; /* of the real results: '-', '0' or '+' for each element */
    one_node node;
} saturating_case;

static void check_case(qx_context *context, saturating_case each, qx_reference reference,
                       float scale)
{
    bool wide = each.node.in[0].type == QX_INT16 || each.node.in[2].type == QX_INT16;
    int32_t zero_point = wide ? 0 : ZERO_POINT, high = wide ? INT16_MAX : INT8_MAX;
    each.node.out =
        (qx_tensor){.type = wide ? QX_INT16 : QX_INT8, .scale = scale, .zero_point = zero_point};
    each.node.reference = reference;
    union {
        int8_t bytes[ELEMENTS];
        int16_t halves[ELEMENTS];
    } out;
    CHECK_OK(context, run_node(context, &each.node, &out));
    for (size_t i = 0; i < strlen(each.signs); i++) {
        int32_t want = each.signs[i] == '+' ? high : each.signs[i] == '-' ? -high - 1 : zero_point;
        if (!CHECK_EQ(wide ? out.halves[i] : out.bytes[i], want))
            printf("  %s, element %zu, %d bits, scale %g\n", each.node.op, i, wide ? 16 : 8, scale);
    }
}

static void check_type(qx_context *context, qx_type type, const void *x, const void *ones,
                       const void *zeros)
{
    const qx_tensor image = {.type = type, .shape = SHAPE(1, ELEMENTS, 1, 1), .scale = 1};
    const qx_tensor tap = int8_tensor(SHAPE(1, 1, 1, 1), 1, 0),
                    one = int8_tensor(SHAPE(1, 1), 1, 0);
    const qx_tensor slopes = int8_tensor(image.shape, 1, 0);
    const qx_tensor axis = {.type = QX_INT32, .shape = SHAPE(1)};
    const qx_tensor sizes = {.type = QX_INT32, .shape = SHAPE(4)};
    const int32_t last_axis[] = {3}, shape[] = {1, ELEMENTS, 1, 1};
    const saturating_case cases[] = {
        /* clang-format off */
        {"-0++", {"ADD", {image, image}, .data = {x, zeros}}},
        {"+0--", {"SUB", {image, image}, .data = {zeros, x}}},
        {"-0++", {"MUL", {image, image}, .data = {x, ones}}},
        {"-0++", {"DIV", {image, image}, .data = {x, ones}}},
        {"-0++", {"QUANTIZE", {image}, .data = {x}}},
        {"00++", {"RELU", {image}, .data = {x}}},
        {"+0++", {"ABS", {image}, .data = {x}}},
        {"-0++", {"LEAKY_RELU", {image}, .data = {x}, .options = OPTIONS({"alpha", 0.25})}},
        {"-0++", {"PRELU", {image, slopes}, .data = {x, byte_ones}}},
        {"-0++", {"SUM", {image, axis}, .data = {x, last_axis}, .constants = 1U << 1}},
        {"-0++", {"MEAN", {image, axis}, .data = {x, last_axis}, .constants = 1U << 1}},
        {"-0++", {"CONV_2D", {image, tap}, .data = {x, byte_ones}, .constants = 1U << 1}},
        {"-0++", {"DEPTHWISE_CONV_2D", {image, tap}, .data = {x, byte_ones}, .constants = 1U << 1}},
        {"-0++", {"FULLY_CONNECTED", {image, one}, .data = {x, byte_ones}, .constants = 1U << 1}},
        {"-0++", {"FULLY_CONNECTED", {image, one}, .data = {x, byte_ones}, .constants = 1U << 1,
                  .options = OPTIONS({"accumulator_bits", 32})}},
        {"-0++", {"BATCH_MATMUL", {image, one}, .data = {x, byte_ones}}},
        {"-0++", {"TRANSPOSE_CONV", {sizes, tap, image}, .data = {shape, byte_ones, x},
                  .constants = 3}},
        /* clang-format on */
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        for (size_t k = 0; k < COUNT(tiny_scales); k++)
            check_case(context, cases[i], QX_REFERENCE_TFLITE, tiny_scales[k]);
        check_case(context, cases[i], QX_REFERENCE_LITERT, tiny_scales[0]);
    }
}

static void operators_of_both_widths_saturate(qx_context *context)
{
    check_type(context, QX_INT8, bytes, byte_ones, byte_zeros);
    check_type(context, QX_INT16, halves, half_ones, half_zeros);
}

static void int8_operators_saturate(qx_context *context)
{
    const qx_tensor list = int8_tensor(SHAPE(ELEMENTS), 1, 0);
    const saturating_case cases[] = {
        {"+0++", {"SQUARED_DIFFERENCE", {list, list}, .data = {bytes, byte_zeros}}},
        {"-0++", {"ADD_N", {list, list}, .data = {bytes, byte_zeros}}},
        {"00++", {"HARD_SWISH", {list}, .data = {bytes}}},
        {"++++", {"RSQRT", {list}, .data = {(const int8_t[]){1, 2, 64, 127}}}},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        for (size_t k = 0; k < COUNT(tiny_scales); k++)
            check_case(context, cases[i], QX_REFERENCE_TFLITE, tiny_scales[k]);
}

/* The count brings the multiplier below 2^30, where it would wrap. */
static void a_long_mean_saturates(qx_context *context)
{
    const one_node node = {"MEAN",
                           {int8_tensor(SHAPE(ELEMENTS), 1, 0), {QX_INT32, .shape = SHAPE(1)}},
                           .data = {(const int8_t[]){64, 64, 64, 64}, &(int32_t){0}},
                           .constants = 1U << 1};
    check_case(context, (saturating_case){"+", node}, QX_REFERENCE_TFLITE, 0x1p-30F);
}

static void other_channels_keep_their_rounding(qx_context *context)
{
    qx_tensor weights = int8_tensor(SHAPE(2, 1), 0, 0);
    weights.channel_scales = (const float[]){0.25F, 1e20F};
    one_node node = {"FULLY_CONNECTED",
                     {int8_tensor(SHAPE(2, 1), 1, 0), weights},
                     int8_result(1, 0),
                     {(const int8_t[]){5, -6}, byte_ones},
                     .constants = 1U << 1};
    int8_t out[4] = {0};
    CHECK_OK(context, run_node(context, &node, out));
    CHECK(out[0] == 2 && out[1] == 127 && out[2] == -2 && out[3] == -128); /* M2, of section 1.3 */

    int16_t wide[4] = {0};
    node.in[0].type = node.out.type = QX_INT16;
    node.data[0] = (const int16_t[]){5, -6};
    CHECK_OK(context, run_node(context, &node, wide));
    CHECK(wide[0] == 1 && wide[1] == 32767 && wide[2] == -1 && wide[3] == -32768); /* M64 */
}

/* M64 shifts right, so the references' formula ends at 2^14. */
static void int16_layers_take_any_multiplier(qx_context *context)
{
    const one_node node = {
        "FULLY_CONNECTED",
        {{QX_INT16, SHAPE(3, 1), .scale = 20000}, int8_tensor(SHAPE(1, 1), 1, 0)},
        {QX_INT16, .scale = 1},
        .data = {(const int16_t[]){1, -1, 30000}, byte_ones}};
    int16_t out[3] = {0};
    CHECK_OK(context, run_node(context, &node, out));
    CHECK(out[0] == 20000 && out[1] == -20000 && out[2] == 32767);
}

static void huge_input_scales_saturate(qx_context *context)
{
    const qx_tensor in = {QX_INT16, SHAPE(ELEMENTS), .scale = 1e12F};
    one_node node = {"TANH", {in}, {QX_INT16, .scale = 0x1p-15F}, .data = {halves}};
    int16_t out[ELEMENTS] = {0};
    CHECK_OK(context, run_node(context, &node, out));
    CHECK(out[0] == -32767 && out[1] == 0 && out[2] == 32767 && out[3] == 32767);

    /* The curve ends at exp(-10), which leaves the others a step or two. */
    node.op = "SOFTMAX";
    node.data[0] = (const int16_t[]){-32768, 32766, 32767, 0};
    CHECK_OK(context, run_node(context, &node, out));
    CHECK(out[0] <= 2 && out[1] == out[0] && out[2] >= 32760 && out[3] == out[0]);

    const qx_tensor a = int8_tensor(SHAPE(ELEMENTS), 0x1p40F, 0),
                    b = int8_tensor(a.shape, 0x1p41F, 0);
    const one_node less = {
        "LESS",
        {a, b},
        {.type = QX_BOOL},
        .data = {(const int8_t[]){99, 100, 101, -128}, (const int8_t[]){50, 50, 50, -63}}};
    uint8_t flags[ELEMENTS] = {0};
    CHECK_OK(context, run_node(context, &less, flags));
    CHECK(flags[0] && !flags[1] && !flags[2] && flags[3]);
}

int main(void)
{
    RUN_EVERYWHERE(operators_of_both_widths_saturate);
    RUN_EVERYWHERE(int8_operators_saturate);
    RUN_EVERYWHERE(a_long_mean_saturates);
    RUN_EVERYWHERE(other_channels_keep_their_rounding);
    RUN_EVERYWHERE(int16_layers_take_any_multiplier);
    RUN_EVERYWHERE(huge_input_scales_saturate);
    return check_finish();
}
