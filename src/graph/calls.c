/* Checking a node against the subgraphs that it calls. Types must agree. Shapes come from the
 * caller when a session is made, and each side reads the bytes under its own scales, as in the
 * reference. */
#include "graph/graph.h"

const char *qx_subgraph_role(qx_call_kind kind, size_t index)
{
    (void)index;
    switch (kind) {
    case QX_CALLS_COMPOSITE:
        return "its decomposition";
    case QX_CALLS_NOTHING:
    case QX_CALLS_ONCE:
        break;
    }
    return "its subgraph";
}

/* Some of a node's inputs or outputs. */
typedef struct {
    const qx_tensor_id *ids;
    size_t count;
} operands;

static qx_status expect_ports(const qx_node *node, operands expected, const qx_graph *called,
                              const qx_id_list *ports, qx_message *why)
{
    const char *kind = ports == &called->inputs ? "input" : "output";
    if (ports->count != expected.count)
        return QX_FAIL(why, QX_INVALID, "it has %zu %ss, expected %zu", ports->count, kind,
                       expected.count);
    for (size_t i = 0; i < expected.count; i++) {
        qx_type found = called->tensors[ports->ids[i]]->tensor.type;
        qx_type wanted = node->declared[expected.ids[i]]->tensor.type;
        if (found != wanted)
            return QX_FAIL(why, QX_INVALID, "%s %zu is %s, expected %s", kind, i,
                           qx_type_name(found), qx_type_name(wanted));
    }
    return QX_OK;
}

static qx_status check_ports(const qx_node *node, size_t index, qx_message *why)
{
    const qx_node_def *def = node->def;
    const qx_graph *called = def->subgraphs[index];
    operands inputs = {def->inputs, def->input_count}, outputs = {def->outputs, def->output_count};
    QX_TRY(expect_ports(node, inputs, called, &called->inputs, why));
    return expect_ports(node, outputs, called, &called->outputs, why);
}

/* What CALL_ONCE computes has to be known when a session is made. */
static qx_status expect_no_variable_tensors(const qx_graph *called, qx_message *why)
{
    for (size_t i = 0; i < called->tensor_count; i++)
        if (called->tensors[i]->flags & QX_TENSOR_VARIABLE)
            return QX_FAIL(why, QX_UNSUPPORTED, "it has a variable tensor");
    return QX_OK;
}

static qx_status check_called(const qx_node *node, size_t index, qx_message *why)
{
    const qx_graph *called = node->def->subgraphs[index];
    if (node->op->calls == QX_CALLS_ONCE)
        QX_TRY(expect_no_variable_tensors(called, why));
    for (size_t n = 0; n < called->node_count; n++) {
        qx_status status = qx_check_node_of(called, n, true, why);
        if (status != QX_OK) {
            qx_locate_node(why, n, called->nodes[n]);
            return status;
        }
    }
    return check_ports(node, index, why);
}

static size_t subgraphs_of(qx_call_kind kind)
{
    switch (kind) {
    case QX_CALLS_ONCE:
    case QX_CALLS_COMPOSITE:
        return 1;
    case QX_CALLS_NOTHING:
        break;
    }
    return 0;
}

qx_status qx_check_calls(const qx_node *node, qx_message *why)
{
    size_t count = node->def->subgraph_count, expected = subgraphs_of(node->op->calls);
    if (count != expected)
        return QX_FAIL(why, QX_INVALID, "it has %zu subgraphs, expected %zu", count, expected);
    for (size_t i = 0; i < count; i++) {
        qx_status status = check_called(node, i, why);
        if (status != QX_OK) {
            qx_message_locate(why, "%s", qx_subgraph_role(node->op->calls, i));
            return status;
        }
    }
    return QX_OK;
}
