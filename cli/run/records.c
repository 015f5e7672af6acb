/* --checksums and --dump, which find the first layer where two runs differ. */
#include "formats/npy.h"
#include "run.h"

#include <inttypes.h>

#define POLYNOMIAL 0xedb88320u /* of zlib's CRC-32, bits reversed */

static uint32_t crc_table[256];

record *records_start(const runner *run)
{
    for (uint32_t byte = 0; byte < COUNT(crc_table); byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? POLYNOMIAL : 0);
        crc_table[byte] = crc;
    }
    record *records = allocate(run->layer_count, sizeof *records);
    if (!run->args->dump)
        return records;
    staging_make_folder(run->args->dump);
    for (size_t i = 0; i < run->layer_count; i++) {
        if (!run->layers[i].tensor)
            continue;
        records[i].dump = staging_open(dump_path(run->args->dump, run->layers[i].id, "npy").text);
        array form = runner_form(run, run->layers[i].tensor);
        npy_write_header(records[i].dump->stream, &form);
        staging_close(records[i].dump); /* a model can have more layers than we may open files */
    }
    return records;
}

void records_add(const runner *run, record *records)
{
    for (size_t i = 0; i < run->layer_count; i++) {
        if (!run->layers[i].tensor)
            continue;
        array values = layer_read(run, &run->layers[i]);
        uint32_t crc = ~records[i].crc;
        for (size_t at = 0; at < values.bytes; at++)
            crc = crc >> 8 ^ crc_table[(crc ^ values.data[at]) & 0xff];
        records[i].crc = ~crc;
        if (records[i].dump) {
            fwrite(values.data, 1, values.bytes, staging_reopen(records[i].dump));
            staging_close(records[i].dump);
        }
    }
}

void records_write(const runner *run, const record *records, const char *path)
{
    FILE *stream = staging_open(path)->stream;
    fputs("op_index\top\ttensor\tcrc32\n", stream);
    for (size_t i = run->input_count; i < run->layer_count; i++) {
        const layer *each = &run->layers[i];
        fprintf(stream, "%zu\t%s\t%s\t%s\n", each->node, each->op,
                each->id == QX_NO_TENSOR ? "-" : format("%" PRId32, each->id).text,
                each->tensor ? format("%08" PRIx32, records[i].crc).text : "-");
    }
}
