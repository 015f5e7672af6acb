/* The values of variables, in the memory of a back end. Sessions that share variables share one
 * store; any other session with state has a store to itself.
 *
 * A variable has two banks, each with room for the whole batch. One is current. A run reads that
 * and writes the spare, and only a run that succeeded makes the spare current:
 *
 *     current --read--> run --write--> spare        then commit: the two change places
 *
 * So a failure, a cancelled run or a lost device has nothing to undo. A commit changes all its
 * variables by one atomic store, so the child of a fork() sees all of a run or none of it. */
#ifndef QX_RUNTIME_VARIABLES_H
#define QX_RUNTIME_VARIABLES_H

#include "graph/graph.h"
#include "primitives/backend.h"

typedef struct qx_stored_variable {
    struct qx_stored_variable *next;

    /* A resource variable is known by its name, and a variable tensor by its definition. */
    const char *name;
    const qx_tensor_def *def; /* NULL for a resource variable */
    qx_graph *graph;          /* keeps both alive */

    qx_type type;
    qx_shape shape;    /* of one sample */
    size_t bytes;      /* of one sample */
    uint8_t *initial;  /* one sample, on the host */
    void *memory;      /* the two banks */
    size_t bank_bytes; /* the distance between them */

    /* The current bank is current[store->edition]. A commit fills in the other entry first. */
    uint8_t current[2];
    bool written; /* the spare bank holds a value that the next commit is to make current */
} qx_stored_variable;

typedef struct {
    atomic_size_t references;
    qx_context *context;
    size_t batch;
    qx_stored_variable *variables;
    atomic_uint edition; /* 0 or 1 */

    /* The session whose enqueued run may yet turn out to have failed, and so is not committed. */
    struct qx_session *unconfirmed;
} qx_variable_store;

/* NULL if there is no memory. */
qx_variable_store *qx_variable_store_create(qx_context *context, size_t batch);
void qx_variable_store_release(qx_variable_store *store);

/* Finds the store's variable for one of a graph's program, or adds it with its initial value. Fails
 * with QX_INVALID if the store's has another type or shape. */
qx_status qx_variable_store_join(qx_variable_store *store, qx_graph *graph,
                                 const qx_program_variable *wanted, qx_stored_variable **joined,
                                 qx_message *why);

/* Makes the spare bank current, for all the variables that are `written` at once. */
void qx_variable_store_commit(qx_variable_store *store);

typedef enum { QX_CURRENT_BANK, QX_SPARE_BANK } qx_bank;

static inline qx_address qx_variable_bank(const qx_variable_store *store,
                                          const qx_stored_variable *variable, qx_bank bank)
{
    size_t index = variable->current[store->edition] ^ (bank == QX_SPARE_BANK);
    return (qx_address){.base = variable->memory, .offset = index * variable->bank_bytes};
}

/* Copy the whole batch: out of the current bank, or into the spare. Only a device can fail. */
qx_status qx_variable_read(const qx_variable_store *store, const qx_stored_variable *variable,
                           void *data, qx_message *why);
qx_status qx_variable_write_spare(const qx_variable_store *store,
                                  const qx_stored_variable *variable, const void *data,
                                  qx_message *why);

/* Gives every sample of a bank the initial value. */
qx_status qx_variable_initialize(const qx_variable_store *store, const qx_stored_variable *variable,
                                 qx_bank bank, qx_message *why);

#endif
