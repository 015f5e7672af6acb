/* What the parts of lowering a WHILE share.
 *
 * A WHILE has slots: the values that go into its condition and its body, and come out of the body
 * for the next iteration. A slot that the body passes straight through is invariant, and stays
 * where it is, a constant too. Any other has a home, to which the end of the body copies its next
 * value.
 *
 *     copy the first values home
 *     LOOP n     condition     BREAK_UNLESS     body     copy the next values home     END
 *
 * Converters write a recurrent layer as such a loop: counters that start at constants, a GATHER of
 * the input's row i, and a new list of outputs with row i replaced. counters.c works out n, and
 * each such index as a function of the iteration. The test then goes, and rows.c lowers the reading
 * and writing of a row to one short copy. */
#ifndef QX_COMPILER_LOOP_H
#define QX_COMPILER_LOOP_H

#include "compiler/scope.h"

enum { QX_LOOP_CONDITION, QX_LOOP_BODY }; /* a WHILE's subgraphs */

/* An integer that is start + step * n in iteration n. */
typedef struct {
    int64_t start, step;
} qx_progression;

/* How a tensor of the condition or the body is made and used. */
typedef struct {
    const qx_node_def *producer; /* NULL for an input or a constant */
    size_t mentions;             /* as an input of a node, or an output of the graph */
    size_t readers;              /* those of them that need its values, and not just its shape */
    size_t slot;                 /* of an input, plus 1; otherwise 0 */
    bool is_postponed;           /* it is a slice that rows.c may do without */
    struct qx_row_copy *row;     /* if it is a row of a tensor from before the loop */
} qx_tensor_use;

typedef struct {
    bool is_counter;
    qx_progression counter;
    qx_operand home; /* absent if the slot is invariant */
} qx_slot;

typedef struct qx_loop {
    qx_slot *slots;
    size_t first_buffer; /* those before it were there before the loop */
    size_t count;        /* of iterations, at most; or QX_ENDLESS */
    bool is_counted;     /* it runs exactly so many */
    qx_tensor_use *uses; /* of the body */
    struct qx_hoisted_layer *hoisted;
} qx_loop;

static inline bool qx_is_op(const qx_node_def *def, const char *op)
{
    return def && !strcmp(def->op, op);
}

/* The last value that a node gives an option, or 0. */
double qx_given_option(const qx_node_def *def, const char *name);

/* counters.c */

/* By tensor id. NULL if the program has stopped recording. */
qx_tensor_use *qx_find_uses(qx_program *program, const qx_graph *graph);

/* Finds the slots that are counters, given the first value of each slot. */
void qx_find_counters(qx_program *program, const qx_graph *body, const qx_value *first,
                      qx_loop *loop);

/* Sets the loop's `count` and `is_counted`, from its condition once that is lowered. */
void qx_count_iterations(const qx_scope *condition, qx_loop *loop);

/* Whether a tensor of the body is one integer that follows a progression. */
bool qx_find_progression(const qx_scope *body, qx_tensor_id id, qx_progression *found);

/* rows.c */

/* Marks the slices that are postponed. */
void qx_find_list_updates(const qx_graph *body, qx_tensor_use *uses);

/* Adds the steps of the hoisted layers, for the caller to move to before the loop. */
qx_status qx_lower_hoisted(const qx_scope *body);

#endif
