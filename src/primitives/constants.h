/* A program's constants, and their entries in the store (store.h).
 *
 * A constant is one of three things. The graph's own are known by their address. A table is written
 * by lowering, and known by its bytes. A deferred constant is the large result of steps that read
 * only constants, such as weights that are transposed or dequantized. It is known by those steps,
 * and computed only when somebody needs its values, which the next shape's plan usually does not.
 *
 * A program without a store, such as a stand-alone operator's, defers and shares nothing. */
#ifndef QX_PRIMITIVES_CONSTANTS_H
#define QX_PRIMITIVES_CONSTANTS_H

#include "primitives/backend.h"
#include "primitives/program.h"

/* One of the steps that compute a deferred constant. */
typedef struct {
    qx_primitive primitive;
    qx_constant *inputs[QX_MAX_OPERANDS]; /* by operand; NULL for the output and the absent */
    size_t offsets[QX_MAX_OPERANDS];
} qx_deferred_step;

struct qx_constant {
    qx_constant *older; /* in the program's list, where a constant comes before its inputs */
    size_t bytes;
    const void *data; /* NULL until it is computed, and again once it is dropped */
    qx_entry *entry;
    void *own;    /* a table's memory, until the store has a copy */
    bool lasting; /* as for its buffer */
    bool open;    /* `data` is the contents of `entry` */
    bool needed;  /* `data` must last as long as the program */

    qx_deferred_step *steps;
    size_t step_count;

    qx_constant *waiting; /* while it is computed: the constant that needs it */
    size_t inputs_seen;   /* likewise: how far the search for inputs to compute first has got */

    size_t last_reader;     /* while steps are planned: the last that may need its values */
    qx_constant *same_last; /* the next constant with that last reader */
};

/* Gives a constant buffer's record. If the program has a store, the record has an entry. NULL if
 * there is no memory. */
qx_constant *qx_constant_of(qx_program *program, size_t buffer);

/* Moves to the store the large tables that were made since the last call, and so ends the time in
 * which they may be written. False if there is no memory. */
bool qx_share_tables(qx_program *program);

/* Frees what a constant's values take, unless they are needed. */
void qx_constant_drop(qx_program *program, qx_constant *constant);

/* Adds a record for a buffer, or with 0, for none. NULL if there is no memory. */
qx_constant *qx_constant_add(qx_program *program, size_t buffer);

void qx_program_free_constants(qx_program *program);

/* deferred.c */

/* Whether a step is of a kind that can be deferred. */
bool qx_can_defer(const qx_primitive *primitive);

/* Makes a deferred constant of the buffer that `count` such steps fill from constants. False if
 * there is no memory. */
bool qx_defer(qx_program *program, const qx_step *steps, size_t count);

/* Makes sure that a constant has its `data`. */
qx_status qx_constant_compute(qx_program *program, qx_constant *constant, qx_message *why);

/* Plans and runs one primitive on the program's host back end. The operands are host memory. */
qx_status qx_run_on_host(const qx_program *program, const qx_primitive *primitive,
                         const void *const operands[QX_MAX_OPERANDS], qx_message *why);

#endif
