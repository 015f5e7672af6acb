/* A staging buffer takes one of two shapes.
 *
 * A device with its own memory has a buffer there and a pinned one on the host, which stays mapped.
 * Sending and fetching are copies between the two.
 *
 * A device that shares the host's memory has one buffer, which kernels read and write in place, and
 * nothing is copied. OpenCL does not let both sides use it at once, so sending unmaps it, and
 * fetching maps it again, perhaps at another address. */
#include "opencl/staging.h"

#include "opencl/loop_guard.h"

typedef struct {
    qx_staging staging;
    size_t bytes;
    bool overlaps, shared;
    cl_mem pinned;    /* what is mapped at staging.host; if `shared`, that is staging.memory */
    cl_event fetched; /* the download or mapping that is under way */
} cl_staging;

/* OpenCL has no call for memory that is pinned, or shared with no copy. Drivers give it for a
 * buffer of this kind. */
static qx_status make_mappable(qx_cl *cl, cl_staging *staging, qx_message *why)
{
    return qx_cl_buffer(cl, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, NULL, staging->bytes,
                        &staging->pinned, why);
}

/* Waits for the mapping, unless it is given an event to set. */
static qx_status map(const qx_cl *cl, cl_command_queue queue, cl_staging *staging, cl_event *event,
                     qx_message *why)
{
    cl_int error = CL_SUCCESS;
    staging->staging.host =
        cl->api.EnqueueMapBuffer(queue, staging->pinned, !event, CL_MAP_READ | CL_MAP_WRITE, 0,
                                 staging->bytes, 0, NULL, event, &error);
    return qx_cl_check(error, "clEnqueueMapBuffer", why);
}

static qx_status unmap(const qx_cl *cl, cl_command_queue queue, cl_staging *staging,
                       qx_message *why)
{
    if (staging->staging.host)
        QX_TRY(QX_CL_CALL(cl->api, why, EnqueueUnmapMemObject, queue, staging->pinned,
                          staging->staging.host, 0, NULL, NULL));
    staging->staging.host = NULL;
    return QX_OK;
}

static qx_status open_staging(qx_backend *backend, size_t bytes, bool overlaps, qx_staging **opened,
                              qx_message *why)
{
    qx_cl *cl = (qx_cl *)backend;
    cl_staging *staging = qx_alloc(cl->allocator, sizeof *staging);
    if (!staging)
        return QX_FAIL_MEMORY(why);
    *staging = (cl_staging){
        .bytes = qx_max(1, bytes), .overlaps = overlaps, .shared = cl->facts.shares_host_memory};
    qx_status status =
        staging->shared ? make_mappable(cl, staging, why)
                        : backend->device->allocate(backend, bytes, &staging->staging.memory, why);
    if (status != QX_OK) {
        qx_free(cl->allocator, staging);
        return status;
    }
    if (staging->shared)
        staging->staging.memory = staging->pinned;
    *opened = &staging->staging;
    return QX_OK;
}

static void close_staging(qx_backend *backend, qx_staging *opened)
{
    const qx_cl *cl = (qx_cl *)backend;
    cl_staging *staging = (cl_staging *)opened;
    if (!staging)
        return;

    if (opened->host) {
        /* A run that failed may have left copies, or a mapping, under way. */
        cl->api.Finish(staging->overlaps && !staging->shared ? cl->downloads : cl->queue);
        unmap(cl, cl->uploads, staging, NULL);
        cl->api.Finish(cl->uploads);
    }
    if (staging->fetched)
        cl->api.ReleaseEvent(staging->fetched);
    if (!staging->shared)
        backend->device->free(backend, staging->pinned);
    backend->device->free(backend, opened->memory);
    qx_free(cl->allocator, staging);
}

static qx_status pin(qx_backend *backend, qx_staging *opened, qx_message *why)
{
    qx_cl *cl = (qx_cl *)backend;
    cl_staging *staging = (cl_staging *)opened;
    if (!staging->pinned)
        QX_TRY(make_mappable(cl, staging, why));
    return opened->host ? QX_OK : map(cl, cl->uploads, staging, NULL, why);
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

static qx_status send(qx_backend *backend, qx_staging *opened, size_t bytes, qx_message *why)
{
    const qx_cl *cl = (qx_cl *)backend;
    cl_staging *staging = (cl_staging *)opened;
    if (staging->shared)
        return unmap(cl, cl->queue, staging, why);
    if (!bytes)
        return QX_OK;
    cl_event sent = NULL;
    QX_TRY(QX_CL_CALL(cl->api, why, EnqueueWriteBuffer, staging->overlaps ? cl->uploads : cl->queue,
                      opened->memory, CL_FALSE, 0, bytes, opened->host, 0, NULL,
                      staging->overlaps ? &sent : NULL));
    return staging->overlaps ? follow(cl, cl->queue, cl->uploads, sent, why) : QX_OK;
}

static qx_status fetch(qx_backend *backend, qx_staging *opened, size_t offset, size_t bytes,
                       qx_message *why)
{
    const qx_cl *cl = (qx_cl *)backend;
    cl_staging *staging = (cl_staging *)opened;
    if (staging->shared) {
        QX_TRY(map(cl, cl->queue, staging, &staging->fetched, why));
        return QX_CL_CALL(cl->api, why, Flush, cl->queue);
    }
    if (!bytes)
        return backend->device->finish(backend, why);
    if (!staging->overlaps)
        return backend->device->read(backend, opened->host + offset,
                                     (qx_address){.base = opened->memory, .offset = offset}, bytes,
                                     why);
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
    return status == QX_OK ? qx_cl_check_loop_guard(cl, why) : status;
}

void qx_cl_install_staging(qx_device *device)
{
    device->open_staging = open_staging;
    device->close_staging = close_staging;
    device->pin = pin;
    device->send = send;
    device->fetch = fetch;
    device->await = await;
}
