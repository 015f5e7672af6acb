/* A pool of threads for jobs that last microseconds. */
#ifndef QX_BASE_POOL_H
#define QX_BASE_POOL_H

#include "base/memory.h"

typedef struct qx_pool qx_pool;

/* Does tasks [first, end) of a job. No two calls at once, in one job, have the same `thread`. */
typedef void qx_task_fn(const void *job, size_t first, size_t end, size_t thread);

/* Starts threads - 1 workers, or as many as the system allows. NULL if out of memory. */
qx_pool *qx_pool_create(const qx_allocator *allocator, size_t threads);
void qx_pool_destroy(qx_pool *pool);

/* The workers and the caller. */
size_t qx_pool_threads(const qx_pool *pool);

/* Returns when all the tasks are done. The caller works too, as thread 0, and does them all itself
 * if another caller has the workers. */
void qx_pool_run(qx_pool *pool, qx_task_fn *task, const void *job, size_t tasks);

#endif
