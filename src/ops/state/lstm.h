/* Lowering layer normalization and the LSTM cell (section 5). */
#ifndef QX_OPS_STATE_LSTM_H
#define QX_OPS_STATE_LSTM_H

#include "ops/op.h"
#include "qexact/lstm.h"

/* Normalizes the rows of `in` into `out`, both int16. The weights and any bias are dense. */
qx_status qx_emit_norm(qx_program *program, const qx_view *out, const qx_view *in,
                       qx_operand weights, float weight_scale, qx_operand bias, qx_norm_form form,
                       qx_message *why);

/* Checks all of a description that qx_tensor_check() does not. */
qx_status qx_lstm_check(const qx_lstm_desc *desc, qx_message *why);

/* Where the tensors are, and how the cell runs. The input and the new output state hold all the
 * time steps, end to end. With one step each new state may be in the old one's place; with more,
 * the cell state must be. */
typedef struct {
    qx_operand input, output_state, cell_state, new_output_state, new_cell_state;
    size_t steps;
    bool by_rows; /* the reference takes the batch a row at a time */

    /* The node, if the cell is TFLite Micro's. That may have int16 values, with int64 biases. */
    const qx_node *micro;
} qx_lstm_run;

qx_status qx_emit_lstm(qx_program *program, const qx_lstm_desc *desc, const qx_lstm_run *run,
                       qx_message *why);

/* M2 and a clamp to the type; for int32, to a size that saturates any int16 sum. */
qx_stage qx_lstm_stage(qx_type type, qx_multiplier multiplier);

#endif
