/* The life of an offload, and runs on the host's memory. */
#include "graph/offload.h"

#include "graph/device.h"

qx_status qx_offload_init(qx_offload *offload, const qx_executable *executable, size_t inputs,
                          size_t outputs, qx_message *why)
{
    const qx_allocator *allocator = executable->program.memory.allocator;
    size_t count = inputs + outputs;
    *offload = (qx_offload){.executable = executable,
                            .input_count = inputs,
                            .port_count = count,
                            .ports = qx_alloc_zeroed(allocator, count, sizeof(qx_port)),
                            .externals = qx_alloc_zeroed(allocator,
                                                         count + executable->program.variable_count,
                                                         sizeof(qx_address))};
    return offload->ports && offload->externals ? QX_OK : QX_FAIL_MEMORY(why);
}

qx_status qx_offload_allocate(qx_offload *offload, qx_message *why)
{
    const qx_executable *executable = offload->executable;
    qx_backend *backend = executable->backend;
    for (size_t i = 0; i < offload->port_count; i++) {
        qx_port *port = &offload->ports[i];
        port->bytes = port->tensor ? qx_tensor_bytes(port->tensor) : 0;
        port->lane_offset = offload->lane_bytes;
        size_t bytes = qx_size_mul(port->bytes, executable->samples);
        offload->lane_bytes =
            qx_size_add(offload->lane_bytes, qx_round_up(bytes, QX_DEVICE_ALIGNMENT));
        if (i < offload->input_count)
            offload->outputs_offset = offload->lane_bytes;
    }
    offload->faults_offset = offload->lane_bytes;
    offload->lane_bytes =
        qx_size_add(offload->lane_bytes, qx_size_mul(executable->fault_count, executable->samples));
    QX_TRY(backend->device->allocate(backend, executable->arena_bytes, &offload->arena, why));
    bool overlaps = qx_offload_passes(offload) > 1;
    for (size_t i = 0; i < (overlaps ? 2 : 1); i++)
        QX_TRY(backend->device->open_lane(backend, offload->lane_bytes, overlaps,
                                          &offload->lanes[i], why));
    return QX_OK;
}

void qx_offload_free(qx_offload *offload)
{
    if (!offload->executable)
        return;
    qx_backend *backend = offload->executable->backend;
    const qx_allocator *allocator = offload->executable->program.memory.allocator;
    for (size_t i = 0; i < QX_COUNT(offload->lanes); i++)
        backend->device->close_lane(backend, offload->lanes[i]);
    backend->device->free(backend, offload->arena);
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

qx_status qx_offload_launch(qx_offload *offload, size_t pass, double *seconds, qx_message *why)
{
    for (size_t i = 0; i < offload->executable->program.variable_count; i++)
        offload->externals[offload->port_count + i] = qx_state_locate(offload->state, i, pass);
    return qx_device_launch(offload->executable, offload->externals, offload->arena, seconds, why);
}

/* Copies the flags from the arena to the lane, so that they come back with the outputs. */
static qx_status gather_faults(const qx_offload *offload, const qx_lane *lane, qx_message *why)
{
    const qx_executable *executable = offload->executable;
    const qx_program *program = &executable->program;
    for (size_t i = 0; i < executable->fault_count; i++) {
        size_t flag = program->steps[executable->faults[i]].operands[0].buffer;
        qx_address to = {lane->memory, offload->faults_offset + i * executable->samples};
        QX_TRY(executable->backend->device->copy(
            executable->backend, to, (qx_address){offload->arena, program->buffers[flag].place},
            executable->samples, why));
    }
    return QX_OK;
}

static qx_status check_faults(const qx_offload *offload, size_t pass, const qx_lane *lane,
                              qx_message *why)
{
    const qx_executable *executable = offload->executable;
    for (size_t n = 0; n < executable->samples; n++) {
        for (size_t i = 0; i < executable->fault_count; i++) {
            if (!lane->host[offload->faults_offset + i * executable->samples + n])
                continue;
            qx_status status = qx_executable_fault(executable, i, why);
            if (executable->batch > 1)
                qx_message_locate(why, "sample %zu", qx_offload_first(offload, pass) + n);
            return status;
        }
    }
    return QX_OK;
}

static qx_status start_pass(qx_offload *offload, size_t pass, void *const *buffers, double *seconds,
                            qx_message *why)
{
    qx_backend *backend = offload->executable->backend;
    qx_lane *lane = offload->lanes[pass % 2];
    QX_TRY(backend->device->pin(backend, lane, why));
    for (size_t i = 0; i < offload->port_count; i++) {
        const qx_port *port = &offload->ports[i];
        offload->externals[i] = (qx_address){lane->memory, port->lane_offset};
        if (i < offload->input_count && port->bytes)
            copy_port(offload, port, lane->host + port->lane_offset,
                      (const uint8_t *)buffers[i] + qx_offload_first(offload, pass) * port->bytes);
    }
    QX_TRY(backend->device->send(backend, lane, offload->outputs_offset, why));
    QX_TRY(qx_offload_launch(offload, pass, seconds, why));
    QX_TRY(gather_faults(offload, lane, why));
    return backend->device->fetch(backend, lane, offload->outputs_offset,
                                  offload->lane_bytes - offload->outputs_offset, why);
}

static qx_status end_pass(const qx_offload *offload, size_t pass, void *const *buffers,
                          qx_message *why)
{
    qx_backend *backend = offload->executable->backend;
    qx_lane *lane = offload->lanes[pass % 2];
    QX_TRY(backend->device->await(backend, lane, why));
    QX_TRY(check_faults(offload, pass, lane, why));
    for (size_t i = offload->input_count; i < offload->port_count; i++) {
        const qx_port *port = &offload->ports[i];
        if (port->bytes)
            copy_port(offload, port,
                      (uint8_t *)buffers[i] + qx_offload_first(offload, pass) * port->bytes,
                      lane->host + port->lane_offset);
    }
    return QX_OK;
}

static qx_status settle(const qx_offload *offload, qx_message *why)
{
    qx_backend *backend = offload->executable->backend;
    for (size_t i = 0; i < QX_COUNT(offload->lanes) && offload->lanes[i]; i++)
        QX_TRY(backend->device->await(backend, offload->lanes[i], why));
    return backend->device->finish(backend, why);
}

/* While the device computes one pass, the host empties and refills the other lane. */
qx_status qx_offload_run(qx_offload *offload, void *const *buffers, double *seconds,
                         qx_message *why)
{
    if (offload->unsettled)
        QX_TRY(settle(offload, why));
    offload->unsettled = true;
    size_t passes = qx_offload_passes(offload);
    for (size_t pass = 0; pass <= passes; pass++) {
        if (pass < passes)
            QX_TRY(start_pass(offload, pass, buffers, seconds, why));
        if (pass > 0)
            QX_TRY(end_pass(offload, pass - 1, buffers, why));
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
