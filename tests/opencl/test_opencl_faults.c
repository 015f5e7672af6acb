/* A driver or an allocator that fails while sessions are made and run. */
#include "faults.h"
#include "support/heap.h"

enum { BATCH = 5 };

static samples set;
static long live_buffers;
static bool destroying; /* which has no status to give, so clFinish does not fail then */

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
    return FAIL_OR_MAKE(CreateKernel, program, name);
}

static void *map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool block, cl_map_flags flags,
                        size_t offset, size_t bytes, cl_uint waits, const cl_event *list,
                        cl_event *event, cl_int *error)
{
    return FAIL_OR_MAKE(EnqueueMapBuffer, queue, buffer, block, flags, offset, bytes, waits, list,
                        event);
}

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

static cl_int finish(cl_command_queue queue)
{
    return destroying ? real.Finish(queue) : FAIL_OR(Finish, queue);
}

static cl_int copy_buffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                          size_t to_offset, size_t bytes, cl_uint waits, const cl_event *list,
                          cl_event *event)
{
    return FAIL_OR(EnqueueCopyBuffer, queue, from, to, from_offset, to_offset, bytes, waits, list,
                   event);
}

static cl_int marker(cl_command_queue queue, cl_uint waits, const cl_event *list, cl_event *event)
{
    return FAIL_OR(EnqueueMarkerWithWaitList, queue, waits, list, event);
}

static cl_int barrier(cl_command_queue queue, cl_uint waits, const cl_event *list, cl_event *event)
{
    return FAIL_OR(EnqueueBarrierWithWaitList, queue, waits, list, event);
}

static cl_int group_info(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name,
                         size_t size, void *value, size_t *filled)
{
    return FAIL_OR(GetKernelWorkGroupInfo, kernel, device, name, size, value, filled);
}

static cl_int profiling_info(cl_event event, cl_profiling_info name, size_t size, void *value,
                             size_t *filled)
{
    return FAIL_OR(GetEventProfilingInfo, event, name, size, value, filled);
}

/* Gives the entries of a variable tensor at run-time indices, which can be out of range. */
static qx_status fill_lookup(qx_graph *graph)
{
    const qx_tensor_def defs[] = {{sizeof *defs,
                                   "",
                                   {QX_INT8, {1, {200}}, .scale = 1, .zero_point = 7},
                                   .flags = QX_TENSOR_VARIABLE},
                                  {sizeof *defs, .tensor = {QX_INT32, .shape = {1, {1}}}},
                                  {sizeof *defs, .tensor = {QX_INT8, .scale = 1, .zero_point = 7}}};
    for (size_t i = 0; i < COUNT(defs); i++)
        QX_TRY(qx_graph_add_tensor(graph, &defs[i], NULL));
    QX_TRY(qx_graph_add_input(graph, 1));
    QX_TRY(qx_graph_add_output(graph, 2));
    return qx_graph_add_node(graph, &(qx_node_def){.struct_size = sizeof(qx_node_def),
                                                   .op = "GATHER",
                                                   .inputs = (qx_tensor_id[]){0, 1},
                                                   .input_count = 2,
                                                   .outputs = (qx_tensor_id[]){2},
                                                   .output_count = 1});
}

static qx_status use_state(qx_session *session)
{
    int8_t table[BATCH][200], out[BATCH] = {0};
    int32_t indices[BATCH] = {1, 1, 1, 1, 1};
    double seconds = 0;
    for (size_t n = 0; n < BATCH; n++)
        memset(table[n], (int)n, sizeof *table);
    QX_TRY(qx_session_write_variable(session, 0, table, sizeof table));
    QX_TRY(qx_session_profile(session, (const void *[]){indices}, (void *[]){out}, &seconds));
    CHECK(!memcmp(out, (int8_t[]){0, 1, 2, 3, 4}, BATCH));
    QX_TRY(qx_session_reset(session));
    QX_TRY(qx_session_read_variable(session, 0, table, sizeof table));
    CHECK_EQ(table[BATCH - 1][199], 7);
    indices[BATCH - 1] = 200;
    qx_status status = qx_session_run(session, (const void *[]){indices}, (void *[]){out});
    CHECK(status != QX_OK);
    return status == QX_INVALID ? QX_OK : status;
}

