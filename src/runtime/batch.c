#include "runtime/batch.h"

#include "base/threads.h"

/* Runs from *sample up to `end`. After a failure, *sample is the one that failed. */
static qx_status run_samples(const qx_batch *batch, size_t *sample, size_t end, size_t thread,
                             double *seconds, qx_message *why)
{
    uint8_t *arena = batch->arena + thread * batch->executable->arena_bytes;
    qx_frame frame = {.executable = batch->executable,
                      .externals = batch->externals,
                      .arena = qx_aligned_arena(arena),
                      .seconds = seconds};
    for (; *sample < end; ++*sample) {
        frame.sample = *sample;
        qx_status status = qx_run_steps(&frame, why);
        if (status != QX_OK) {
            if (batch->samples > 1)
                qx_message_locate(why, "sample %zu", *sample);
            return status;
        }
    }
    return QX_OK;
}

qx_status qx_batch_run(const qx_batch *batch, double *seconds, qx_message *why)
{
    return run_samples(batch, &(size_t){0}, batch->samples, 0, seconds, why);
}

typedef struct {
    const qx_batch *batch;
    qx_lock lock; /* guards the rest */
    size_t failed_sample;
    qx_status status;
    qx_message *why;
} shared_job;

static void sample_tasks(const void *argument, size_t first, size_t end, size_t thread)
{
    shared_job *job = (shared_job *)argument;
    qx_message why;
    qx_status status = run_samples(job->batch, &first, end, thread, NULL, &why);
    if (status == QX_OK)
        return;
    qx_lock_take(&job->lock);
    if (first < job->failed_sample) {
        job->failed_sample = first;
        job->status = status;
        *job->why = why;
    }
    qx_lock_release(&job->lock);
}

qx_status qx_batch_share(const qx_batch *batch, qx_pool *pool, qx_message *why)
{
    shared_job job = {batch, QX_LOCK_INITIALIZER, SIZE_MAX, QX_OK, why};
    qx_pool_run(pool, sample_tasks, &job, batch->samples);
    qx_lock_destroy(&job.lock);
    return job.status;
}
