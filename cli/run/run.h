/* The parts of `run`. */
#ifndef QX_CLI_RUN_H
#define QX_CLI_RUN_H

#include "common/staging.h"
#include "runner/scores.h"

/* What --checksums and --dump keep of a layer, over all samples end to end. */
typedef struct {
    uint32_t crc;
    staged_file *dump;
} record;

/* Makes one for each layer, for the caller to free, and stages the files of a dump. */
record *records_start(const runner *run);

/* Takes in the layers of the latest run. */
void records_add(const runner *run, record *records);

/* Stages the table of checksums. */
void records_write(const runner *run, const record *records, const char *path);

/* Prints each output, as its top classes or its first values; then the back end and the time.
 * `scores` is the output that the user has asked to rank, or NO_SCORES. */
void summary_print(const runner *run, size_t scores, const labels *names, double seconds);

#endif