static qx_status use_plain(qx_session *session)
{
    return run_and_check(session, set);
}

typedef struct {
    graph_filler *fill;
    qx_status (*use)(qx_session *session);
} scenario;

static const scenario scenarios[] = {{fill_network, use_plain}, {fill_lookup, use_state}};

/* A session that fails to run must run once the fault has passed. */
static qx_status play(qx_context *context, const scenario *which, qx_message *why)
{
    qx_session_options options = {.struct_size = sizeof options, .batch = BATCH};
    qx_model *model = NULL;
    qx_session *session = NULL;
    qx_status status = make_model(context, which->fill, &model);
    if (status == QX_OK)
        status = qx_session_create(model, &options, &session);
    if (status == QX_OK)
        status = which->use(session);
    qx_message_set(why, "%s", qx_context_error(context));
    if (status != QX_OK && session)
        CHECK_OK(context, which->use(session));
    destroying = true;
    qx_session_destroy(session);
    qx_model_destroy(model);
    destroying = false;
    return status;
}

static void fail_each_call(qx_context *context, const scenario *which)
{
    long call = 0;
    do {
        qx_message why;
        fail_call(++call);
        size_t steps_down = runtime_of(context)->steps_down;
        qx_status status = play(context, which, &why);
        if (status == QX_OK && runtime_of(context)->steps_down > steps_down)
            continue; /* another kernel took the step, and its output was right */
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
    api->Finish = finish;
    api->EnqueueCopyBuffer = copy_buffer;
    api->EnqueueMarkerWithWaitList = marker;
    api->EnqueueBarrierWithWaitList = barrier;
    api->GetKernelWorkGroupInfo = group_info;
    api->GetEventProfilingInfo = profiling_info;
    for (size_t i = 0; i < 2 * COUNT(scenarios); i++) {
        if (i == COUNT(scenarios))
            shrink_device(context);
        fail_each_call(context, &scenarios[i % COUNT(scenarios)]);
    }
    qx_context_destroy(context);
}

static void fail_each_allocation(heap *h, qx_context *context, const scenario *which)
{
    qx_message why;
    h->failures = 0;
    CHECK_OK(context, play(context, which, &why)); /* so that its programs are in memory */
    size_t call = 0;
    for (bool failed = true; failed; call++) {
        heap_fail_call(h, call);
        qx_status status = play(context, which, &why);
        failed = h->calls > call;
        bool lost_message = which->use == use_state && status == QX_OK; /* of the expected fault */
        CHECK(lost_message || status == (failed ? QX_NO_MEMORY : QX_OK));
    }
    CHECK(call > 10);
}

static void every_failed_allocation_is_survived(void)
{
    heap h = {0};
    qx_context_options options = heap_options(&h, 1);
    options.backend = "opencl";
    qx_context *context = opencl_context(options);
    for (size_t i = 0; i < COUNT(scenarios); i++)
        fail_each_allocation(&h, context, &scenarios[i]);
    qx_context_destroy(context);

    bool failed = true;
    for (size_t call = 0; failed; call++) {
        context = NULL;
        heap_fail_call(&h, call);
        qx_status status = qx_context_create(&options, &context, NULL);
        failed = h.calls > call;
        CHECK_EQ(status, failed ? QX_NO_MEMORY : QX_OK);
        qx_context_destroy(context);
    }
    CHECK_EQ(h.live_blocks, 0);
}

int main(void)
{
    qx_context *context = opencl_context((qx_context_options){0});
    real = runtime_of(context)->api;
    set = samples_make(BATCH);
    RUN(every_failed_call_gives_the_drivers_reason);
    RUN(every_failed_allocation_is_survived);
    samples_free(set);
    qx_context_destroy(context);
    return check_finish();
}
