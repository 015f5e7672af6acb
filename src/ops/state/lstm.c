/* The LSTM cell (section 5.2), as GEMMs and maps. All the gates share one GEMM with the whole
 * input, and one with each output state. */
#include "ops/state/lstm.h"

#include "ops/constant.h"
#include "ops/elementwise/function.h"
#include "ops/linear/linear.h"
#include "ops/linear/matrix.h"
#include "ops/quantization.h"
#include "ops/state/recurrent.h"

#include <math.h>

enum { UPDATE, FORGET, OUTPUT, INPUT, GATES }; /* the one that may be absent is last */

typedef struct {
    qx_program *program;
    const qx_lstm_desc *desc;
    const qx_lstm_run *run;
    qx_message *why;
    const qx_lstm_gate *gates[GATES];
    size_t gate_count, batch, cells, outputs;
    int cell_exponent;
    qx_view from_input, from_state; /* [batch, gate_count * cells] */
    qx_view opened; /* the gates in that shape, if they have no peephole or normalization */
} cell;

/* A term that is added to an int16 is clamped to this, which is enough to saturate the result. */
enum { TERM_LIMIT = 1 << 17 };

qx_stage qx_lstm_stage(qx_type type, qx_multiplier multiplier)
{
    return (qx_stage){.scaling = QX_SCALE_DOUBLE,
                      .type = type,
                      .multiplier = multiplier,
                      .min = type == QX_INT32 ? -TERM_LIMIT : qx_type_min(type),
                      .max = type == QX_INT32 ? TERM_LIMIT : qx_type_max(type)};
}

/* Narrows a stage to clip / scale, if that is at least 1. */
static void apply_clip(qx_stage *stage, float clip, float scale)
{
    int32_t limit = (int32_t)fminf(clip / scale, (float)stage->max);
    if (limit > 0) {
        stage->min = -limit;
        stage->max = limit;
    }
}

static qx_status ratio(const cell *c, float a, float b, float divisor, qx_multiplier *multiplier)
{
    float product = a * b, quotient = product / divisor;
    return qx_derive_multiplier(quotient, multiplier, c->why);
}

static float gate_scale(const qx_lstm_gate *gate)
{
    return gate->norm_weights ? gate->scale : 0x1p-12F;
}

static qx_view per_cell(const cell *c, qx_type type)
{
    return qx_temporary_view(c->program, type, &(qx_shape){2, {c->batch, c->cells}});
}

static qx_operand constant(const cell *c, const void *data, size_t count, size_t size)
{
    return data ? qx_borrow_constant(c->program, data, qx_size_mul(count, size)) : (qx_operand){0};
}

/* The [depth, channels] view of a matrix that is stored as [channels, depth]. */
static qx_view weights_view(qx_operand place, size_t channels, size_t depth)
{
    qx_view stored = qx_dense_view(QX_INT8, &(qx_shape){2, {channels, depth}}, place);
    return qx_view_axis_last(&stored, 0);
}

/* A GEMM of int16 values, which has 64-bit accumulators and M64. */
static qx_status wide_gemms(const cell *c, qx_linear linear, bool recurrent)
{
    float *scales = qx_program_alloc(c->program, linear.conv.channels, sizeof *scales);
    if (!scales)
        return QX_FAIL_MEMORY(c->why);
    for (size_t j = 0; j < linear.conv.channels; j++) {
        const qx_lstm_gate *gate = c->gates[j / c->cells];
        scales[j] = recurrent ? gate->recurrent_weights_scale * c->desc->output_state.scale
                              : gate->input_weights_scale * c->desc->input.scale;
    }
    linear.in_tensor = &(qx_tensor){.type = QX_INT16, .scale = 1};
    linear.weight_tensor = &(qx_tensor){
        .type = QX_INT8, .shape = {1, {linear.conv.channels}}, .channel_scales = scales};
    linear.out_tensor = &(qx_tensor){.type = QX_INT16, .scale = 0x1p-12F};
    linear.bias_type = QX_INT64;
    linear.has_64_bit_accumulator = true;
    return qx_emit_linear(c->run->micro, &linear);
}

