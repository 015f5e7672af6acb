/* LSTM's basic form: one matrix for all four gates, over the input and the output state joined. */
#include "ops/linear/linear.h"
#include "ops/linear/matrix.h"
#include "ops/quantization.h"
#include "ops/routine.h"
#include "ops/state/lstm.h"
#include "ops/state/lstm_node.h"

enum { INPUT, OLD_OUTPUT, WEIGHTS, BIAS, OLD_CELL, INPUTS };
enum { OUTPUT, CELL, JOINED, GATE_INPUTS, OUTPUTS };
enum { INPUT_GATE, UPDATE, FORGET_GATE, OUTPUT_GATE, GATES };

qx_status qx_check_basic_lstm(const qx_node *node)
{
    static const qx_type types[] = {QX_UINT8, QX_UINT8, QX_UINT8, QX_INT32, QX_INT16,
                                    QX_UINT8, QX_INT16, QX_UINT8, QX_INT16};
    static const char *const names[] = {"input",    "output_state", "weights",
                                        "bias",     "cell_state",   "output 0",
                                        "output 1", "output 2",     "output 3"};
    if (node->def->input_count != INPUTS || node->def->output_count != OUTPUTS)
        return QX_FAIL(node->why, QX_INVALID, "the basic form has %d inputs and %d outputs", INPUTS,
                       OUTPUTS);
    bool is_float = qx_input(node, INPUT)->type == QX_FLOAT32;
    for (size_t i = 0; i < INPUTS + OUTPUTS; i++) {
        if (i < INPUTS)
            QX_TRY(qx_expect_input(node, i));
        const qx_tensor *tensor = i < INPUTS ? qx_input(node, i) : qx_output_at(node, i - INPUTS);
        QX_TRY(qx_expect_type(tensor, QX_TYPE_BIT(is_float ? QX_FLOAT32 : types[i]), names[i],
                              node->why));
        if (!is_float && (i == WEIGHTS || i == BIAS))
            QX_TRY(qx_expect_quantized(tensor, QX_TYPE_BIT(types[i]), names[i], node->why));
        int exponent = 0;
        if (!is_float && i == INPUTS + CELL &&
            (!qx_is_power_of_two(tensor->scale, &exponent) || exponent != -11))
            return QX_FAIL(node->why, QX_UNSUPPORTED, "the cell state has scale %g, expected 2^-11",
                           tensor->scale);
    }
    return QX_OK;
}

static qx_view gate_inputs(const qx_view *out, size_t gate)
{
    size_t cells = out[CELL].shape.dims[1];
    return qx_view_slice(out[GATE_INPUTS], 1, gate * cells, cells, 1);
}

static qx_view apply(qx_program *program, qx_map map, const qx_view *a, const qx_view *b)
{
    qx_view result = qx_temporary_view(program, QX_INT16, &a->shape);
    qx_emit_map(program, map, &result, a, b);
    return result;
}

/* D(H(a, b), shift) of int16 values. As one of them is a gate, H never saturates. */
static qx_map fixed_multiply(int shift)
{
    return (qx_map){.kind = QX_MAP_MUL,
                    .binary.stage = qx_lstm_stage(QX_INT16, (qx_multiplier){1 << 16, -shift})};
}

/* The input and the output have zero point 128, whatever the tensors say. Accumulators are rounded
 * by H and then by U, where M2 has D. */
static qx_status lower_integer(const qx_node *node, const qx_view *out)
{
    qx_program *program = node->program;
    qx_view weights = qx_input_view(node, WEIGHTS), old = qx_input_view(node, OLD_CELL),
            gates[GATES];
    qx_stage high = {
        .scaling = QX_SCALE_DOUBLE, .type = QX_INT32, .min = INT32_MIN, .max = INT32_MAX};
    QX_TRY(qx_derive_multiplier(4096.0 * qx_input(node, BIAS)->scale, &high.multiplier, node->why));
    int32_t shift = high.multiplier.shift < 0 ? high.multiplier.shift : 0;
    qx_stage stage = qx_lstm_stage(QX_INT16, (qx_multiplier){1 << 30, 1 + shift});
    stage.scaling = QX_SCALE_SINGLE;
    high.multiplier.shift -= shift;
    qx_view wide = qx_temporary_view(program, QX_INT32, &out[GATE_INPUTS].shape);
    qx_emit_integer_gemm(program, wide, out[JOINED], 128, qx_view_axis_last(&weights, 0),
                         qx_input(node, WEIGHTS)->zero_point, qx_input_place(node, BIAS), &high);
    qx_emit_finish(program, out[GATE_INPUTS], wide, &(qx_terms){0}, &stage);
    for (size_t g = 0; g < GATES; g++) {
        qx_view sums = gate_inputs(out, g);
        gates[g] =
            apply(program,
                  (qx_map){.kind = g == UPDATE ? QX_MAP_TANH : QX_MAP_LOGISTIC, .integer_bits = 3},
                  &sums, NULL);
    }
    qx_view added = apply(program, fixed_multiply(4), &gates[INPUT_GATE], &gates[UPDATE]);
    qx_view kept = apply(program, fixed_multiply(0), &gates[FORGET_GATE], &old);
    qx_emit_map(program, qx_plain_add(stage), &out[CELL], &added, &kept);
    qx_view doubled = apply(program, qx_plain_add(stage), &out[CELL], &out[CELL]);
    qx_view squashed =
        apply(program, (qx_map){.kind = QX_MAP_TANH, .integer_bits = 3}, &doubled, NULL);
    qx_map last = {.kind = QX_MAP_MUL,
                   .binary.stage = qx_lstm_stage(QX_UINT8, (qx_multiplier){1 << 16, -8})};
    last.binary.stage.offset = 128;
    qx_emit_map(program, last, &out[OUTPUT], &gates[OUTPUT_GATE], &squashed);
    return QX_OK;
}

