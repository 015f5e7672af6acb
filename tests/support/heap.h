/* An allocator that counts and can fail. Its blocks are misaligned and hold garbage, before and
 * after their use. */
#ifndef QX_TESTS_HEAP_H
#define QX_TESTS_HEAP_H

#include "qexact/qexact.h"

#include <stdatomic.h>

/* Start with zeros. */
typedef struct {
    size_t first_failure, failures; /* this many calls fail, from that one on */
    size_t largest;                 /* if not 0, larger blocks are refused */
    atomic_size_t calls, live_blocks, live_bytes;
    atomic_size_t peak_bytes, total_bytes; /* the most that were live, and all that ever were */
} heap;

/* For a context that allocates from the heap, which must outlive it. */
qx_context_options heap_options(heap *h, size_t threads);

/* Counts calls from 0 again, and makes the one with this number fail. */
void heap_fail_call(heap *h, size_t call);

#endif
