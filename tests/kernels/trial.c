/* The buffers and results of a trial. */
#include "kernels/trial.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MARGIN = 64 }; /* poisoned bytes on each side of a buffer that is not at a guard page */

static void expect_room(bool enough, const char *what)
{
    if (!enough) {
        fprintf(stderr, "a check asks for too many %s\n", what);
        exit(1);
    }
}

void describe(trial *t, const char *format, ...)
{
    size_t length = strlen(t->shape);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(t->shape + length, sizeof t->shape - length, format, arguments);
    va_end(arguments);
}

/* BUFFER_BYTES with a guard page at each end, mapped once for all trials. */
static uint8_t *area(size_t index)
{
    static guarded areas[MOST_BUFFERS];
    if (!areas[index].data)
        areas[index] = guarded_make(BUFFER_BYTES, GUARD_BEFORE);
    return areas[index].data;
}

static size_t offset_in_area(const trial *t, size_t bytes, size_t alignment)
{
    size_t staggered = (t->buffer_count + 1) * 5 * QX_ALIGNMENT;
    if (t->place == PLACE_LAST)
        return BUFFER_BYTES - qx_round_up(bytes, alignment);
    if (t->place == PLACE_FIRST)
        return 0;
    return staggered + (t->place == PLACE_SKEWED ? alignment * (2 * t->buffer_count + 1) : 0);
}

static void *take_buffer(trial *t, size_t bytes, size_t alignment, bool output)
{
    expect_room(t->buffer_count < MOST_BUFFERS, "buffers");
    expect_room(bytes <= BUFFER_BYTES - 8192, "bytes in a buffer");
    uint8_t *base = area(t->buffer_count);
    size_t offset = offset_in_area(t, bytes, alignment);
    size_t first = offset - qx_min(offset, MARGIN);
    size_t end = qx_min(offset + bytes + MARGIN, BUFFER_BYTES);
    memset(base + first, t->poison, end - first);
    t->buffers[t->buffer_count].data = base + offset;
    t->buffers[t->buffer_count].before = output ? offset - first : 0;
    t->buffers[t->buffer_count].after = output ? end - offset : 0;
    t->buffer_count++;
    return base + offset;
}

void *buffer(trial *t, size_t bytes, size_t alignment)
{
    return take_buffer(t, bytes, alignment, false);
}

void *random_buffer(trial *t, size_t bytes)
{
    void *data = buffer(t, bytes, 1);
    rng_fill(&t->random, data, bytes);
    return data;
}

void *output_buffer(trial *t, size_t bytes, size_t alignment)
{
    return take_buffer(t, bytes, alignment, true);
}

void result(trial *t, void *data, size_t bytes)
{
    expect_room(bytes <= sizeof t->results->data - t->results->bytes, "results");
    memcpy(t->results->data + t->results->bytes, data, bytes);
    t->results->bytes += bytes;
    memset(data, t->poison, bytes);
}

void result_rows(trial *t, void *first, size_t rows, size_t bytes, ptrdiff_t stride)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)rows; i++)
        result(t, (uint8_t *)first + i * stride, bytes);
}

bool outputs_are_clean(const trial *t, ptrdiff_t *offset)
{
    for (size_t i = 0; i < t->buffer_count; i++) {
        const trial_buffer *b = &t->buffers[i];
        for (ptrdiff_t at = -(ptrdiff_t)b->before; at < (ptrdiff_t)b->after; at++) {
            if (b->data[at] != t->poison) {
                *offset = at;
                return false;
            }
        }
    }
    return true;
}
