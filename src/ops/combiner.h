/* The option "combiner": how STABLEHLO_SCATTER and STABLEHLO_REDUCE_WINDOW join a value to what
 * they have so far. A file gives it as a subgraph. */
#ifndef QX_OPS_COMBINER_H
#define QX_OPS_COMBINER_H

#include "ops/op.h"
#include "primitives/routines/elementwise_function.h"

typedef enum {
    QX_COMBINE_REPLACE,
    QX_COMBINE_ADD,
    QX_COMBINE_MUL,
    QX_COMBINE_MIN,
    QX_COMBINE_MAX
} qx_combiner;

#define QX_COMBINER_OPTION QX_RANGE_OPTION(0, QX_COMBINE_MAX, "combiner")
#define QX_COMBINED_TYPES (QX_8_OR_16_BIT | QX_NUMBERS | QX_BOOL_BIT)

/* For values of the type of input 0. Adding bools is "or". */
static inline qx_function qx_combining_function(const qx_node *node)
{
    switch ((qx_combiner)qx_option_size(node, "combiner")) {
    case QX_COMBINE_ADD:
        return qx_input(node, 0)->type == QX_BOOL ? QX_FN_MAXIMUM : QX_FN_ADD;
    case QX_COMBINE_MUL:
        return QX_FN_MUL;
    case QX_COMBINE_MIN:
        return QX_FN_MINIMUM;
    case QX_COMBINE_MAX:
        return QX_FN_MAXIMUM;
    case QX_COMBINE_REPLACE:
        break;
    }
    return QX_FN_IDENTITY;
}

#endif
