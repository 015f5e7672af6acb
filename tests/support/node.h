/* Models of one node. */
#ifndef QX_TESTS_NODE_H
#define QX_TESTS_NODE_H

#include "support/check.h"

enum { NODE_MAX_INPUTS = 4 };

typedef struct {
    const char *op;
    qx_tensor in[NODE_MAX_INPUTS], out; /* the inputs end at one with no type */
    const void *data[NODE_MAX_INPUTS]; /* the inputs' values, which only a run and constants need */
    unsigned constants;                /* a bit for each input that is one */
    const qx_option *options;          /* as for build_node() */
    qx_reference reference;
} one_node;

/* Each gives the status of the first call that fails. */
qx_status open_node(qx_context *context, const one_node *node, qx_session **session);
qx_status run_node(qx_context *context, const one_node *node, void *output);

typedef struct {
    const char *cause; /* part of the message */
    qx_status status;
    one_node node;
} node_refusal;

/* Checks that no session can be made of any of the nodes. */
void check_node_refusals(const node_refusal *cases, size_t count);

#endif
