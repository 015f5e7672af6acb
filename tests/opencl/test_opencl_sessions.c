/* Sessions on a device, run on the host's memory: batches, fusion, kept tensors and threads. */
#include "fixture.h"

#include <stdlib.h>

static qx_context *context;

static __typeof__(clEnqueueNDRangeKernel) *real_launch;
static __typeof__(clEnqueueWriteBuffer) *real_write;
static __typeof__(clEnqueueReadBuffer) *real_read;
static __typeof__(clFlush) *real_flush;
static atomic_size_t launches, uploads, downloads, flushes;

static cl_int count_launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                           const size_t *offset, const size_t *global, const size_t *local,
                           cl_uint waits, const cl_event *list, cl_event *event)
{
    launches++;
    return real_launch(queue, kernel, rank, offset, global, local, waits, list, event);
}

static cl_int count_write(cl_command_queue queue, cl_mem buffer, cl_bool block, size_t offset,
                          size_t bytes, const void *data, cl_uint waits, const cl_event *list,
                          cl_event *event)
{
    uploads++;
    return real_write(queue, buffer, block, offset, bytes, data, waits, list, event);
}

static cl_int count_read(cl_command_queue queue, cl_mem buffer, cl_bool block, size_t offset,
                         size_t bytes, void *data, cl_uint waits, const cl_event *list,
                         cl_event *event)
{
    downloads += buffer != runtime_of(context)->loop_guard;
    return real_read(queue, buffer, block, offset, bytes, data, waits, list, event);
}

static cl_int count_flush(cl_command_queue queue)
{
    flushes++;
    return real_flush(queue);
}

static void count_calls(qx_cl_api *api)
{
    real_launch = api->EnqueueNDRangeKernel;
    real_write = api->EnqueueWriteBuffer;
    real_read = api->EnqueueReadBuffer;
    real_flush = api->Flush;
    api->Flush = count_flush;
    api->EnqueueNDRangeKernel = count_launch;
    api->EnqueueWriteBuffer = count_write;
    api->EnqueueReadBuffer = count_read;
}

/* Runs a batch twice, and leaves the counts of the second run. */
static void run_batch(size_t batch, uint64_t flags)
{
    samples set = samples_make(batch);
    qx_session *session = network_session(context, NULL, batch, flags);
    CHECK_OK(context, run_and_check(session, set));
    launches = uploads = downloads = flushes = 0;
    CHECK_OK(context, run_and_check(session, set));
    qx_session_destroy(session);
    samples_free(set);
}

static void a_batch_is_one_upload_the_same_launches_and_one_download(void)
{
    run_batch(1, 0);
    size_t for_one = launches;
    run_batch(37, 0);
    CHECK_EQ(launches, for_one);
    CHECK_EQ(uploads, 1);
    CHECK_EQ(downloads, 1);
}

static void nothing_is_copied_if_the_device_shares_the_hosts_memory(void)
{
    runtime_of(context)->facts.shares_host_memory = true;
    run_batch(37, 0);
    CHECK_EQ(uploads + downloads, 0);

    size_t real = runtime_of(context)->device_calls.buffer_bytes;
    shrink_device(context);
    run_batch(9, 0);
    CHECK_EQ(uploads + downloads, 0);
    runtime_of(context)->device_calls.buffer_bytes = real;
    runtime_of(context)->facts.shares_host_memory = false;
}

static void long_launches_are_sliced_for_a_watchdog(void)
{
    enum { BATCH = 400, SLICES = 4 };
    qx_cl_facts *facts = &runtime_of(context)->facts, real = *facts;
    facts->compute_units = 1;
    facts->watchdog_work = SIZE_MAX;
    run_batch(BATCH, 0);
    size_t unsliced = launches;
    CHECK_EQ(flushes, 0);

    /* Each convolution has at least 7 multiply-adds for a byte of its output. */
    facts->watchdog_work = BATCH * SAMPLE_BYTES * 7 / SLICES;
    run_batch(BATCH, 0);
    CHECK(launches >= SLICES * unsliced);
    CHECK(flushes >= SLICES * unsliced);
    *facts = real;
}

