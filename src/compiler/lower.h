/* Lowering: turning a graph's nodes into the steps of a plan's program. */
#ifndef QX_COMPILER_LOWER_H
#define QX_COMPILER_LOWER_H

#include "compiler/plan.h"

/* Lowers each node at the key's shapes, and folds its constants. Fills in the plan's `values` and
 * `macs`. */
qx_status qx_lower_graph(qx_plan *plan, const qx_graph *graph, const qx_plan_key *key,
                         qx_message *why);

/* Ends the program: brings the outputs and the variables' new values to their externals. Fails only
 * through the program's status. */
void qx_place_results(qx_plan *plan, const qx_graph *graph);

#endif
