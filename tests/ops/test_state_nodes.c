/* What the LSTM, SVDF and RNN operators refuse. */
#include "support/builder.h"

enum { ABSENT, CONSTANT, INPUT, VARIABLE };

typedef struct {
    int kind;
    qx_tensor tensor;
} operand;

typedef struct {
    size_t index;
    operand change;
    qx_status status;
    const char *part;
} refusal;

/* Each case changes one input of a sound node. */
static void check_refusals(const char *op, const operand *sound, size_t count, const refusal *cases,
                           size_t case_count)
{
    static const int32_t zeros[64];
    qx_context *context = make_context(1);
    for (const refusal *c = cases; c < cases + case_count; c++) {
        builder b = build_graph(context);
        qx_tensor_id ids[24];
        for (size_t i = 0; i < count; i++) {
            operand o = i == c->index ? c->change : sound[i];
            ids[i] = o.kind == CONSTANT   ? build_tensor(b, o.tensor, zeros)
                     : o.kind == INPUT    ? build_input(b, o.tensor)
                     : o.kind == VARIABLE ? build_variable(b, o.tensor)
                                          : QX_NO_TENSOR;
        }
        check_refused(b, build_node(b, op, ids, count, sound[0].tensor, NULL), c->status, c->part);
    }
    qx_context_destroy(context);
}

#define OPERAND(kind, type, ...) ((operand){kind, {type, SHAPE(__VA_ARGS__), .scale = 0x1p-11F}})

static void bad_lstms(void)
{
    operand sound[24] = {OPERAND(INPUT, QX_INT8, 1, 4, 3), [18] = OPERAND(VARIABLE, QX_INT8, 1, 2),
                         OPERAND(VARIABLE, QX_INT16, 1, 2)};
    for (size_t g = 0; g < 4; g++) {
        sound[1 + g] = OPERAND(CONSTANT, QX_INT8, 2, 3);
        sound[5 + g] = OPERAND(CONSTANT, QX_INT8, 2, 2);
        sound[12 + g] = OPERAND(CONSTANT, QX_INT32, 2);
    }
    const refusal cases[] = {
        {0, OPERAND(INPUT, QX_INT8, 3), QX_INVALID, "expected 2 or 3 axes"},
        {0, OPERAND(INPUT, QX_INT8, 2, 4, 3), QX_INVALID,
         "output_state has shape [1, 2], expected 4"},
        {1, {0}, QX_INVALID, "input 5 does not fit the others"},
        {2, OPERAND(CONSTANT, QX_INT8, 2, 4), QX_INVALID,
         "input 2 has shape [2, 4], expected [2, 3]"},
        {3, OPERAND(INPUT, QX_INT8, 2, 3), QX_UNSUPPORTED, "input 3 is not known until"},
        {7, {0}, QX_INVALID, "input 7 is missing"},
        {8, OPERAND(CONSTANT, QX_INT8, 2), QX_INVALID, "input 8 has shape [2], expected [2, 2]"},
        {10, OPERAND(CONSTANT, QX_INT16, 2), QX_INVALID, "input 10 does not fit the others"},
        {13, OPERAND(CONSTANT, QX_INT8, 2), QX_UNSUPPORTED, "input 13 is int8, expected int32"},
        {15, OPERAND(CONSTANT, QX_INT32, 1), QX_INVALID, "input 15 has shape [1], expected [2]"},
        {16, OPERAND(CONSTANT, QX_INT8, 2, 2), QX_UNSUPPORTED, "it has 0 intermediates"},
        {17, OPERAND(CONSTANT, QX_INT32, 2), QX_INVALID, "input 16 is missing"},
        {18, OPERAND(CONSTANT, QX_INT8, 1, 2), QX_INVALID, "output_state is not a variable tensor"},
        {19, OPERAND(VARIABLE, QX_INT16, 3), QX_INVALID, "cell_state has shape [3], expected 2"},
        {19,
         {VARIABLE, {QX_INT16, SHAPE(2), .scale = 1}},
         QX_UNSUPPORTED,
         "cell_state has scale 1"},
    };
    check_refusals("UNIDIRECTIONAL_SEQUENCE_LSTM", sound, COUNT(sound), cases, COUNT(cases));
}

static void bad_svdfs_and_rnns(void)
{
    const operand svdf[] = {OPERAND(INPUT, QX_INT8, 1, 3), OPERAND(CONSTANT, QX_INT8, 2, 3),
                            OPERAND(CONSTANT, QX_INT16, 2, 4), OPERAND(CONSTANT, QX_INT32, 2),
                            OPERAND(VARIABLE, QX_INT16, 1, 8)};
    const refusal svdf_cases[] = {
        {1, OPERAND(CONSTANT, QX_INT8, 3, 3), QX_INVALID,
         "input 1 has shape [3, 3], expected [2, 3]"},
        {2, OPERAND(CONSTANT, QX_INT16, 2, 0), QX_INVALID, "do not suit rank 1"},
        {3, OPERAND(CONSTANT, QX_INT32, 1), QX_INVALID, "input 3 has shape [1], expected [2]"},
        {4, OPERAND(VARIABLE, QX_INT16, 1, 7), QX_INVALID, "expected 8 elements"},
        {4, OPERAND(VARIABLE, QX_INT8, 1, 8), QX_UNSUPPORTED, "state is int8, expected int16"},
        {4, {0}, QX_INVALID, "input 4 is missing"},
    };
    check_refusals("SVDF", svdf, COUNT(svdf), svdf_cases, COUNT(svdf_cases));

    const operand rnn[] = {OPERAND(INPUT, QX_FLOAT32, 1, 3), OPERAND(CONSTANT, QX_INT8, 2, 3),
                           OPERAND(CONSTANT, QX_INT8, 2, 2), OPERAND(CONSTANT, QX_FLOAT32, 2),
                           OPERAND(VARIABLE, QX_FLOAT32, 1, 2)};
    const refusal rnn_cases[] = {
        {2, OPERAND(CONSTANT, QX_INT8, 2, 3), QX_INVALID,
         "input 2 has shape [2, 3], expected [2, 2]"},
        {4, OPERAND(INPUT, QX_FLOAT32, 1, 2), QX_INVALID, "state is not a variable tensor"},
    };
    check_refusals("RNN", rnn, COUNT(rnn), rnn_cases, COUNT(rnn_cases));
}

int main(void)
{
    RUN(bad_lstms);
    RUN(bad_svdfs_and_rnns);
    return check_finish();
}
