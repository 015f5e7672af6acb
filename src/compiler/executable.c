#include "compiler/executable.h"

#include "compiler/device.h"
#include "compiler/layout.h"
#include "compiler/prepare.h"
#include "ops/op.h"

static bool writes_fault(const qx_program *program, const qx_step *step)
{
    return program->buffers[step->operands[QX_OPERAND_OUTPUT].buffer].fault;
}

/* Finds where each block ends, and what the blocks mean for a whole run. */
static void match_blocks(qx_executable *executable)
{
    const qx_program *program = &executable->program;
    size_t starts[QX_MOST_OPEN_BLOCKS + 1] = {0}, repeats[QX_MOST_OPEN_BLOCKS + 1] = {1}, depth = 0;
    for (size_t i = 0; i < program->step_count; i++) {
        const qx_step *step = &program->steps[i];
        bool is_endless = step->kind == QX_STEP_LOOP && step->count == QX_ENDLESS;
        switch (step->kind) {
        case QX_STEP_LAUNCH:
            executable->work = qx_size_add(
                executable->work, qx_size_mul(qx_primitive_work(&step->primitive), repeats[depth]));
            executable->reads_back |= depth && writes_fault(program, step);
            break;
        case QX_STEP_IF:
        case QX_STEP_LOOP:
            QX_ASSERT(depth < QX_MOST_OPEN_BLOCKS);
            repeats[depth + 1] =
                qx_size_mul(repeats[depth], step->count == QX_ENDLESS ? 1 : step->count);
            starts[++depth] = i;
            executable->reads_back |= step->kind == QX_STEP_IF || is_endless;
            executable->is_open_ended |= is_endless;
            break;
        case QX_STEP_ELSE:
            executable->steps[starts[depth]].block_end = i;
            starts[depth] = i;
            break;
        case QX_STEP_BREAK_UNLESS:
            executable->reads_back = executable->is_open_ended = true;
            break;
        case QX_STEP_END:
            QX_ASSERT(depth > 0);
            executable->steps[starts[depth]].block_end = i;
            depth -= depth > 0;
            break;
        }
    }
}

static void list_faults(qx_executable *executable)
{
    qx_program *program = &executable->program;
    executable->faults = qx_program_alloc(program, program->step_count, sizeof(size_t));
    for (size_t i = 0; executable->faults && i < program->step_count; i++) {
        if (!writes_fault(program, &program->steps[i]))
            continue;
        if (executable->reads_back)
            executable->steps[i].checks_fault = true;
        else
            executable->faults[executable->fault_count++] = i;
    }
}

qx_status qx_executable_fault(const qx_executable *executable, size_t index, qx_message *why)
{
    const qx_step *step = &executable->program.steps[index];
    qx_message_set(why, "%s", executable->program.buffers[step->operands[0].buffer].fault);
    if (executable->nodes && step->node != QX_NO_NODE)
        qx_locate_node(why, step->node, executable->nodes[step->node]);
    return QX_INVALID;
}

static qx_status plan(qx_executable *executable, qx_arena_block *blocks, qx_message *why)
{
    qx_program *program = &executable->program;
    bool device = qx_on_device(executable->backend);
    match_blocks(executable);
    list_faults(executable);
    QX_TRY(qx_program_status(program, why));
    executable->samples = 1;
    if (device) {
        QX_TRY(qx_lay_out(executable, blocks, why));
        qx_device_size_chunks(executable, executable->arena_bytes);
        QX_TRY(executable->backend->device->foresee(executable->backend, program, why));
    }
    QX_TRY(qx_prepare_steps(executable, blocks + program->buffer_count, why));
    return qx_lay_out(executable, blocks, why);
}

qx_status qx_executable_build(qx_executable *executable, qx_backend *backend, qx_message *why)
{
    qx_program *program = &executable->program;
    const qx_allocator *allocator = program->memory.allocator;
    QX_TRY(qx_program_status(program, why));
    executable->backend = backend;
    executable->steps = qx_alloc_zeroed(allocator, program->step_count, sizeof *executable->steps);
    qx_arena_block *blocks =
        qx_alloc_zeroed(allocator, program->buffer_count + program->step_count, sizeof *blocks);
    qx_status status =
        executable->steps && blocks ? plan(executable, blocks, why) : QX_FAIL_MEMORY(why);
    qx_free(allocator, blocks);
    return status;
}

void qx_executable_free(qx_executable *executable)
{
    for (size_t i = 0; executable->steps && i < executable->program.step_count; i++)
        if (executable->steps[i].prepared && !executable->steps[i].borrowed)
            executable->backend->release(executable->backend, executable->steps[i].prepared);
    qx_pack_list_release(executable->backend, executable->uploads);
    qx_free(executable->program.memory.allocator, (void *)executable->constants);
    qx_free(executable->program.memory.allocator, executable->steps);
    qx_program_free(&executable->program);
}
