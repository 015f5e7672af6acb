#include "compiler/in_place.h"

#include "compiler/passes/passes.h"

/* Whether a step copies all of one external buffer into another of the same size. */
static bool copies_external(const qx_program *program, const qx_step *step)
{
    const qx_buffer *to = &program->buffers[step->operands[QX_OPERAND_OUTPUT].buffer];
    const qx_buffer *from = &program->buffers[step->operands[QX_OPERAND_INPUT].buffer];
    return to->kind == QX_BUFFER_EXTERNAL && from->kind == QX_BUFFER_EXTERNAL &&
           to->bytes == from->bytes && qx_dense_copy_bytes(&step->primitive) == to->bytes;
}

/* `last_readers` and `writers` are by buffer. A step in a block may run again, or not at all. */
static void find_updates(qx_plan *plan, const qx_graph *graph, const size_t *last_readers,
                         const qx_writers *writers)
{
    const qx_program *program = &plan->executable.program;
    size_t inputs = graph->inputs.count, depth = 0;
    for (size_t i = 0; i < program->step_count; i++) {
        const qx_step *step = &program->steps[i];
        depth += step->kind == QX_STEP_IF || step->kind == QX_STEP_LOOP;
        depth -= step->kind == QX_STEP_END;
        if (depth || !copies_external(program, step))
            continue;
        size_t to = step->operands[QX_OPERAND_OUTPUT].buffer;
        size_t from = step->operands[QX_OPERAND_INPUT].buffer;
        size_t input = program->buffers[from].place, output = program->buffers[to].place - inputs;
        if (input < inputs && output < graph->outputs.count && writers[to].first == i &&
            last_readers[from] == i)
            plan->updated_inputs[output] = input + 1;
    }
}

qx_status qx_find_updates_in_place(qx_plan *plan, const qx_graph *graph, qx_message *why)
{
    qx_program *program = &plan->executable.program;
    const qx_allocator *allocator = program->memory.allocator;
    plan->updated_inputs = qx_program_alloc(program, graph->outputs.count, sizeof(size_t));
    QX_TRY(qx_program_status(program, why));
    for (size_t i = 0; i < graph->outputs.count; i++)
        plan->updated_inputs[i] = 0;

    size_t *last_readers = qx_alloc_zeroed(allocator, program->buffer_count, sizeof(size_t));
    qx_writers *writers = qx_find_writers(program);
    for (size_t i = 0; last_readers && i < program->step_count; i++)
        for (size_t k = QX_OPERAND_INPUT; k < QX_MAX_OPERANDS; k++)
            last_readers[program->steps[i].operands[k].buffer] = i;
    qx_status status = last_readers && writers ? QX_OK : QX_FAIL_MEMORY(why);
    if (last_readers && writers)
        find_updates(plan, graph, last_readers, writers);
    qx_free(allocator, last_readers);
    qx_free(allocator, writers);
    return status;
}
