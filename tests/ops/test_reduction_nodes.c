/* Reductions where no reference has an answer: refusals and Rules. */
#include "support/builder.h"
#include "support/node.h"

#include <string.h>

/* A node whose second input is a constant number. */
static one_node with_number(const char *op, qx_tensor in, const int32_t *number, qx_tensor out)
{
    return (one_node){op, {in, {.type = QX_INT32}}, out, {NULL, number}, .constants = 1U << 1};
}

#define NODE(op, in, number, out) with_number(op, in, &(int32_t){number}, out)

static void refusals_name_their_cause(void)
{
    const qx_tensor bytes = int8_tensor(SHAPE(2, 3), 1, 0), none = int8_tensor(SHAPE(2, 0), 1, 0);
    const qx_tensor index = {.type = QX_INT32}, image = int8_tensor(SHAPE(1, 2, 2, 1), 1, 0);
    const node_refusal cases[] = {
        {"axis 2 is outside rank 2", QX_INVALID, NODE("SUM", bytes, 2, bytes)},
        {"axis -3 is outside rank 2", QX_INVALID, NODE("ARG_MAX", bytes, -3, index)},
        {"axis 1 is empty", QX_INVALID, NODE("ARG_MIN", none, 1, index)},
        {"output is int8", QX_UNSUPPORTED, NODE("ARG_MAX", bytes, 0, bytes)},
        {"the input's scale", QX_INVALID, NODE("REDUCE_MAX", bytes, 0, int8_result(2, 0))},
        {"does not rescale", QX_UNSUPPORTED, {"MAX_POOL_2D", {image}, .out = int8_result(2, 0)}},
        {"does not rescale",
         QX_UNSUPPORTED,
         {"AVERAGE_POOL_2D", {image}, .out = int8_result(1, 9)}},
        {"expected bool", QX_UNSUPPORTED, NODE("REDUCE_ANY", bytes, 0, bytes)},
        {"1 outputs, expected 2", QX_INVALID, NODE("TOPK_V2", bytes, 1, bytes)},
        {"expected 1/16 and 127", QX_INVALID, {"LOG_SOFTMAX", {bytes}, .out = bytes}},
        {"expected 1/128 and 0", QX_INVALID, {"L2_NORMALIZATION", {bytes}, .out = bytes}},
    };
    check_node_refusals(cases, COUNT(cases));
}

/* Each result of a flat row is 2^bits / length, rounded, above the least value. With 8 bits,
 * section 4.1 of docs/arithmetic.md rules that it is the least value from 512 on. */
static void long_flat_softmax_rows_do_not_overflow(qx_context *context)
{
    static const struct {
        size_t length;
        int steps_of_8_bits, steps_of_16_bits; /* 0 steps of 16 bits: the row is refused */
    } rows[] = {{511, 1, 128}, {512, 0, 128}, {1001, 0, 65}, {4095, 0, 16},
                {4096, 0, 0},  {8192, 0, 0},  {32000, 0, 0}};
    static const qx_tensor outputs[] = {{QX_INT8, .scale = 0x1p-8F, .zero_point = -128},
                                        {QX_UINT8, .scale = 0x1p-8F},
                                        {QX_INT16, .scale = 0x1p-16F, .zero_point = -32768}};
    for (size_t i = 0; i < COUNT(rows) * COUNT(outputs); i++) {
        size_t row = i / COUNT(outputs), length = rows[row].length;
        qx_tensor to = outputs[i % COUNT(outputs)];
        bool wide = to.type == QX_INT16;
        int want = to.zero_point + (wide ? rows[row].steps_of_16_bits : rows[row].steps_of_8_bits);
        qx_tensor from = {wide ? QX_INT8 : to.type, SHAPE(2, length), .scale = 0.1F};
        qx_session *session = NULL;
        qx_status status = open_node(context, &(one_node){"SOFTMAX", {from}, .out = to}, &session);
        if (wide && !rows[row].steps_of_16_bits) {
            CHECK_FAILS(context, status, QX_UNSUPPORTED, "operator 0, SOFTMAX: rows of");
            continue;
        }
        CHECK_OK(context, status);

        guarded in = guarded_make(2 * length, GUARD_AFTER);
        guarded out = guarded_make(2 * length * qx_type_size(to.type), GUARD_AFTER);
        memset(in.data, 0x7F, length);
        memset(in.data + length, 0x80, length);
        memset(out.data, 0x55, 2 * length * qx_type_size(to.type));
        CHECK_OK(context, run_one(session, in.data, out.data));
        size_t right = 0;
        for (size_t k = 0; k < 2 * length; k++)
            right += wide ? ((int16_t *)out.data)[k] == want : out.data[k] == (uint8_t)want;
        CHECK_EQ(right, 2 * length);
        guarded_free(in);
        guarded_free(out);
        qx_session_destroy(session);
    }
}

/* The sum saturates at 4096, and 16 * ln(4096) is 133.08. */
static void log_softmax_saturates_its_sum(qx_context *context)
{
    enum { LENGTH = 5000 };
    static int8_t in[LENGTH], out[LENGTH], want[LENGTH];
    memset(want, 127 - 133, sizeof want);
    const one_node node = {"LOG_SOFTMAX",
                           {int8_tensor(SHAPE(LENGTH), 0.1F, 0)},
                           int8_result(0.0625F, 127),
                           .data = {in}};
    CHECK_OK(context, run_node(context, &node, out));
    CHECK(!memcmp(out, want, sizeof want));
}

int main(void)
{
    RUN(refusals_name_their_cause);
    RUN_EVERYWHERE(long_flat_softmax_rows_do_not_overflow);
    RUN_EVERYWHERE(log_softmax_saturates_its_sum);
    return check_finish();
}
