/* Packing: the half of a back end's work that depends on constants, and not on shapes.
 *
 * A back end's plan() never reads a constant. It describes the packed form that its kernel wants,
 * and qx_pack() finds that in the store. Only if no plan has it yet is the `pack` function called:
 *
 *   my_format format = {.channels = conv->channels, .depth = conv->depth, ...};
 *   qx_packing packing = {.pack = pack_panels, .format = {&format, sizeof format},
 *                         .operands = QX_WEIGHTS_AND_BIAS, .bytes = ..., .parts = panels};
 *   QX_TRY(qx_pack(backend, constants, &packing, &plan->packs, &plan->weights, why));
 *
 * Two formats of the same weights are two copies. So a format must leave out batches, rows and
 * image sizes, and large weights should get the same format at every shape. */
#ifndef QX_PRIMITIVES_PACK_H
#define QX_PRIMITIVES_PACK_H

#include "primitives/primitive.h"
#include "primitives/store.h"

typedef struct qx_backend qx_backend;

/* The operands of a step that never change. A caller with nothing to share sets only `data`. */
typedef struct qx_constants {
    const void *data[QX_MAX_OPERANDS]; /* on the host; NULL if it changes, or awaits compute() */

    /* Of all the model's constants, and the same at every shape. It tells whether formats that are
     * faster but larger can be afforded. */
    size_t model_bytes;

    qx_weight_store *store;
    qx_entry *entries[QX_MAX_OPERANDS]; /* the buffer that each constant is in */
    size_t offsets[QX_MAX_OPERANDS];    /* and its place there */

    /* The step's per-channel multipliers, or NULL. Plans share a long list of them, so a `table`
     * that is one is compared by its address, and the store needs no copy. */
    const void *multipliers;

    /* Sets the `data` of a constant that has only an entry so far. */
    qx_status (*compute)(struct qx_constants *constants, size_t operand, qx_message *why);

    /* Set by qx_pack(). Bit k says that launches will not read operand k, and may get no address
     * for it. */
    unsigned packed;
} qx_constants;

static inline bool qx_is_constant(const qx_constants *constants, size_t operand)
{
    return constants->data[operand] || constants->entries[operand];
}

/* All that a `pack` function may depend on. */
typedef struct {
    const void *format, *table;
    const void *constants[QX_MAX_OPERANDS]; /* those of `operands` that are present */
    uint8_t *out;                           /* aligned to QX_ALIGNMENT; zeroed only for a device */
    uint8_t *scratch;                       /* this thread's, aligned likewise */
} qx_pack_job;

/* Writes parts [first, end). Other threads may write other parts at the same time. */
typedef void qx_pack_fn(const qx_pack_job *job, size_t first, size_t end);

#define QX_WEIGHTS_AND_BIAS (1u << QX_OPERAND_WEIGHTS | 1u << QX_OPERAND_BIAS)

typedef struct {
    /* These four are the key. The format is compared as bytes, so its struct must have no padding,
     * or be cleared by memset() first. It may point only to code and static data. */
    qx_pack_fn *pack;
    qx_bytes format;
    qx_bytes table;    /* optional: a list that is also compared as bytes, such as multipliers */
    unsigned operands; /* bit k: it reads operand k, which must be constant or absent */

    size_t bytes;         /* of the result */
    size_t parts;         /* that threads can share; 0 means 1 */
    size_t scratch_bytes; /* for each thread */
    bool in_place;        /* launches read the operands too, so the result only adds to them */
} qx_packing;

/* What one planned step holds. Starts as NULL. */
typedef struct qx_pack_list qx_pack_list;

/* Gives the packed bytes, which never change: on the host, or as memory of the back end's device if
 * it has one. They last until *held is released. */
qx_status qx_pack(qx_backend *backend, qx_constants *constants, const qx_packing *packing,
                  qx_pack_list **held, const void **packed, qx_message *why);

/* Likewise gives a plain copy, on the device, of the whole buffer that a constant operand is in. */
qx_status qx_upload(qx_backend *backend, qx_constants *constants, size_t operand, size_t bytes,
                    qx_pack_list **held, void **memory, qx_message *why);

void qx_pack_list_release(const qx_backend *backend, qx_pack_list *held);

#endif
