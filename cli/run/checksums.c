#include "checksums.h"

#include "common/staging.h"

#include <inttypes.h>
#include <stdlib.h>

#define POLYNOMIAL 0xedb88320u /* zlib's, bits reversed */

static void fill_table(uint32_t *table)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? POLYNOMIAL : 0);
        table[byte] = crc;
    }
}

static uint32_t extend_crc(const uint32_t *table, uint32_t crc, const uint8_t *data, size_t bytes)
{
    crc = ~crc;
    for (size_t i = 0; i < bytes; i++)
        crc = crc >> 8 ^ table[(crc ^ data[i]) & 0xff];
    return ~crc;
}

bool checksums_start(checksums *self, const layers *all)
{
    fill_table(self->table);
    self->sums = allocate(all->count, sizeof *self->sums);
    return self->sums;
}

void checksums_add(checksums *self, size_t index, const array *values)
{
    self->sums[index] = extend_crc(self->table, self->sums[index], values->data, values->bytes);
}

bool checksums_write(const checksums *self, const layers *all, const char *path)
{
    staged_file *file = staging_open(path);
    if (!file)
        return false;
    FILE *stream = staging_stream(file);
    fputs("op_index\top\ttensor\tcrc32\n", stream);
    for (size_t i = 0; i < all->count; i++) {
        const layer *each = &all->list[i];
        if (each->node == LAYER_INPUT)
            continue;
        fprintf(stream, "%zu\t%s\t", each->node, each->op);
        if (each->tensor)
            fprintf(stream, "%" PRId32 "\t%08" PRIx32 "\n", each->id, self->sums[i]);
        else if (each->id != QX_NO_TENSOR)
            fprintf(stream, "%" PRId32 "\t-\n", each->id);
        else
            fputs("-\t-\n", stream);
    }
    return staging_close(file);
}

void checksums_free(checksums *self)
{
    free(self->sums);
}
