#include "support/heap.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* It lies just before the memory that the library gets, which ends where malloc's does. */
typedef struct {
    void *start;
    size_t bytes;
} block_header;

static void *allocate(void *user, size_t bytes)
{
    heap *h = user;
    size_t call = h->calls++, skip = sizeof(block_header) + 1 + 2 * (call % 32);
    bool failing = call >= h->first_failure && call - h->first_failure < h->failures;
    if (failing || (h->largest && bytes > h->largest))
        return NULL;
    uint8_t *start = malloc(skip + bytes);
    if (!start)
        return NULL;
    memset(start, 0xCD, skip + bytes);
    memcpy(start + skip - sizeof(block_header), &(block_header){start, bytes},
           sizeof(block_header));
    h->live_blocks++;
    h->total_bytes += bytes;
    size_t live = atomic_fetch_add(&h->live_bytes, bytes) + bytes, peak = h->peak_bytes;
    while (peak < live && !atomic_compare_exchange_weak(&h->peak_bytes, &peak, live))
        continue;
    return start + skip;
}

static void release(void *user, void *memory)
{
    heap *h = user;
    block_header header;
    memcpy(&header, (uint8_t *)memory - sizeof header, sizeof header);
    h->live_blocks--;
    h->live_bytes -= header.bytes;
    memset(memory, 0xDD, header.bytes);
    free(header.start);
}

qx_context_options heap_options(heap *h, size_t threads)
{
    return (qx_context_options){.struct_size = sizeof(qx_context_options),
                                .threads = threads,
                                .allocate = allocate,
                                .release = release,
                                .allocator_user = h};
}

void heap_fail_call(heap *h, size_t call)
{
    h->calls = 0;
    h->first_failure = call;
    h->failures = 1;
}
