/* Packing blocks of memory with known lifetimes into one arena. */
#ifndef QX_COMPILER_ARENA_H
#define QX_COMPILER_ARENA_H

#include "base/memory.h"

typedef struct {
    size_t bytes;
    size_t first, last; /* the steps between which it is alive, both included */
    size_t offset;      /* the result: a multiple of QX_ALIGNMENT */
} qx_arena_block;

/* Places the blocks so that no two overlap while alive, and gives the arena's size, which sticks at
 * SIZE_MAX. False if there is no memory to plan with. */
bool qx_arena_plan(const qx_allocator *allocator, qx_arena_block *blocks, size_t count,
                   size_t steps, size_t *bytes);

#endif
