/* EXIF data is a TIFF file: a byte order, 42, and the offset of a directory. That is a count, then
 * entries of a tag, a type, a count and a value. */
#include "image.h"

#define HEADER_BYTES 8
#define ENTRY_BYTES 12
#define TAG_ORIENTATION 0x112
#define TYPE_LONG 4

static uint32_t number_at(const uint8_t *at, size_t bytes, bool big_endian)
{
    uint32_t value = 0;
    for (size_t i = 0; i < bytes; i++)
        value = value << 8 | at[big_endian ? i : bytes - 1 - i];
    return value;
}

unsigned exif_orientation(const uint8_t *data, size_t bytes)
{
    if (bytes >= sizeof EXIF_PREFIX && memcmp(data, EXIF_PREFIX, sizeof EXIF_PREFIX) == 0) {
        data += sizeof EXIF_PREFIX;
        bytes -= sizeof EXIF_PREFIX;
    }
    if (bytes < HEADER_BYTES || (memcmp(data, "II*\0", 4) != 0 && memcmp(data, "MM\0*", 4) != 0))
        return 1;
    bool big = data[0] == 'M';
    size_t at = number_at(data + 4, 4, big);
    if (at > bytes - 2)
        return 1;
    size_t entries = number_at(data + at, 2, big);
    for (at += 2; entries > 0 && bytes - at >= ENTRY_BYTES; entries--, at += ENTRY_BYTES) {
        if (number_at(data + at, 2, big) != TAG_ORIENTATION)
            continue;
        size_t size = number_at(data + at + 2, 2, big) == TYPE_LONG ? 4 : 2;
        uint32_t value = number_at(data + at + 8, size, big);
        return value >= 1 && value <= 8 ? value : 1;
    }
    return 1;
}
