#include "ops/state/recurrent.h"

#include "ops/quantization.h"
#include "ops/routine.h"

bool qx_input_is_variable(const qx_node *node, size_t index)
{
    return node->declared[node->def->inputs[index]]->flags & QX_TENSOR_VARIABLE;
}

qx_status qx_input_state(const qx_node *node, size_t index, const char *name, size_t count,
                         qx_operand *place)
{
    const qx_value *value = qx_input_value(node, index);
    if (!qx_input_is_variable(node, index))
        return QX_FAIL(node->why, QX_INVALID, "%s is not a variable tensor", name);
    if (qx_shape_elements(&value->tensor.shape) != count)
        return QX_FAIL(node->why, QX_INVALID, "%s has shape %s, expected %zu elements", name,
                       qx_shape_text(&value->tensor.shape).text, count);
    for (size_t i = 0; i < node->def->input_count; i++)
        if (i != index && node->def->inputs[i] == node->def->inputs[index])
            return QX_FAIL(node->why, QX_INVALID, "%s is also input %zu", name, i);
    *place = value->place;
    return QX_OK;
}

qx_status qx_expect_float_weights(const qx_node *node, size_t index)
{
    const qx_tensor *tensor = qx_input(node, index);
    qx_name name = qx_input_name(index);
    QX_TRY(qx_expect_type(tensor, QX_8_BIT | QX_FLOAT32_BIT, name.text, node->why));
    if (tensor->type != QX_FLOAT32)
        QX_TRY(qx_expect_quantized(tensor, QX_8_BIT, name.text, node->why));
    return qx_expect_symmetric(node, tensor, name.text);
}

void qx_input_floats(const qx_node *node, size_t index, float *to)
{
    const qx_value *value = qx_input_value(node, index);
    const int8_t *from = qx_input_data(node, index);
    size_t count = qx_shape_elements(&value->tensor.shape);
    if (value->tensor.type == QX_FLOAT32)
        memcpy(to, from, count * sizeof *to);
    else
        for (size_t i = 0; i < count; i++)
            to[i] = (float)from[i] * value->tensor.scale;
}

qx_status qx_sequence_begin(const qx_node *node, bool time_major, size_t outputs,
                            qx_sequence *sequence)
{
    qx_view in = qx_input_view(node, 0), out;
    qx_shape shape = in.shape;
    if (shape.rank < 2 || shape.rank > 3 || !shape.dims[shape.rank - 1])
        return QX_FAIL(node->why, QX_INVALID,
                       "input has shape %s, expected 2 or 3 axes, the last not empty",
                       qx_shape_text(&shape).text);
    size_t inputs = shape.dims[shape.rank - 1];
    shape.dims[shape.rank - 1] = outputs;
    QX_TRY(qx_place_output(node, &shape, &out));
    bool batch_major = shape.rank == 3 && !time_major;
    if (batch_major) {
        in = qx_view_permute(&in, (const size_t[]){1, 0, 2});
        out = qx_view_permute(&out, (const size_t[]){1, 0, 2});
    } else if (shape.rank == 2) {
        out = qx_dense_view(out.type, &(qx_shape){3, {1, shape.dims[0], outputs}}, out.place);
    }
    *sequence = (qx_sequence){.steps = out.shape.dims[0],
                              .batch = out.shape.dims[1],
                              .inputs = inputs,
                              .batch_major = batch_major,
                              .in = qx_densify(node->program, &in),
                              .out = out,
                              .target = qx_dense_target(node->program, &out)};
    return QX_OK;
}

static size_t time_step_bytes(const qx_view *view)
{
    return (size_t)view->strides[0] * qx_type_size(view->type);
}

void qx_repeat_in_time(qx_program *program, size_t first_step, const qx_view *out,
                       const qx_view *terms, qx_operand state)
{
    size_t out_bytes = time_step_bytes(out), terms_bytes = time_step_bytes(terms);
    qx_move moves[] = {
        {.buffer = state.buffer, .to = out->place, .advance = out_bytes},
        {.buffer = out->place.buffer, .to = {out->place.buffer, out_bytes}, .advance = out_bytes},
        {.buffer = terms->place.buffer,
         .to = {terms->place.buffer, terms_bytes},
         .advance = terms_bytes}};
    qx_program_repeat(program, first_step, out->shape.dims[0] - 1, moves, QX_COUNT(moves));
}

void qx_sequence_end(const qx_node *node, const qx_sequence *sequence, qx_operand state)
{
    qx_view last = qx_view_slice(sequence->target, 0, sequence->steps - 1, 1, 1);
    qx_view home = qx_dense_view(last.type, &last.shape, state);
    qx_emit_copy(node->program, &home, &last);
    qx_deliver(node->program, &sequence->out, &sequence->target);
}

qx_status qx_emit_gate(const qx_node *node, qx_gate_args args, size_t rows,
                       const qx_operand operands[QX_MAX_OPERANDS])
{
    qx_routine routine = {QX_ROUTINE(gate, &args), .rows = rows, .cols = args.cols,
                          .grain = args.normalizes ? args.cols : 1, .cycles = 4};
    return qx_emit_routine(node, routine, operands);
}
