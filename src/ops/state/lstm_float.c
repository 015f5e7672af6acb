/* The LSTM in float32, with float32 or 8-bit weights. All the gates share one GEMM with the
 * whole input, and one with each output state. */
#include "ops/constant.h"
#include "ops/linear/linear.h"
#include "ops/routine.h"
#include "ops/state/lstm_node.h"

/* A square float32 matrix for each gate, with its vector on the diagonal. `vector` is room for one.
 */
static qx_status join_diagonals(const qx_node *node, const qx_lstm_node *lstm, size_t first,
                                float *vector, qx_operand *place)
{
    size_t cells = lstm->cells, elements = (QX_LSTM_GATES - lstm->first_gate) * cells * cells;
    float *matrix = qx_new_table(node->program, elements, sizeof *matrix, place);
    if (!matrix)
        return QX_FAIL_MEMORY(node->why);
    memset(matrix, 0, elements * sizeof *matrix);
    for (size_t g = lstm->first_gate; g < QX_LSTM_GATES; g++, matrix += cells * cells) {
        qx_input_floats(node, first + g, vector);
        for (size_t j = 0; j < cells; j++)
            matrix[j * cells + j] = vector[j];
    }
    return QX_OK;
}

/* One matrix of the gates' matrices from input `first` on. Vectors become float32 diagonals. */
static qx_status join(const qx_node *node, const qx_lstm_node *lstm, size_t first, size_t depth,
                      qx_value *joined)
{
    const qx_tensor *last = qx_input(node, first + QX_LSTM_OUTPUT_GATE);
    bool diagonal = last->shape.rank == 1;
    size_t cells = lstm->cells, rows = (QX_LSTM_GATES - lstm->first_gate) * cells;
    *joined = (qx_value){.tensor = {diagonal || last->type == QX_FLOAT32 ? QX_FLOAT32 : QX_INT8,
                                    .shape = {2, {rows, depth}}},
                         .placed = true};
    QX_TRY(qx_tensor_check(&joined->tensor, node->why));
    float *scales = qx_program_alloc(node->program, rows, sizeof *scales);
    if (!scales)
        return QX_FAIL_MEMORY(node->why);
    if (diagonal)
        return join_diagonals(node, lstm, first, scales, &joined->place);

    const void *matrices[QX_LSTM_GATES];
    size_t count = 0;
    for (size_t g = lstm->first_gate; g < QX_LSTM_GATES; g++, count++) {
        matrices[count] = qx_input_data(node, first + g);
        for (size_t j = 0; j < cells; j++)
            scales[count * cells + j] = qx_input(node, first + g)->scale;
    }
    joined->place = qx_join_constants(node->program, matrices, count,
                                      cells * depth * qx_type_size(joined->tensor.type));
    joined->tensor.channel_scales = joined->tensor.type == QX_INT8 ? scales : NULL;
    return QX_OK;
}

/* A table of `count` constant vectors, with zeros for those that are absent. */
static qx_operand join_vectors(const qx_node *node, size_t cells, const size_t *inputs,
                               size_t count)
{
    qx_operand place;
    float *table = qx_new_table(node->program, cells, count * sizeof *table, &place);
    if (table)
        memset(table, 0, cells * count * sizeof *table);
    for (size_t i = 0; table && i < count; i++)
        if (qx_input(node, inputs[i]))
            qx_input_floats(node, inputs[i], table + i * cells);
    return place;
}

static qx_operand per_cell(const qx_node *node, const qx_lstm_node *lstm)
{
    return qx_program_temporary(node->program, lstm->sequence.batch * lstm->cells * sizeof(float));
}

static qx_status open_gate(const qx_node *node, const qx_lstm_node *lstm, size_t g, qx_operand sums,
                           qx_operand *gate)
{
    size_t cells = lstm->cells,
           parts[] = {qx_lstm_peephole(g), QX_LSTM_NORMS + g, QX_LSTM_BIASES + g};
    qx_gate_args args = {.cols = (uint32_t)cells,
                         .stride = (uint32_t)((QX_LSTM_GATES - lstm->first_gate) * cells),
                         .activation = g == QX_LSTM_UPDATE
                                           ? (uint32_t)qx_option_size(node, "activation")
                                           : QX_GATE_LOGISTIC,
                         .has_peephole = qx_input(node, parts[0]) != NULL,
                         .normalizes = qx_input(node, parts[1]) != NULL};
    sums.offset += (g - lstm->first_gate) * cells * sizeof(float);
    *gate = per_cell(node, lstm);
    return qx_emit_gate(node, args, lstm->sequence.batch,
                        QX_OPERANDS(*gate, sums, join_vectors(node, cells, parts, QX_COUNT(parts)),
                                    lstm->cell_state));
}

