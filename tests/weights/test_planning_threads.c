/* Plans that are made on several threads at once. */
#include "support/chain.h"
#include "support/heap.h"

#include <pthread.h>
#include <stdlib.h>

enum { THREADS = 4 };

typedef struct {
    qx_model *model;
    chain c;
    size_t first_rows, rounds;
    qx_session *last; /* left open if there is one round */
    size_t wrong, refused;
} worker;

static void *open_sessions(void *argument)
{
    worker *w = argument;
    for (size_t round = 0; round < w->rounds; round++) {
        size_t rows = w->first_rows + round % 3;
        qx_status status = open_chain(w->model, w->c, rows, (qx_session_options){0}, &w->last);
        w->refused += status == QX_NO_MEMORY;
        w->wrong += status == QX_OK ? !chain_is_right(w->last, w->c, rows) : status != QX_NO_MEMORY;
        if (w->rounds > 1)
            qx_session_destroy(w->last);
    }
    return NULL;
}

static void run_workers(worker *workers, size_t count)
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < count; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, open_sessions, &workers[i]), 0);
    for (size_t i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        CHECK_EQ(workers[i].wrong, 0);
    }
}

static void threads_that_plan_at_once_pack_once(void)
{
    heap h = {0};
    chain c = {.kind = CHAIN_HYBRID_INT4, .width = 2048, .layers = 4};
    qx_context *context = context_with(heap_options(&h, 2));
    qx_model *model = build_chain(context, c);
    worker workers[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        workers[i] = (worker){.model = model, .c = c, .first_rows = 1 + i / 2, .rounds = 1};
    run_workers(workers, THREADS);
    CHECK(h.peak_bytes < 2 * chain_bytes(c) + chain_bytes(c) / 2);
    for (size_t i = 0; i < THREADS; i++) {
        CHECK_EQ(workers[i].refused, 0);
        qx_session_destroy(workers[i].last);
    }
    qx_model_destroy(model);
    qx_context_destroy(context);
    CHECK_EQ(h.live_blocks, 0);
}

/* The limit is too low for both models' weights, so each frees the other's idle plans. */
static void threads_may_free_each_others_idle_plans(void)
{
    enum { ROUNDS = 100 };
    heap h = {0};
    chain c = {.kind = CHAIN_DEQUANTIZED, .width = 256, .layers = 4};
    qx_context_options options = heap_options(&h, 1);
    options.memory_limit = 10 * chain_bytes(c);
    qx_context *context = context_with(options);
    qx_model *models[] = {build_chain(context, c), build_chain(context, c)};
    worker workers[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        workers[i] = (worker){.model = models[i % 2], .c = c, .first_rows = 1, .rounds = ROUNDS};
    run_workers(workers, THREADS);
    for (size_t i = 0; i < COUNT(models); i++) { /* alone, each fits */
        workers[i].refused = 0;
        run_workers(&workers[i], 1);
        CHECK_EQ(workers[i].refused, 0);
    }
    qx_model_destroy(models[0]);
    qx_model_destroy(models[1]);
    qx_context_destroy(context);
    CHECK_EQ(h.live_blocks, 0);
}

static _Thread_local worker *interloper;
static size_t interruptions;

/* Before each of this thread's allocations, another thread opens and closes sessions. */
static void *allocate_after_interloper(void *user, size_t bytes)
{
    (void)user;
    if (interloper) {
        run_workers(interloper, 1);
        qx_session_destroy(interloper->last);
        interruptions++;
    }
    return malloc(bytes);
}

static void release(void *user, void *memory)
{
    (void)user;
    free(memory);
}

/* It would never end if the other thread had to wait for this one. */
static void making_a_plan_does_not_hold_up_one_that_exists(void)
{
    chain c = {.kind = CHAIN_TRANSPOSED, .width = 128, .layers = 2};
    qx_context *context = context_with((qx_context_options){
        .threads = 1, .allocate = allocate_after_interloper, .release = release});
    qx_model *model = build_chain(context, c);
    qx_session *existing = NULL, *other = NULL;
    CHECK_OK(context, open_chain(model, c, 1, (qx_session_options){0}, &existing));
    worker w = {.model = model, .c = c, .first_rows = 1, .rounds = 1};
    interloper = &w;
    CHECK_OK(context, open_chain(model, c, 40, (qx_session_options){0}, &other));
    interloper = NULL;
    CHECK(interruptions > 10 && w.refused == 0 && chain_is_right(other, c, 40));
    qx_session_destroy(existing);
    qx_session_destroy(other);
    qx_model_destroy(model);
    qx_context_destroy(context);
}

int main(void)
{
    RUN(threads_that_plan_at_once_pack_once);
    RUN(threads_may_free_each_others_idle_plans);
    RUN(making_a_plan_does_not_hold_up_one_that_exists);
    return check_finish();
}
