/* How an operator declares its options.
 *
 * Like its inputs, they are listed in the order of TFLite's definition of the operator, and any of
 * Qexact's own come last. That order and the kinds are all that an importer needs. */
#ifndef QX_OPS_OPTIONS_H
#define QX_OPS_OPTIONS_H

#include "qexact/session.h"

typedef enum {
    QX_OPTION_INT,
    QX_OPTION_REAL,
    QX_OPTION_FLAG,
    QX_OPTION_CHOICE,      /* one of an enumeration, numbered as in TFLite */
    QX_OPTION_PADDING,     /* a qx_padding */
    QX_OPTION_ACCUMULATOR, /* the bits of an integer type, or 0 if none is named */
    QX_OPTION_AXES,        /* this and the next are lists of at most QX_MAX_RANK integers */
    QX_OPTION_SHAPE,

    /* These only keep a place in the order, and a node cannot have them. */
    QX_OPTION_IGNORED, /* it repeats what the tensors say */
    QX_OPTION_REFUSED  /* a list that, unless it is empty, makes this another operator */
} qx_option_kind;

typedef struct {
    const char *name;
    double low, high;
    qx_option_kind kind;
    int8_t fallback;       /* for a node that does not give it */
    int8_t tflite_default; /* for a model that does not */
    bool own;              /* TFLite lacks it */
} qx_option_spec;

/* Each takes a name, and then any other fields, as in QX_FLAG_OPTION("fast", .own = true). */
/* clang-format off */
#define QX_OPTION(option_kind, least, most, ...) \
    {.kind = QX_OPTION_##option_kind, .low = (least), .high = (most), .name = __VA_ARGS__}
/* clang-format on */
#define QX_FLAG_OPTION(...) QX_OPTION(FLAG, 0, 1, __VA_ARGS__)
#define QX_INT_OPTION(...) QX_OPTION(INT, INT32_MIN, INT32_MAX, __VA_ARGS__)
#define QX_SIZE_OPTION(...) QX_OPTION(INT, 1, INT32_MAX, __VA_ARGS__, .fallback = 1)
#define QX_IGNORED_OPTION(name) QX_OPTION(IGNORED, 0, 0, name)

#define QX_ACTIVATION_OPTION QX_OPTION(CHOICE, 0, QX_ACTIVATION_RELU6, "activation")

#endif
