/* The life of an offload, and runs on the host's memory. */
#include "runtime/offload.h"

#include "runtime/steps.h"

qx_status qx_offload_init(qx_offload *offload, const qx_executable *executable, size_t inputs,
                          size_t outputs, qx_message *why)
{
    const qx_allocator *allocator = executable->program.memory.allocator;
    size_t count = inputs + outputs;
    *offload = (qx_offload){
        .executable = executable,
        .input_count = inputs,
        .port_count = count,
        .ports = qx_alloc_zeroed(allocator, count, sizeof(qx_port)),
        .externals = qx_alloc_zeroed(allocator, count + 2 * executable->program.variable_count,
                                     sizeof(qx_address))};
    return offload->ports && offload->externals ? QX_OK : QX_FAIL_MEMORY(why);
}

/* Bytes in one chunk's part of a variable, and the room that an aligned copy of it takes. */
static size_t variable_bytes(const qx_executable *executable, size_t index)
{
    return qx_size_mul(qx_tensor_bytes(&executable->program.variables[index].tensor),
                       executable->samples);
}

static size_t variable_room(const qx_executable *executable, size_t index)
{
    return qx_round_up(variable_bytes(executable, index), QX_DEVICE_ALIGNMENT);
}

static qx_status allocate_variable_copies(qx_offload *offload, qx_message *why)
{
    const qx_executable *executable = offload->executable;
    size_t bytes = 0;
    for (size_t i = 0; i < executable->program.variable_count; i++)
        bytes = qx_size_add(bytes, qx_size_mul(2, variable_room(executable, i)));
    qx_backend *backend = executable->backend;
    return backend->device->allocate(backend, bytes, &offload->variable_copies, why);
}

static qx_status allocate_enqueued_flags(qx_offload *offload, qx_message *why)
{
    qx_backend *backend = offload->executable->backend;
    size_t bytes = qx_size_mul(qx_offload_chunks(offload), qx_offload_flag_bytes(offload));
    offload->host_flags = qx_alloc(offload->executable->program.memory.allocator, bytes);
    return offload->host_flags
               ? backend->device->allocate(backend, bytes, &offload->enqueued_flags, why)
               : QX_FAIL_MEMORY(why);
}

qx_status qx_offload_allocate(qx_offload *offload, qx_message *why)
{
    const qx_executable *executable = offload->executable;
    qx_backend *backend = executable->backend;
    for (size_t i = 0; i < offload->port_count; i++) {
        qx_port *port = &offload->ports[i];
        port->bytes = port->tensor ? qx_tensor_bytes(port->tensor) : 0;
        port->staging_offset = offload->staging_bytes;
        size_t bytes = qx_size_mul(port->bytes, executable->samples);
        offload->staging_bytes =
            qx_size_add(offload->staging_bytes, qx_round_up(bytes, QX_DEVICE_ALIGNMENT));
        if (i < offload->input_count)
            offload->outputs_offset = offload->staging_bytes;
    }
    offload->faults_offset = offload->staging_bytes;
    offload->staging_bytes = qx_size_add(offload->staging_bytes, qx_offload_flag_bytes(offload));
    QX_TRY(backend->device->allocate(backend, executable->arena_bytes, &offload->arena, why));
    bool overlaps = qx_offload_chunks(offload) > 1;
    if (overlaps && executable->program.variable_count)
        QX_TRY(allocate_variable_copies(offload, why));
    if (executable->fault_count)
        QX_TRY(allocate_enqueued_flags(offload, why));
    for (size_t i = 0; i < (overlaps ? 2 : 1); i++)
        QX_TRY(backend->device->open_staging(backend, offload->staging_bytes, overlaps,
                                             &offload->staging[i], why));
    return QX_OK;
}

void qx_offload_free(qx_offload *offload)
{
    if (!offload->executable)
        return;
    qx_backend *backend = offload->executable->backend;
    const qx_allocator *allocator = offload->executable->program.memory.allocator;
    for (size_t i = 0; i < QX_COUNT(offload->staging); i++)
        backend->device->close_staging(backend, offload->staging[i]);
    backend->device->free(backend, offload->arena);
    backend->device->free(backend, offload->variable_copies);
    backend->device->free(backend, offload->enqueued_flags);
    qx_free(allocator, offload->host_flags);
    qx_free(allocator, offload->ports);
    qx_free(allocator, offload->externals);
}

typedef struct {
    uint8_t *to;
    const uint8_t *from;
    size_t bytes;
} copy_job;

enum { COPY_BLOCK = 1 << 18 };

