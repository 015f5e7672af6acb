/* The fields of the builtin operators' options tables, and the options that they become. */
#ifndef QX_TFLITE_FIELDS_H
#define QX_TFLITE_FIELDS_H

#include "tflite/schema.h"

typedef enum {
    TFL_FIELD_INT32,
    TFL_FIELD_FLOAT,
    TFL_FIELD_BOOL,
    TFL_FIELD_ENUM,      /* one byte, numbered as the option is */
    TFL_FIELD_PADDING,   /* becomes a qx_padding */
    TFL_FIELD_BIAS_TYPE, /* a TensorType, which becomes its number of bits */
    TFL_FIELD_AXES,      /* this and the next are lists of at most QX_MAX_RANK integers */
    TFL_FIELD_SHAPE,
    TFL_FIELD_INT64,
    TFL_FIELD_INT64_LIST,
    TFL_FIELD_FLOAT_LIST,
    TFL_FIELD_COMBINER, /* a subgraph of two scalars, which becomes a qx_combiner */
    TFL_FIELD_SKIPPED,  /* no option: it repeats what the tensors say, or is read elsewhere */
    TFL_FIELD_REFUSED   /* a list that, unless it is empty, changes the result in a way we lack */
} qx_tflite_field_kind;

typedef struct {
    const char *name; /* of the option; of the field itself if it is skipped or refused */
    qx_tflite_field_kind kind;
    int8_t fallback; /* the schema's default */
} qx_tflite_field;

/* All the fields that a table has in LiteRT 2.4.1, by slot. */
typedef struct {
    const qx_tflite_field *fields;
    size_t count;
} qx_tflite_fields;

/* Those of an operator's table; none if no operator that can run has any. */
qx_tflite_fields qx_tflite_fields_of(const qx_tflite_builtin *builtin);

#endif
