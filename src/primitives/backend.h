/* The interface between programs and whatever computes them. */
#ifndef QX_PRIMITIVES_BACKEND_H
#define QX_PRIMITIVES_BACKEND_H

#include "primitives/primitive.h"
#include "qexact/context.h"

/* A place in a back end's memory. The two parts stay apart because a device's buffer is a handle,
 * to which nothing can be added. `base` is NULL for an operand that is absent. */
typedef struct {
    void *base;
    size_t offset;
} qx_address;

typedef struct qx_backend qx_backend;

struct qx_backend {
    qx_backend_info info;
    size_t threads;

    /* Does all the work that need not wait for a run: chooses kernels and packs weights.
     * constants[i] is the host's copy of operand i if it never changes, and otherwise NULL; it is
     * not used after the call. The primitive must outlive *prepared, which is never written again
     * and so may be launched from several threads at once. */
    qx_status (*prepare)(qx_backend *backend, const qx_primitive *primitive,
                         const void *const constants[QX_MAX_OPERANDS], void **prepared,
                         size_t *scratch_bytes, qx_message *why);

    /* Computes the output, after all that the calling thread launched before. Never allocates, and
     * on a CPU never fails. Only `scratch` is aligned, to QX_ALIGNMENT. */
    qx_status (*launch)(qx_backend *backend, const void *prepared,
                        const qx_address operands[QX_MAX_OPERANDS], qx_address scratch,
                        qx_message *why);

    void (*release)(qx_backend *backend, void *prepared);
    void (*destroy)(qx_backend *backend);
};

#endif
