/* A driver or an allocator that fails, by way of stand-ins in a context's table of calls. */
#include "fixture.h"

#include <stdlib.h>

enum { BATCH = 5 };

static qx_cl_api real;
static samples set;
static long countdown; /* the call that takes it to 0 fails */
static const char *failed_call;
static long live_buffers, live_blocks;

static bool fails(const char *call)
{
    if (--countdown)
        return false;
    failed_call = call;
    return true;
}

static cl_mem create_buffer(cl_context owner, cl_mem_flags flags, size_t bytes, void *data,
                            cl_int *error)
{
    if (fails("clCreateBuffer")) {
        *error = CL_MEM_OBJECT_ALLOCATION_FAILURE;
        return NULL;
    }
    live_buffers++;
    return real.CreateBuffer(owner, flags, bytes, data, error);
}

static cl_int release_buffer(cl_mem buffer)
{
    live_buffers--;
    return real.ReleaseMemObject(buffer);
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *error)
{
    *error = CL_OUT_OF_RESOURCES;
    return fails("clCreateKernel") ? NULL : real.CreateKernel(program, name, error);
}

static void *map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool block, cl_map_flags flags,
                        size_t offset, size_t bytes, cl_uint waits, const cl_event *list,
                        cl_event *event, cl_int *error)
{
    *error = CL_OUT_OF_RESOURCES;
    return fails("clEnqueueMapBuffer") ? NULL
                                       : real.EnqueueMapBuffer(queue, buffer, block, flags, offset,
                                                               bytes, waits, list, event, error);
}

#define FAIL_OR(name, ...) (fails("cl" #name) ? CL_OUT_OF_RESOURCES : real.name(__VA_ARGS__))

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                     const size_t *global, const size_t *local, cl_uint waits, const cl_event *list,
                     cl_event *event)
{
    return FAIL_OR(EnqueueNDRangeKernel, queue, kernel, rank, offset, global, local, waits, list,
                   event);
}

static cl_int write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool block, size_t offset,
                           size_t bytes, const void *data, cl_uint waits, const cl_event *list,
                           cl_event *event)
{
    return FAIL_OR(EnqueueWriteBuffer, queue, buffer, block, offset, bytes, data, waits, list,
                   event);
}

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool block, size_t offset,
                          size_t bytes, void *data, cl_uint waits, const cl_event *list,
                          cl_event *event)
{
    return FAIL_OR(EnqueueReadBuffer, queue, buffer, block, offset, bytes, data, waits, list,
                   event);
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t bytes, const void *value)
{
    return FAIL_OR(SetKernelArg, kernel, index, bytes, value);
}

static cl_int wait_for(cl_uint count, const cl_event *events)
{
    return FAIL_OR(WaitForEvents, count, events);
}

static cl_int flush(cl_command_queue queue)
{
    return FAIL_OR(Flush, queue);
}

/* A session that fails to run must run once the fault has passed. */
static qx_status use_network(qx_context *context, qx_message *why)
{
    qx_session_options options = {.struct_size = sizeof options, .batch = BATCH};
    qx_model *model = NULL;
    qx_session *session = NULL;
    qx_status status = make_network(context, &model);
    if (status == QX_OK)
        status = qx_session_create(model, &options, &session);
    if (status == QX_OK)
        status = run_and_check(session, set);
    qx_message_set(why, "%s", qx_context_error(context));
    if (status != QX_OK && session)
        CHECK_OK(context, run_and_check(session, set));
    qx_session_destroy(session);
    qx_model_destroy(model);
    return status;
}

static void fail_each_call(qx_context *context)
{
    long call = 0;
    do {
        qx_message why;
        countdown = ++call;
        failed_call = NULL;
        qx_status status = use_network(context, &why);
        bool memory = failed_call && !strcmp(failed_call, "clCreateBuffer");
        CHECK_EQ(status, !failed_call ? QX_OK : memory ? QX_NO_MEMORY : QX_DEVICE);
        CHECK_EQ(live_buffers, 0);
        if (failed_call) {
            CHECK_CONTAINS(why.text, failed_call);
            CHECK_CONTAINS(why.text, memory ? "ALLOCATION_FAILURE" : "CL_OUT_OF_RESOURCES");
        }
    } while (failed_call);
    CHECK(call > 20);
}

static void every_failed_call_gives_the_drivers_reason(void)
{
    qx_context *context = opencl_context((qx_context_options){0});
    qx_cl_api *api = &runtime_of(context)->api;
    api->CreateBuffer = create_buffer;
    api->ReleaseMemObject = release_buffer;
    api->CreateKernel = create_kernel;
    api->EnqueueMapBuffer = map_buffer;
    api->EnqueueNDRangeKernel = launch;
    api->EnqueueWriteBuffer = write_buffer;
    api->EnqueueReadBuffer = read_buffer;
    api->SetKernelArg = set_argument;
    api->WaitForEvents = wait_for;
    api->Flush = flush;
    fail_each_call(context);
    shrink_device(context);
    fail_each_call(context);
    qx_context_destroy(context);
}

