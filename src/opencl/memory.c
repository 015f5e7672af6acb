/* Buffers on the device, and copies to and from them. */
#include "opencl/runtime.h"

typedef struct {
    qx_staging staging;
    size_t bytes;
    bool overlaps;
    cl_mem pinned;    /* mapped at staging.host, and never used by the device otherwise */
    cl_event fetched; /* the download that is under way, if it overlaps */
} cl_staging;

qx_status qx_cl_buffer(qx_cl *cl, cl_mem_flags flags, const void *data, size_t bytes,
                       cl_mem *buffer, qx_message *why)
{
    cl_int error = CL_SUCCESS;
    *buffer = cl->api.CreateBuffer(cl->context, flags | (data && bytes ? CL_MEM_COPY_HOST_PTR : 0),
                                   qx_max(1, bytes), bytes ? (void *)data : NULL, &error);
    qx_status status = qx_cl_check(error, "clCreateBuffer", why);
    if (status != QX_OK)
        qx_message_locate(why, "a buffer of %zu bytes on the device", bytes);
    return status;
}

static qx_status allocate(qx_backend *backend, size_t bytes, void **memory, qx_message *why)
{
    cl_mem buffer = NULL;
    QX_TRY(qx_cl_buffer((qx_cl *)backend, CL_MEM_READ_WRITE, NULL, bytes, &buffer, why));
    *memory = buffer;
    return QX_OK;
}

static qx_status upload(qx_backend *backend, const void *data, size_t bytes, void **memory,
                        qx_message *why)
{
    cl_mem buffer = NULL;
    QX_TRY(qx_cl_buffer((qx_cl *)backend, CL_MEM_READ_ONLY, data, bytes, &buffer, why));
    *memory = buffer;
    return QX_OK;
}

static void free_memory(qx_backend *backend, void *memory)
{
    if (memory)
        ((qx_cl *)backend)->api.ReleaseMemObject(memory);
}

static qx_status write_memory(qx_backend *backend, qx_address to, const void *from, size_t bytes,
                              qx_message *why)
{
    const qx_cl *cl = (qx_cl *)backend;
    return bytes ? QX_CL_CALL(cl->api, why, EnqueueWriteBuffer, cl->queue, to.base, CL_TRUE,
                              to.offset, bytes, from, 0, NULL, NULL)
                 : QX_OK;
}

static qx_status read_memory(qx_backend *backend, void *to, qx_address from, size_t bytes,
                             qx_message *why)
{
    const qx_cl *cl = (qx_cl *)backend;
    return bytes ? QX_CL_CALL(cl->api, why, EnqueueReadBuffer, cl->queue, from.base, CL_TRUE,
                              from.offset, bytes, to, 0, NULL, NULL)
                 : QX_OK;
}

static qx_status copy(qx_backend *backend, qx_address to, qx_address from, size_t bytes,
                      qx_message *why)
{
    const qx_cl *cl = (qx_cl *)backend;
    return QX_CL_CALL(cl->api, why, EnqueueCopyBuffer, cl->queue, from.base, to.base, from.offset,
                      to.offset, bytes, 0, NULL, NULL);
}

static qx_status finish(qx_backend *backend, qx_message *why)
{
    const qx_cl *cl = (qx_cl *)backend;
    return QX_CL_CALL(cl->api, why, Finish, cl->queue);
}

static qx_status inspect(qx_backend *backend, void *memory, qx_memory_facts *facts, qx_message *why)
{
    const qx_cl *cl = (qx_cl *)backend;
    cl_mem parent = NULL;
    cl_context context = NULL;
    cl_mem_object_type type = 0;
    cl_mem_flags flags = 0;
    void *host = NULL;
    const struct {
        cl_mem_info name;
        size_t size;
        void *value;
    } queries[] = {
        {CL_MEM_CONTEXT, sizeof context, (void *)&context},
        {CL_MEM_TYPE, sizeof type, &type},
        {CL_MEM_FLAGS, sizeof flags, &flags},
        {CL_MEM_SIZE, sizeof facts->bytes, &facts->bytes},
        {CL_MEM_HOST_PTR, sizeof host, (void *)&host},
        {CL_MEM_ASSOCIATED_MEMOBJECT, sizeof parent, (void *)&parent},
        {CL_MEM_OFFSET, sizeof facts->start.offset, &facts->start.offset},
    };
    for (size_t i = 0; i < QX_COUNT(queries); i++)
        if (QX_CL_CALL(cl->api, why, GetMemObjectInfo, memory, queries[i].name, queries[i].size,
                       queries[i].value, NULL) != QX_OK)
            return QX_INVALID;
    if (context != cl->context || type != CL_MEM_OBJECT_BUFFER)
        return QX_FAIL(why, QX_INVALID, "it is not a buffer of the queue's cl_context");
    facts->start.base = parent ? parent : memory;
    facts->alignment = qx_alignment_of((uintptr_t)host);
    facts->readable = !(flags & CL_MEM_WRITE_ONLY);
    facts->writable = !(flags & CL_MEM_READ_ONLY);
    return QX_OK;
}

