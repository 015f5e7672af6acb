/* What the stand-alone operators share. Each has one function that binds its tensors and lowers it.
 * Validating and configuring both call that function, so they cannot disagree. */
#ifndef QX_STANDALONE_BUILDER_H
#define QX_STANDALONE_BUILDER_H

#include "base/context.h"
#include "ops/op.h"
#include "qexact/op.h"
#include "runtime/offload.h"

enum { QX_OP_INPUTS = 4, QX_OP_OUTPUTS = 2 };

/* A buffer that the caller gives at each run. */
typedef struct {
    const char *name; /* NULL if there is none */
    qx_tensor layout; /* its type, shape and strides */
    size_t bytes;
    unsigned same_as; /* of an output: bit i is set if it may be input i */
} qx_op_buffer;

/* Its externals are QX_OP_INPUTS inputs, then the outputs. */
struct qx_op {
    qx_context *context;
    qx_executable executable;
    qx_op_buffer buffers[QX_OP_INPUTS + QX_OP_OUTPUTS];
    void *arena;        /* for a CPU */
    qx_offload offload; /* for a device */
};

typedef struct {
    qx_program *program;
    qx_op_buffer *buffers;
    qx_message *why;
    const qx_tensor *inputs[QX_OP_INPUTS]; /* as bound so far */
} qx_builder;

/* `desc` is the caller's, and not NULL. */
typedef qx_status qx_describe_fn(qx_builder *builder, const void *desc);

qx_status qx_op_validate(qx_describe_fn *describe, const void *desc, qx_message *why);
qx_status qx_op_configure(qx_context *context, qx_describe_fn *describe, const void *desc,
                          qx_op **made);

/* qx_tensor_check(), with the tensor's name in the message. */
qx_status qx_check_named(const qx_tensor *tensor, const char *name, qx_message *why);

/* Checks input `index`, and places it in the caller's buffer or, given `data`, in a constant. */
qx_status qx_bind_input(qx_builder *builder, size_t index, const char *name,
                        const qx_tensor *tensor, const void *data, qx_view *view);

/* The same for an int32 vector of `length`, made dense. It is absent if the tensor has no type. */
qx_status qx_bind_bias(qx_builder *builder, size_t index, const qx_tensor *tensor, const void *data,
                       size_t length, qx_operand *place);

/* Checks output `index` and places it. It may share a buffer with those of the inputs in `in_place`
 * that are laid out as it is. */
qx_status qx_bind_output(qx_builder *builder, size_t index, const char *name,
                         const qx_tensor *tensor, unsigned in_place, qx_view *view);

/* Turns an axis that is counted from the last into one that is counted from the first. */
qx_status qx_axis_from_last(const qx_tensor *input, size_t from_last, size_t *axis,
                            qx_message *why);

#endif