static void sums_are_fused_unless_tensors_are_kept(void)
{
    samples set = samples_make(3);
    uint8_t out[3 * SAMPLE_BYTES];
    for (int keep = 0; keep < 2; keep++) {
        qx_session *session = network_session(context, NULL, 3, keep ? QX_SESSION_KEEP_TENSORS : 0);
        double seconds[NODES];
        CHECK_OK(context, qx_session_profile(session, (const void *[]){set.input}, (void *[]){out},
                                             seconds));
        CHECK(!memcmp(out, set.expected, sizeof out));
        for (size_t node = 0; node < NODES; node++)
            CHECK_EQ(seconds[node] > 0, keep || node % 2 == 0);
        qx_session_destroy(session);
    }
    samples_free(set);
}

static void check_kept_tensors(size_t batch)
{
    samples set = samples_make(batch);
    qx_context *cpu = NULL;
    CHECK_OK(NULL, qx_context_create(NULL, &cpu, NULL));
    qx_session *ours = network_session(context, NULL, batch, QX_SESSION_KEEP_TENSORS);
    qx_session *theirs = network_session(cpu, NULL, batch, QX_SESSION_KEEP_TENSORS);
    CHECK_OK(context, run_and_check(ours, set));
    CHECK_OK(cpu, run_and_check(theirs, set));
    for (qx_tensor_id id = 0; id < NODES + 2; id++) {
        uint8_t got[SAMPLE_BYTES], want[SAMPLE_BYTES];
        size_t bytes = qx_tensor_bytes(qx_session_tensor(ours, id));
        CHECK_OK(context, qx_session_read_tensor(ours, id, got, bytes));
        CHECK_OK(cpu, qx_session_read_tensor(theirs, id, want, bytes));
        CHECK(!memcmp(got, want, bytes));
    }
    qx_session_destroy(ours);
    qx_session_destroy(theirs);
    qx_context_destroy(cpu);
    samples_free(set);
}

static void kept_tensors_are_those_of_the_last_sample(void)
{
    check_kept_tensors(5);
}

static void a_batch_that_does_not_fit_runs_in_passes(void)
{
    size_t real = runtime_of(context)->device_calls.buffer_bytes;
    shrink_device(context);
    for (size_t batch = 2; batch <= 9; batch++) {
        run_batch(batch, QX_SESSION_WHOLE_BATCH);
        CHECK_EQ(uploads, (batch + 1) / 2);
    }
    check_kept_tensors(7);
    runtime_of(context)->device_calls.buffer_bytes = real;
}

enum { LARGE_BYTES = 900001 };

/* A model whose output is its input, so that large copies need little computing. */
static qx_status fill_identity(qx_graph *graph)
{
    qx_tensor_def def = {.struct_size = sizeof def,
                         .tensor = {QX_UINT8, {1, {LARGE_BYTES}}, .scale = 1}};
    qx_tensor_id id = 0;
    QX_TRY(qx_graph_add_tensor(graph, &def, &id));
    QX_TRY(qx_graph_add_input(graph, id));
    return qx_graph_add_output(graph, id);
}

static void a_large_batch_is_split_unless_it_is_wanted_whole(void)
{
    enum { BATCH = 7, BYTES = LARGE_BYTES * BATCH };
    samples set = {BYTES, malloc(BYTES), NULL};
    rng random = {7};
    for (size_t i = 0; set.input && i < set.bytes; i++)
        set.input[i] = (uint8_t)rng_next(&random);
    set.expected = set.input;
    qx_model *model = NULL;
    CHECK_OK(context, make_model(context, fill_identity, &model));
    for (int whole = 0; whole < 2; whole++) {
        qx_session *session =
            network_session(context, model, BATCH, whole ? QX_SESSION_WHOLE_BATCH : 0);
        uploads = 0;
        CHECK_OK(context, run_and_check(session, set));
        CHECK_EQ(uploads, whole ? 1 : 3);
        qx_session_destroy(session);
    }
    qx_model_destroy(model);
    free(set.input);
}

