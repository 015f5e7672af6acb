/* Compiled programs on disk. The disk cannot make these fail: an entry that is missing, damaged or
 * stale is not found, and one that cannot be written is not kept. Any number of processes may share
 * a folder. */
#ifndef QX_OPENCL_CACHE_H
#define QX_OPENCL_CACHE_H

#include "base/memory.h"

typedef struct {
    char folder[1024]; /* "" if there is no cache */
} qx_cl_cache;

/* `folder` is as in qx_context_options.cache_dir. It is made when first written to. */
void qx_cl_cache_init(qx_cl_cache *cache, const char *folder);

/* Sets *data to what was stored under exactly this key, for the caller to qx_free(), or to NULL.
 * Returns false if there is no memory. */
bool qx_cl_cache_load(const qx_cl_cache *cache, const qx_allocator *allocator, const char *key,
                      uint8_t **data, size_t *bytes);

void qx_cl_cache_store(const qx_cl_cache *cache, const char *key, const uint8_t *data,
                       size_t bytes);

#endif