static qx_status lower_float(const qx_node *node, const qx_view *out)
{
    size_t batch = out[CELL].shape.dims[0], cells = out[CELL].shape.dims[1];
    QX_TRY(qx_emit_float_dense(node, &(qx_float_dense){.out = out[GATE_INPUTS].place,
                                                       .in = out[JOINED].place,
                                                       .addend = qx_input_place(node, BIAS),
                                                       .weights = qx_input_value(node, WEIGHTS),
                                                       .rows = batch}));
    qx_operand gates[GATES];
    for (size_t g = 0; g < GATES; g++) {
        gates[g] = qx_temporary_view(node->program, QX_FLOAT32, &out[CELL].shape).place;
        qx_gate_args args = {.cols = (uint32_t)cells,
                             .stride = (uint32_t)(GATES * cells),
                             .activation = g == UPDATE ? QX_GATE_TANH : QX_GATE_LOGISTIC};
        QX_TRY(qx_emit_gate(node, args, batch, QX_OPERANDS(gates[g], gate_inputs(out, g).place)));
    }
    qx_new_cell_args new_cell = {.clip = INFINITY};
    qx_routine routine = {QX_ROUTINE(new_cell, &new_cell), .rows = 1, .cols = batch * cells};
    QX_TRY(qx_emit_routine(node, routine,
                           QX_OPERANDS(out[CELL].place, gates[FORGET_GATE], gates[UPDATE],
                                       gates[INPUT_GATE], qx_input_place(node, OLD_CELL))));
    qx_gate_args args = {.cols = (uint32_t)cells,
                         .stride = (uint32_t)cells,
                         .activation = QX_GATE_TANH,
                         .has_factor = true};
    return qx_emit_gate(
        node, args, batch,
        QX_OPERANDS(out[OUTPUT].place, out[CELL].place, {0}, {0}, gates[OUTPUT_GATE]));
}

/* An old state that is a variable tensor becomes the new one. */
static void keep_state(const qx_node *node, size_t index, const qx_view *value)
{
    qx_view old = qx_input_view(node, index);
    if (qx_input_is_variable(node, index))
        qx_emit_copy(node->program, &old, value);
}

qx_status qx_lower_basic_lstm(const qx_node *node)
{
    qx_view in = qx_input_view(node, INPUT), old = qx_input_view(node, OLD_OUTPUT), out[OUTPUTS];
    QX_TRY(qx_expect_rank(qx_input(node, INPUT), 2, "input", node->why));
    QX_TRY(qx_expect_rank(qx_input(node, OLD_OUTPUT), 2, "output_state", node->why));
    size_t batch = in.shape.dims[0], inputs = in.shape.dims[1], cells = old.shape.dims[1];
    size_t widths[] = {cells, cells, qx_size_add(inputs, cells), qx_size_mul(GATES, cells)};
    QX_TRY(qx_expect_input_shape(node, OLD_OUTPUT, &(qx_shape){2, {batch, cells}}));
    QX_TRY(qx_expect_input_shape(node, OLD_CELL, &old.shape));
    QX_TRY(qx_expect_input_shape(node, WEIGHTS,
                                 &(qx_shape){2, {widths[GATE_INPUTS], widths[JOINED]}}));
    QX_TRY(qx_expect_input_shape(node, BIAS, &(qx_shape){1, {widths[GATE_INPUTS]}}));
    for (size_t i = 0; i < OUTPUTS; i++) {
        qx_node at = qx_node_at_output(node, i);
        QX_TRY(qx_place_output(&at, &(qx_shape){2, {batch, widths[i]}}, &out[i]));
    }
    qx_view left = qx_view_slice(out[JOINED], 1, 0, inputs, 1),
            right = qx_view_slice(out[JOINED], 1, inputs, cells, 1);
    qx_emit_copy(node->program, &left, &in);
    qx_emit_copy(node->program, &right, &old);
    if (!batch || !cells)
        return QX_OK;
    QX_TRY(in.type == QX_FLOAT32 ? lower_float(node, out) : lower_integer(node, out));
    keep_state(node, OLD_OUTPUT, &out[OUTPUT]);
    keep_state(node, OLD_CELL, &out[CELL]);
    return QX_OK;
}
