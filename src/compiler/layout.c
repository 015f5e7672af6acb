#include "compiler/layout.h"

static size_t room_for(const qx_executable *executable, size_t bytes)
{
    return qx_round_up(bytes, executable->backend->device ? QX_DEVICE_ALIGNMENT : QX_ALIGNMENT);
}

/* The loops that a step is in, the outermost first. */
typedef struct {
    size_t starts[QX_MOST_OPEN_BLOCKS], count;
} open_loops;

static void update_loops(const qx_executable *executable, size_t step, open_loops *loops)
{
    if (loops->count && executable->steps[loops->starts[loops->count - 1]].block_end == step)
        loops->count--;
    if (executable->program.steps[step].kind == QX_STEP_LOOP)
        loops->starts[loops->count++] = step;
}

/* A buffer from before a loop must last through all of it, for the next iteration. */
static size_t needed_until(const qx_executable *executable, const open_loops *loops, size_t first,
                           size_t step)
{
    for (size_t i = 0; i < loops->count; i++)
        if (loops->starts[i] > first)
            return executable->steps[loops->starts[i]].block_end;
    return step;
}

static void find_lifetimes(const qx_executable *executable, qx_arena_block *blocks)
{
    const qx_program *program = &executable->program;
    qx_arena_block *scratch = blocks + program->buffer_count;
    open_loops loops = {.count = 0};
    memset(blocks, 0, program->buffer_count * sizeof *blocks);
    for (size_t i = 0; i < program->step_count; i++) {
        update_loops(executable, i, &loops);
        scratch[i] = (qx_arena_block){room_for(executable, scratch[i].bytes), i, i, 0};
        for (size_t k = 0; k < QX_MAX_OPERANDS; k++) {
            size_t b = program->steps[i].operands[k].buffer;
            if (program->buffers[b].kind != QX_BUFFER_ARENA)
                continue;
            size_t bytes = qx_size_mul(program->buffers[b].bytes, executable->samples);
            size_t first = blocks[b].bytes ? blocks[b].first : i;
            blocks[b] = (qx_arena_block){.bytes = room_for(executable, bytes),
                                         .first = first,
                                         .last = needed_until(executable, &loops, first, i)};
        }
    }
}

/* Fills in the bytes of all the blocks alive at each step, and gives the most. `live` starts as
 * zeros, and has one entry more than there are steps. */
static uint64_t count_live_bytes(const qx_arena_block *blocks, size_t count, size_t steps,
                                 uint64_t *live)
{
    for (size_t b = 0; b < count; b++) {
        live[blocks[b].first] += blocks[b].bytes;
        live[blocks[b].last + 1] -= blocks[b].bytes;
    }
    uint64_t most = 0;
    for (size_t i = 0; i < steps; i++) {
        live[i] += i ? live[i - 1] : 0;
        most = live[i] > most ? live[i] : most;
    }
    return most;
}

/* A series has one prepared step for all, so it cannot be widened for some. */
static bool can_share(const qx_executable *executable, const qx_arena_block *scratch, size_t step)
{
    return scratch[step].bytes && !executable->program.steps[step].series;
}

/* Lets the steps after `first` use its scratch too, for as long as that fits in `room` beside all
 * else that is alive. Their own blocks become empty, and point to it by their member `first`. */
static void extend_scratch(const qx_executable *executable, qx_arena_block *scratch, size_t first,
                           const uint64_t *live, uint64_t room)
{
    qx_arena_block *shared = &scratch[first];
    uint64_t others = live[first] - shared->bytes; /* the most that is alive beside it so far */
    for (size_t i = first + 1; i < executable->program.step_count; i++) {
        size_t own = can_share(executable, scratch, i) ? scratch[i].bytes : 0;
        others = live[i] - own > others ? live[i] - own : others;
        if (others + qx_max(own, shared->bytes) > room)
            break;
        if (own) {
            *shared = (qx_arena_block){qx_max(own, shared->bytes), first, i, 0};
            scratch[i] = (qx_arena_block){.first = first, .last = first};
        }
    }
}

