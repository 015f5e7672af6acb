#include "timing.h"

#include <stdlib.h>

#define WARM_UP_SHARE 0.1 /* of the budget */
#define MIN_RUNS 3
#define MAX_RUNS 200000
#define MAX_NODE_RUNS 201

static int compare_times(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Leaves the times sorted. */
static double median(double *times, size_t count)
{
    qsort(times, count, sizeof *times, compare_times);
    return (times[(count - 1) / 2] + times[count / 2]) / 2;
}

/* Fills `times`, which has room for MAX_RUNS, and gives their number; 0 after a failure. */
static size_t repeat(runner *run, double budget, size_t least, double *times)
{
    size_t runs = 0;
    for (double spent = 0; runs < least || (runs < MAX_RUNS && spent < budget); runs++) {
        if (!runner_run(run, NULL))
            return 0;
        times[runs] = run->run_seconds;
        spent += times[runs];
    }
    return runs;
}

bool time_runs(runner *run, double budget, timing *result)
{
    double *times = allocate(MAX_RUNS, sizeof *times);
    if (!times)
        return false;
    bool warm = repeat(run, budget * WARM_UP_SHARE, 1, times) > 0;
    size_t runs = warm ? repeat(run, budget, MIN_RUNS, times) : 0;
    if (runs) {
        result->runs = runs;
        result->median = median(times, runs);
        result->fastest = times[0];
        result->slowest = times[runs - 1];
    }
    free(times);
    return runs > 0;
}

bool time_nodes(runner *run, double budget, double *node_seconds)
{
    size_t nodes = qx_graph_node_count(run->graph), runs = 0;
    double(*times)[MAX_NODE_RUNS] = allocate(nodes, sizeof *times);
    if (!times)
        return false;
    bool ok = true;
    for (double spent = 0; ok && (runs < MIN_RUNS || (runs < MAX_NODE_RUNS && spent < budget));
         runs++) {
        ok = runner_run(run, node_seconds);
        spent += run->run_seconds;
        for (size_t n = 0; ok && n < nodes; n++)
            times[n][runs] = node_seconds[n];
    }
    for (size_t n = 0; ok && n < nodes; n++)
        node_seconds[n] = median(times[n], runs);
    free(times);
    return ok;
}
