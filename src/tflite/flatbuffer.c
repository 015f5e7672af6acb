#include "tflite/flatbuffer.h"

#include "base/limits.h"

#include <string.h>

enum {
    OFFSET_BYTES = 4, /* of a reference, a vector's length and a table's link to its vtable */
    SLOT_BYTES = 2,
    VTABLE_HEADER_BYTES = 4, /* the vtable's size, then the table's */
    IDENTIFIER_BYTES = 4
};

/* Whether `bytes` bytes at `at` are in the buffer. If not, the value at `blame` is at fault. */
static bool reach(qx_flat *flat, uint64_t at, uint64_t bytes, size_t blame)
{
    if (at <= flat->bytes && bytes <= flat->bytes - at)
        return true;
    if (!flat->damaged)
        flat->damaged_at = blame;
    flat->damaged = true;
    return false;
}

/* A little-endian number, at a place that has been checked. */
static uint64_t load(const qx_flat *flat, size_t at, size_t bytes)
{
    uint64_t value = 0;
    for (size_t i = 0; i < bytes; i++)
        value |= (uint64_t)flat->data[at + i] << (8 * i);
    return value;
}

static float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Where a field of `bytes` bytes is, or 0 if it is absent. */
static size_t find_field(qx_flat_table table, unsigned slot, size_t bytes)
{
    if (slot >= table.slot_count)
        return 0;
    size_t entry = table.slots + (size_t)slot * SLOT_BYTES;
    uint64_t offset = load(table.flat, entry, SLOT_BYTES);
    if (!offset || !reach(table.flat, table.start + offset, bytes, entry))
        return 0;
    return table.start + (size_t)offset;
}

static uint64_t scalar(qx_flat_table table, unsigned slot, size_t bytes, uint64_t fallback)
{
    size_t at = find_field(table, slot, bytes);
    return at ? load(table.flat, at, bytes) : fallback;
}

/* The table that the reference at `from` leads to. */
static qx_flat_table follow_table(qx_flat *flat, size_t from)
{
    const qx_flat_table absent = {.flat = flat};
    uint64_t start = from + load(flat, from, OFFSET_BYTES);
    if (!reach(flat, start, OFFSET_BYTES, from))
        return absent;

    /* A vtable before the start of the buffer wraps to a place far past its end. */
    uint64_t vtable = start - (uint64_t)(int32_t)load(flat, (size_t)start, OFFSET_BYTES);
    if (!reach(flat, vtable, VTABLE_HEADER_BYTES, (size_t)start))
        return absent;

    /* Likewise the size of the slots, in a vtable that is smaller than its own header. */
    uint64_t slot_bytes = load(flat, (size_t)vtable, SLOT_BYTES) - VTABLE_HEADER_BYTES;
    if (!reach(flat, vtable + VTABLE_HEADER_BYTES, slot_bytes, (size_t)vtable))
        return absent;
    return (qx_flat_table){.flat = flat,
                           .present = true,
                           .start = (size_t)start,
                           .slots = (size_t)vtable + VTABLE_HEADER_BYTES,
                           .slot_count = (size_t)slot_bytes / SLOT_BYTES};
}

qx_status qx_flat_check(const qx_flat *flat, qx_message *why)
{
    if (!flat->damaged)
        return QX_OK;
    if (flat->overread)
        return QX_FAIL(
            why, QX_UNSUPPORTED,
            "the file's tables share so many lists that it exceeds the limit of %d times "
            "its size when expanded",
            QX_READING_PER_BYTE);
    return QX_FAIL(why, QX_INVALID,
                   "the file is damaged or cut short: the offset or length at byte %zu leads "
                   "outside its %zu bytes",
                   flat->damaged_at, flat->bytes);
}

static bool charge(qx_flat *flat, uint64_t bytes)
{
    if (bytes <= QX_READING_BASE + (uint64_t)flat->bytes * QX_READING_PER_BYTE - flat->bytes_read) {
        flat->bytes_read += bytes;
        return true;
    }
    flat->overread |= !flat->damaged;
    flat->damaged = true;
    return false;
}

bool qx_flat_has_identifier(const void *data, size_t bytes, const char *identifier)
{
    return bytes >= OFFSET_BYTES + IDENTIFIER_BYTES &&
           memcmp((const uint8_t *)data + OFFSET_BYTES, identifier, IDENTIFIER_BYTES) == 0;
}