/* Makes consecutive steps share one scratch block, wherever what is then alive stays within this
 * many quarters of the most that ever is. False if there is no memory. */
static bool share_scratch(const qx_executable *executable, qx_arena_block *blocks, size_t quarters)
{
    const qx_program *program = &executable->program;
    size_t steps = program->step_count;
    qx_arena_block *scratch = blocks + program->buffer_count;
    uint64_t *live = qx_alloc_zeroed(program->memory.allocator, steps + 2, sizeof *live);
    if (!live)
        return false;
    uint64_t most = count_live_bytes(blocks, program->buffer_count + steps, steps, live);
    for (size_t i = 0; i < steps; i++) {
        if (!can_share(executable, scratch, i))
            continue;
        extend_scratch(executable, scratch, i, live, most / 4 * quarters);
        i = scratch[i].last;
    }
    qx_free(program->memory.allocator, live);
    return true;
}

static bool place(const qx_program *program, qx_arena_block *blocks, size_t *bytes)
{
    return qx_arena_plan(program->memory.allocator, blocks,
                         program->buffer_count + program->step_count, program->step_count, bytes);
}

/* A thread that writes where another core did waits for every cache line, so each should keep to
 * its own part of one scratch block. But blocks that live longer pack less well. This places them
 * again, with as much sharing as makes the arena at most a sixteenth larger. */
static bool place_sharing(const qx_executable *executable, qx_arena_block *blocks, size_t *bytes)
{
    const qx_program *program = &executable->program;
    size_t count = program->buffer_count + program->step_count;
    size_t allowed = qx_size_add(*bytes, *bytes / 16);
    qx_arena_block *trial = qx_alloc_zeroed(program->memory.allocator, count, sizeof *trial);
    bool ok = trial;
    for (size_t quarters = 4, needed = 0; ok && quarters >= 2; quarters--) {
        memcpy(trial, blocks, count * sizeof *trial);
        ok = share_scratch(executable, trial, quarters) && place(program, trial, &needed);
        if (ok && needed <= allowed) {
            memcpy(blocks, trial, count * sizeof *trial);
            *bytes = needed;
            break;
        }
    }
    qx_free(program->memory.allocator, trial);
    return ok;
}

qx_status qx_lay_out(qx_executable *executable, qx_arena_block *blocks, qx_message *why)
{
    qx_program *program = &executable->program;
    qx_backend *backend = executable->backend;
    const qx_arena_block *scratch = blocks + program->buffer_count;
    size_t bytes = 0;
    find_lifetimes(executable, blocks);
    if (!place(program, blocks, &bytes) ||
        (backend->widen_scratch && !place_sharing(executable, blocks, &bytes)))
        return QX_FAIL_MEMORY(why);
    for (size_t i = 0; i < program->step_count; i++) {
        const qx_arena_block *own = &scratch[scratch[i].first];
        executable->steps[i].scratch = own->offset;
        if (backend->widen_scratch && own->last > own->first)
            backend->widen_scratch(backend, executable->steps[i].prepared, own->bytes);
    }

    /* Kept buffers go after the rest, end to end, since they can share with nothing. */
    for (size_t b = 0; b < program->buffer_count; b++) {
        qx_buffer *buffer = &program->buffers[b];
        if (buffer->kind == QX_BUFFER_ARENA)
            buffer->place = blocks[b].offset;
        if (buffer->kind == QX_BUFFER_KEPT) {
            buffer->place = bytes;
            bytes = qx_size_add(
                bytes, room_for(executable, qx_size_mul(buffer->bytes, executable->samples)));
        }
    }
    if (bytes > QX_MAX_BYTES)
        return QX_FAIL(why, QX_NO_MEMORY, "the arena would be too large to address");
    executable->arena_bytes = bytes + QX_ALIGNMENT - 1;
    return QX_OK;
}
