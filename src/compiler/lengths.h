/* Tensors whose length a run decides, such as the coordinates that WHERE finds.
 *
 * Such a tensor is *bounded* (see qx_value): it is planned at its longest, and what lies past its
 * length is zero. The operators that read it compute on all of that. So their results are right
 * only if no entry affects another, and then they are bounded too. Any other reader is refused. */
#ifndef QX_COMPILER_LENGTHS_H
#define QX_COMPILER_LENGTHS_H

#include "compiler/plan.h"

/* Follows a node's lower(), which gave `status` and added the buffers from `first_buffer` on.
 * Passes the lengths of its inputs on to its outputs, or refuses the node. */
qx_status qx_follow_lengths(const qx_node *node, qx_status status, size_t first_buffer);

/* Follows the folding of a node. An output whose length is now constant gets that as its shape, and
 * any other bounded one is cleared past its length. */
qx_status qx_settle_lengths(const qx_node *node);

/* Refuses a subgraph that gives a bounded tensor. */
qx_status qx_expect_fixed_outputs(const qx_graph *graph, const qx_value *values, qx_message *why);

/* Adds the steps that write the plan's `lengths`, if it has any, to this external. */
void qx_report_lengths(qx_plan *plan, const qx_graph *graph, size_t external);

#endif