bool qx_flat_has_field_from(qx_flat_table table, unsigned first, unsigned *slot)
{
    /* Many tables can share one long vtable, so reading it counts as reading a vector does. */
    if (first >= table.slot_count || !charge(table.flat, (table.slot_count - first) * SLOT_BYTES))
        return false;
    for (*slot = first; *slot < table.slot_count; ++*slot)
        if (find_field(table, *slot, 1))
            return true;
    return false;
}

qx_flat_table qx_flat_root(qx_flat *flat)
{
    return reach(flat, 0, OFFSET_BYTES, 0) ? follow_table(flat, 0) : (qx_flat_table){.flat = flat};
}

int8_t qx_flat_i8(qx_flat_table table, unsigned slot, int8_t fallback)
{
    return (int8_t)scalar(table, slot, sizeof fallback, (uint8_t)fallback);
}

uint8_t qx_flat_u8(qx_flat_table table, unsigned slot, uint8_t fallback)
{
    return (uint8_t)scalar(table, slot, sizeof fallback, fallback);
}

int32_t qx_flat_i32(qx_flat_table table, unsigned slot, int32_t fallback)
{
    return (int32_t)scalar(table, slot, sizeof fallback, (uint32_t)fallback);
}

uint32_t qx_flat_u32(qx_flat_table table, unsigned slot, uint32_t fallback)
{
    return (uint32_t)scalar(table, slot, sizeof fallback, fallback);
}

uint64_t qx_flat_u64(qx_flat_table table, unsigned slot, uint64_t fallback)
{
    return scalar(table, slot, sizeof fallback, fallback);
}

float qx_flat_f32(qx_flat_table table, unsigned slot, float fallback)
{
    size_t at = find_field(table, slot, sizeof fallback);
    return at ? float_from_bits((uint32_t)load(table.flat, at, sizeof fallback)) : fallback;
}

qx_flat_table qx_flat_child(qx_flat_table table, unsigned slot)
{
    size_t at = find_field(table, slot, OFFSET_BYTES);
    return at ? follow_table(table.flat, at) : (qx_flat_table){.flat = table.flat};
}

qx_flat_vector qx_flat_list(qx_flat_table table, unsigned slot, size_t element_bytes)
{
    qx_flat *flat = table.flat;
    const qx_flat_vector absent = {.flat = flat};
    size_t from = find_field(table, slot, OFFSET_BYTES);
    if (!from)
        return absent;
    uint64_t at = from + load(flat, from, OFFSET_BYTES);
    if (!reach(flat, at, OFFSET_BYTES, from))
        return absent;
    uint64_t count = load(flat, (size_t)at, OFFSET_BYTES);
    if (!reach(flat, at + OFFSET_BYTES, count * element_bytes, (size_t)at) ||
        !charge(flat, count * element_bytes))
        return absent;
    return (qx_flat_vector){
        .flat = flat, .start = (size_t)at + OFFSET_BYTES, .count = (size_t)count};
}

qx_flat_vector qx_flat_appended(qx_flat_table table, unsigned offset_slot, unsigned size_slot)
{
    qx_flat *flat = table.flat;
    uint64_t offset = qx_flat_u64(table, offset_slot, 0), size = qx_flat_u64(table, size_slot, 0);
    if (offset <= 1 || !size ||
        !reach(flat, offset, size, find_field(table, offset_slot, sizeof offset)) ||
        !charge(flat, size))
        return (qx_flat_vector){.flat = flat};
    return (qx_flat_vector){.flat = flat, .start = (size_t)offset, .count = (size_t)size};
}

qx_flat_vector qx_flat_tables(qx_flat_table table, unsigned slot)
{
    return qx_flat_list(table, slot, OFFSET_BYTES);
}

int32_t qx_flat_i32_at(qx_flat_vector vector, size_t index)
{
    return (int32_t)load(vector.flat, vector.start + index * sizeof(int32_t), sizeof(int32_t));
}

int64_t qx_flat_i64_at(qx_flat_vector vector, size_t index)
{
    return (int64_t)load(vector.flat, vector.start + index * sizeof(int64_t), sizeof(int64_t));
}

float qx_flat_f32_at(qx_flat_vector vector, size_t index)
{
    return float_from_bits((uint32_t)qx_flat_i32_at(vector, index));
}

qx_flat_table qx_flat_table_at(qx_flat_vector vector, size_t index)
{
    return follow_table(vector.flat, vector.start + index * OFFSET_BYTES);
}
