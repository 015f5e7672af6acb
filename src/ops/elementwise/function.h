/* Adding elementwise functions of floats and plain integers to a program. */
#ifndef QX_OPS_ELEMENTWISE_FUNCTION_H
#define QX_OPS_ELEMENTWISE_FUNCTION_H

#include "ops/op.h"
#include "primitives/routines/elementwise_function.h"

/* A function whose results are not clamped. */
qx_function_args qx_function_of(qx_function function);

/* The same with a fused activation, which also turns an infinity into the largest finite float. */
qx_function_args qx_activated_function(qx_function function, qx_activation activation);

/* Adds a function of `a` and of `b`, which may be NULL. They have one type, are broadcast to the
 * output's shape, and may be the output itself. Formats and the walk are filled in here. */
qx_status qx_emit_function(const qx_node *node, qx_function_args function, const qx_view *out,
                           const qx_view *a, const qx_view *b);

/* Gives new bools of a's shape: whether comparing `a` with `b` has one of the outcomes. */
qx_status qx_emit_comparison(const qx_node *node, const qx_view *a, unsigned outcomes,
                             const qx_view *b, qx_view *result);

/* Makes it an error for that to be so anywhere, as qx_emit_screen() does. */
qx_status qx_emit_refusal(const qx_node *node, const qx_view *a, unsigned outcomes,
                          const qx_view *b, const char *cause);

/* out = condition ? a : b, likewise. */
qx_status qx_emit_select(const qx_node *node, const qx_view *out, const qx_view *condition,
                         const qx_view *a, const qx_view *b);

/* Gives the 65536 entries of int16 LOGISTIC or TANH (section 6.5), with
 * u = U(x * factor, shift). The product wraps unless the factor is 2^30 or more. NULL if the
 * program is not recording. */
const void *qx_sigmoid_table(qx_program *program, bool is_tanh, int32_t factor, int shift);

#endif
