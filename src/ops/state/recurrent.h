/* What recurrent operators share: state that is updated in place, and the loop over time. */
#ifndef QX_OPS_STATE_RECURRENT_H
#define QX_OPS_STATE_RECURRENT_H

#include "ops/op.h"
#include "primitives/routines/lstm_float.h"

#define QX_RECURRENT_ACTIVATION_OPTION QX_RANGE_OPTION(0, QX_GATE_SIGN_BIT, "activation")

bool qx_input_is_variable(const qx_node *node, size_t index);

/* Finds an input that must be a variable tensor of `count` elements, in any shape. */
qx_status qx_input_state(const qx_node *node, size_t index, const char *name, size_t count,
                         qx_operand *place);

/* Checks weights beside float32 values: float32, or 8-bit with one scale. */
qx_status qx_expect_float_weights(const qx_node *node, size_t index);

/* A constant input's values as float32, in `to`. Bytes are read as int8, and scaled. */
void qx_input_floats(const qx_node *node, size_t index, float *to);

/* The operator works on dense arrays [steps, batch, ...], whatever the order of its tensors. */
typedef struct {
    size_t steps, batch, inputs;
    bool batch_major;
    qx_operand in;
    qx_view out, target; /* the node's output with time first, and where it is computed */
} qx_sequence;

/* Reads input 0, [batch, inputs] or with a time axis, and places an output of this width. */
qx_status qx_sequence_begin(const qx_node *node, bool time_major, size_t outputs,
                            qx_sequence *sequence);

/* The steps from `first_step` on compute the first time step of `out`, from the first of `terms`
 * and from `state`. Adds a loop for the others, each with the output before it as its state. `out`
 * and `terms` are dense, with time as their first axis. */
void qx_repeat_in_time(qx_program *program, size_t first_step, const qx_view *out,
                       const qx_view *terms, qx_operand state);

/* Copies the last time step to `state`, and the whole to the node's output. */
void qx_sequence_end(const qx_node *node, const qx_sequence *sequence, qx_operand state);

/* Adds the routine `gate` on rows of `cols` values. */
qx_status qx_emit_gate(const qx_node *node, qx_gate_args args, size_t rows,
                       const qx_operand operands[QX_MAX_OPERANDS]);

#endif
