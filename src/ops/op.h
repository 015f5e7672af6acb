/* What an operator is, and what it is given. Each family's file defines its qx_op_def, and the
 * table.c of its folder lists them. */
#ifndef QX_OPS_OP_H
#define QX_OPS_OP_H

#include "ops/options.h"
#include "ops/view.h"

/* A tensor while a program is being made. */
typedef struct qx_value {
    qx_tensor tensor;
    qx_operand place;
    bool placed; /* the shape and the place are settled */

    /* If not NULL, this image is that one with a border of its zero point. */
    const struct qx_value *unpadded;
    size_t border_top, border_left;

    /* If not NULL, each element is table[the byte at its place in that 8-bit tensor]. */
    const struct qx_value *origin;
    const void *table;
} qx_value;

typedef struct qx_op_def qx_op_def;

typedef struct {
    const qx_op_def *op;
    const qx_node_def *def;
    qx_message *why;
    const qx_tensor_def *const *declared; /* by tensor id; used while `values` is NULL */
    qx_value *values;                     /* by tensor id; for lower() */
    qx_program *program;                  /* this and the next two are for lower() too */
    qx_reference reference;
    uint64_t *macs; /* lower() sets this where the count of its conv steps would be wrong */
    size_t output;  /* the one that qx_output() and its like mean */
} qx_node;

enum { QX_NO_OUTPUTS = -1, QX_ANY_OUTPUTS = -2 /* one or more */ };

struct qx_op_def {
    const char *name;
    size_t required_inputs, most_inputs;
    int outputs;            /* how many, if not one: a count, QX_NO_OUTPUTS or QX_ANY_OUTPUTS */
    unsigned known_inputs;  /* bit i: lower() reads the values of input i */
    bool reads_only_shapes; /* so its output is known whatever its input holds */
    bool elementwise;       /* each output element is one function of the inputs' at its place */
    const qx_option_spec *options; /* ends with a NULL name; may be NULL */

    /* Checks types and quantization. Shapes are not known yet. */
    qx_status (*check)(const qx_node *node);

    /* Checks shapes, places the output and adds the steps that compute it. */
    qx_status (*lower)(const qx_node *node);
};

#define QX_OP_DECLARATION(name) extern const qx_op_def qx_op_##name;
#define QX_OP_ENTRY(name) &qx_op_##name,

/* Each folder's operators. This list and each of those ends with NULL. */
extern const qx_op_def *const *const qx_op_tables[];

/* NULL if there is no such operator. */
const qx_op_def *qx_op_find(const char *name);

/* Checks the number of tensors and the options, and then calls the operator's check(). */
qx_status qx_node_check(const qx_node *node);

/* NULL for an input that is absent. */
const qx_tensor *qx_input(const qx_node *node, size_t index);
const qx_value *qx_input_value(const qx_node *node, size_t index);
qx_view qx_input_view(const qx_node *node, size_t index);

/* The same node, with the functions that follow meaning another of its outputs. */
static inline qx_node qx_node_at_output(const qx_node *node, size_t output)
{
    qx_node other = *node;
    other.output = output;
    return other;
}

const qx_tensor *qx_output(const qx_node *node);
qx_value *qx_output_value(const qx_node *node);

/* Gives the output its shape and a buffer; or, if it has them already, checks the shape. */
qx_status qx_place_output(const qx_node *node, const qx_shape *shape, qx_view *view);

/* Makes the output the dense elements at `place`, with no copy. */
qx_status qx_alias_output(const qx_node *node, const qx_shape *shape, qx_operand place);

double qx_option_value(const qx_node *node, const char *name);

static inline size_t qx_option_size(const qx_node *node, const char *name)
{
    return (size_t)qx_option_value(node, name);
}

/* Reads a known integer input of at most `capacity` elements. */
qx_status qx_input_integers(const qx_node *node, size_t index, const char *name, int64_t *values,
                            size_t capacity, size_t *count);

/* Turns an axis that may count from the end into one in [0, rank). */
qx_status qx_resolve_axis(int64_t axis, size_t rank, size_t *resolved, qx_message *why);

/* These fail with a message that calls the tensor `name`. */
qx_status qx_expect_type(const qx_tensor *tensor, unsigned types, const char *name,
                         qx_message *why);
qx_status qx_expect_rank(const qx_tensor *tensor, size_t rank, const char *name, qx_message *why);

/* Checks that input 0 is of `types`, and that the output is of its type. */
qx_status qx_expect_one_type(const qx_node *node, unsigned types);

#define QX_INDEX_TYPES (QX_TYPE_BIT(QX_INT32) | QX_TYPE_BIT(QX_INT64))

#endif
