/* An offload runs an executable on a device for one session or operator. It owns the arena there,
 * and the memory that inputs and outputs pass through. One thread at a time may use it. */
#ifndef QX_RUNTIME_OFFLOAD_H
#define QX_RUNTIME_OFFLOAD_H

#include "qexact/opencl.h"
#include "runtime/steps.h"

/* One of the executable's externals. */
typedef struct {
    const qx_tensor *tensor; /* one sample; NULL if there is none. It must outlive the offload. */
    unsigned same_as;        /* of an output: bit i is set if it may be input i */
    size_t updates;          /* or 1 plus the one input that it may be */

    /* The rest is the offload's. */
    size_t bytes, staging_offset;
    qx_address given;      /* the caller's memory on the device */
    qx_memory_facts facts; /* of that memory */
} qx_port;

/* Starts as zero, and may be freed at any point from then on. */
typedef struct {
    const qx_executable *executable;
    size_t input_count, port_count;
    qx_port *ports;        /* the inputs, then the outputs */
    qx_address *externals; /* of the chunk that is being launched */
    void *arena;

    /* A session sets these: the two externals of each variable, for the whole batch; and how to
     * stop. */
    const qx_address *variables;
    qx_cancellation *cancellation;

    /* A chunk's part of a variable may lack the alignment that kernels count on. So a batch of
     * several chunks works on copies, which are here. */
    void *variable_copies;

    /* Enqueued runs leave each chunk's fault flags in the first, to be read into the second. */
    void *enqueued_flags;
    uint8_t *host_flags;

    qx_staging *staging[2]; /* the second only if a batch takes several chunks */
    bool unsettled;         /* work in the queue may still use a staging buffer */

    /* A staging buffer has the inputs, the outputs, and then each fault's flags, one for each
     * sample. */
    size_t outputs_offset, faults_offset, staging_bytes;
} qx_offload;

/* Makes zeroed ports, for the caller to describe before qx_offload_allocate(). */
qx_status qx_offload_init(qx_offload *offload, const qx_executable *executable, size_t inputs,
                          size_t outputs, qx_message *why);
qx_status qx_offload_allocate(qx_offload *offload, qx_message *why);
void qx_offload_free(qx_offload *offload);

/* Runs the whole batch on host memory that has been checked, one buffer for each port, and waits.
 * `seconds` is as for a qx_frame. */
qx_status qx_offload_run(qx_offload *offload, const qx_address *buffers, double *seconds,
                         qx_message *why);

/* Launches a chunk, once the externals of its ports are set. */
qx_status qx_offload_launch(qx_offload *offload, size_t chunk, double *seconds, qx_message *why);

/* Copies the latest chunk's fault flags out of the arena. Each fault has one for each sample. */
qx_status qx_offload_gather_faults(const qx_offload *offload, qx_address to, qx_message *why);

/* Fails with the first fault among a chunk's flags. */
qx_status qx_offload_check_faults(const qx_offload *offload, size_t chunk, const uint8_t *flags,
                                  qx_message *why);

/* Checks the caller's memory on the device, and launches the whole batch on it. */
qx_status qx_offload_enqueue(qx_offload *offload, const qx_opencl_buffer *inputs,
                             const qx_opencl_buffer *outputs, qx_message *why);

/* Waits for the run that was enqueued last, and fails with its first fault. The executable must be
 * one that can have faults. */
qx_status qx_offload_check_enqueued(const qx_offload *offload, qx_message *why);

/* Copies part of a kept buffer, as the batch's last sample left it. */
qx_status qx_offload_read(const qx_offload *offload, qx_operand kept, void *data, size_t bytes,
                          qx_message *why);

static inline size_t qx_offload_chunks(const qx_offload *offload)
{
    return qx_div_up(qx_max(1, offload->executable->batch), offload->executable->samples);
}

static inline size_t qx_offload_flag_bytes(const qx_offload *offload) /* of one chunk */
{
    return qx_size_mul(offload->executable->fault_count, offload->executable->samples);
}

/* The first sample of a chunk. All chunks are the same size, so the last may repeat a few
 * samples. */
static inline size_t qx_offload_first(const qx_offload *offload, size_t chunk)
{
    size_t samples = offload->executable->samples;
    return qx_min(chunk * samples, qx_max(1, offload->executable->batch) - samples);
}

#endif
