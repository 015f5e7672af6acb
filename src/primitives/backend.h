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

/* What a back end with memory of its own adds. Every address that it launches on is in that memory,
 * and it computes all the `samples` of a primitive. Launches return before they are done. */
typedef struct {
    qx_status (*allocate)(qx_backend *backend, size_t bytes, void **memory, qx_message *why);
    void (*free)(qx_backend *backend, void *memory);

    /* These three wait for all that the calling thread launched, and for the copy. */
    qx_status (*write)(qx_backend *backend, qx_address to, const void *from, size_t bytes,
                       qx_message *why);
    qx_status (*read)(qx_backend *backend, void *to, qx_address from, size_t bytes,
                      qx_message *why);
    qx_status (*finish)(qx_backend *backend, qx_message *why);

    /* Whether a launch needs an operand's address. It does not for a constant that was packed. */
    bool (*uses)(const void *prepared, size_t operand);
} qx_device;

struct qx_backend {
    qx_backend_info info;
    size_t threads;
    const qx_device *device; /* NULL if it computes in the host's memory */
    bool fuses;              /* it takes a qx_conv with a residual */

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
