/* Elementwise operators where no reference has an answer: refusals, faults and Rules. */
#include "support/builder.h"
#include "support/node.h"

#include <math.h>
#include <string.h>

static qx_tensor list(qx_type type, size_t count)
{
    return (qx_tensor){.type = type, .shape = SHAPE(count)};
}

static void refusals_name_their_cause(void)
{
    const qx_tensor bytes = int8_tensor(SHAPE(2, 3), 1, 0), other = int8_tensor(SHAPE(2, 3), 2, 0);
    const qx_tensor two = list(QX_INT32, 2), three = list(QX_INT32, 3), flags = list(QX_BOOL, 3);
    const qx_tensor reals = list(QX_FLOAT32, 2);
    const node_refusal cases[] = {
        {"do not broadcast", QX_INVALID, {"MAXIMUM", {two, three}, .out = two}},
        {"second input is float32, expected int32",
         QX_UNSUPPORTED,
         {"DIV", {two, reals}, .out = two}},
        {"input is int32, expected float32", QX_UNSUPPORTED, {"SIN", {two}, .out = two}},
        {"output is int32, expected bool", QX_UNSUPPORTED, {"LESS", {two, two}, .out = two}},
        {"input has scale 0", QX_INVALID, {"RELU", {list(QX_INT8, 2)}, .out = bytes}},
        {"does not rescale", QX_UNSUPPORTED, {"MAXIMUM", {bytes, other}, .out = bytes}},
        {"the condition is int32", QX_UNSUPPORTED, {"SELECT", {two, two, two}, .out = two}},
        {"cannot choose from", QX_INVALID, {"SELECT", {flags, bytes, bytes}, .out = bytes}},
        {"do not broadcast", QX_INVALID, {"SELECT_V2", {flags, two, two}, .out = two}},
        {"input 2 has shape [3]", QX_INVALID, {"ADD_N", {two, two, three}, .out = two}},
        {"another scale", QX_INVALID, {"ADD_N", {bytes, other}, .out = bytes}},
        {"output is float64", QX_UNSUPPORTED, {"CAST", {two}, .out = list(QX_FLOAT64, 2)}},
    };
    check_node_refusals(cases, COUNT(cases));
}

static void bad_values_are_reported(qx_context *context)
{
    const qx_tensor words = list(QX_INT32, 2), reals = list(QX_FLOAT32, 2);
    const qx_tensor bytes = int8_tensor(SHAPE(2), 0.5F, 7);
    const int32_t with_zero[] = {3, 0}, with_negative[] = {3, -1};
    const float real_zero[] = {3, -0.0F};
    const int8_t at_zero[] = {9, 7}, below_zero[] = {9, 6};
    const struct {
        const char *cause;
        one_node node;
    } cases[] = {
        {"DIV: the divisor", {"DIV", {words, words}, words, .data = {with_zero, with_zero}}},
        {"DIV: the divisor", {"DIV", {bytes, bytes}, bytes, .data = {at_zero, at_zero}}},
        {"the divisor", {"FLOOR_MOD", {words, words}, words, .data = {with_zero, with_zero}}},
        {"the divisor", {"FLOOR_DIV", {reals, reals}, reals, .data = {real_zero, real_zero}}},
        {"exponent", {"POW", {words, words}, words, .data = {with_zero, with_negative}}},
        {"RSQRT: the input has a negative", {"RSQRT", {bytes}, bytes, .data = {below_zero}}},
        {"SQRT: the input has a negative", {"SQRT", {bytes}, bytes, .data = {below_zero}}},
    };
    int32_t out[2];
    for (size_t i = 0; i < 2 * COUNT(cases); i++) {
        one_node node = cases[i / 2].node;
        node.constants = i % 2 ? 1U << 1 : 0;
        CHECK_FAILS(context, run_node(context, &node, out), QX_INVALID, cases[i / 2].cause);
    }
}

static void check_result(qx_context *context, one_node node, const void *want, size_t bytes)
{
    uint8_t out[64] = {0};
    CHECK_OK(context, run_node(context, &node, out));
    CHECK(!memcmp(out, want, bytes));
}

