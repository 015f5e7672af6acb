/* A session's state: its program's variables, each matched with one in a qx_variable_store. */
#ifndef QX_RUNTIME_STATE_H
#define QX_RUNTIME_STATE_H

#include "qexact/session.h"
#include "runtime/variables.h"

typedef struct {
    qx_variable described; /* for the caller */
    qx_stored_variable *stored;
    bool assigned; /* by a run */
} qx_state_slot;

/* Starts as zero, and may be freed at any point from then on. */
typedef struct {
    qx_variable_store *store;
    qx_state_slot *slots;
    size_t count;
} qx_state;

/* Takes the variables of a graph's program from `shared`, or from a new store if that is NULL. */
qx_status qx_state_init(qx_state *state, qx_graph *graph, const qx_program *program, size_t batch,
                        qx_variable_store *shared, qx_message *why);
void qx_state_free(qx_state *state);

/* Gives the addresses of the variables' externals for the next run: for each variable, where it is
 * read and then where it is written. */
void qx_state_bind(const qx_state *state, qx_address *externals);

/* Makes what that run wrote the state. Until then the state is as it was. */
void qx_state_commit(qx_state *state);

/* If these fail, the state is as it was. The last two copy one variable of the whole batch. */
qx_status qx_state_reset(qx_state *state, qx_message *why);
qx_status qx_state_read(const qx_state *state, size_t index, void *data, size_t bytes,
                        qx_message *why);
qx_status qx_state_write(qx_state *state, size_t index, const void *data, size_t bytes,
                         qx_message *why);

#endif