/* Every gate's GEMM with the input, or if `recurrent`, with the output state. */
static qx_status gate_gemms(const cell *c, const qx_tensor *x, qx_operand place, bool recurrent,
                            qx_view *out)
{
    size_t depth = x->shape.dims[1], channels = qx_size_mul(c->gate_count, c->cells);
    size_t rows = recurrent ? c->batch : c->run->steps * c->batch;
    size_t bias_size = x->type == QX_INT16 ? sizeof(int64_t) : sizeof(int32_t);
    QX_TRY(qx_shape_check(&(qx_shape){2, {channels, qx_max(depth, rows)}}, c->why));
    const void *matrices[GATES];
    qx_operand biases;
    uint8_t *bias = qx_new_table(c->program, channels, bias_size, &biases);
    qx_multiplier *multipliers = qx_program_alloc(c->program, channels, sizeof *multipliers), m;
    for (size_t g = 0; g < c->gate_count; g++) {
        const qx_lstm_gate *gate = c->gates[g];
        QX_TRY(ratio(c, recurrent ? gate->recurrent_weights_scale : gate->input_weights_scale,
                     x->scale, gate_scale(gate), &m));
        matrices[g] = recurrent ? gate->recurrent_weights : gate->input_weights;
        if (!bias || !multipliers)
            continue;
        memset(bias + g * c->cells * bias_size, 0, c->cells * bias_size);
        if (!recurrent && !gate->norm_weights && gate->bias)
            memcpy(bias + g * c->cells * bias_size, gate->bias, c->cells * bias_size);
        for (size_t j = 0; j < c->cells; j++)
            multipliers[g * c->cells + j] = m;
    }
    qx_operand matrix = qx_join_constants(c->program, matrices, c->gate_count, c->cells * depth);

    qx_stage stage =
        qx_lstm_stage(recurrent && !c->run->micro ? QX_INT32 : QX_INT16, (qx_multiplier){0});
    stage.per_channel = multipliers;
    *out = qx_temporary_view(c->program, stage.type, &(qx_shape){2, {rows, channels}});
    if (x->type == QX_INT16)
        return wide_gemms(c,
                          (qx_linear){.conv = qx_dense_conv(rows, depth, channels),
                                      .out = out->place,
                                      .in = place,
                                      .weights = matrix,
                                      .bias = biases},
                          recurrent);
    qx_tensor all = *x;
    all.shape.dims[0] = rows;
    qx_emit_integer_gemm(c->program, *out, qx_view_of(&all, place), x->zero_point,
                         weights_view(matrix, channels, depth), 0, biases, &stage);
    return QX_OK;
}

static void add(const cell *c, const qx_view *out, const qx_view *a, const qx_view *b)
{
    qx_emit_map(c->program, qx_plain_add(qx_plain_stage(QX_INT16)), out, a, b);
}

static void multiply(const cell *c, const qx_view *out, const qx_view *a, int32_t a_zero,
                     const qx_view *b, qx_stage stage)
{
    qx_emit_map(c->program,
                (qx_map){.kind = QX_MAP_MUL, .binary = {.zero = {a_zero}, .stage = stage}}, out, a,
                b);
}

static void squash(const cell *c, qx_map_kind kind, int integer_bits, const qx_view *out,
                   const qx_view *in)
{
    qx_map map = {.kind = kind, .integer_bits = integer_bits};
    if (c->run->micro) {
        int left = integer_bits - 3;
        const void *table = qx_sigmoid_table(c->program, kind == QX_MAP_TANH,
                                             left > 0 ? 3 << left : 3, left > 0 ? 0 : -left);
        map = (qx_map){.kind = QX_MAP_LOOKUP, .table = table};
    }
    qx_emit_map(c->program, map, out, in, NULL);
}

static qx_view gates_in(const cell *c, const qx_view *all, size_t first, size_t count)
{
    return qx_view_slice(*all, 1, first * c->cells, count * c->cells, 1);
}

/* Opens all the gates in three steps, if none needs the cell state or a row of its own. */
static void open_together(cell *c)
{
    for (size_t g = 0; g < c->gate_count; g++)
        if (c->gates[g]->peephole_weights || c->gates[g]->norm_weights)
            return;
    c->opened = qx_temporary_view(c->program, QX_INT16, &c->from_input.shape);
    add(c, &c->opened, &c->from_input, &c->from_state);
    qx_view update = gates_in(c, &c->opened, UPDATE, 1),
            rest = gates_in(c, &c->opened, FORGET, c->gate_count - 1);
    squash(c, QX_MAP_TANH, 3, &update, &update);
    squash(c, QX_MAP_LOGISTIC, 3, &rest, &rest);
}

