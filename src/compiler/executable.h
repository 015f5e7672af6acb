/* A program made ready for one back end. It never changes, so many arenas can run it at once. */
#ifndef QX_COMPILER_EXECUTABLE_H
#define QX_COMPILER_EXECUTABLE_H

#include "base/limits.h"
#include "primitives/backend.h"
#include "primitives/program.h"
#include "qexact/graph.h"

typedef struct {
    void *prepared;
    bool borrowed;       /* from an earlier step of its series */
    size_t scratch;      /* its offset in the arena */
    size_t copied_bytes; /* not 0 for a dense copy on a CPU, which may need no launch */
    size_t work;         /* of a launch, for all its samples */
    size_t block_end;    /* of IF, ELSE and LOOP: the ELSE or END that ends the block after it */
    bool checks_fault;   /* it writes a fault flag, which is read at once */
} qx_prepared_step;

/* Of blocks: a recurrent operator's loop may be in the deepest subgraph. */
enum { QX_MOST_OPEN_BLOCKS = QX_MOST_CALL_DEPTH + 1 };

typedef struct {
    qx_program program;
    size_t batch;       /* for a device: the samples of a run; 0 means 1 */
    bool whole_batch;   /* for a device: do not split them just to overlap copies */
    size_t model_bytes; /* see qx_constants */

    qx_backend *backend;
    qx_prepared_step *steps;
    size_t arena_bytes;    /* with room to align an arena that starts anywhere */
    size_t samples;        /* computed at once, which is 1 without a device */
    void **constants;      /* by buffer: its copy on the device, if it needs one */
    qx_pack_list *uploads; /* holds those copies */
    size_t work;           /* of one sample, as qx_primitive_work() counts it; roughly, in blocks */
    bool is_open_ended;    /* the data decides how long some loop runs */

    /* The host reads conditions while it runs. It then reads each fault flag at once too, because a
     * block may skip or overwrite one, and a loop might never end on what follows a fault. */
    bool reads_back;
    size_t *faults; /* otherwise: the steps that write a qx_program_fault() */
    size_t fault_count;
    const qx_node_def *const *nodes; /* to name one in a message; may be NULL */
} qx_executable;

/* Prepares the steps of a program that has been through the passes, and plans the arena. The caller
 * has filled in the members before `backend`. */
qx_status qx_executable_build(qx_executable *executable, qx_backend *backend, qx_message *why);

/* Frees the program too. */
void qx_executable_free(qx_executable *executable);

/* Fails with the message of the fault flag that a step writes. */
qx_status qx_executable_fault(const qx_executable *executable, size_t index, qx_message *why);

#endif
