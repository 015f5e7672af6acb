/* Runs an integer LSTM over three time steps. Its input gate is coupled to its forget gate. */
#include <qexact/qexact.h>

#include <stdio.h>

enum { STEPS = 3, INPUTS = 3, CELLS = 2 };

typedef struct {
    int8_t input[CELLS * INPUTS], recurrent[CELLS * CELLS];
    int32_t bias[CELLS]; /* at the input's scale times the input weights' */
} gate_weights;

static const gate_weights forget = {{-40, 25, 70, 12, -90, 33}, {50, -20, 15, 64}, {2000, -500}};
static const gate_weights update = {{110, -64, 8, -35, 47, 120}, {-75, 30, 90, -11}, {0, 800}};
static const gate_weights output = {{60, 18, -27, 85, -5, 41}, {22, 101, -48, 9}, {1500, 3000}};

static const int8_t sequence[STEPS][INPUTS] = {{90, -20, 45}, {-60, 110, 5}, {30, 0, -128}};

static qx_lstm_gate gate(const gate_weights *weights)
{
    return (qx_lstm_gate){
        .input_weights = weights->input,
        .input_weights_scale = 0.01f,
        .recurrent_weights = weights->recurrent,
        .recurrent_weights_scale = 0.008f,
        .bias = weights->bias,
    };
}

int main(void)
{
    qx_context *context;
    qx_message why;
    if (qx_context_create(NULL, &context, &why)) {
        fprintf(stderr, "%s\n", why.text);
        return 1;
    }

    qx_lstm_desc desc = {
        .struct_size = sizeof desc,
        .input = {.type = QX_INT8, .shape = {2, {1, INPUTS}}, .scale = 0.02f, .zero_point = 4},
        .output_state = {.type = QX_INT8, .shape = {2, {1, CELLS}}, .scale = 0x1p-7f},
        .cell_state = {.type = QX_INT16, .shape = {2, {1, CELLS}}, .scale = 0x1p-11f},
        .forget_gate = gate(&forget),
        .update_gate = gate(&update),
        .output_gate = gate(&output),
        .hidden_scale = 0x1p-7f,
    };
    qx_op *op;
    qx_status status = qx_lstm_configure(context, &desc, &op);

    /* Both states start at their zero points, and each step updates them in place. */
    int8_t h[CELLS] = {0};
    int16_t c[CELLS] = {0};
    for (int t = 0; t < STEPS && status == QX_OK; t++) {
        status = qx_op_run(op, (const void *[]){sequence[t], h, c}, (void *[]){h, c});
        if (status == QX_OK)
            printf("step %d: output %d %d, cell %d %d\n", t, h[0], h[1], c[0], c[1]);
    }

    if (status != QX_OK)
        fprintf(stderr, "%s\n", qx_context_error(context));
    qx_op_destroy(op);
    qx_context_destroy(context);
    return status != QX_OK;
}
