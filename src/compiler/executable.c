#include "compiler/executable.h"

#include "compiler/device.h"
#include "compiler/layout.h"

qx_status qx_step_prepare(const qx_program *program, const qx_step *step, qx_backend *backend,
                          void **prepared, size_t *scratch_bytes, qx_message *why)
{
    qx_constants constants = {0};
    for (size_t k = 0; k < QX_MAX_OPERANDS; k++)
        constants.data[k] = qx_program_data(program, step->operands[k]);
    return backend->plan(backend, &step->primitive, &constants, prepared, scratch_bytes, why);
}

/* Whether what was prepared for one step serves another of its series. */
static bool prepares_alike(const qx_program *program, const qx_step *a, const qx_step *b)
{
    for (size_t k = 0; k < QX_MAX_OPERANDS; k++)
        if (qx_program_data(program, a->operands[k]) != qx_program_data(program, b->operands[k]) ||
            a->primitive.sample_strides[k] != b->primitive.sample_strides[k] ||
            a->primitive.alignments[k] > b->primitive.alignments[k])
            return false;
    return true;
}

static size_t short_copy_bytes(const qx_primitive *primitive)
{
    enum { MOST_BYTES = 4096 };
    const qx_map *map = &primitive->map;
    if (primitive->kind != QX_PRIMITIVE_MAP || map->kind != QX_MAP_COPY || map->walk.rank != 1)
        return 0;
    size_t count = map->walk.dims[0], bytes = count * qx_map_element_size(map, 0);
    bool dense = count == 1 || (map->walk.strides[0][0] == 1 && map->walk.strides[1][0] == 1);
    return dense && bytes <= MOST_BYTES ? bytes : 0;
}

/* Each step of a series borrows from the latest one that was prepared, if it can. */
static qx_status prepare_steps(qx_executable *executable, qx_arena_block *scratch, qx_message *why)
{
    qx_program *program = &executable->program;
    size_t *latest = qx_program_alloc(program, program->series_count + 1, sizeof *latest);
    if (!latest)
        return QX_FAIL_MEMORY(why);
    memset(latest, 0xFF, (program->series_count + 1) * sizeof *latest);
    for (size_t i = 0; i < program->step_count; i++) {
        const qx_step *step = &program->steps[i];
        if (!qx_on_device(executable->backend))
            executable->steps[i].copied_bytes = short_copy_bytes(&step->primitive);
        size_t lender = latest[step->series];
        if (step->series && lender < i && prepares_alike(program, &program->steps[lender], step)) {
            executable->steps[i].prepared = executable->steps[lender].prepared;
            executable->steps[i].borrowed = true;
            scratch[i].bytes = scratch[lender].bytes;
            continue;
        }
        latest[step->series] = i;
        QX_TRY(qx_step_prepare(program, step, executable->backend, &executable->steps[i].prepared,
                               &scratch[i].bytes, why));
    }
    return QX_OK;
}

static void list_faults(qx_executable *executable)
{
    qx_program *program = &executable->program;
    executable->faults = qx_program_alloc(program, program->step_count, sizeof(size_t));
    for (size_t i = 0; executable->faults && i < program->step_count; i++)
        if (program->buffers[program->steps[i].operands[0].buffer].fault)
            executable->faults[executable->fault_count++] = i;
}

qx_status qx_executable_fault(const qx_executable *executable, size_t index, qx_message *why)
{
    const qx_step *step = &executable->program.steps[executable->faults[index]];
    qx_message_set(why, "%s", executable->program.buffers[step->operands[0].buffer].fault);
    if (executable->nodes)
        qx_message_locate(why, "operator %zu, %s", step->node, executable->nodes[step->node]->op);
    return QX_INVALID;
}

static qx_status plan(qx_executable *executable, qx_arena_block *blocks, qx_message *why)
{
    qx_program *program = &executable->program;
    bool device = qx_on_device(executable->backend);
    executable->samples = 1;
    if (device) {
        QX_TRY(qx_lay_out(executable, blocks, why));
        qx_device_size_chunks(executable, executable->arena_bytes);
    }
    QX_TRY(prepare_steps(executable, blocks + program->buffer_count, why));
    QX_TRY(qx_lay_out(executable, blocks, why));
    return device ? qx_device_upload(executable, why) : QX_OK;
}

qx_status qx_executable_build(qx_executable *executable, qx_backend *backend, qx_message *why)
{
    qx_program *program = &executable->program;
    const qx_allocator *allocator = program->memory.allocator;
    qx_program_prune(program);
    if (qx_on_device(backend) && backend->fuses)
        qx_program_fuse_residuals(program);
    list_faults(executable);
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
    if (executable->backend && qx_on_device(executable->backend))
        qx_device_free_constants(executable);
    qx_free(executable->program.memory.allocator, executable->steps);
    qx_program_free(&executable->program);
}
