/* How an operator declares its options: their names, ranges and defaults, in any order. Where a
 * file keeps them is for its importer to know. */
#ifndef QX_OPS_OPTIONS_H
#define QX_OPS_OPTIONS_H

#include "qexact/session.h"

typedef struct {
    const char *name;
    double low, high;
    bool is_float;   /* any other option is an integer */
    int8_t fallback; /* for a node that does not give it */
} qx_option_spec;

/* The arguments end with a name and then any other fields, as in
 * QX_RANGE_OPTION(0, 9, "level", .fallback = 3). A node gives a list as one option for each
 * element. */
/* clang-format off */
#define QX_RANGE_OPTION(least, most, ...) {.low = (least), .high = (most), .name = __VA_ARGS__}
/* clang-format on */
#define QX_FLOAT_OPTION(least, most, ...)                                                          \
    QX_RANGE_OPTION(least, most, __VA_ARGS__, .is_float = true)
#define QX_FLAG_OPTION(...) QX_RANGE_OPTION(0, 1, __VA_ARGS__)
#define QX_INT_OPTION(...) QX_RANGE_OPTION(INT32_MIN, INT32_MAX, __VA_ARGS__)
#define QX_SIZE_OPTION(...) QX_RANGE_OPTION(1, INT32_MAX, __VA_ARGS__, .fallback = 1)

#define QX_ACTIVATION_OPTION QX_RANGE_OPTION(0, QX_ACTIVATION_RELU6, "activation")

#endif
