/* Turns a chain of elementwise steps on one 8-bit tensor into one table lookup.
 *
 * The tensor at the start of a chain is its origin. A step joins the chain if each of its inputs is
 * a scalar constant, the origin, or the output of an earlier step of the chain. It is then run
 * once, on the 256 values that the origin can have. If its output has one byte, it becomes a lookup
 * in the result, however long the chain and whatever types it passes through:
 *
 *     x -> DEQUANTIZE -> a -> EXP -> b -> QUANTIZE -> y      becomes      y = table[x]
 */
#include "compiler/passes/passes.h"
#include "primitives/constants.h"
#include "primitives/routines/elementwise_function.h"

enum { TABLE_ENTRIES = 256, MOST_INPUTS = 3 };

/* A step that computes each element of a dense output from its inputs' at the same index. */
typedef struct {
    size_t count, out_size, input_count;
    struct {
        size_t size;       /* of an element */
        bool is_broadcast; /* one element serves all */
    } inputs[MOST_INPUTS];
} elementwise_step;

/* What is known of a buffer: element i is table[the byte origin[i]], unless `table` is NULL. */
typedef struct {
    qx_operand origin;
    const void *table;
    size_t element_size;
} tabulated;

/* A copy is left alone, since it is faster than a lookup. */
static bool describe_map(const qx_map *map, elementwise_step *described)
{
    const qx_walk *walk = &map->walk;
    *described =
        (elementwise_step){.count = walk->dims[0],
                           .out_size = qx_map_element_size(map, QX_OPERAND_OUTPUT),
                           .input_count = qx_map_element_size(map, QX_OPERAND_SECOND) ? 2 : 1};
    bool dense = walk->rank == 1 && walk->strides[QX_OPERAND_OUTPUT][0] == 1;
    for (size_t i = 0; i < described->input_count; i++) {
        ptrdiff_t stride = walk->strides[QX_OPERAND_INPUT + i][0];
        described->inputs[i].size = qx_map_element_size(map, QX_OPERAND_INPUT + i);
        described->inputs[i].is_broadcast = stride == 0;
        dense = dense && (stride == 0 || stride == 1);
    }
    return dense && map->kind != QX_MAP_COPY;
}

static bool describe_routine(const qx_routine *routine, elementwise_step *described)
{
    const qx_function_args *args = routine->args;
    if (!routine->is_elementwise || args->rank)
        return false;
    *described = (elementwise_step){.count = args->cols,
                                    .out_size = args->out.size,
                                    .input_count = args->function == QX_FN_SELECT ? 3 : 2};
    for (size_t i = 0; i < described->input_count; i++) {
        described->inputs[i].size = i < 2 ? args->in.size : sizeof(bool);
        described->inputs[i].is_broadcast = !args->steps[i];
    }
    return true;
}

static bool describe(const qx_primitive *primitive, elementwise_step *described)
{
    if (primitive->kind == QX_PRIMITIVE_MAP)
        return describe_map(&primitive->map, described);
    return primitive->kind == QX_PRIMITIVE_ROUTINE &&
           describe_routine(&primitive->routine, described);
}

typedef struct {
    qx_program *program;
    const qx_writers *writers; /* this and the next are by buffer */
    tabulated *known;
    uint8_t ramp[TABLE_ENTRIES]; /* the table of an origin itself */
} pass_state;

/* An input that is not constant, as a function of an origin. Its table is NULL if it is none. */
static tabulated trace_input(const pass_state *state, size_t index, qx_operand input, size_t size,
                             size_t count)
{
    const tabulated *known = &state->known[input.buffer];
    if (known->table && known->element_size == size &&
        state->program->buffers[input.buffer].bytes == count * size)
        return *known;

    /* The lookup may read the origin later than this step does, so it must not change again. */
    if (size == 1 && qx_is_final_at(&state->writers[input.buffer], index))
        return (tabulated){.origin = input, .table = state->ramp, .element_size = 1};
    return (tabulated){0};
}

/* Finds a step's one origin, and its inputs' values for each value of that. Marks the constants as
 * broadcast, which they need not be in a step of one element. */
