/* The thread pool alone. tests/graph/test_threads.c has it under models. */
#include "base/pool.h"
#include "support/check.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

enum { MOST_TASKS = 1000 };

/* The counts are plain, so a thread sanitizer also checks that the pool orders access to them. */
typedef struct {
    size_t tasks, threads;
    uint8_t *runs;
    atomic_bool *working;
} counting_job;

static void count_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    const counting_job *job = argument;
    if (!CHECK(first <= end && end <= job->tasks && thread < job->threads))
        return;
    CHECK(!atomic_exchange_explicit(&job->working[thread], true, memory_order_relaxed));
    for (size_t i = first; i < end; i++)
        job->runs[i]++;
    if ((first + job->tasks) % 16 == 0) /* lets the others in, even on one CPU */
        sched_yield();
    atomic_store_explicit(&job->working[thread], false, memory_order_relaxed);
}

/* Pauses of up to 0.6 ms bring jobs to workers that are spinning, dozing off and asleep. */
static void *submit_jobs(void *pool)
{
    static atomic_uint seeds;
    rng random = {seeds++};
    uint8_t runs[MOST_TASKS] = {0};
    atomic_bool working[QX_MAX_THREADS] = {false};
    size_t wrong = 0;
    for (int round = 0; round < 3000; round++) {
        size_t tasks = rng_size(&random, 0, round % 4 ? 20 : MOST_TASKS);
        counting_job job = {tasks, qx_pool_threads(pool), runs, working};
        qx_pool_run(pool, count_tasks, &job, tasks);
        for (size_t i = 0; i < tasks; i++)
            wrong += runs[i] != 1;
        memset(runs, 0, tasks);
        if (round % 50 == 0)
            nanosleep(&(struct timespec){.tv_nsec = rng_range(&random, 0, 600000)}, NULL);
    }
    CHECK_EQ(wrong, 0);
    return NULL;
}

static void the_pool_runs_every_task_once(void)
{
    static const size_t counts[] = {1, 2, 3, 16};
    for (size_t i = 0; i < COUNT(counts); i++) {
        qx_pool *pool = qx_pool_create(&qx_default_allocator, counts[i]);
        if (!CHECK(pool))
            return;
        CHECK_EQ(qx_pool_threads(pool), counts[i]);
        submit_jobs(pool);
        pthread_t rival;
        CHECK_EQ(pthread_create(&rival, NULL, submit_jobs, pool), 0);
        submit_jobs(pool);
        pthread_join(rival, NULL);
        qx_pool_destroy(pool);
    }
}

int main(void)
{
    RUN(the_pool_runs_every_task_once);
    return check_finish();
}
