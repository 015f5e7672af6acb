/* Proving that the samples along the inputs' leading axis do not affect one another.
 *
 * A model with a free leading axis can be given [N, ...]. If its samples are independent, running a
 * few at a time gives the bytes and shapes of that one large run, in memory that does not grow
 * with N. The proof looks at the graph lowered for N = 1, and follows what would change with N from
 * the inputs to the outputs. It is conservative: whatever has no rule is dependent. */
#ifndef QX_COMPILER_INDEPENDENCE_H
#define QX_COMPILER_INDEPENDENCE_H

#include "compiler/plan.h"

/* How a tensor for N samples relates to the same tensor for one. */
typedef enum {
    QX_GROWTH_NONE,    /* it is the same */
    QX_GROWTH_SAMPLES, /* its leading axis is N times as long, and holds each sample's tensor */
    QX_GROWTH_SIZES    /* it is a short list of sizes, some of which are N times as large */
} qx_growth_kind;

typedef struct {
    qx_growth_kind kind;

    /* For samples: the leading axis is really [blocks][N][rest]. SPACE_TO_BATCH_ND makes blocks,
     * and everywhere else there is one, so that the samples lie end to end. */
    size_t blocks;

    uint32_t scaled; /* for sizes: bit i is set if element i is N times as large */
} qx_growth;

typedef enum {
    QX_SAMPLES_INDEPENDENT,
    QX_SAMPLES_DEPENDENT, /* or not known to be independent */
    QX_SAMPLES_REJECTED   /* a RESHAPE to a constant shape takes one sample and no more */
} qx_independence;

/* `plan` is the graph lowered for one sample. `growth` has an entry for each tensor: the caller
 * sets those of the inputs and zeroes the rest, and this fills them in. Unless the samples are
 * independent, *node is the first that stopped the proof, or the number of nodes. */
qx_independence qx_prove_independence(const qx_graph *graph, const qx_plan *plan, qx_growth *growth,
                                      size_t *node);

/* The same for one lowered node, and the entries along the leading axis of its bounded inputs. */
bool qx_keeps_entries_apart(const qx_node *node);

#endif