static bool trace_inputs(const pass_state *state, size_t index, elementwise_step *step,
                         qx_operand *origin, const void **inputs)
{
    const qx_operand *operands = &state->program->steps[index].operands[QX_OPERAND_INPUT];
    *origin = (qx_operand){0};
    for (size_t i = 0; i < step->input_count; i++) {
        bool is_scalar = step->inputs[i].is_broadcast || step->count == 1;
        bool is_constant = qx_program_is_constant(state->program, operands[i]);
        if (is_constant ? !is_scalar : is_scalar && step->count > 1)
            return false;
        step->inputs[i].is_broadcast = is_constant;
        if (is_constant)
            continue;
        tabulated input = trace_input(state, index, operands[i], step->inputs[i].size, step->count);
        if (!input.table || (origin->buffer && (origin->buffer != input.origin.buffer ||
                                                origin->offset != input.origin.offset)))
            return false;
        *origin = input.origin;
        inputs[i] = input.table;
    }
    for (size_t i = 0; origin->buffer && i < step->input_count; i++)
        if (step->inputs[i].is_broadcast)
            inputs[i] = qx_program_values(state->program, operands[i]);
    return origin->buffer;
}

/* Runs a step on TABLE_ENTRIES elements in place of its own count. */
static qx_status fill_table(qx_program *program, qx_primitive primitive,
                            const elementwise_step *step, const void **operands, qx_message *why)
{
    qx_function_args args;
    if (primitive.kind == QX_PRIMITIVE_MAP) {
        primitive.map.walk.dims[0] = TABLE_ENTRIES;
        for (size_t i = 0; i < step->input_count; i++)
            primitive.map.walk.strides[QX_OPERAND_INPUT + i][0] = !step->inputs[i].is_broadcast;
    } else {
        args = *(const qx_function_args *)primitive.routine.args;
        primitive.routine.args = &args;
        primitive.routine.cols = args.cols = TABLE_ENTRIES;
        for (size_t i = 0; i < MOST_INPUTS; i++)
            args.steps[i] = i < step->input_count && !step->inputs[i].is_broadcast;

        /* The routine works out a third input's address even if it has none. */
        if (step->input_count < MOST_INPUTS)
            operands[QX_OPERAND_SECOND + 1] = operands[QX_OPERAND_INPUT];
    }
    return qx_run_on_host(program, &primitive, operands, why);
}

static void replace_with_lookup(qx_step *step, const tabulated *result, size_t count)
{
    qx_map lookup = {.kind = QX_MAP_LOOKUP,
                     .in_type = QX_UINT8,
                     .out_type = QX_UINT8,
                     .walk = {.rank = 1, .dims = {count}, .strides = {{1}, {1}}},
                     .table = result->table};
    *step = (qx_step){.primitive = {.kind = QX_PRIMITIVE_MAP, .map = lookup},
                      .operands = {step->operands[QX_OPERAND_OUTPUT], result->origin},
                      .node = step->node};
}

static qx_status tabulate_step(pass_state *state, size_t index, qx_message *why)
{
    qx_program *program = state->program;
    qx_step *step = &program->steps[index];
    size_t out = step->operands[QX_OPERAND_OUTPUT].buffer;
    const void *operands[QX_MAX_OPERANDS] = {0};
    elementwise_step described = {0};
    qx_operand origin;
    if (step->series || state->writers[out].count != 1 || !describe(&step->primitive, &described) ||
        program->buffers[out].bytes != described.count * described.out_size ||
        !trace_inputs(state, index, &described, &origin, &operands[QX_OPERAND_INPUT]))
        return QX_OK;

    operands[QX_OPERAND_OUTPUT] = qx_program_alloc(program, TABLE_ENTRIES, described.out_size);
    QX_TRY(qx_program_status(program, why));
    QX_TRY(fill_table(program, step->primitive, &described, operands, why));
    state->known[out] = (tabulated){
        .origin = origin, .table = operands[QX_OPERAND_OUTPUT], .element_size = described.out_size};
    if (described.out_size == 1)
        replace_with_lookup(step, &state->known[out], described.count);
    return QX_OK;
}

qx_status qx_tabulate(qx_program *program, const qx_pass_options *options, qx_message *why)
{
    if (options->externals_may_overlap)
        return QX_OK;
    const qx_allocator *allocator = program->memory.allocator;
    qx_writers *writers = qx_find_writers(program);
    pass_state state = {.program = program,
                        .writers = writers,
                        .known =
                            qx_alloc_zeroed(allocator, program->buffer_count, sizeof(tabulated))};
    for (size_t i = 0; i < TABLE_ENTRIES; i++)
        state.ramp[i] = (uint8_t)i;
    qx_status status = writers && state.known ? QX_OK : QX_FAIL_MEMORY(why);
    for (size_t i = 0; status == QX_OK && i < program->step_count; i++)
        status = tabulate_step(&state, i, why);
    qx_free(allocator, state.known);
    qx_free(allocator, writers);
    return status;
}
