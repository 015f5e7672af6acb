/* Reading the files of a batch on several threads. */
#include "eval.h"

#ifndef QX_NO_THREADS
#include <pthread.h>
#endif
#include <stdatomic.h>
#include <sys/stat.h>

typedef struct {
    const runner *run;
    const recipe *how;
    const qx_tensor *tensor;
    sample *samples;
    size_t count;
    atomic_size_t next;
} work;

/* The input has accepted the shape, so only the count of samples and free sizes can be wrong. */
static bool is_one_sample(const array *values, const qx_tensor *tensor)
{
    const qx_shape *shape = &tensor->shape;
    return values->bytes == qx_tensor_bytes(tensor) &&
           memcmp(values->dims + values->rank - shape->rank, shape->dims,
                  shape->rank * sizeof *shape->dims) == 0;
}

static bool read_sample(const work *shared, sample *each, array *values)
{
    struct stat info;
    if (stat(each->path, &info) == 0 && !S_ISREG(info.st_mode)) /* a pipe would never open */
        return FAIL("%s: not a regular file", each->path);
    treatment done = {0};
    if (!input_read(shared->run->graph, 0, each->path, shared->how, values, &done))
        return false;
    each->clipped = done.clipped;
    return is_one_sample(values, shared->tensor) ||
           FAIL("%s: expected one sample of %s, got %s", each->path,
                tensor_text(shared->tensor).text, array_text(values).text);
}

static void *read_some(void *argument)
{
    work *shared = argument;
    size_t bytes = qx_tensor_bytes(shared->tensor);
    for (size_t i; (i = atomic_fetch_add(&shared->next, 1)) < shared->count;) {
        uint8_t *place = shared->run->inputs[0].data + i * bytes;
        array values = {0};
        divert_complaints(&shared->samples[i].error);
        if (read_sample(shared, &shared->samples[i], &values) && values.data)
            memcpy(place, values.data, bytes);
        else
            memset(place, 0, bytes);
        divert_complaints(NULL);
        free(values.data);
    }
    return NULL;
}

void batch_read(const runner *run, const recipe *how, sample *samples, size_t count)
{
    work shared = {.run = run, .how = how, .samples = samples, .count = count};
    shared.tensor = qx_session_input(run->session, 0);
#ifdef QX_NO_THREADS
    read_some(&shared);
#else
    pthread_t threads[QX_MAX_THREADS];
    size_t started = 0;
    while (started + 1 < qx_context_threads(run->context) && started + 1 < count &&
           pthread_create(&threads[started], NULL, read_some, &shared) == 0)
        started++;
    read_some(&shared);
    while (started > 0)
        pthread_join(threads[--started], NULL);
#endif
}
