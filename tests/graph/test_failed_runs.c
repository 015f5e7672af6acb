/* Runs that fail or are cancelled leave the state as it was, and sessions can share variables.
 * The argument is the folder tests/data/faults. */
#include "support/builder.h"

#include <stdio.h>
#include <stdlib.h>

#if defined(__linux__) && !defined(QX_NO_THREADS)
#define HAVE_FORK_AND_THREADS
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

static const char *folder;

static qx_model *load(qx_context *context, const char *name, const char *signature)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.tflite", folder, name);
    qx_model *model = NULL;
    CHECK_OK(context, qx_model_load_signature_file(context, path, signature, &model));
    return model;
}

static qx_session *open_session(qx_context *context, const char *name, const char *signature,
                                qx_session_options options)
{
    qx_model *model = load(context, name, signature);
    qx_session *session = make_session(context, model, options);
    qx_model_destroy(model);
    return session;
}

/* failing_state computes v += 1 + [10, 20, 30][x] and gives v, which starts at 0. */
static qx_session *open_counter(qx_context *context, qx_session_options options)
{
    return open_session(context, "failing_state", NULL, options);
}

static int32_t step(qx_context *context, qx_session *session, int32_t x)
{
    int32_t y = -1;
    CHECK_OK(context, run_one(session, &x, &y));
    return y;
}

static bool all_are(const int32_t *values, size_t count, int32_t wanted)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] != wanted)
            return false;
    return true;
}

static void a_failed_run_changes_no_state(qx_context *context)
{
    for (uint64_t flags = 0; flags <= QX_SESSION_KEEP_TENSORS; flags++) {
        qx_session *session = open_counter(context, (qx_session_options){.flags = flags});
        int32_t y = 0;
        CHECK_EQ(step(context, session, 0), 11);
        CHECK_FAILS(context, run_one(session, &(int32_t){7}, &y), QX_INVALID, "GATHER");
        CHECK_EQ(qx_session_read_tensor(session, 0, &y, sizeof y), QX_INVALID);
        CHECK_EQ(step(context, session, 0), 22);
        CHECK_EQ(step(context, session, 1), 43);
        qx_session_destroy(session);
    }
}

static void one_bad_sample_changes_no_sample(qx_context *context)
{
    enum { BATCH = 300 };
    qx_session *session = open_counter(context, (qx_session_options){.batch = BATCH});
    int32_t x[BATCH] = {0}, y[BATCH];
    CHECK_OK(context, run_one(session, x, y));
    x[BATCH - 1] = x[200] = 3;
    CHECK_FAILS(context, run_one(session, x, y), QX_INVALID, "sample 200: ");
    CHECK_OK(context, qx_session_read_variable(session, 0, y, sizeof y));
    CHECK(all_are(y, BATCH, 11));
    x[BATCH - 1] = x[200] = 0;
    CHECK_OK(context, run_one(session, x, y));
    CHECK(all_are(y, BATCH, 22));
    qx_session_destroy(session);
}

/* An SVDF shifts twice its input into a variable tensor, in place, before an index is checked. */
static void a_failed_run_changes_no_variable_tensor(qx_context *context)
{
    builder b = build_graph(context);
    qx_tensor one = int8_tensor(SHAPE(1, 1), 1, 0), pair = int8_tensor(SHAPE(1, 2), 1, 0);
    qx_tensor_id x = build_input(b, one), memory = build_variable(b, pair);
    qx_tensor_id index = build_input(b, (qx_tensor){.type = QX_INT32, .shape = SHAPE(1)});
    qx_tensor_id feature = build_tensor(b, one, &(int8_t){2});
    qx_tensor_id time = build_tensor(b, pair, (int8_t[]){1, 1});
    qx_tensor_id sum =
        build_node(b, "SVDF", INPUTS(x, feature, time, QX_NO_TENSOR, memory), one, NULL);
    qx_model *model = build_model(b, build_node(b, "GATHER", INPUTS(sum, index), one, NULL));
    qx_session *session = make_session(context, model, (qx_session_options){0});
    for (int8_t value = 1; value <= 3; value++) {
        int32_t chosen = value == 2; /* out of range */
        int8_t y = 0;
        CHECK_EQ(qx_session_run(session, (const void *[]){&value, &chosen}, (void *[]){&y}),
                 chosen ? QX_INVALID : QX_OK);
    }
    int8_t held[2];
    CHECK_OK(context, qx_session_read_variable(session, 0, held, sizeof held));
    CHECK(held[0] == 2 && held[1] == 6);
    qx_session_destroy(session);
    qx_model_destroy(model);
}

