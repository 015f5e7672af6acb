/* Reductions where no reference has an answer: refusals and Rules. */
#include "support/builder.h"

#include <string.h>

static const qx_tensor scalar = {.type = QX_INT32};

/* Makes and runs a model of one node, whose second input is a number unless that is NULL. */
static qx_status run_node(qx_context *context, const char *op, qx_tensor in, const int32_t *number,
                          qx_tensor out, const void *input, void *output)
{
    builder b = build_graph(context);
    qx_tensor_id ids[] = {build_input(b, in), number ? build_tensor(b, scalar, number) : 0};
    build_output(b, build_node(b, op, ids, number ? 2 : 1, out, NULL));
    qx_model *model = NULL;
    qx_session *session = NULL;
    qx_status status = qx_model_create(b.graph, &model);
    if (status == QX_OK)
        status = qx_session_create(model, NULL, &session);
    if (status == QX_OK)
        status = run_one(session, input, output);
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_graph_destroy(b.graph);
    return status;
}

static void refusals_name_their_cause(void)
{
    const qx_tensor bytes = int8_tensor(SHAPE(2, 3), 1, 0), none = int8_tensor(SHAPE(2, 0), 1, 0);
    const struct {
        const char *op, *cause;
        qx_tensor in, out;
        int32_t number;
        qx_status status;
    } cases[] = {
        {"SUM", "axis 2 is outside rank 2", bytes, bytes, 2, QX_INVALID},
        {"ARG_MAX", "axis -3 is outside rank 2", bytes, scalar, -3, QX_INVALID},
        {"ARG_MIN", "axis 1 is empty", none, scalar, 1, QX_INVALID},
        {"ARG_MAX", "output is int8", bytes, bytes, 0, QX_UNSUPPORTED},
        {"REDUCE_MAX", "the input's scale", bytes, int8_result(2, 0), 0, QX_INVALID},
        {"REDUCE_ANY", "expected bool", bytes, bytes, 0, QX_UNSUPPORTED},
        {"TOPK_V2", "1 outputs, expected 2", bytes, bytes, 1, QX_INVALID},
    };
    qx_context *context = make_context(1);
    for (size_t i = 0; i < COUNT(cases); i++)
        CHECK_FAILS(
            context,
            run_node(context, cases[i].op, cases[i].in, &cases[i].number, cases[i].out, NULL, NULL),
            cases[i].status, cases[i].cause);
    CHECK_FAILS(context, run_node(context, "LOG_SOFTMAX", bytes, NULL, bytes, NULL, NULL),
                QX_INVALID, "expected 1/16 and 127");
    CHECK_FAILS(context, run_node(context, "L2_NORMALIZATION", bytes, NULL, bytes, NULL, NULL),
                QX_INVALID, "expected 1/128 and 0");
    qx_context_destroy(context);
}

/* The sum saturates at 4096, and 16 * ln(4096) is 133.08. */
static void long_flat_row(qx_context *context)
{
    enum { LENGTH = 5000 };
    static int8_t in[LENGTH], out[LENGTH], want[LENGTH];
    memset(want, 127 - 133, sizeof want);
    CHECK_OK(context, run_node(context, "LOG_SOFTMAX", int8_tensor(SHAPE(LENGTH), 0.1F, 0), NULL,
                               int8_result(0.0625F, 127), in, out));
    CHECK(!memcmp(out, want, sizeof want));
}

static void log_softmax_saturates_its_sum(void)
{
    for_each_context(long_flat_row);
}

int main(void)
{
    RUN(refusals_name_their_cause);
    RUN(log_softmax_saturates_its_sum);
    return check_finish();
}
