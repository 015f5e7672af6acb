#include "support/node.h"

#include "support/builder.h"

static bool is_constant(const one_node *node, size_t input)
{
    return node->constants >> input & 1;
}

qx_status open_node(qx_context *context, const one_node *node, qx_session **session)
{
    builder b = build_graph(context);
    qx_tensor_id ids[NODE_MAX_INPUTS];
    size_t count = 0;
    for (; count < NODE_MAX_INPUTS && node->in[count].type; count++)
        ids[count] = is_constant(node, count) ? build_tensor(b, node->in[count], node->data[count])
                                              : build_input(b, node->in[count]);
    build_output(b, build_node(b, node->op, ids, count, node->out, node->options));
    return try_session(b, node->reference, session);
}

qx_status run_node(qx_context *context, const one_node *node, void *output)
{
    const void *inputs[NODE_MAX_INPUTS] = {0};
    for (size_t i = 0, count = 0; i < NODE_MAX_INPUTS; i++)
        if (!is_constant(node, i))
            inputs[count++] = node->data[i];
    qx_session *session = NULL;
    qx_status status = open_node(context, node, &session);
    if (status == QX_OK)
        status = qx_session_run(session, inputs, &output);
    qx_session_destroy(session);
    return status;
}

void check_node_refusals(const node_refusal *cases, size_t count)
{
    qx_context *context = make_context(1);
    for (const node_refusal *each = cases; each < cases + count; each++) {
        qx_session *session = NULL;
        CHECK_FAILS(context, open_node(context, &each->node, &session), each->status, each->cause);
        qx_session_destroy(session);
    }
    qx_context_destroy(context);
}
