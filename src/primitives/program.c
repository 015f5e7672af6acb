#include "primitives/program.h"

#include "base/limits.h"
#include "primitives/constants.h"

static bool recording(const qx_program *program)
{
    return program->memory.allocator && !program->failed;
}

void qx_program_init(qx_program *program, const qx_allocator *allocator)
{
    *program = (qx_program){
        .memory = {.allocator = allocator}, .node = QX_NO_NODE, .fold_allowance = SIZE_MAX};
    qx_program_buffer(program, (qx_buffer){.kind = QX_BUFFER_CONSTANT}); /* 0: the absent one */
}

void qx_program_free(qx_program *program)
{
    qx_program_free_constants(program);
    qx_free(program->memory.allocator, program->buffers);
    qx_free(program->memory.allocator, program->steps);
    qx_free(program->memory.allocator, program->variables);
    qx_region_free(&program->memory);
}

qx_status qx_program_status(const qx_program *program, qx_message *why)
{
    QX_TRY(qx_expect_at_most(program->step_count, QX_MOST_STEPS, "steps", why));
    QX_TRY(qx_expect_at_most(program->variable_count, QX_MOST_VARIABLES, "variables", why));
    return program->failed ? QX_FAIL_MEMORY(why) : QX_OK;
}

void *qx_program_alloc(qx_program *program, size_t count, size_t size)
{
    if (!recording(program))
        return NULL;
    void *memory = qx_region_alloc(&program->memory, count, size);
    program->failed = !memory;
    return memory;
}

qx_operand qx_program_buffer(qx_program *program, qx_buffer buffer)
{
    if (!recording(program))
        return (qx_operand){0};
    qx_buffer *buffers = qx_grow(program->memory.allocator, program->buffers, program->buffer_count,
                                 &program->buffer_capacity, sizeof *buffers);
    program->failed = !buffers;
    if (!buffers)
        return (qx_operand){0};
    program->buffers = buffers;
    buffers[program->buffer_count] = buffer;
    return (qx_operand){.buffer = program->buffer_count++};
}

qx_operand qx_program_temporary(qx_program *program, size_t bytes)
{
    return qx_program_buffer(program, (qx_buffer){.kind = QX_BUFFER_ARENA, .bytes = bytes});
}

qx_operand qx_program_rewritable(qx_program *program, size_t bytes)
{
    return qx_program_buffer(
        program, (qx_buffer){.kind = QX_BUFFER_ARENA, .bytes = bytes, .rewritten = true});
}

qx_operand qx_program_constant(qx_program *program, const void *data, size_t bytes)
{
    qx_operand constant = qx_program_temporary(program, bytes);
    void *copy = qx_program_table(program, constant.buffer);
    if (copy && bytes)
        memcpy(copy, data, bytes);
    return constant;
}

qx_operand qx_program_fault(qx_program *program, const char *cause)
{
    return qx_program_buffer(program, (qx_buffer){QX_BUFFER_KEPT, 1, .fault = cause});
}

void qx_program_add(qx_program *program, const qx_step *step)
{
    if (!recording(program))
        return;
    qx_step *steps = qx_grow(program->memory.allocator, program->steps, program->step_count,
                             &program->step_capacity, sizeof *steps);
    program->failed = !steps;
    if (!steps)
        return;
    program->steps = steps;
    steps[program->step_count] = *step;
    steps[program->step_count++].node = program->node;
    program->failed = program->step_count > QX_MOST_STEPS;
}

void qx_program_control(qx_program *program, qx_step_kind kind, qx_operand condition)
{
    qx_program_add(program, &(qx_step){.kind = kind,
                                       .primitive = {.kind = QX_PRIMITIVE_KINDS},
                                       .operands = {[QX_OPERAND_INPUT] = condition},
                                       .count = QX_ENDLESS});
}

static void reverse_steps(qx_step *steps, size_t first, size_t end)
{
    for (; first + 1 < end; first++, end--) {
        qx_step step = steps[first];
        steps[first] = steps[end - 1];
        steps[end - 1] = step;
    }
}

void qx_program_hoist(qx_program *program, size_t first, size_t to)
{
    if (first == program->step_count)
        return;
    reverse_steps(program->steps, to, first);
    reverse_steps(program->steps, first, program->step_count);
    reverse_steps(program->steps, to, program->step_count);
}

qx_program_variable *qx_program_add_variable(qx_program *program, const char *name, int32_t id)
{
    qx_operand home = qx_program_buffer(program, (qx_buffer){.kind = QX_BUFFER_EXTERNAL});
    if (!recording(program))
        return NULL;
    qx_program_variable *variables =
        qx_grow(program->memory.allocator, program->variables, program->variable_count,
                &program->variable_capacity, sizeof *variables);
    program->failed = !variables;
    if (!variables)
        return NULL;
    program->variables = variables;
    variables[program->variable_count] =
        (qx_program_variable){.name = name, .id = id, .home = home, .value = home};
    program->buffers[home.buffer].variable = ++program->variable_count;
    program->failed = program->variable_count > QX_MOST_VARIABLES;
    return &variables[program->variable_count - 1];
}

void qx_program_describe(qx_program *program, qx_program_variable *variable,
                         const qx_tensor *tensor)
{
    variable->tensor = *tensor;
    variable->initial = NULL;
    program->buffers[variable->home.buffer].bytes = qx_tensor_bytes(tensor);
}

qx_program_variable *qx_program_variable_at(const qx_program *program, qx_operand operand)
{
    size_t number = operand.buffer ? program->buffers[operand.buffer].variable : 0;
    return number ? &program->variables[number - 1] : NULL;
}

static void move_operand(qx_step *step, size_t k, const qx_move *moves, size_t count)
{
    qx_operand *operand = &step->operands[k];
    for (size_t i = 0; i < count && operand->buffer; i++) {
        if (operand->buffer != moves[i].buffer)
            continue;
        *operand = (qx_operand){moves[i].to.buffer, moves[i].to.offset + operand->offset};
        step->advance[k] = (ptrdiff_t)moves[i].advance;
        step->varies = true;
        return;
    }
}

void qx_program_repeat(qx_program *program, size_t first, size_t count, const qx_move *moves,
                       size_t move_count)
{
    size_t end = program->step_count;
    if (!count || first == end)
        return;
    qx_program_control(program, QX_STEP_LOOP, (qx_operand){0});
    for (size_t i = first; i < end && recording(program); i++) {
        program->steps[end].count = count;
        qx_step *original = &program->steps[i];
        original->series = ++program->series_count;
        qx_step step = *original;
        for (size_t k = 0; k < QX_MAX_OPERANDS; k++)
            move_operand(&step, k, moves, move_count);
        original->varies = step.varies;
        qx_program_add(program, &step);
    }
    qx_program_control(program, QX_STEP_END, (qx_operand){0});
}