static qx_status update_cells(const qx_node *node, const qx_lstm_node *lstm, qx_operand sums)
{
    qx_operand gates[QX_LSTM_GATES] = {0};
    for (size_t g = lstm->first_gate; g < QX_LSTM_OUTPUT_GATE; g++)
        QX_TRY(open_gate(node, lstm, g, sums, &gates[g]));
    float clip = (float)qx_option_value(node, "cell_clip");
    qx_new_cell_args new_cell = {(uint32_t)lstm->first_gate, clip > 0 ? clip : INFINITY};
    qx_routine routine = {QX_ROUTINE(new_cell, &new_cell), .rows = 1,
                          .cols = lstm->sequence.batch * lstm->cells};
    return qx_emit_routine(node, routine,
                           QX_OPERANDS(lstm->cell_state, gates[QX_LSTM_FORGET_GATE],
                                       gates[QX_LSTM_UPDATE], gates[lstm->first_gate],
                                       lstm->cell_state));
}

static qx_status emit_output(const qx_node *node, const qx_lstm_node *lstm, qx_operand sums)
{
    size_t batch = lstm->sequence.batch;
    const qx_value *projection = qx_input_value(node, QX_LSTM_PROJECTION);
    qx_operand out = lstm->sequence.target.place, gate,
               hidden = projection ? per_cell(node, lstm) : out;
    QX_TRY(open_gate(node, lstm, QX_LSTM_OUTPUT_GATE, sums, &gate));
    qx_gate_args args = {.cols = (uint32_t)lstm->cells,
                         .stride = (uint32_t)lstm->cells,
                         .activation = (uint32_t)qx_option_size(node, "activation"),
                         .has_factor = true};
    QX_TRY(qx_emit_gate(node, args, batch, QX_OPERANDS(hidden, lstm->cell_state, {0}, {0}, gate)));
    if (!projection)
        return QX_OK;

    qx_float_dense dense = {
        .out = qx_program_temporary(node->program, batch * lstm->outputs * sizeof(float)),
        .in = hidden,
        .addend = qx_input_place(node, QX_LSTM_PROJECTION_BIAS),
        .weights = projection,
        .rows = batch,
        .asymmetric = qx_option_size(node, "asymmetric_inputs")};
    QX_TRY(qx_emit_float_dense(node, &dense));
    args = (qx_gate_args){.cols = (uint32_t)lstm->outputs,
                          .stride = (uint32_t)lstm->outputs,
                          .clip = (float)qx_option_value(node, "proj_clip")};
    return qx_emit_gate(node, args, batch, QX_OPERANDS(out, dense.out));
}

qx_status qx_lower_float_lstm(const qx_node *node, const qx_lstm_node *lstm)
{
    static const size_t biases[] = {QX_LSTM_BIASES, QX_LSTM_BIASES + 1, QX_LSTM_BIASES + 2,
                                    QX_LSTM_BIASES + 3};
    qx_program *program = node->program;
    const qx_sequence *s = &lstm->sequence;
    size_t gates = QX_LSTM_GATES - lstm->first_gate, width = gates * lstm->cells;
    qx_value weights;
    QX_TRY(join(node, lstm, QX_LSTM_INPUT_WEIGHTS, s->inputs, &weights));
    qx_view terms =
        qx_temporary_view(program, QX_FLOAT32, &(qx_shape){2, {s->steps, s->batch * width}});
    qx_float_dense dense = {.out = terms.place,
                            .in = s->in,
                            .weights = &weights,
                            .rows = s->steps * s->batch,
                            .asymmetric = qx_option_size(node, "asymmetric_inputs")};
    if (!qx_input(node, QX_LSTM_NORMS + QX_LSTM_FORGET_GATE))
        dense.addend = join_vectors(node, lstm->cells, biases + lstm->first_gate, gates);
    QX_TRY(qx_emit_float_dense(node, &dense));

    size_t first_step = program->step_count;
    QX_TRY(join(node, lstm, QX_LSTM_RECURRENT_WEIGHTS, lstm->outputs, &weights));
    dense.out = qx_program_temporary(program, s->batch * width * sizeof(float));
    dense.in = lstm->output_state;
    dense.addend = terms.place;
    dense.rows = s->batch;
    dense.addend_stride = width;
    QX_TRY(qx_emit_float_dense(node, &dense));
    QX_TRY(update_cells(node, lstm, dense.out));
    QX_TRY(emit_output(node, lstm, dense.out));
    qx_repeat_in_time(program, first_step, &s->target, &terms, lstm->output_state);
    return QX_OK;
}
