#include "compiler/passes/tabulate.h"

#include "compiler/passes/fold.h"

enum { ENTRIES = 256, MOST_INPUTS = 3 };

static size_t elements_of(const qx_value *value)
{
    return qx_shape_elements(&value->tensor.shape);
}

/* The 8-bit tensor of which the node's output is a function, or NULL. */
static const qx_value *find_origin(const qx_node *node)
{
    const qx_value *origin = NULL, *out = qx_output_value(node);
    for (size_t i = 0; i < node->def->input_count; i++) {
        const qx_value *in = qx_input_value(node, i), *source = in->origin ? in->origin : in;
        if (in->tensor.channel_scales)
            return NULL;
        if (elements_of(in) == 1 && qx_program_is_constant(node->program, in->place))
            continue;
        if (origin && origin != source)
            return NULL;
        origin = source;
    }
    bool usable = origin && qx_type_in(origin->tensor.type, QX_8_BIT) &&
                  !out->tensor.channel_scales && !qx_program_is_constant(node->program, out->place);
    return usable ? origin : NULL;
}

/* The node's results for each value of its origin, or NULL if it refuses any. Leaves no trace in
 * the program but their memory. */
static const void *evaluate(const qx_node *node, const qx_value *origin)
{
    qx_program *program = node->program;
    size_t steps = program->step_count, buffers = program->buffer_count;
    size_t count = node->def->input_count, allowance = program->fold_allowance;
    uint8_t ramp[ENTRIES];
    for (size_t i = 0; i < ENTRIES; i++)
        ramp[i] = (uint8_t)i;

    qx_value values[MOST_INPUTS + 1];
    for (size_t i = 0; i < count; i++) {
        const qx_value *in = qx_input_value(node, i);
        values[i] = *in;
        if (in != origin && in->origin != origin)
            continue;
        values[i].tensor.shape = (qx_shape){1, {ENTRIES}};
        values[i].place = qx_program_constant(program, in == origin ? ramp : in->table,
                                              qx_tensor_bytes(&values[i].tensor));
    }
    values[count] = (qx_value){.tensor = *qx_output(node)};

    static const qx_tensor_id ids[] = {0, 1, 2, 3};
    qx_node_def def = *node->def;
    def.inputs = ids;
    def.outputs = ids + count;
    qx_node trial = *node;
    trial.def = &def;
    trial.values = values;
    trial.why = NULL;
    program->fold_allowance = SIZE_MAX;
    bool done = !program->failed && node->op->lower(&trial) == QX_OK &&
                qx_fold(program, steps, NULL) == QX_OK;
    const void *table = done ? qx_program_values(program, values[count].place) : NULL;
    program->fold_allowance = allowance;
    if (!program->failed) { /* or else they tell which limit it reached */
        program->step_count = steps;
        program->buffer_count = buffers;
    }
    return table;
}

void qx_tabulate(const qx_node *node)
{
    qx_program *program = node->program;
    if (!node->op->elementwise || node->def->input_count > MOST_INPUTS)
        return;
    qx_value *out = qx_output_value(node);
    const qx_value *origin = find_origin(node);
    const void *table = origin ? evaluate(node, origin) : NULL;
    if (!table)
        return;

    /* State may change before a later node would read it. */
    if (!qx_program_variable_at(program, origin->place)) {
        out->origin = origin;
        out->table = table;
    }
    if (qx_type_size(out->tensor.type) == 1) {
        qx_view from = qx_dense_view(QX_UINT8, &out->tensor.shape, origin->place);
        qx_view to = qx_temporary_view(program, QX_UINT8, &out->tensor.shape);
        qx_emit_lookup(program, table, &to, &from);
        out->place = to.place;
    }
}