/* The reference walks the flat arrays in rows of `outputs`, not of `cells`, and so must this. */
static qx_status add_peephole(const cell *c, const qx_lstm_gate *gate, const qx_view *state,
                              const qx_view *sum)
{
    qx_multiplier m;
    QX_TRY(ratio(c, ldexpf(1, c->cell_exponent), gate->peephole_scale, gate_scale(gate), &m));
    qx_shape shape = {2, {c->batch, c->outputs}};
    qx_view weights =
        qx_dense_view(QX_INT16, &(qx_shape){1, {c->outputs}},
                      constant(c, gate->peephole_weights, c->outputs, sizeof(int16_t)));
    qx_view flat_state = qx_dense_view(QX_INT16, &shape, qx_densify(c->program, state));
    qx_view flat_gate = qx_dense_view(QX_INT16, &shape, sum->place);
    if (c->run->by_rows) {
        flat_state = qx_view_slice(*state, 1, 0, c->outputs, 1);
        flat_gate = qx_view_slice(*sum, 1, 0, c->outputs, 1);
    }
    qx_view term = qx_temporary_view(c->program, QX_INT32, &shape);
    multiply(c, &term, &flat_state, 0, &weights, qx_lstm_stage(QX_INT32, m));
    add(c, &flat_gate, &flat_gate, &term);
    return QX_OK;
}

static qx_status open_gate(const cell *c, size_t g, const qx_view *state, qx_view *out)
{
    const qx_lstm_gate *gate = c->gates[g];
    if (c->opened.type != QX_NO_TYPE) {
        *out = gates_in(c, &c->opened, g, 1);
        return QX_OK;
    }
    qx_view first = gates_in(c, &c->from_input, g, 1), second = gates_in(c, &c->from_state, g, 1);
    qx_view sum = per_cell(c, QX_INT16);
    add(c, &sum, &first, &second);
    if (gate->peephole_weights)
        QX_TRY(add_peephole(c, gate, state, &sum));
    if (gate->norm_weights) {
        qx_view raw = sum;
        sum = per_cell(c, QX_INT16);
        QX_TRY(qx_emit_norm(c->program, &sum, &raw,
                            constant(c, gate->norm_weights, c->cells, sizeof(int16_t)),
                            gate->norm_scale, constant(c, gate->bias, c->cells, sizeof(int32_t)),
                            QX_NORM_TFLITE, c->why));
    }
    squash(c, g == UPDATE ? QX_MAP_TANH : QX_MAP_LOGISTIC, 3, &sum, &sum);
    *out = sum;
    return QX_OK;
}

/* H by the largest mantissa changes no product of a gate and an int16, so each M2 here is just D.
 * A coupled input gate, 32767 - f, is f less 32767 with the mantissa negated. */
static qx_status update_state(const cell *c, const qx_view *state, const qx_view *new_state)
{
    qx_view forget, update, input;
    bool coupled = c->gate_count < GATES;
    QX_TRY(open_gate(c, FORGET, state, &forget));
    QX_TRY(open_gate(c, UPDATE, state, &update));
    if (!coupled)
        QX_TRY(open_gate(c, INPUT, state, &input));

    qx_multiplier keep = {INT32_MAX, -15},
                  take = {coupled ? -INT32_MAX : INT32_MAX, -30 - c->cell_exponent};
    qx_stage clamp = qx_plain_stage(QX_INT16);
    float clip = c->desc->cell_clip, scale = c->desc->cell_state.scale;
    if (c->run->micro) {
        keep = qx_quantize_multiplier(0x1p-15);
        QX_TRY(qx_derive_multiplier(0x1p-30 / scale, &take, c->why));
        clamp.max = clip > 0 ? (int32_t)fmin((double)clip / scale, INT16_MAX) : clamp.max;
        clamp.min = clip > 0 ? -clamp.max : clamp.min;
    } else {
        apply_clip(&clamp, clip, scale);
    }
    qx_view kept = per_cell(c, QX_INT16), added = per_cell(c, QX_INT16);
    multiply(c, &kept, &forget, 0, state, qx_lstm_stage(QX_INT16, keep));
    multiply(c, &added, coupled ? &forget : &input, coupled ? INT16_MAX : 0, &update,
             qx_lstm_stage(QX_INT16, take));
    qx_emit_map(c->program, qx_plain_add(clamp), new_state, &kept, &added);
    return QX_OK;
}

