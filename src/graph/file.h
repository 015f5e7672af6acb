/* The bytes of a model's file. Its graphs, one for each signature that was opened, share them:
 * their constants point into them. */
#ifndef QX_GRAPH_FILE_H
#define QX_GRAPH_FILE_H

#include "base/memory.h"

typedef struct {
    atomic_size_t references;
    const qx_allocator *allocator;
    const uint8_t *data;
    size_t bytes;
    void *owned; /* `data`, from qx_alloc(); or NULL if it is the caller's */
} qx_file;

/* A file with one reference and no bytes yet. NULL if there is no memory. */
qx_file *qx_file_create(const qx_allocator *allocator);

/* Takes NULL. */
void qx_file_release(qx_file *file);

#endif