static void *allocate(void *user, size_t bytes)
{
    (void)user;
    if (fails("allocate"))
        return NULL;
    live_blocks++;
    return malloc(bytes);
}

static void release(void *user, void *memory)
{
    (void)user;
    live_blocks--;
    free(memory);
}

static void every_failed_allocation_is_survived(void)
{
    qx_context_options options = {.struct_size = sizeof options,
                                  .backend = "opencl",
                                  .threads = 1,
                                  .allocate = allocate,
                                  .release = release};
    countdown = 0;
    qx_context *warm = opencl_context(options);
    qx_message why;
    CHECK_OK(warm, use_network(warm, &why));
    long call = 0;
    do {
        countdown = ++call;
        failed_call = NULL;
        qx_status status = use_network(warm, &why);
        CHECK_EQ(status, failed_call ? QX_NO_MEMORY : QX_OK);
    } while (failed_call);
    CHECK(call > 20);

    call = 0;
    do {
        qx_context *context = NULL;
        countdown = ++call;
        failed_call = NULL;
        qx_status status = qx_context_create(&options, &context, &why);
        CHECK_EQ(status, failed_call ? QX_NO_MEMORY : QX_OK);
        qx_context_destroy(context);
    } while (failed_call);
    qx_context_destroy(warm);
    CHECK_EQ(live_blocks, 0);
}

static cl_program from_bad_source(cl_context owner, cl_uint count, const char **sources,
                                  const size_t *lengths, cl_int *error)
{
    (void)count, (void)sources, (void)lengths;
    const char *source = "kernel void broken(global int *out) { *out = never_declared; }";
    return real.CreateProgramWithSource(owner, 1, &source, NULL, error);
}

static void a_failed_build_quotes_the_log(void)
{
    qx_context *context = opencl_context((qx_context_options){.cache_dir = ""});
    runtime_of(context)->api.CreateProgramWithSource = from_bad_source;
    qx_message why;
    CHECK_EQ(use_network(context, &why), QX_DEVICE);
    CHECK_CONTAINS(why.text, "CL_BUILD_PROGRAM_FAILURE");
    CHECK_CONTAINS(why.text, "never_declared");
    CHECK_EQ(qx_opencl_programs_compiled(context), 0);
    runtime_of(context)->api = real;
    CHECK_OK(context, use_network(context, &why));
    qx_context_destroy(context);
}

static cl_program refuse_binary(cl_context owner, cl_uint count, const cl_device_id *devices,
                                const size_t *sizes, const unsigned char **binaries, cl_int *each,
                                cl_int *error)
{
    (void)owner, (void)count, (void)devices, (void)sizes, (void)binaries, (void)each, (void)error;
    failed_call = "clCreateProgramWithBinary";
    return NULL;
}

static cl_int newer_driver(cl_device_id device, cl_device_info name, size_t size, void *value,
                           size_t *filled)
{
    cl_int error = real.GetDeviceInfo(device, name, size, value, filled);
    if (name == CL_DRIVER_VERSION)
        ++*(char *)value;
    return error;
}

/* The tests before this one have filled the cache. */
static void a_refused_binary_is_compiled_again(void)
{
    qx_context *context = opencl_context((qx_context_options){0});
    runtime_of(context)->api.CreateProgramWithBinary = refuse_binary;
    qx_message why;
    failed_call = NULL;
    CHECK_OK(context, use_network(context, &why));
    CHECK(failed_call != NULL);
    CHECK(qx_opencl_programs_compiled(context) > 0);
    qx_context_destroy(context);
}

/* The build fails too, so that no later run of this test finds the newer driver's entry. */
static void another_driver_is_not_offered_the_binary(void)
{
    qx_context *context = opencl_context((qx_context_options){0});
    qx_cl_api *api = &runtime_of(context)->api;
    api->GetDeviceInfo = newer_driver;
    api->CreateProgramWithBinary = refuse_binary;
    api->CreateProgramWithSource = from_bad_source;
    qx_message why;
    failed_call = NULL;
    CHECK_EQ(use_network(context, &why), QX_DEVICE);
    CHECK(failed_call == NULL);
    qx_context_destroy(context);
}

int main(void)
{
    qx_context *context = opencl_context((qx_context_options){0});
    real = runtime_of(context)->api;
    set = samples_make(BATCH);
    RUN(every_failed_call_gives_the_drivers_reason);
    RUN(every_failed_allocation_is_survived);
    RUN(a_failed_build_quotes_the_log);
    RUN(a_refused_binary_is_compiled_again);
    RUN(another_driver_is_not_offered_the_binary);
    samples_free(set);
    qx_context_destroy(context);
    return check_finish();
}