static void a_request_to_cancel_stops_one_run(qx_context *context)
{
    enum { BATCH = 6 };
    qx_session *session = open_counter(context, (qx_session_options){.batch = BATCH});
    int32_t x[BATCH] = {0}, y[BATCH];
    qx_session_cancel(session);
    CHECK_FAILS(context, run_one(session, x, y), QX_CANCELLED, "the run was cancelled");
    CHECK_OK(context, run_one(session, x, y));
    CHECK(all_are(y, BATCH, 11));
    qx_session_destroy(session);
    qx_session_cancel(NULL);
}

static bool count_and_cancel(void *calls)
{
    ++*(int *)calls;
    return true;
}

/* Each sample is 2^32 multiplications, so the whole batch would take minutes. */
static void a_callback_stops_a_long_batch(void)
{
    enum { BATCH = 20000, SIDE = 512, LAYERS = 32 };
    for (size_t threads = 1; threads <= 3; threads += 2) {
        qx_context *context = make_context(threads);
        builder b = build_graph(context);
        qx_tensor square = int8_tensor(SHAPE(SIDE, SIDE), 1, 0);
        qx_tensor shape = {.type = QX_INT32, .shape = SHAPE(2)};
        int8_t *zeros = calloc(SIDE, SIDE), *outputs = calloc(BATCH, 1);
        qx_tensor_id x = build_input(b, int8_tensor(SHAPE(1), 1, 0));
        qx_tensor_id weights = build_tensor(b, square, zeros);
        x = build_node(b, "BROADCAST_TO",
                       INPUTS(x, build_tensor(b, shape, (int32_t[]){SIDE, SIDE})), square, NULL);
        for (int i = 0; i < LAYERS; i++)
            x = build_node(b, "FULLY_CONNECTED", INPUTS(x, weights), square, NULL);
        x = build_node(b, "REDUCE_MAX", INPUTS(x, build_tensor(b, shape, (int32_t[]){0, 1})),
                       int8_result(1, 0), NULL);
        qx_model *model = build_model(b, x);
        int calls = 0;
        qx_session_options options = {
            .batch = BATCH, .should_cancel = count_and_cancel, .cancel_user = &calls};
        qx_session *session = make_session(context, model, options);
        CHECK_FAILS(context, run_one(session, zeros, outputs), QX_CANCELLED, "cancelled");
        CHECK_EQ(calls, 1);
        qx_session_destroy(session);
        qx_model_destroy(model);
        qx_context_destroy(context);
        free(zeros);
        free(outputs);
    }
}

/* shared_variable's signatures add x to v, multiply v by x, and leave it. Each gives v. The values
 * are those of LiteRT's Interpreter. */
static void signatures_share_a_variable(qx_context *context)
{
    qx_session *add = open_session(context, "shared_variable", "add", (qx_session_options){0});
    qx_session *apart = open_session(context, "shared_variable", "add", (qx_session_options){0});
    CHECK_EQ(step(context, add, 3), 3);
    qx_session *mul = open_session(context, "shared_variable", "mul",
                                   (qx_session_options){.share_variables_with = add});
    qx_session *peek = open_session(context, "shared_variable", "peek",
                                    (qx_session_options){.share_variables_with = mul});
    CHECK_EQ(step(context, mul, 2), 6);
    CHECK_EQ(step(context, add, 1), 7);
    CHECK_EQ(step(context, peek, 0), 7);
    CHECK_EQ(step(context, peek, 0), 7);
    CHECK_EQ(step(context, apart, 1), 1);

    CHECK_OK(context, qx_session_write_variable(peek, 0, &(int32_t){5}, sizeof(int32_t)));
    qx_session_destroy(add);
    CHECK_EQ(step(context, mul, 4), 20);
    CHECK_OK(context, qx_session_reset(mul));
    CHECK_EQ(step(context, peek, 0), 0);
    qx_session_destroy(mul);
    qx_session_destroy(peek);
    qx_session_destroy(apart);
}