static void close_staging(qx_backend *backend, qx_staging *opened)
{
    const qx_cl *cl = (qx_cl *)backend;
    cl_staging *staging = (cl_staging *)opened;
    if (!staging)
        return;

    if (opened->host) {
        /* A run that failed may have left copies under way. */
        cl->api.Finish(staging->overlaps ? cl->downloads : cl->queue);
        cl->api.EnqueueUnmapMemObject(cl->uploads, staging->pinned, opened->host, 0, NULL, NULL);
        cl->api.Finish(cl->uploads);
    }
    if (staging->fetched)
        cl->api.ReleaseEvent(staging->fetched);
    free_memory(backend, staging->pinned);
    free_memory(backend, opened->memory);
    qx_free(cl->allocator, staging);
}

static qx_status open_staging(qx_backend *backend, size_t bytes, bool overlaps, qx_staging **opened,
                              qx_message *why)
{
    const qx_cl *cl = (qx_cl *)backend;
    cl_staging *staging = qx_alloc(cl->allocator, sizeof *staging);
    if (!staging)
        return QX_FAIL_MEMORY(why);
    *staging = (cl_staging){.bytes = qx_max(1, bytes), .overlaps = overlaps};
    qx_status status = allocate(backend, bytes, &staging->staging.memory, why);
    if (status == QX_OK)
        *opened = &staging->staging;
    else
        qx_free(cl->allocator, staging);
    return status;
}

/* OpenCL has no call for pinned memory; drivers give it for a mapped buffer of this kind. */
static qx_status pin(qx_backend *backend, qx_staging *opened, qx_message *why)
{
    qx_cl *cl = (qx_cl *)backend;
    cl_staging *staging = (cl_staging *)opened;
    if (!staging->pinned)
        QX_TRY(qx_cl_buffer(cl, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, NULL, staging->bytes,
                            &staging->pinned, why));
    cl_int error = CL_SUCCESS;
    if (!opened->host)
        opened->host = cl->api.EnqueueMapBuffer(cl->uploads, staging->pinned, CL_TRUE,
                                                CL_MAP_READ | CL_MAP_WRITE, 0, staging->bytes, 0,
                                                NULL, NULL, &error);
    return qx_cl_check(error, "clEnqueueMapBuffer", why);
}

/* Makes `queue` wait for an event of `source`, and releases the event. A queue must be flushed
 * before another can wait for it. */
static qx_status follow(const qx_cl *cl, cl_command_queue queue, cl_command_queue source,
                        cl_event event, qx_message *why)
{
    qx_status status = QX_CL_CALL(cl->api, why, Flush, source);
    if (status == QX_OK)
        status = QX_CL_CALL(cl->api, why, EnqueueBarrierWithWaitList, queue, 1, &event, NULL);
    cl->api.ReleaseEvent(event);
    return status;
}

static qx_status send(qx_backend *backend, qx_staging *staging, size_t bytes, qx_message *why)
{
    const qx_cl *cl = (qx_cl *)backend;
    bool overlaps = ((cl_staging *)staging)->overlaps;
    cl_event sent = NULL;
    if (!bytes)
        return QX_OK;
    QX_TRY(QX_CL_CALL(cl->api, why, EnqueueWriteBuffer, overlaps ? cl->uploads : cl->queue,
                      staging->memory, CL_FALSE, 0, bytes, staging->host, 0, NULL,
                      overlaps ? &sent : NULL));
    return overlaps ? follow(cl, cl->queue, cl->uploads, sent, why) : QX_OK;
}

static qx_status fetch(qx_backend *backend, qx_staging *opened, size_t offset, size_t bytes,
                       qx_message *why)
{
    const qx_cl *cl = (qx_cl *)backend;
    cl_staging *staging = (cl_staging *)opened;
    if (!bytes)
        return finish(backend, why);
    if (!staging->overlaps)
        return read_memory(backend, opened->host + offset, (qx_address){opened->memory, offset},
                           bytes, why);
    cl_event computed = NULL;
    QX_TRY(QX_CL_CALL(cl->api, why, EnqueueMarkerWithWaitList, cl->queue, 0, NULL, &computed));
    QX_TRY(follow(cl, cl->downloads, cl->queue, computed, why));
    QX_TRY(QX_CL_CALL(cl->api, why, EnqueueReadBuffer, cl->downloads, opened->memory, CL_FALSE,
                      offset, bytes, opened->host + offset, 0, NULL, &staging->fetched));
    return QX_CL_CALL(cl->api, why, Flush, cl->downloads);
}

static qx_status await(qx_backend *backend, qx_staging *opened, qx_message *why)
{
    const qx_cl *cl = (qx_cl *)backend;
    cl_staging *staging = (cl_staging *)opened;
    if (!staging->fetched)
        return QX_OK;
    qx_status status = QX_CL_CALL(cl->api, why, WaitForEvents, 1, &staging->fetched);
    cl->api.ReleaseEvent(staging->fetched);
    staging->fetched = NULL;
    return status;
}

void qx_cl_install_memory(qx_device *device)
{
    device->allocate = allocate;
    device->free = free_memory;
    device->upload = upload;
    device->write = write_memory;
    device->read = read_memory;
    device->copy = copy;
    device->finish = finish;
    device->inspect = inspect;
    device->open_staging = open_staging;
    device->close_staging = close_staging;
    device->pin = pin;
    device->send = send;
    device->fetch = fetch;
    device->await = await;
}
