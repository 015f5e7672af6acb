/* The LSTM cell against the reference's answers. tools/make_lstm_cases.py makes them, and gives
 * the meaning of the columns. */
#include "standalone/draw.h"
#include "standalone/operation.h"
#include "standalone/table.h"

#include <string.h>

/* Hands out the items of a list in order, starting again after the last. */
typedef struct {
    array list;
    size_t next;
} stream;

static stream stream_of(row at, const char *column, qx_type type)
{
    return (stream){cell_list(at, column, type), 0};
}

static double take(stream *from)
{
    return from->list.count ? array_real(&from->list, from->next++ % from->list.count) : 0;
}

static array take_array(stream *from, qx_tensor tensor)
{
    array taken = array_make(tensor);
    for (size_t i = 0; i < taken.count; i++)
        array_set(&taken, i, take(from));
    return taken;
}

/* The next `count` items as a constant, or NULL if the list is empty. */
static const void *take_constant(stream *from, size_t count)
{
    array taken = take_array(from, plain(from->list.tensor.type, SHAPE(count)));
    return from->list.count ? lend(taken.data, taken.bytes) : NULL;
}

static void describe_gates(row at, stream *weights, qx_lstm_desc *desc)
{
    size_t cells = cell_integer(at, "cells");
    stream bias = stream_of(at, "bias", QX_INT32), norm = stream_of(at, "norm", QX_INT16);
    stream peephole = stream_of(at, "peephole", QX_INT16);
    stream input_scales = stream_of(at, "input_scales", QX_FLOAT32);
    stream recurrent_scales = stream_of(at, "recurrent_scales", QX_FLOAT32);
    stream peephole_scales = stream_of(at, "peephole_scales", QX_FLOAT32);
    stream norm_scales = stream_of(at, "norm_scales", QX_FLOAT32);
    stream gate_scales = stream_of(at, "gate_scales", QX_FLOAT32);
    qx_lstm_gate *gates[] = {&desc->input_gate, &desc->forget_gate, &desc->update_gate,
                             &desc->output_gate};
    for (size_t i = cell_integer(at, "cifg"); i < COUNT(gates); i++) {
        qx_lstm_gate *gate = gates[i];
        gate->input_weights = take_constant(weights, cells * cell_integer(at, "inputs"));
        gate->input_weights_scale = (float)take(&input_scales);
        gate->recurrent_weights = take_constant(weights, cells * cell_integer(at, "outputs"));
        gate->recurrent_weights_scale = (float)take(&recurrent_scales);
        gate->bias = take_constant(&bias, cells);
        gate->norm_weights = take_constant(&norm, cells);
        gate->norm_scale = (float)take(&norm_scales);
        gate->scale = (float)take(&gate_scales);
        if (gate != &desc->update_gate) {
            gate->peephole_weights = take_constant(&peephole, cells);
            gate->peephole_scale = (float)take(&peephole_scales);
        }
    }
}

static qx_lstm_desc describe(row at, rng *random)
{
    size_t batch = cell_integer(at, "batch"), cells = cell_integer(at, "cells");
    size_t inputs = cell_integer(at, "inputs"), outputs = cell_integer(at, "outputs");
    qx_lstm_desc desc = {
        .struct_size = sizeof desc,
        .input = quantized(QX_INT8, SHAPE(batch, inputs), (float)cell_real(at, "x_scale"),
                           cell_integer(at, "x_zero")),
        .output_state = quantized(QX_INT8, SHAPE(batch, outputs), (float)cell_real(at, "h_scale"),
                                  cell_integer(at, "h_zero")),
        .cell_state = quantized(QX_INT16, SHAPE(batch, cells), (float)cell_real(at, "c_scale"), 0),
        .hidden_scale = (float)cell_real(at, "hidden_scale"),
        .hidden_zero_point = cell_integer(at, "hidden_zero"),
        .cell_clip = (float)cell_real(at, "cell_clip"),
        .projection_clip = (float)cell_real(at, "projection_clip")};
    desc.input = draw_strides(random, desc.input);
    desc.output_state = draw_strides(random, desc.output_state);
    desc.cell_state = draw_strides(random, desc.cell_state);

    stream weights = stream_of(at, "weights", QX_INT8);
    describe_gates(at, &weights, &desc);
    if (cell_length(at, "projection_scale")) {
        stream bias = stream_of(at, "projection_bias", QX_INT32);
        desc.projection_weights = take_constant(&weights, outputs * cells);
        desc.projection_bias = take_constant(&bias, outputs);
        desc.projection_scale = (float)cell_real(at, "projection_scale");
    }
    return desc;
}

static bool sequence_holds(qx_context *context, qx_op *op, const qx_lstm_desc *desc, row at,
                           bool h_in_place, bool c_in_place)
{
    stream inputs = stream_of(at, "x", QX_INT8), outputs = stream_of(at, "h", QX_INT8);
    array h = ARRAY(desc->output_state, desc->output_state.zero_point);
    array c = ARRAY(desc->cell_state, 0);
    for (int64_t step = 0; step < cell_integer(at, "steps"); step++) {
        array x = take_array(&inputs, desc->input), want = take_array(&outputs, h.tensor);
        const void *in[] = {x.data, h.data, c.data};
        h = h_in_place ? h : array_make(h.tensor);
        c = c_in_place ? c : array_make(c.tensor);
        CHECK_OK(context, qx_op_run(op, in, (void *[]){h.data, c.data}));
        if (!array_same(&h, &want))
            return false;
    }
    array want = cell_array(at, "c", c.tensor);
    return CHECK_EQ(outputs.next, outputs.list.count) && array_same(&c, &want);
}

/* By CIFG, peephole, projection, layer normalization and clips. */
static int cases_seen[2][2][2][2][2];

static bool lstm_row(qx_context *context, row at)
{
    rng random = {at.index};
    qx_lstm_desc desc = describe(at, &random);
    cases_seen[!desc.input_gate.input_weights][!!desc.forget_gate.peephole_weights]
              [!!desc.projection_weights][!!desc.forget_gate.norm_weights][desc.cell_clip > 0]++;
    qx_op *op = configured(context, &op_lstm, &desc);
    bool passed = op != NULL;
    for (size_t way = 0; passed && way < 4; way++)
        passed = sequence_holds(context, op, &desc, at, way & 1, way & 2);
    qx_op_destroy(op);
    return passed;
}

static void every_configuration_gives_the_reference_bytes(qx_context *context)
{
    memset(cases_seen, 0, sizeof cases_seen);
    for_each_row("lstm_cases.tsv", 96, context, lstm_row);
    for (size_t i = 0; i < 32; i++)
        CHECK_EQ(cases_seen[i / 16][i / 8 % 2][i / 4 % 2][i / 2 % 2][i % 2], 3);
}

int main(void)
{
    RUN_AND_FREE(every_configuration_gives_the_reference_bytes);
    return check_finish();
}