static void copy_blocks(const void *job, size_t first, size_t end, size_t thread)
{
    (void)thread;
    const copy_job *copy = job;
    size_t start = first * COPY_BLOCK;
    memcpy(copy->to + start, copy->from + start, qx_min(end * COPY_BLOCK, copy->bytes) - start);
}

/* Both sides have the tensor's strides. What lies between its elements is not touched. */
static void copy_elements(uint8_t *to, const uint8_t *from, const qx_tensor *tensor, size_t axis)
{
    size_t size = qx_type_size(tensor->type), count = tensor->shape.dims[axis];
    size_t step = qx_tensor_stride(tensor, axis) * size;
    bool last = axis + 1 == tensor->shape.rank;
    if (last && step == size) {
        memcpy(to, from, count * size);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        if (last)
            memcpy(to + i * step, from + i * step, size);
        else
            copy_elements(to + i * step, from + i * step, tensor, axis + 1);
    }
}

/* Only an operator's tensors have strides, and it has one sample. */
static void copy_port(const qx_offload *offload, const qx_port *port, uint8_t *to,
                      const uint8_t *from)
{
    size_t bytes = port->bytes * offload->executable->samples;
    if (!qx_tensor_is_dense(port->tensor))
        copy_elements(to, from, port->tensor, 0);
    else if (bytes < 4 * COPY_BLOCK)
        memcpy(to, from, bytes);
    else
        qx_pool_run(offload->executable->backend->device->copiers, copy_blocks,
                    &(copy_job){to, from, bytes}, qx_div_up(bytes, COPY_BLOCK));
}

/* Where a chunk's part of a variable is. `external` counts the variables' externals. */
static qx_address variable_part(const qx_offload *offload, size_t external, size_t chunk)
{
    const qx_tensor *sample = &offload->executable->program.variables[external / 2].tensor;
    qx_address part = offload->variables[external];
    part.offset += qx_offload_first(offload, chunk) * qx_tensor_bytes(sample);
    return part;
}

static qx_status load_variable_copies(qx_offload *offload, size_t chunk, qx_message *why)
{
    const qx_executable *executable = offload->executable;
    qx_backend *backend = executable->backend;
    qx_address *copies = offload->externals + offload->port_count;
    for (size_t i = 0, offset = 0; i < executable->program.variable_count; i++) {
        size_t bytes = variable_bytes(executable, i), room = variable_room(executable, i);
        copies[2 * i] = (qx_address){offload->variable_copies, offset};
        copies[2 * i + 1] = (qx_address){offload->variable_copies, offset + room};
        offset += 2 * room;
        if (bytes)
            QX_TRY(backend->device->copy(backend, copies[2 * i],
                                         variable_part(offload, 2 * i, chunk), bytes, why));
    }
    return QX_OK;
}

static qx_status store_variable_copies(const qx_offload *offload, size_t chunk, qx_message *why)
{
    const qx_executable *executable = offload->executable;
    qx_backend *backend = executable->backend;
    const qx_address *copies = offload->externals + offload->port_count;
    for (size_t i = 0; i < executable->program.variable_count; i++) {
        size_t bytes = variable_bytes(executable, i);
        if (bytes && executable->program.variables[i].assigned)
            QX_TRY(backend->device->copy(backend, variable_part(offload, 2 * i + 1, chunk),
                                         copies[2 * i + 1], bytes, why));
    }
    return QX_OK;
}

/* Only an executable that reads back finds a fault here, and its chunks have one sample. */
static qx_status run_chunk(const qx_offload *offload, const qx_frame *frame, size_t chunk,
                           qx_message *why)
{
    qx_status status = qx_run_steps(frame, why);
    if (status == QX_INVALID && offload->executable->reads_back && offload->executable->batch > 1)
        qx_message_locate(why, "sample %zu", qx_offload_first(offload, chunk));
    return status;
}

qx_status qx_offload_launch(qx_offload *offload, size_t chunk, double *seconds, qx_message *why)
{
    qx_frame frame = {.executable = offload->executable,
                      .externals = offload->externals,
                      .arena = {.base = offload->arena},
                      .seconds = seconds,
                      .cancellation = offload->cancellation};
    if (!offload->variable_copies) {
        for (size_t i = 0; i < 2 * offload->executable->program.variable_count; i++)
            offload->externals[offload->port_count + i] = offload->variables[i];
        return run_chunk(offload, &frame, chunk, why);
    }
    QX_TRY(load_variable_copies(offload, chunk, why));
    QX_TRY(run_chunk(offload, &frame, chunk, why));
    return store_variable_copies(offload, chunk, why);
}

