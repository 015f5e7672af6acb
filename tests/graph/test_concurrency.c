/* Sessions of one model in many threads, error messages of many threads, and threads that cannot
 * start. tools/test_races.sh runs it under ThreadSanitizer. Usage: test_concurrency PACK... */
#include "support/builder.h"
#include "support/heap.h"
#include "support/replay.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { CALLERS = 4 };

static char **packs;
static size_t pack_count;
static qx_context *context;
static size_t starts_left = SIZE_MAX;

/* The linker sends the library's calls here. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__typeof__(pthread_create) __real_pthread_create, __wrap_pthread_create;

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*start)(void *),
                          void *argument)
{
    return starts_left-- ? __real_pthread_create(thread, how, start, argument) : EAGAIN;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

typedef struct {
    const stored_case *stored;
    qx_model *model;
    uint64_t digest;
    atomic_size_t arrivals;
} shared_case;

/* Two batch sizes make two plans, which threads find, make and drop at the same time. */
static void *use_model(void *argument)
{
    shared_case *shared = argument;
    size_t turn = shared->arrivals++;
    for (size_t i = 0; i < 3; i++) {
        uint64_t digest = 0;
        size_t batch = (turn + i) % 2 ? 3 : 1;
        CHECK_OK(context, i == turn ? replay(context, shared->stored, batch, &digest)
                                    : replay_model(shared->model, shared->stored, batch, &digest));
        CHECK_EQ(digest, shared->digest);
        CHECK_FAILS(context, qx_session_create(shared->model, NULL, NULL), QX_INVALID, "is NULL");
    }
    return NULL;
}

static void share_model(const stored_case *stored)
{
    shared_case shared = {.stored = stored};
    CHECK_OK(context,
             qx_model_load_memory(context, stored->model.data, stored->model.bytes, &shared.model));
    CHECK_OK(context, replay_model(shared.model, stored, 1, &shared.digest));
    pthread_t threads[CALLERS];
    for (size_t i = 0; i < CALLERS; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, use_model, &shared), 0);
    for (size_t i = 0; i < CALLERS; i++)
        pthread_join(threads[i], NULL);
    qx_model_destroy(shared.model);
}

static void many_threads_share_a_model(void)
{
    context = make_context(3);
    for_sampled_cases(packs, pack_count, 23, share_model);
    qx_context_destroy(context);
}

static void replay_in_batch(const stored_case *stored)
{
    uint64_t digest = 0;
    CHECK_OK(context, replay(context, stored, 6, &digest));
}

static void a_context_does_with_the_threads_that_start(void)
{
    for (size_t starts = 0; starts < 4; starts++) {
        starts_left = starts;
        context = make_context(4);
        starts_left = SIZE_MAX;
        CHECK_EQ(qx_context_threads(context), starts + 1);
        for_sampled_cases(packs + pack_count - 1, 1, 5, replay_in_batch);
        qx_context_destroy(context);
    }
}

typedef struct {
    builder b;
    pthread_barrier_t *barrier;
    qx_tensor_id id;
} failing_thread;

/* Every thread has failed before any reads its message. */
static void *fail_repeatedly(void *argument)
{
    const failing_thread *own = argument;
    char message[40];
    snprintf(message, sizeof message, "tensor %ld does not exist", (long)own->id);
    CHECK(!strcmp(qx_context_error(context), ""));
    for (int i = 0; i < 20; i++) {
        CHECK_EQ(qx_graph_add_input(own->b.graph, own->id), QX_INVALID);
        const char *text = qx_context_error(context);
        pthread_barrier_wait(own->barrier);
        CHECK_CONTAINS(text, message);
        CHECK_CONTAINS(qx_context_error(context), message);
    }
    return NULL;
}

static void each_thread_has_its_own_error_message(void)
{
    context = make_context(1);
    CHECK_FAILS(context, qx_graph_create(context, NULL), QX_INVALID, "graph is NULL");
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, CALLERS);
    pthread_t threads[CALLERS];
    failing_thread jobs[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        jobs[i] = (failing_thread){build_graph(context), &barrier, 100 + i};
        CHECK_EQ(pthread_create(&threads[i], NULL, fail_repeatedly, &jobs[i]), 0);
    }
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(threads[i], NULL);
        qx_graph_destroy(jobs[i].b.graph);
    }
    CHECK_CONTAINS(qx_context_error(context), "graph is NULL");
    pthread_barrier_destroy(&barrier);
    qx_context_destroy(context);
}

static void *fail_once(void *unused)
{
    CHECK_EQ(strlen(qx_context_error(context)), 0);
    CHECK_FAILS(context, qx_graph_create(context, NULL), QX_INVALID, "graph is NULL");
    return unused;
}

static void messages_end_with_their_threads(void)
{
    heap h = {0};
    context = context_with(heap_options(&h, 1));
    CHECK_EQ(qx_model_load_memory(context, "", 0, NULL), QX_INVALID);
    const char *own = qx_context_error(context);
    size_t before = h.live_blocks;
    for (size_t i = 0; i < 300; i++) {
        pthread_t thread;
        CHECK_EQ(pthread_create(&thread, NULL, fail_once, NULL), 0);
        pthread_join(thread, NULL);
    }
    CHECK(h.live_blocks < before + 100);
    CHECK(qx_context_error(context) == own);
    CHECK_CONTAINS(own, "model is NULL");
    qx_context_destroy(context);
    CHECK_EQ(h.live_blocks, 0);
}

int main(int argc, char **argv)
{
    packs = argv + 1;
    pack_count = (size_t)argc - 1;
    RUN(many_threads_share_a_model);
    RUN(a_context_does_with_the_threads_that_start);
    RUN(each_thread_has_its_own_error_message);
    RUN(messages_end_with_their_threads);
    return check_finish();
}
