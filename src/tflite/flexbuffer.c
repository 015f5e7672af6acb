#include "tflite/flexbuffer.h"

#include <string.h>

/* A type byte is one of these times 4, plus the logarithm of a width in bytes. */
enum { NIL = 0, INT = 1, UINT = 2, FLOAT = 3, FAR_INT = 6, FAR_FLOAT = 8, MAP = 9, BOOL = 26 };

/* As for a FlatBuffer, damage is sticky. A place before the start wraps to one past the end. */
typedef struct {
    const uint8_t *data;
    uint64_t size;
    bool damaged;
} flex;

static uint64_t load(flex *f, uint64_t at, uint64_t width)
{
    f->damaged |= width - 1 > 7 || at > f->size || width > f->size - at;
    uint64_t value = 0;
    for (uint64_t i = 0; !f->damaged && i < width; i++)
        value |= (uint64_t)f->data[at + i] << (8 * i);
    return value;
}

static uint64_t follow(flex *f, uint64_t at, uint64_t width)
{
    return at - load(f, at, width);
}

static bool is_key(flex *f, uint64_t at, const char *key)
{
    for (; load(f, at, 1) == (uint8_t)*key; at++, key++)
        if (!*key)
            return true;
    return false;
}

static double number(flex *f, uint64_t at, uint64_t width, uint64_t type_byte)
{
    uint64_t type = type_byte >> 2;
    if (type >= FAR_INT && type <= FAR_FLOAT) {
        at = follow(f, at, width);
        width = 1U << (type_byte & 3);
        type -= FAR_INT - INT;
    }
    union {
        uint64_t bits;
        float binary32;
        double binary64;
    } value = {load(f, at, width)};
    f->damaged |= type == FLOAT ? width != 4 && width != 8 : type > UINT && type != BOOL;
    if (f->damaged)
        return 0;
    if (type == FLOAT)
        return width == 4 ? value.binary32 : value.binary64;
    uint64_t unused = 64 - 8 * width;
    return type == INT ? (double)((int64_t)(value.bits << unused) >> unused) : (double)value.bits;
}

qx_status qx_flex_number(qx_flat_vector bytes, const char *key, bool *found, double *value,
                         qx_message *why)
{
    flex f = {.data = qx_flat_bytes(bytes), .size = bytes.count, .damaged = false};
    uint64_t root_width = load(&f, f.size - 1, 1), root_type = load(&f, f.size - 2, 1);
    uint64_t values = follow(&f, f.size - 2 - root_width, root_width);
    uint64_t width = 1U << (root_type & 3);

    /* Before a map's values come its keys' place, their width and their count; after, their types.
     */
    uint64_t count = load(&f, values - width, width);
    uint64_t key_width = load(&f, values - 2 * width, width);
    uint64_t keys = follow(&f, values - 3 * width, width);
    f.damaged |= root_type >> 2 != MAP || count > f.size;
    *found = false;
    for (uint64_t i = 0; !f.damaged && !*found && i < count; i++) {
        uint64_t type = load(&f, values + count * width + i, 1);
        *found = is_key(&f, follow(&f, keys + i * key_width, key_width), key) && type >> 2 != NIL;
        if (*found)
            *value = number(&f, values + i * width, width, type);
    }
    return f.damaged ? QX_FAIL(why, QX_INVALID, "its option %s is damaged, or is not a number", key)
                     : QX_OK;
}
