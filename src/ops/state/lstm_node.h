/* What the forms of the LSTM operators share. */
#ifndef QX_OPS_STATE_LSTM_NODE_H
#define QX_OPS_STATE_LSTM_NODE_H

#include "ops/state/recurrent.h"

/* Where each kind of input starts. Gates are in the order below, and the update has no peephole. */
enum {
    QX_LSTM_INPUT_WEIGHTS = 1,
    QX_LSTM_RECURRENT_WEIGHTS = 5,
    QX_LSTM_PEEPHOLES = 9,
    QX_LSTM_BIASES = 12,
    QX_LSTM_PROJECTION = 16,
    QX_LSTM_PROJECTION_BIAS = 17,
    QX_LSTM_OUTPUT_STATE = 18,
    QX_LSTM_CELL_STATE = 19,
    QX_LSTM_NORMS = 20,
    QX_LSTM_INPUTS = 24
};

enum {
    QX_LSTM_INPUT_GATE,
    QX_LSTM_FORGET_GATE,
    QX_LSTM_UPDATE,
    QX_LSTM_OUTPUT_GATE,
    QX_LSTM_GATES
};

enum { QX_LSTM_INTERMEDIATES = 5 /* each gate before its activation, then the hidden values */ };

/* The input that holds a gate's peephole weights; for the update, one that is always absent. */
static inline size_t qx_lstm_peephole(size_t gate)
{
    return gate == QX_LSTM_UPDATE ? QX_LSTM_INPUTS : QX_LSTM_PEEPHOLES + qx_min(gate, 2);
}

/* A node whose shapes have been checked, and whose output is not empty. */
typedef struct {
    qx_sequence sequence;
    size_t cells, outputs, first_gate; /* the input gate is left out if it is coupled */
    qx_operand output_state, cell_state;
} qx_lstm_node;

/* Whether TFLite Micro has the cell: a sequence with all four gates, and nothing more. */
bool qx_tflm_has_lstm_cell(const qx_node *node);

qx_status qx_lower_float_lstm(const qx_node *node, const qx_lstm_node *lstm);

/* The form with one matrix, five inputs and four outputs. */
qx_status qx_check_basic_lstm(const qx_node *node);
qx_status qx_lower_basic_lstm(const qx_node *node);

#endif
