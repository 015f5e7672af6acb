/* Blocks are placed largest first, each in the lowest gap among those alive with it. Each step
 * keeps a list of the blocks placed so far that are born there, and of those that live through it,
 * so the cost follows the number of blocks alive at once and not the length of the program. */
#include "graph/arena.h"

#include <stdlib.h>

typedef struct entry {
    const qx_block *block;
    struct entry *next;
} entry;

typedef struct {
    entry *born, *surviving;
} step_lists;

static int larger_first(const void *a, const void *b)
{
    const qx_block *x = *(qx_block *const *)a, *y = *(qx_block *const *)b;
    return x->bytes != y->bytes ? (x->bytes < y->bytes) - (x->bytes > y->bytes) : (x > y) - (x < y);
}

static int lower_first(const void *a, const void *b)
{
    const qx_block *x = *(qx_block *const *)a, *y = *(qx_block *const *)b;
    return (x->offset > y->offset) - (x->offset < y->offset);
}

static size_t end_of(const qx_block *block)
{
    return qx_size_add(block->offset, qx_round_up(block->bytes, QX_ALIGNMENT));
}

static size_t lowest_gap(const qx_block *block, const step_lists *lists, const qx_block **others)
{
    size_t count = 0, offset = 0;
    for (const entry *e = lists[block->first].surviving; e; e = e->next)
        others[count++] = e->block;
    for (size_t step = block->first; step <= block->last; step++)
        for (const entry *e = lists[step].born; e; e = e->next)
            others[count++] = e->block;
    qsort((void *)others, count, sizeof(void *), lower_first);
    for (size_t i = 0; i < count && qx_size_add(offset, block->bytes) > others[i]->offset; i++)
        offset = qx_max(offset, end_of(others[i]));
    return offset;
}

static bool enter(qx_region *memory, const qx_block *block, step_lists *lists)
{
    entry *entries = qx_region_alloc(memory, block->last - block->first + 1, sizeof *entries);
    for (size_t step = block->first; entries && step <= block->last; step++) {
        entry **list = step == block->first ? &lists[step].born : &lists[step].surviving;
        entries[step - block->first] = (entry){block, *list};
        *list = &entries[step - block->first];
    }
    return entries;
}

bool qx_arena_plan(const qx_allocator *allocator, qx_block *blocks, size_t count, size_t steps,
                   size_t *bytes)
{
    qx_region memory = {.allocator = allocator};
    qx_block **order = qx_region_alloc(&memory, count, sizeof(void *));
    const qx_block **others = qx_region_alloc(&memory, count, sizeof(void *));
    step_lists *lists = qx_alloc_zeroed(allocator, steps, sizeof *lists);
    bool ok = order && others && lists;
    *bytes = 0;
    if (ok) {
        for (size_t i = 0; i < count; i++)
            order[i] = &blocks[i];
        qsort((void *)order, count, sizeof(void *), larger_first);
    }
    for (size_t i = 0; ok && i < count && order[i]->bytes; i++) {
        order[i]->offset = lowest_gap(order[i], lists, others);
        *bytes = qx_max(*bytes, end_of(order[i]));
        ok = enter(&memory, order[i], lists);
    }
    qx_free(allocator, lists);
    qx_region_free(&memory);
    return ok;
}
