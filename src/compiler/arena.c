/* Blocks are placed largest first, each in the lowest gap among those alive with it. Each step
 * keeps a list of the blocks placed so far that are born there, and of those that live through it,
 * so the cost follows the number of blocks alive at once and not the length of the program.
 *
 * That is quadratic if thousands are alive at once. The long-lived blocks of such a program are
 * placed apart, in one sweep, each in a free slot of its class of sizes or else a new one. */
#include "compiler/arena.h"

#include <stdlib.h>
#include <string.h>

enum { SHORT_LIFE = 16, AFFORDABLE_ENTRIES = 1 << 19, CLASSES = 4 * 64 };

typedef struct entry {
    qx_arena_block *block;
    struct entry *next;
} entry;

typedef struct {
    entry *born, *surviving;
} step_lists;

static int larger_first(const void *a, const void *b)
{
    const qx_arena_block *x = *(qx_arena_block *const *)a, *y = *(qx_arena_block *const *)b;
    return x->bytes != y->bytes ? (x->bytes < y->bytes) - (x->bytes > y->bytes) : (x > y) - (x < y);
}

static int lower_first(const void *a, const void *b)
{
    const qx_arena_block *x = *(qx_arena_block *const *)a, *y = *(qx_arena_block *const *)b;
    return (x->offset > y->offset) - (x->offset < y->offset);
}

static size_t end_of(const qx_arena_block *block)
{
    return qx_size_add(block->offset, qx_round_up(block->bytes, QX_ALIGNMENT));
}

static size_t lowest_gap(const qx_arena_block *block, const step_lists *lists,
                         const qx_arena_block **others)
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

static bool enter(qx_region *memory, qx_arena_block *block, step_lists *lists)
{
    entry *entries = qx_region_alloc(memory, block->last - block->first + 1, sizeof *entries);
    for (size_t step = block->first; entries && step <= block->last; step++) {
        entry **list = step == block->first ? &lists[step].born : &lists[step].surviving;
        entries[step - block->first] = (entry){block, *list};
        *list = &entries[step - block->first];
    }
    return entries;
}

static size_t life_of(const qx_arena_block *block)
{
    return block->bytes ? block->last - block->first + 1 : 0;
}

/* There are four classes to a doubling, so a slot is at most a quarter too large. */
static size_t class_of(const qx_arena_block *block, size_t *slot_bytes)
{
    size_t units = qx_div_up(block->bytes, QX_ALIGNMENT) - 1, shift = 0;
    while (units >> shift >= 8)
        shift++;
    *slot_bytes = qx_size_mul(((units >> shift) + 1) << shift, QX_ALIGNMENT);
    return 4 * shift + (units >> shift);
}

/* Places the blocks that live for more than `longest` steps, from *bytes on. */
static bool sweep(qx_region *memory, qx_arena_block *blocks, size_t count, size_t steps,
                  size_t longest, size_t *bytes)
{
    struct {
        entry *born, *dying;
    } *lists = qx_region_alloc(memory, steps, sizeof *lists);
    if (!lists)
        return false;
    memset(lists, 0, steps * sizeof *lists);
    for (qx_arena_block *block = blocks; block < blocks + count; block++) {
        if (life_of(block) <= longest)
            continue;
        entry *pair = qx_region_alloc(memory, 2, sizeof *pair);
        if (!pair)
            return false;
        pair[0] = (entry){block, lists[block->first].born};
        pair[1] = (entry){block, lists[block->last].dying};
        lists[block->first].born = &pair[0];
        lists[block->last].dying = &pair[1];
    }

    entry *vacant[CLASSES] = {0};
    for (size_t step = 0, slot_bytes = 0; step < steps; step++) {
        for (const entry *e = lists[step].born; e; e = e->next) {
            entry **slot = &vacant[class_of(e->block, &slot_bytes)];
            e->block->offset = *slot ? (*slot)->block->offset : *bytes;
            if (*slot)
                *slot = (*slot)->next;
            else
                *bytes = qx_size_add(*bytes, slot_bytes);
        }
        while (lists[step].dying) {
            entry *e = lists[step].dying, **slot = &vacant[class_of(e->block, &slot_bytes)];
            lists[step].dying = e->next;
            e->next = *slot;
            *slot = e;
        }
    }
    return true;
}

bool qx_arena_plan(const qx_allocator *allocator, qx_arena_block *blocks, size_t count,
                   size_t steps, size_t *bytes)
{
    qx_region memory = {.allocator = allocator};
    qx_arena_block **order = qx_region_alloc(&memory, count, sizeof(void *));
    const qx_arena_block **others = qx_region_alloc(&memory, count, sizeof(void *));
    step_lists *lists = qx_alloc_zeroed(allocator, steps, sizeof *lists);
    bool ok = order && others && lists;
    size_t entries = 0;
    for (size_t i = 0; i < count; i++)
        entries = qx_size_add(entries, life_of(&blocks[i]));
    bool wide = entries > qx_size_add(AFFORDABLE_ENTRIES, qx_size_mul(count, SHORT_LIFE));
    size_t longest = wide ? SHORT_LIFE : SIZE_MAX;
    *bytes = 0;
    if (ok) {
        for (size_t i = 0; i < count; i++)
            order[i] = &blocks[i];
        qsort((void *)order, count, sizeof(void *), larger_first);
    }
    for (size_t i = 0; ok && i < count && order[i]->bytes; i++) {
        if (life_of(order[i]) > longest)
            continue;
        order[i]->offset = lowest_gap(order[i], lists, others);
        *bytes = qx_max(*bytes, end_of(order[i]));
        ok = enter(&memory, order[i], lists);
    }
    ok = ok && (!wide || sweep(&memory, blocks, count, steps, longest, bytes));
    qx_free(allocator, lists);
    qx_region_free(&memory);
    return ok;
}