qx_status qx_offload_gather_faults(const qx_offload *offload, qx_address to, qx_message *why)
{
    const qx_executable *executable = offload->executable;
    const qx_program *program = &executable->program;
    for (size_t i = 0; i < executable->fault_count; i++, to.offset += executable->samples) {
        size_t flag = program->steps[executable->faults[i]].operands[QX_OPERAND_OUTPUT].buffer;
        QX_TRY(executable->backend->device->copy(
            executable->backend, to, (qx_address){offload->arena, program->buffers[flag].place},
            executable->samples, why));
    }
    return QX_OK;
}

qx_status qx_offload_check_faults(const qx_offload *offload, size_t chunk, const uint8_t *flags,
                                  qx_message *why)
{
    const qx_executable *executable = offload->executable;
    for (size_t n = 0; n < executable->samples; n++) {
        for (size_t i = 0; i < executable->fault_count; i++) {
            if (!flags[i * executable->samples + n])
                continue;
            qx_status status = qx_executable_fault(executable, executable->faults[i], why);
            if (executable->batch > 1)
                qx_message_locate(why, "sample %zu", qx_offload_first(offload, chunk) + n);
            return status;
        }
    }
    return QX_OK;
}

static qx_status start_chunk(qx_offload *offload, size_t chunk, const qx_address *buffers,
                             double *seconds, qx_message *why)
{
    qx_backend *backend = offload->executable->backend;
    qx_staging *staging = offload->staging[chunk % 2];
    QX_TRY(backend->device->pin(backend, staging, why));
    for (size_t i = 0; i < offload->port_count; i++) {
        const qx_port *port = &offload->ports[i];
        offload->externals[i] = (qx_address){staging->memory, port->staging_offset};
        if (i < offload->input_count && port->bytes)
            copy_port(offload, port, staging->host + port->staging_offset,
                      (const uint8_t *)buffers[i].base +
                          qx_offload_first(offload, chunk) * port->bytes);
    }
    QX_TRY(backend->device->send(backend, staging, offload->outputs_offset, why));
    QX_TRY(qx_offload_launch(offload, chunk, seconds, why));
    QX_TRY(qx_offload_gather_faults(offload, (qx_address){staging->memory, offload->faults_offset},
                                    why));
    return backend->device->fetch(backend, staging, offload->outputs_offset,
                                  offload->staging_bytes - offload->outputs_offset, why);
}

static qx_status end_chunk(const qx_offload *offload, size_t chunk, const qx_address *buffers,
                           qx_message *why)
{
    qx_backend *backend = offload->executable->backend;
    qx_staging *staging = offload->staging[chunk % 2];
    QX_TRY(backend->device->await(backend, staging, why));
    QX_TRY(qx_offload_check_faults(offload, chunk, staging->host + offload->faults_offset, why));
    for (size_t i = offload->input_count; i < offload->port_count; i++) {
        const qx_port *port = &offload->ports[i];
        if (port->bytes)
            copy_port(offload, port,
                      (uint8_t *)buffers[i].base + qx_offload_first(offload, chunk) * port->bytes,
                      staging->host + port->staging_offset);
    }
    return QX_OK;
}

static qx_status settle(const qx_offload *offload, qx_message *why)
{
    qx_backend *backend = offload->executable->backend;
    for (size_t i = 0; i < QX_COUNT(offload->staging) && offload->staging[i]; i++)
        QX_TRY(backend->device->await(backend, offload->staging[i], why));
    return backend->device->finish(backend, why);
}

/* While the device computes one chunk, the host empties and refills the other staging buffer. */
qx_status qx_offload_run(qx_offload *offload, const qx_address *buffers, double *seconds,
                         qx_message *why)
{
    if (offload->unsettled)
        QX_TRY(settle(offload, why));
    offload->unsettled = true;
    size_t chunks = qx_offload_chunks(offload);
    for (size_t chunk = 0; chunk <= chunks; chunk++) {
        if (chunk < chunks)
            QX_TRY(start_chunk(offload, chunk, buffers, seconds, why));
        if (chunk > 0)
            QX_TRY(end_chunk(offload, chunk - 1, buffers, why));
    }
    offload->unsettled = false;
    return QX_OK;
}

qx_status qx_offload_read(const qx_offload *offload, qx_operand kept, void *data, size_t bytes,
                          qx_message *why)
{
    const qx_executable *executable = offload->executable;
    const qx_buffer *buffer = &executable->program.buffers[kept.buffer];
    qx_address from = {offload->arena,
                       buffer->place + (executable->samples - 1) * buffer->bytes + kept.offset};
    return executable->backend->device->read(executable->backend, data, from, bytes, why);
}