static void *run_often(void *model)
{
    samples set = samples_make(2);
    qx_session *session = network_session(context, model, 2, 0);
    for (int i = 0; i < 50; i++)
        CHECK_OK(context, run_and_check(session, set));
    qx_session_destroy(session);
    samples_free(set);
    return NULL;
}

static void threads_share_a_plan(void)
{
    qx_model *model = NULL;
    CHECK_OK(context, make_model(context, fill_network, &model));
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT(threads); i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, run_often, model), 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    qx_model_destroy(model);
}

enum { LONG_ROW = 100000 };

/* One work-item goes through the whole row. */
static qx_status fill_long_loop(qx_graph *graph)
{
    const qx_tensor_def def = {.struct_size = sizeof def,
                               .tensor = {.type = QX_FLOAT32, .shape = {2, {1, LONG_ROW}}}};
    QX_TRY(qx_graph_add_tensor(graph, &def, NULL));
    QX_TRY(qx_graph_add_tensor(graph, &def, NULL));
    QX_TRY(qx_graph_add_input(graph, 0));
    QX_TRY(qx_graph_add_output(graph, 1));
    return qx_graph_add_node(graph, &(qx_node_def){.struct_size = sizeof(qx_node_def),
                                                   .op = "L2_NORMALIZATION",
                                                   .inputs = (qx_tensor_id[]){0},
                                                   .input_count = 1,
                                                   .outputs = (qx_tensor_id[]){1},
                                                   .output_count = 1});
}

/* Mesa's llvmpipe takes the second branch, and other drivers the first. */
static void a_long_loop_is_right_or_is_reported(void)
{
    static float in[LONG_ROW], out[LONG_ROW];
    in[0] = 3;
    in[LONG_ROW - 1] = 4;
    qx_context *own = opencl_context((qx_context_options){0});
    qx_model *model = NULL;
    qx_session *session = NULL;
    CHECK_OK(own, make_model(own, fill_long_loop, &model));
    CHECK_OK(own, qx_session_create(model, NULL, &session));
    if (qx_session_run(session, (const void *[]){in}, (void *[]){out}) == QX_OK) {
        CHECK(out[0] == 0.6F && out[LONG_ROW - 1] == 0.8F);
    } else {
        CHECK_CONTAINS(qx_context_error(own), "ended a kernel's loops early");
        CHECK_CONTAINS(qx_context_backend(own)->device, "llvmpipe");
    }
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_context_destroy(own);
}

static void an_arena_on_the_host_is_refused(void)
{
    char arena[4096];
    qx_session_options options = {
        .struct_size = sizeof options, .arena = arena, .arena_bytes = sizeof arena};
    qx_model *model = NULL;
    qx_session *session = NULL;
    CHECK_OK(context, make_model(context, fill_network, &model));
    CHECK_EQ(qx_session_create(model, &options, &session), QX_UNSUPPORTED);
    CHECK_CONTAINS(qx_context_error(context), "arena on the device");
    qx_model_destroy(model);
}

int main(void)
{
    context = opencl_context((qx_context_options){.threads = 3});
    count_calls(&runtime_of(context)->api);
    runtime_of(context)->facts.shares_host_memory = false; /* so that uploads count the chunks */
    RUN(a_batch_is_one_upload_the_same_launches_and_one_download);
    RUN(nothing_is_copied_if_the_device_shares_the_hosts_memory);
    RUN(long_launches_are_sliced_for_a_watchdog);
    RUN(sums_are_fused_unless_tensors_are_kept);
    RUN(kept_tensors_are_those_of_the_last_sample);
    RUN(a_batch_that_does_not_fit_runs_in_passes);
    RUN(a_large_batch_is_split_unless_it_is_wanted_whole);
    RUN(threads_share_a_plan);
    RUN(a_long_loop_is_right_or_is_reported);
    RUN(an_arena_on_the_host_is_refused);
    qx_context_destroy(context);
    return check_finish();
}
