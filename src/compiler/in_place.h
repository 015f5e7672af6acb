/* Outputs that can be updated in place, as a language model's KV cache is.
 *
 * Such an output starts as a copy of an input, which nothing reads afterwards. If the caller gives
 * both the same buffer, the copy is skipped, and the run only writes what changes. */
#ifndef QX_COMPILER_IN_PLACE_H
#define QX_COMPILER_IN_PLACE_H

#include "compiler/plan.h"

/* Fills in plan->updated_inputs, from a program that has been through the passes. */
qx_status qx_find_updates_in_place(qx_plan *plan, const qx_graph *graph, qx_message *why);

#endif
