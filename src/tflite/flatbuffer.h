/* A FlatBuffers reader that trusts nothing: every access is checked against the end of the buffer
 * and made byte by byte, so data may lie at any alignment.
 *
 * Damage is sticky. An access that would leave the buffer marks it as damaged and gives what an
 * absent field gives, so a caller reads a whole record and then checks once. */
#ifndef QX_TFLITE_FLATBUFFER_H
#define QX_TFLITE_FLATBUFFER_H

#include "base/error.h"

#include <stdbool.h>

/* Starts as {data, bytes}. */
typedef struct {
    const uint8_t *data;
    size_t bytes;
    bool damaged;
    size_t damaged_at;   /* where the first bad offset or length is stored */
    uint64_t bytes_read; /* of vectors, each as often as it was fetched */
    bool overread;       /* past the limit on that, which then counts as damage */
} qx_flat;

/* An absent table has no fields, so that all of them read as their defaults. */
typedef struct {
    qx_flat *flat;
    bool present;
    size_t start;
    size_t slots, slot_count; /* the vtable's offsets of fields */
} qx_flat_table;

/* All `count` elements are inside the buffer. An absent vector is empty. A string is a vector of
 * bytes. */
typedef struct {
    qx_flat *flat;
    size_t start, count;
} qx_flat_vector;

/* QX_OK, QX_INVALID if any access so far has met damage, or QX_UNSUPPORTED if it is overread. */
qx_status qx_flat_check(const qx_flat *flat, qx_message *why);

/* Whether a buffer carries this four-character file identifier. */
bool qx_flat_has_identifier(const void *data, size_t bytes, const char *identifier);

qx_flat_table qx_flat_root(qx_flat *flat);

/* Fields, by their slot in the schema. Scalars give `fallback` when absent. */
int8_t qx_flat_i8(qx_flat_table table, unsigned slot, int8_t fallback);
uint8_t qx_flat_u8(qx_flat_table table, unsigned slot, uint8_t fallback);
int32_t qx_flat_i32(qx_flat_table table, unsigned slot, int32_t fallback);
uint32_t qx_flat_u32(qx_flat_table table, unsigned slot, uint32_t fallback);
uint64_t qx_flat_u64(qx_flat_table table, unsigned slot, uint64_t fallback);
float qx_flat_f32(qx_flat_table table, unsigned slot, float fallback);
qx_flat_table qx_flat_child(qx_flat_table table, unsigned slot);
qx_flat_vector qx_flat_list(qx_flat_table table, unsigned slot, size_t element_bytes);
qx_flat_vector qx_flat_tables(qx_flat_table table, unsigned slot);

/* Whether the table has a field in slot `first` or a later one; and if so, the first such slot. */
bool qx_flat_has_field_from(qx_flat_table table, unsigned first, unsigned *slot);

/* Bytes after the FlatBuffer, as two 64-bit fields place them. Offsets 0 and 1 mean none. */
qx_flat_vector qx_flat_appended(qx_flat_table table, unsigned offset_slot, unsigned size_slot);

/* Elements. These need index < vector.count, and the element size that the vector was read with. */
int32_t qx_flat_i32_at(qx_flat_vector vector, size_t index);
int64_t qx_flat_i64_at(qx_flat_vector vector, size_t index);
float qx_flat_f32_at(qx_flat_vector vector, size_t index);
qx_flat_table qx_flat_table_at(qx_flat_vector vector, size_t index);

static inline const uint8_t *qx_flat_bytes(qx_flat_vector vector)
{
    return vector.flat->data + vector.start;
}

#endif
