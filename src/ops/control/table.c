/* The operators that call subgraphs. graph/calls.c checks a node against its subgraphs, and
 * compiler/calls.c lowers them, so they have no lower() of their own. */
#include "ops/op.h"

static qx_status takes_any_types(const qx_node *node)
{
    (void)node;
    return QX_OK;
}

static qx_status check_if(const qx_node *node)
{
    return qx_expect_type(qx_input(node, 0), QX_BOOL_BIT, "the condition", node->why);
}

/* The subgraph's number in the file that it came from. */
static const qx_option_spec call_once_options[] = {QX_INT_OPTION("subgraph"), {0}};

static const qx_op_def call_once = {
    .name = "CALL_ONCE",
    .outputs = QX_NO_OUTPUTS,
    .calls = QX_CALLS_ONCE,
    .options = call_once_options,
    .check = takes_any_types,
};

static const qx_op_def composite = {
    .name = "STABLEHLO_COMPOSITE",
    .most_inputs = QX_ANY_INPUTS,
    .outputs = QX_SUBGRAPH_OUTPUTS,
    .calls = QX_CALLS_COMPOSITE,
    .check = takes_any_types,
};

static const qx_op_def branch = {
    .name = "IF",
    .required_inputs = 1,
    .most_inputs = QX_ANY_INPUTS,
    .outputs = QX_SUBGRAPH_OUTPUTS,
    .calls = QX_CALLS_IF,
    .check = check_if,
};

static const qx_op_def loop = {
    .name = "WHILE",
    .most_inputs = QX_ANY_INPUTS,
    .outputs = QX_SUBGRAPH_OUTPUTS,
    .calls = QX_CALLS_WHILE,
    .check = takes_any_types,
};

const qx_op_def *const qx_control_ops[] = {&call_once, &composite, &branch, &loop, NULL};
