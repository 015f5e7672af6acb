/* What `bench` measures, and its page. */
#ifndef QX_CLI_BENCH_H
#define QX_CLI_BENCH_H

#include "timing.h"

typedef struct {
    timing whole;
    double *node_seconds; /* NULL without --layers or --html */
} measurement;

uint64_t total_macs(const runner *run);

/* A multiply-accumulate counts as two operations. */
double gops(const runner *run, uint64_t macs_per_sample, double seconds);

/* The sum over the nodes. */
double layer_seconds(const runner *run, const double *seconds);

shape_string output_shape(const runner *run, const qx_node_def *node);

bool bench_write_page(const runner *run, const measurement *found);

#endif
