/* Runs of an offload on memory that the caller has on the device. */
#include "compiler/device.h"
#include "runtime/offload.h"

static size_t batch_bytes(const qx_offload *offload, const qx_port *port)
{
    return port->bytes * qx_max(1, offload->executable->batch);
}

/* Sub-buffers of one buffer are compared by where they are in it. */
static qx_status check_overlaps(const qx_offload *offload, size_t index, qx_message *why)
{
    const qx_port *port = &offload->ports[index];
    size_t start = port->facts.start.offset + port->given.offset;
    for (size_t k = 0; k < index; k++) {
        const qx_port *other = &offload->ports[k];
        size_t other_start = other->facts.start.offset + other->given.offset;
        bool is_input = k < offload->input_count;
        if (!other->bytes || other->facts.start.base != port->facts.start.base ||
            start >= other_start + batch_bytes(offload, other) ||
            other_start >= start + batch_bytes(offload, port))
            continue;
        bool may_be_same = port->same_as ? port->same_as >> k & 1 : port->updates == k + 1;
        if (!may_be_same || start != other_start || port->given.base != other->given.base)
            return QX_FAIL(why, QX_INVALID, "it overlaps %s %zu", is_input ? "input" : "output",
                           is_input ? k : k - offload->input_count);
    }
    return QX_OK;
}

static qx_status bind(qx_offload *offload, size_t index, const qx_opencl_buffer *given,
                      qx_message *why)
{
    qx_backend *backend = offload->executable->backend;
    qx_port *port = &offload->ports[index];
    if (!given || !given->memory)
        return QX_FAIL(why, QX_INVALID, "its buffer is NULL");
    port->given = (qx_address){given->memory, given->offset};
    QX_TRY(backend->device->inspect(backend, given->memory, &port->facts, why));
    size_t bytes = batch_bytes(offload, port);
    if (qx_size_add(given->offset, bytes) > port->facts.bytes)
        return QX_FAIL(why, QX_INVALID, "%zu bytes at offset %zu do not fit a buffer of %zu", bytes,
                       given->offset, port->facts.bytes);
    if (index < offload->input_count)
        return port->facts.readable ? QX_OK : QX_FAIL(why, QX_INVALID, "its buffer is write-only");
    return port->facts.writable ? check_overlaps(offload, index, why)
                                : QX_FAIL(why, QX_INVALID, "its buffer is read-only");
}

static qx_address in_chunk(const qx_offload *offload, const qx_port *port, size_t chunk)
{
    return (qx_address){port->given.base,
                        port->given.offset + qx_offload_first(offload, chunk) * port->bytes};
}

/* Kernels count on alignment, and a later step may read an output. */
static bool needs_staging(const qx_port *port, qx_address place)
{
    return port->bytes &&
           (qx_alignment_of(place.offset | port->facts.alignment) < QX_EXTERNAL_ALIGNMENT ||
            !port->facts.readable);
}

static qx_status enqueue_chunk(qx_offload *offload, size_t chunk, qx_message *why)
{
    qx_backend *backend = offload->executable->backend;
    size_t samples = offload->executable->samples;
    for (size_t i = 0; i < offload->port_count; i++) {
        const qx_port *port = &offload->ports[i];
        qx_address place = offload->externals[i] = in_chunk(offload, port, chunk);
        if (!needs_staging(port, place))
            continue;
        offload->unsettled = true;

        /* An earlier run may have left the staging buffer with the host. */
        QX_TRY(backend->device->send(backend, offload->staging[0], 0, why));
        offload->externals[i] = (qx_address){offload->staging[0]->memory, port->staging_offset};

        /* What lies between an output's elements goes there and back unchanged. */
        if (i < offload->input_count || !qx_tensor_is_dense(port->tensor))
            QX_TRY(backend->device->copy(backend, offload->externals[i], place,
                                         samples * port->bytes, why));
    }
    QX_TRY(qx_offload_launch(offload, chunk, NULL, why));
    qx_address flags = {offload->enqueued_flags, chunk * qx_offload_flag_bytes(offload)};
    QX_TRY(qx_offload_gather_faults(offload, flags, why));
    for (size_t i = offload->input_count; i < offload->port_count; i++) {
        const qx_port *port = &offload->ports[i];
        qx_address place = in_chunk(offload, port, chunk);
        if (needs_staging(port, place))
            QX_TRY(backend->device->copy(backend, place, offload->externals[i],
                                         samples * port->bytes, why));
    }
    return QX_OK;
}

qx_status qx_offload_enqueue(qx_offload *offload, const qx_opencl_buffer *inputs,
                             const qx_opencl_buffer *outputs, qx_message *why)
{
    for (size_t i = 0; i < offload->port_count; i++) {
        bool is_input = i < offload->input_count;
        const qx_opencl_buffer *list = is_input ? inputs : outputs;
        size_t number = is_input ? i : i - offload->input_count;
        qx_status status =
            offload->ports[i].bytes ? bind(offload, i, list ? &list[number] : NULL, why) : QX_OK;
        if (status != QX_OK) {
            qx_message_locate(why, "%s %zu", is_input ? "input" : "output", number);
            return status;
        }
    }
    for (size_t chunk = 0; chunk < qx_offload_chunks(offload); chunk++)
        QX_TRY(enqueue_chunk(offload, chunk, why));
    return QX_OK;
}

qx_status qx_offload_check_enqueued(const qx_offload *offload, qx_message *why)
{
    qx_backend *backend = offload->executable->backend;
    size_t chunks = qx_offload_chunks(offload), bytes = qx_offload_flag_bytes(offload);
    QX_TRY(backend->device->read(backend, offload->host_flags,
                                 (qx_address){.base = offload->enqueued_flags}, chunks * bytes,
                                 why));
    for (size_t chunk = 0; chunk < chunks; chunk++)
        QX_TRY(qx_offload_check_faults(offload, chunk, offload->host_flags + chunk * bytes, why));
    return QX_OK;
}