#define CHECK_RESULT(context, node, type, ...)                                                     \
    check_result(context, node, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static void rules_hold(qx_context *context)
{
    const qx_tensor words = list(QX_INT32, 2), units = int8_tensor(SHAPE(4), 1, 0);
    const int32_t least[] = {INT32_MIN, -7}, divisors[] = {-1, 2};
    one_node node = {"DIV", {words, words}, words, .data = {least, divisors}};
    CHECK_RESULT(context, node, int32_t, INT32_MIN, -3);
    node.op = "FLOOR_MOD";
    CHECK_RESULT(context, node, int32_t, 0, 1);
    node = (one_node){"ABS", {words}, words, .data = {least}};
    CHECK_RESULT(context, node, int32_t, INT32_MIN, 7);

    /* 0, 0.01, 2 and -42.3 steps, of which the first two are past the references' last shift. */
    const int8_t above[] = {0, 1, 100, -127}, below[] = {9, 100, 50, 3};
    node = (one_node){"DIV", {units, units}, int8_result(1, 5), .data = {above, below}};
    CHECK_RESULT(context, node, int8_t, 5, 5, 7, -37);

    node = (one_node){"EXP", {units}, int8_result(1, -128), .data = {above}};
    CHECK_RESULT(context, node, int8_t, -127, -125, 127, -128);

    /* Scales of 1 and more. */
    node = (one_node){"LESS",
                      {int8_tensor(SHAPE(4), 2, 0), int8_tensor(SHAPE(4), 4, 0)},
                      list(QX_BOOL, 4),
                      .data = {above, below}};
    CHECK_RESULT(context, node, uint8_t, 1, 1, 0, 1);

    node = (one_node){"ADD_N",
                      {int8_tensor(SHAPE(4), 1, 3), int8_tensor(SHAPE(4), 1, 3)},
                      int8_result(1, 0),
                      .data = {above, below}};
    CHECK_RESULT(context, node, int8_t, 3, 95, 127, -128);

    const float beyond[] = {300.7F, -1e20F, -1.5F, NAN};
    node = (one_node){"CAST", {list(QX_FLOAT32, 4)}, list(QX_INT8, 4), .data = {beyond}};
    CHECK_RESULT(context, node, int8_t, 127, -128, -1, 0);
    node.out.type = QX_INT64;
    CHECK_RESULT(context, node, int64_t, 300, INT64_MIN, -1, 0);
}

static size_t arena_of_chain(qx_context *context, size_t links)
{
    const qx_tensor real = {.type = QX_FLOAT32};
    builder b = build_graph(context);
    qx_tensor_id x = build_input(b, int8_tensor(SHAPE(100000), 0.1F, 0));
    for (size_t i = 0; i < links; i++) {
        qx_tensor_id gate = build_node(b, "LOGISTIC", INPUTS(x), int8_result(0x1p-8F, -128), NULL);
        x = build_node(b, "MUL", INPUTS(x, gate), int8_result(0.1F, 0), NULL);
        x = build_node(b, "DEQUANTIZE", INPUTS(x), real, NULL);
        x = build_node(b, "SIN", INPUTS(x), real, NULL);
        x = build_node(b, "QUANTIZE", INPUTS(x), int8_result(0.01F, 0), NULL);
    }
    qx_model *model = build_model(b, x);
    qx_session *session = make_session(context, model, (qx_session_options){0});
    size_t bytes = qx_session_arena_bytes(session);
    qx_session_destroy(session);
    qx_model_destroy(model);
    return bytes;
}

static void a_chain_keeps_no_middle_tensor(void)
{
    qx_context *context = make_context(1);
    CHECK(arena_of_chain(context, 3) < 1000);
    qx_context_destroy(context);
}

int main(void)
{
    RUN(refusals_name_their_cause);
    RUN_EVERYWHERE(bad_values_are_reported);
    RUN_EVERYWHERE(rules_hold);
    RUN(a_chain_keeps_no_middle_tensor);
    return check_finish();
}
