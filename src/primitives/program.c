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
    QX_TRY(qx_expect_at_most(program->step_count, QX_MOST_STEPS,
                             "steps, with recurrent layers unrolled in time", why));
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

static qx_operand moved(qx_operand operand, const qx_move *moves, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (operand.buffer && operand.buffer == moves[i].buffer)
            return (qx_operand){moves[i].to.buffer, moves[i].to.offset + operand.offset};
    return operand;
}

void qx_program_repeat(qx_program *program, size_t first, size_t end, const qx_move *moves,
                       size_t move_count)
{
    for (size_t i = first; i < end && recording(program); i++) {
        qx_step *original = &program->steps[i];
        if (!original->series)
            original->series = ++program->series_count;
        qx_step step = *original;
        for (size_t k = 0; k < QX_MAX_OPERANDS; k++)
            step.operands[k] = moved(step.operands[k], moves, move_count);
        original->varies |= memcmp(step.operands, original->operands, sizeof step.operands) != 0;
        step.varies = original->varies;
        qx_program_add(program, &step);
    }
}
