/* What makes a model refuse any node: its operands, options and quantization. tests/ops has the
 * refusals of particular operators. */
#include "support/builder.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define REFUSED(call, status, part) CHECK_FAILS(context, call, status, part)

static qx_context *context;
static const qx_tensor units = {QX_INT8, {1, {4}}, .scale = 1};

/* A model whose operator 1 is `op`, with `count` inputs. The first of them is described by `in`. */
static qx_status try_node(const char *op, size_t count, qx_tensor in, qx_tensor out,
                          const qx_option *options)
{
    builder b = build_graph(context);
    qx_tensor_id x = build_input(b, in), y = build_input(b, units);
    y = build_node(b, "ADD", INPUTS(y, y), units, NULL);
    build_output(b, build_node(b, op, (qx_tensor_id[]){x, y, y}, count, out, options));
    return try_model(b);
}

static void bad_nodes(void)
{
    CHECK_EQ(try_node("ADD", 2, units, units, OPTIONS({"activation", 3})), QX_OK);
    REFUSED(try_node("ADD", 1, units, units, NULL), QX_INVALID,
            "operator 1, ADD (int8 -> int8): input 1 is missing");
    REFUSED(try_node("ADD", 3, units, units, NULL), QX_INVALID, "3 inputs, expected at most 2");
    REFUSED(try_node("ADD", 2, units, units, OPTIONS({"colour", 1})), QX_UNSUPPORTED,
            "operator 1, ADD (int8, int8 -> int8): there is no option \"colour\"");
    REFUSED(try_node("ADD", 2, units, units, OPTIONS({"activation", 0.5})), QX_INVALID,
            "activation is 0.5, expected an integer");
    REFUSED(try_node("ADD", 2, units, units, OPTIONS({"activation", NAN})), QX_INVALID,
            "activation is nan");
    REFUSED(try_node("ADD", 2, units, units, OPTIONS({"activation", 99})), QX_UNSUPPORTED,
            "activation is 99");
    REFUSED(try_node("CONV_2D", 2, units, units, OPTIONS({"stride_h", 0})), QX_INVALID,
            "operator 1, CONV_2D (int8, int8 -> int8): stride_h is 0");
    REFUSED(try_node("SOFTMAX", 1, units, units, NULL), QX_INVALID, "expected 1/256 and -128");

    builder b = build_graph(context);
    qx_tensor_id x = build_input(b, units);
    qx_tensor_id order = build_node(b, "CAST", INPUTS(x), (qx_tensor){.type = QX_INT32}, NULL);
    build_output(b, build_node(b, "TRANSPOSE", INPUTS(x, order), units, NULL));
    REFUSED(try_model(b), QX_UNSUPPORTED, "input 1 is not known until the model runs");
}

static void bad_quantization(void)
{
    static const struct {
        float scale;
        int32_t zero_point;
        const char *message;
    } cases[] = {
        {0, 0, "has scale 0"},           {-1, 0, "has scale -1"},
        {NAN, 0, "has scale nan"},       {INFINITY, 0, "has scale inf"},
        {1, 128, "has zero point 128,"}, {1, -129, "has zero point -129,"},
    };
    for (size_t i = 0; i < 2 * COUNT(cases); i++) {
        bool input = i % 2;
        qx_tensor bad = int8_tensor(SHAPE(4), cases[i / 2].scale, cases[i / 2].zero_point);
        char message[100];
        snprintf(message, sizeof message, "operator 1, ADD (int8, int8 -> int8): %s %s",
                 input ? "input" : "output", cases[i / 2].message);
        REFUSED(try_node("ADD", 2, input ? bad : units, input ? units : bad, NULL), QX_INVALID,
                message);
    }

    qx_tensor bytes = {QX_UINT8, SHAPE(4), .scale = 1, .zero_point = -1}, each = units;
    each.channel_scales = (float[]){1, 2, 3, 4};
    REFUSED(try_node("QUANTIZE", 1, units, bytes, NULL), QX_INVALID, "-1, which uint8 cannot hold");
    REFUSED(try_node("ADD", 2, each, units, NULL), QX_UNSUPPORTED, "a scale for each channel");
}

/* Each round adds an operator that runs, one that is unknown, and one of the wrong type. */
static void check_unsupported_list(size_t rounds)
{
    builder b = build_graph(context);
    qx_tensor reals = {QX_FLOAT64, .shape = SHAPE(4)};
    qx_tensor_id x = build_input(b, units);
    for (size_t i = 0; i < rounds; i++) {
        x = build_node(b, "ADD", INPUTS(x, x), units, NULL);
        qx_tensor_id y = build_node(b, "DIVINE", INPUTS(x, QX_NO_TENSOR), reals, NULL);
        x = build_node(b, "ADD", INPUTS(y, y), units, NULL);
    }
    build_output(b, x);
    CHECK_EQ(qx_graph_check_node(b.graph, 0, NULL), QX_OK);
    CHECK_EQ(qx_graph_check_node(b.graph, 1, NULL), QX_UNSUPPORTED);

    char part[100];
    snprintf(part, sizeof part, "%zu operators cannot run", 2 * rounds);
    REFUSED(try_model(b), QX_UNSUPPORTED, part);
    const char *message = qx_context_error(context);
    size_t listed = 0, blameless = 0;
    for (size_t i = 0; i < rounds; i++) {
        snprintf(part, sizeof part, "operator %zu, ", 3 * i);
        blameless += !strstr(message, part);
        snprintf(part, sizeof part, "operator %zu, DIVINE (int8, none -> float64): ", 3 * i + 1);
        listed += strstr(message, part) != NULL;
        snprintf(part, sizeof part,
                 "operator %zu, ADD (float64, float64 -> int8): input is float64", 3 * i + 2);
        listed += strstr(message, part) != NULL;
    }
    CHECK_EQ(listed, 2 * rounds);
    CHECK_EQ(blameless, rounds);
}

static void one_message_lists_every_unsupported_operator(void)
{
    check_unsupported_list(1);
    check_unsupported_list(150);
}

int main(void)
{
    context = make_context(1);
    RUN(bad_nodes);
    RUN(bad_quantization);
    RUN(one_message_lists_every_unsupported_operator);
    qx_context_destroy(context);
    return check_finish();
}
