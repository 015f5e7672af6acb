/* A driver that fails while a context is made. */
#include "faults.h"

static long live_objects;

static cl_int platform_ids(cl_uint room, cl_platform_id *ids, cl_uint *count)
{
    return FAIL_OR(GetPlatformIDs, room, ids, count);
}

static cl_int device_ids(cl_platform_id platform, cl_device_type type, cl_uint room,
                         cl_device_id *ids, cl_uint *count)
{
    return FAIL_OR(GetDeviceIDs, platform, type, room, ids, count);
}

/* A loader takes a NULL platform for its first, which may not be the device's. */
static cl_int platform_info(cl_platform_id platform, cl_platform_info name, size_t size,
                            void *value, size_t *filled)
{
    CHECK(platform != NULL);
    return FAIL_OR(GetPlatformInfo, platform, name, size, value, filled);
}

static cl_int device_info(cl_device_id device, cl_device_info name, size_t size, void *value,
                          size_t *filled)
{
    return FAIL_OR(GetDeviceInfo, device, name, size, value, filled);
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *),
                                 void *user, cl_int *error)
{
    CHECK(properties[0] == CL_CONTEXT_PLATFORM && properties[1]);
    cl_context made = FAIL_OR_MAKE(CreateContext, properties, count, devices, notify, user);
    live_objects += made != NULL;
    return made;
}

static cl_command_queue create_queue(cl_context owner, cl_device_id device,
                                     cl_command_queue_properties properties, cl_int *error)
{
    cl_command_queue made = FAIL_OR_MAKE(CreateCommandQueue, owner, device, properties);
    live_objects += made != NULL;
    return made;
}

static cl_int release_context(cl_context context)
{
    live_objects--;
    return real.ReleaseContext(context);
}

static cl_int release_queue(cl_command_queue queue)
{
    live_objects--;
    return real.ReleaseCommandQueue(queue);
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__typeof__(qx_cl_load) __real_qx_cl_load, __wrap_qx_cl_load;

qx_status __wrap_qx_cl_load(qx_cl_api *api, const char *library, qx_message *why)
{
    QX_TRY(__real_qx_cl_load(api, library, why));
    real = *api;
    api->GetPlatformIDs = platform_ids;
    api->GetDeviceIDs = device_ids;
    api->GetPlatformInfo = platform_info;
    api->GetDeviceInfo = device_info;
    api->CreateContext = create_context;
    api->CreateCommandQueue = create_queue;
    api->ReleaseContext = release_context;
    api->ReleaseCommandQueue = release_queue;
    return QX_OK;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* A query that fails leaves a cautious default, so the context may still be made. */
static void any_call_may_fail_while_a_context_is_made(void)
{
    qx_context_options options = {sizeof options, "opencl", .threads = 1};
    long call = 0, refusals = 0;
    do {
        qx_context *context = NULL;
        qx_message why = {""};
        fail_call(++call);
        qx_status status = qx_context_create(&options, &context, &why);
        CHECK(status == QX_OK || ((status == QX_DEVICE || status == QX_UNSUPPORTED) && *why.text));
        refusals += status != QX_OK;
        qx_context_destroy(context);
        CHECK_EQ(live_objects, 0);
    } while (failed_call);
    CHECK(refusals >= 5); /* the context and its four queues */
}

int main(void)
{
    qx_context_destroy(opencl_context((qx_context_options){0}));
    RUN(any_call_may_fail_while_a_context_is_made);
    return check_finish();
}