static qx_model *make_reader(qx_context *context, qx_tensor value)
{
    builder b = build_graph(context);
    qx_tensor_id handle = build_tensor(b, (qx_tensor){.type = QX_OPAQUE}, NULL);
    qx_node_def def = {.struct_size = sizeof def,
                       .op = "VAR_HANDLE",
                       .outputs = &handle,
                       .output_count = 1,
                       .variable = "v"};
    CHECK_OK(context, qx_graph_add_node(b.graph, &def));
    return build_model(b, build_node(b, "READ_VARIABLE", INPUTS(handle), value, NULL));
}

static void sharing_is_refused_where_variables_do_not_fit(void)
{
    qx_context *context = make_context(1), *other = make_context(1);
    qx_session *first = open_counter(context, (qx_session_options){0}), *second = NULL;
    qx_model *longer = make_reader(context, (qx_tensor){.type = QX_INT32, .shape = SHAPE(2)});
    qx_model *foreign = load(other, "failing_state", NULL);
    qx_session_options options = {.struct_size = sizeof options, .share_variables_with = first};
    CHECK_FAILS(context, qx_session_create(longer, &options, &second), QX_INVALID,
                "variable \"v\" is int32 [2] here, but int32 [1] in the session");
    CHECK_FAILS(other, qx_session_create(foreign, &options, &second), QX_INVALID,
                "another context");
    options.batch = 2;
    CHECK_FAILS(context, qx_session_create(longer, &options, &second), QX_INVALID,
                "the batch is 2");
    CHECK_EQ(step(context, first, 0), 11);
    qx_session_destroy(first);
    qx_model_destroy(longer);
    qx_model_destroy(foreign);
    qx_context_destroy(context);
    qx_context_destroy(other);
}

#ifdef HAVE_FORK_AND_THREADS
enum { STREAMS = 20000 };

typedef struct {
    qx_session *session;
    atomic_int runs;
    atomic_bool stop;
    int32_t x[STREAMS], y[STREAMS], seen[STREAMS];
} streaming;

static void *stream_until_stopped(void *argument)
{
    streaming *job = argument;
    while (!job->stop && run_one(job->session, job->x, job->y) == QX_OK)
        job->runs++;
    return NULL;
}

static void a_fork_sees_whole_runs(void)
{
    static streaming job;
    qx_context *context = make_context(2);
    job.session = open_counter(context, (qx_session_options){.batch = STREAMS});
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, stream_until_stopped, &job), 0);
    while (!job.runs)
        usleep(100);
    for (int i = 0; i < 10; i++) {
        pid_t child = fork();
        if (!child)
            _exit(qx_session_read_variable(job.session, 0, job.seen, sizeof job.seen) != QX_OK ||
                  !job.seen[0] || job.seen[0] % 11 || !all_are(job.seen, STREAMS, job.seen[0]));
        int status = -1;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    job.stop = true;
    pthread_join(thread, NULL);
    qx_session_destroy(job.session);
    qx_context_destroy(context);
}
#endif

int main(int count, char **arguments)
{
    if (!CHECK_EQ(count, 2))
        return check_finish();
    folder = arguments[1];
    RUN_EVERYWHERE(a_failed_run_changes_no_state);
    RUN_EVERYWHERE(one_bad_sample_changes_no_sample);
    RUN_EVERYWHERE(a_failed_run_changes_no_variable_tensor);
    RUN_EVERYWHERE(a_request_to_cancel_stops_one_run);
    RUN(a_callback_stops_a_long_batch);
    RUN_EVERYWHERE(signatures_share_a_variable);
    RUN(sharing_is_refused_where_variables_do_not_fit);
#ifdef HAVE_FORK_AND_THREADS
    RUN(a_fork_sees_whole_runs);
#endif
    return check_finish();
}
