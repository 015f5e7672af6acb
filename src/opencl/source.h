/* The kernels' sources, which the build embeds in the library. */
#ifndef QX_OPENCL_SOURCE_H
#define QX_OPENCL_SOURCE_H

#include "base/memory.h"

typedef struct {
    const char *name;
    const unsigned char *text; /* ends with a zero */
} qx_cl_source;

extern const qx_cl_source qx_cl_sources[];
extern const size_t qx_cl_source_count;

/* `prefix`, then a file with its includes expanded as driver.h says, for the caller to qx_free().
 * NULL if there is no memory. An unknown file is empty. */
char *qx_cl_expand(const qx_allocator *allocator, const char *prefix, const char *file);

/* A number that changes when any of the sources does. */
uint64_t qx_cl_hash_sources(void);

#endif
