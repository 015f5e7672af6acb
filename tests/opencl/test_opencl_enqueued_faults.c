/* A fault in the data of an enqueued run is reported once, and changes no state. The argument is
 * failing_state.tflite, which computes v += 1 + [10, 20, 30][x] and gives v. */
#include "fixture.h"
#include "support/builder.h"

enum { BATCH = 5 };

static qx_context *context;
static qx_model *model;

/* Enqueues a run whose samples have x = 0, but for the last. */
static qx_status enqueue(qx_session *session, int32_t last_x)
{
    const qx_cl *cl = runtime_of(context);
    int32_t x[BATCH] = {[BATCH - 1] = last_x};
    cl_mem in = cl->api.CreateBuffer(cl->context, CL_MEM_COPY_HOST_PTR, sizeof x, x, NULL);
    cl_mem out = cl->api.CreateBuffer(cl->context, CL_MEM_READ_WRITE, sizeof x, NULL, NULL);
    qx_status status = qx_opencl_enqueue_session(session, &(qx_opencl_buffer){.memory = in},
                                                 &(qx_opencl_buffer){.memory = out});
    cl->api.ReleaseMemObject(in);
    cl->api.ReleaseMemObject(out);
    return status;
}

static void check_state(qx_session *session, int32_t wanted)
{
    int32_t v[BATCH];
    CHECK_OK(context, qx_session_read_variable(session, 0, v, sizeof v));
    for (size_t i = 0; i < BATCH; i++)
        CHECK_EQ(v[i], wanted);
}

static void check_reported(qx_status status)
{
    CHECK_FAILS(context, status, QX_INVALID, "enqueued before: sample 4: operator 4, GATHER");
}

static void the_next_call_reports_it(void)
{
    qx_session *session = make_session(context, model, (qx_session_options){.batch = BATCH});
    int32_t x[BATCH] = {0}, y[BATCH];
    CHECK_OK(context, enqueue(session, 0));
    CHECK_OK(context, enqueue(session, 7));
    check_reported(qx_opencl_finish_session(session));
    CHECK_OK(context, qx_opencl_finish_session(session));
    CHECK_OK(context, enqueue(session, 7));
    check_reported(enqueue(session, 0));
    CHECK_OK(context, enqueue(session, 7));
    check_reported(run_one(session, x, y));
    CHECK_OK(context, enqueue(session, 7));
    check_reported(qx_session_read_variable(session, 0, y, sizeof y));
    CHECK_OK(context, enqueue(session, 7));
    check_reported(qx_session_write_variable(session, 0, x, sizeof x));
    CHECK_OK(context, enqueue(session, 7));
    check_reported(qx_session_reset(session));
    check_state(session, 11);
    CHECK_OK(context, enqueue(session, 0));
    check_state(session, 22);
    CHECK_OK(context, enqueue(session, 7));
    qx_session_destroy(session);
}

static void sessions_that_share_the_state_see_only_good_runs(void)
{
    qx_session_options options = {.batch = BATCH};
    qx_session *first = make_session(context, model, options);
    options.share_variables_with = first;
    qx_session *second = make_session(context, model, options);
    CHECK_OK(context, enqueue(first, 7));
    CHECK_OK(context, enqueue(second, 0));
    check_reported(qx_opencl_finish_session(first));
    check_state(first, 11);
    CHECK_OK(context, enqueue(second, 0));
    qx_session_destroy(second);
    check_state(first, 22);
    qx_session_destroy(first);
}

static void use_model(const char *path)
{
    qx_model_destroy(model);
    CHECK_OK(context, qx_model_load_file(context, path, &model));
}

int main(int count, char **arguments)
{
    if (!CHECK_EQ(count, 2))
        return check_finish();
    context = opencl_context((qx_context_options){0});
    use_model(arguments[1]);
    RUN(the_next_call_reports_it);
    RUN(sessions_that_share_the_state_see_only_good_runs);

    /* Again, on a device so small that the batch takes several chunks. */
    runtime_of(context)->device_calls.buffer_bytes = 2048;
    use_model(arguments[1]);
    RUN(the_next_call_reports_it);
    qx_model_destroy(model);
    qx_context_destroy(context);
    return check_finish();
}