static qx_status emit_output(const cell *c, const qx_view *new_state, const qx_view *out)
{
    const qx_lstm_desc *desc = c->desc;
    qx_view gate;
    QX_TRY(open_gate(c, OUTPUT, new_state, &gate));
    qx_view squashed = per_cell(c, QX_INT16);
    squash(c, QX_MAP_TANH, 15 + c->cell_exponent, &squashed, new_state);
    qx_stage stage = qx_lstm_stage(out->type, (qx_multiplier){0});
    QX_TRY(c->run->micro
               ? qx_derive_multiplier(0x1p-30 / desc->hidden_scale, &stage.multiplier, c->why)
               : ratio(c, 0x1p-15F, 0x1p-15F, desc->hidden_scale, &stage.multiplier));
    if (!desc->projection_weights) {
        stage.offset = desc->hidden_zero_point;
        multiply(c, out, &gate, 0, &squashed, stage);
        return QX_OK;
    }

    /* Before a projection, the reference stores the hidden values with the zero point negated. */
    qx_view hidden = per_cell(c, QX_INT8);
    stage.offset = -desc->hidden_zero_point;
    multiply(c, &hidden, &gate, 0, &squashed, stage);
    QX_TRY(ratio(c, desc->projection_scale, desc->hidden_scale, desc->output_state.scale,
                 &stage.multiplier));
    stage.offset = desc->output_state.zero_point;
    apply_clip(&stage, desc->projection_clip, desc->output_state.scale);
    qx_view weights = weights_view(constant(c, desc->projection_weights, c->outputs, c->cells),
                                   c->outputs, c->cells);
    qx_emit_integer_gemm(c->program, *out, hidden, -desc->hidden_zero_point, weights, 0,
                         constant(c, desc->projection_bias, c->outputs, sizeof(int32_t)), &stage);
    return QX_OK;
}

qx_status qx_emit_lstm(qx_program *program, const qx_lstm_desc *desc, const qx_lstm_run *run,
                       qx_message *why)
{
    cell c = {
        .program = program,
        .desc = desc,
        .run = run,
        .why = why,
        .gates = {&desc->update_gate, &desc->forget_gate, &desc->output_gate, &desc->input_gate},
        .gate_count = desc->input_gate.input_weights ? GATES : GATES - 1,
        .batch = desc->input.shape.dims[0],
        .cells = desc->cell_state.shape.dims[1],
        .outputs = desc->output_state.shape.dims[1],
    };
    qx_is_power_of_two(desc->cell_state.scale, &c.cell_exponent);
    if (c.cell_exponent < -20 || c.cell_exponent > -2)
        return QX_FAIL(why, QX_UNSUPPORTED, "cell_state has scale %g, expected 2^-20 to 2^-2",
                       desc->cell_state.scale);
    qx_view terms;
    QX_TRY(gate_gemms(&c, &desc->input, run->input, false, &terms));
    c.from_input = qx_view_slice(terms, 0, 0, c.batch, 1);

    size_t first_step = program->step_count;
    QX_TRY(gate_gemms(&c, &desc->output_state, run->output_state, true, &c.from_state));
    qx_view state = qx_view_of(&desc->cell_state, run->cell_state);
    qx_view new_state = qx_view_of(&desc->cell_state, run->new_cell_state);
    qx_view out = qx_view_of(&desc->output_state, run->new_output_state);
    open_together(&c);
    QX_TRY(update_state(&c, &state, &new_state));
    QX_TRY(emit_output(&c, &new_state, &out));
    terms = qx_dense_view(terms.type, &(qx_shape){3, {run->steps, c.batch, terms.shape.dims[1]}},
                          terms.place);
    out = qx_dense_view(out.type, &(qx_shape){3, {run->steps, c.batch, c.outputs}}, out.place);
    qx_repeat_in_time(program, first_step, &out, &terms, run->output_state);
    return QX_OK;
}
