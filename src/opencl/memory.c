/* Buffers on the device, and copies to and from them. */
#include "opencl/loop_guard.h"
#include "opencl/staging.h"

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
    if (!bytes)
        return QX_OK;
    QX_TRY(QX_CL_CALL(cl->api, why, EnqueueReadBuffer, cl->queue, from.base, CL_TRUE, from.offset,
                      bytes, to, 0, NULL, NULL));
    return qx_cl_check_loop_guard(cl, why);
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
    qx_cl_install_staging(device);
}
