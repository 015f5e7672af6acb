/* Running a batch on a CPU. A failure names the first sample that has a fault. */
#ifndef QX_RUNTIME_BATCH_H
#define QX_RUNTIME_BATCH_H

#include "runtime/steps.h"

typedef struct {
    const qx_executable *executable;
    const qx_address *externals;
    uint8_t *arena;
    size_t samples;
    qx_cancellation *cancellation;

    /* For messages. Unless slice_length is 0, each sample here is a slice of that many of the
     * caller's samples, and the first slice starts at slices_start. */
    size_t slice_length, slices_start;
} qx_batch;

/* Runs the samples in turn. `seconds` is as for a qx_frame. */
qx_status qx_batch_run(const qx_batch *batch, double *seconds, qx_message *why);

/* Deals whole samples to a pool's threads, for each of which there is an arena, end to end. */
qx_status qx_batch_share(const qx_batch *batch, qx_pool *pool, qx_message *why);

#endif
