/* Measuring how long runs take. */
#ifndef QX_CLI_TIMING_H
#define QX_CLI_TIMING_H

#include "runner/runner.h"

/* In seconds. */
typedef struct {
    size_t runs;
    double median, fastest, slowest;
} timing;

/* Warms up, then times complete runs for about `budget` seconds, and at least a few. */
timing time_runs(runner *run, double budget);

/* Each node's median time, for the caller to free, over further runs for up to `budget` seconds. */
double *time_nodes(runner *run, double budget);

#endif
