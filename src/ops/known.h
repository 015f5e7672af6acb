/* Reading the sizes, shapes and axes that lower() needs. Messages call an input `name`. */
#ifndef QX_OPS_KNOWN_H
#define QX_OPS_KNOWN_H

#include "ops/op.h"

/* Reads a known input of at most `capacity` elements. */
qx_status qx_input_integers(const qx_node *node, size_t index, const char *name, int64_t *values,
                            size_t capacity, size_t *count);

/* Reads a known input that must have exactly `count` elements. */
qx_status qx_input_list(const qx_node *node, size_t index, const char *name, int64_t *values,
                        size_t count);

/* The same for sizes, which are from `least` to 2^31 - 1. There are at most 2 * QX_MAX_RANK. */
qx_status qx_input_sizes(const qx_node *node, size_t index, const char *name, int least,
                         size_t *sizes, size_t count);

/* Reads a known input as a shape. */
qx_status qx_input_shape(const qx_node *node, size_t index, const char *name, qx_shape *shape);

/* Turns an axis that may count from the end into one in [0, rank). */
qx_status qx_resolve_axis(int64_t axis, size_t rank, size_t *resolved, qx_message *why);

/* Reads a known input, or the option "axis", as one of `rank` axes. */
qx_status qx_input_axis(const qx_node *node, size_t index, size_t rank, size_t *axis);
qx_status qx_option_axis(const qx_node *node, size_t rank, size_t *axis);

/* The elements of an option that is a list of integers. */
typedef struct {
    size_t count;
    int64_t at[2 * QX_MAX_RANK];
} qx_integers;

qx_status qx_option_list(const qx_node *node, const char *name, qx_integers *list);

/* The same for a list that must have `count` elements, none below `least`. */
qx_status qx_option_list_of(const qx_node *node, const char *name, size_t count, int64_t least,
                            qx_integers *list);

#endif
