/* Inputs whose values a plan is made for. */
#ifndef QX_COMPILER_GIVEN_H
#define QX_COMPILER_GIVEN_H

#include "compiler/plan.h"

/* Replaces each placed input that decides a shape by a constant of the key's value. Adds steps that
 * make a run fail if the input holds anything else. */
qx_status qx_fix_shape_inputs(qx_plan *plan, const qx_graph *graph, const qx_plan_key *key,
                              qx_message *why);

/* For a key that has the plan's shapes. */
bool qx_same_shape_inputs(const qx_plan *plan, const qx_graph *graph, const qx_plan_key *key);

#endif
