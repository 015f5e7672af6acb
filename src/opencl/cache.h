/* Compiled programs, verdicts and tuned choices on disk. The disk cannot make these fail: an entry
 * that is missing, damaged or stale is not found, and one that cannot be written is not kept. Any
 * number of processes may share a folder. */
#ifndef QX_OPENCL_CACHE_H
#define QX_OPENCL_CACHE_H

#include "base/memory.h"

#define QX_CL_FOLDER_BYTES 1024

typedef struct {
    char folder[QX_CL_FOLDER_BYTES]; /* "" if there is no cache */
    uint64_t limit;                  /* of the entries' bytes on the disk */
    uint64_t room; /* what may still be written before the folder is measured again */
} qx_cl_cache;

/* `folder` is as in qx_context_options.cache_dir. It is made when first written to. */
void qx_cl_cache_init(qx_cl_cache *cache, const char *folder);

/* Sets *data to what was stored under exactly this key, for the caller to qx_free(), or to NULL.
 * Returns false if there is no memory. */
bool qx_cl_cache_load(const qx_cl_cache *cache, const qx_allocator *allocator, const char *key,
                      uint8_t **data, size_t *bytes);

/* Evicts the entries that were used longest ago, if the limit needs that. One thread at a time may
 * call it. Returns false if there is no memory. */
bool qx_cl_cache_store(qx_cl_cache *cache, const qx_allocator *allocator, const char *key,
                       const uint8_t *data, size_t bytes);

#endif
