/* The variables of one session, in the memory of its back end.
 *
 * On a device each chunk has its own part of every variable, since the last chunk may repeat a few
 * samples. On a CPU the whole batch is one chunk. */
#ifndef QX_RUNTIME_STATE_H
#define QX_RUNTIME_STATE_H

#include "compiler/executable.h"
#include "qexact/session.h"

typedef struct {
    qx_variable variable;
    uint8_t *initial; /* one sample */
    size_t bytes;     /* of one sample */
    size_t offset,
        chunk_bytes; /* where its first chunk is in `memory`, and how far on the next is */
} qx_state_slot;

/* Starts as zero. */
typedef struct {
    qx_backend *backend;
    qx_region region;
    size_t batch, samples, count; /* `samples` is those of a chunk */
    qx_state_slot *slots;
    void *memory;
} qx_state;

/* Makes and resets the variables of an executable. Needs qx_state_free() even if it fails. */
qx_status qx_state_init(qx_state *state, const qx_executable *executable, size_t batch,
                        qx_message *why);
void qx_state_free(qx_state *state);

qx_status qx_state_reset(qx_state *state, qx_message *why);

/* Copies a variable of the whole batch from `data` or to it. */
qx_status qx_state_transfer(const qx_state *state, size_t index, void *data, size_t bytes,
                            bool write, qx_message *why);

static inline qx_address qx_state_locate(const qx_state *state, size_t index, size_t chunk)
{
    const qx_state_slot *slot = &state->slots[index];
    return (qx_address){state->memory, slot->offset + chunk * slot->chunk_bytes};
}

#endif
