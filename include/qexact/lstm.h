/* The integer LSTM cell and its layer normalization (section 5 of docs/arithmetic.md).
 * qexact/op.h says how operators are used. */
#ifndef QEXACT_LSTM_H
#define QEXACT_LSTM_H

#include "qexact/op.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The two forms differ on flat rows and on negative ties. */
typedef enum { QX_NORM_TFLITE = 0, QX_NORM_ACL = 1 } qx_norm_form;

/* Normalizes each row. The result has scale 2^-12; the input's scale cancels.
 * Inputs: input, weights, bias. */
typedef struct {
    size_t struct_size;
    qx_tensor input;   /* int16 [..., N] */
    qx_tensor weights; /* int16 [N], with a scale */
    const void *weights_data;
    qx_tensor bias; /* optional: int32 [N], at the weights' scale / 1024 */
    const void *bias_data;
    qx_tensor output; /* int16 [..., N]; its scale may be left 0 */
    qx_norm_form form;
} qx_layer_norm_desc;

QX_API qx_status qx_layer_norm_validate(const qx_layer_norm_desc *desc, qx_message *why);
QX_API qx_status qx_layer_norm_configure(qx_context *context, const qx_layer_norm_desc *desc,
                                         qx_op **op);

/* The constants of one gate: dense arrays with zero point 0. The layout of this struct is final. */
typedef struct {
    const int8_t *input_weights;     /* [cells, inputs] */
    const int8_t *recurrent_weights; /* [cells, outputs] */
    const int32_t *bias;             /* optional: [cells] */
    const int16_t *peephole_weights; /* optional: [cells]; never on the update gate */
    const int16_t *norm_weights;     /* optional: [cells]; on every gate or on none */
    float input_weights_scale, recurrent_weights_scale, peephole_scale, norm_scale;
    float scale; /* of the gate's sum before normalization; not used without it */
} qx_lstm_gate;

/* One time step of TFLite's 8x8->16 cell, which Arm Compute Library calls QLSTM.
 *
 * Inputs: input, output_state, cell_state. Outputs: the new output_state and cell_state, each of
 * which may be the buffer of the old one. A sequence starts with output_state at its zero point and
 * cell_state at 0. */
typedef struct {
    size_t struct_size;
    qx_tensor input;        /* int8 [batch, inputs] */
    qx_tensor output_state; /* int8 [batch, outputs]; without a projection, outputs = cells */
    qx_tensor cell_state;   /* int16 [batch, cells], with a scale of 2^-15, 2^-14, ... or 2^-9 */

    /* Leave input_gate zero to couple it to the forget gate (CIFG). */
    qx_lstm_gate input_gate, forget_gate, update_gate, output_gate;

    /* Of the output gate times tanh(cell). Without a projection that is the new output_state. */
    float hidden_scale;
    int32_t hidden_zero_point;

    const int8_t *projection_weights; /* optional: [outputs, cells] */
    const int32_t *projection_bias;   /* optional: [outputs] */
    float projection_scale;

    float cell_clip, projection_clip; /* real values; 0 for none */
} qx_lstm_desc;

QX_API qx_status qx_lstm_validate(const qx_lstm_desc *desc, qx_message *why);
QX_API qx_status qx_lstm_configure(qx_context *context, const qx_lstm_desc *desc, qx_op **op);

#ifdef __cplusplus
}
#endif
#endif
