#include "timing.h"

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

/* Fills `times`, which has room for MAX_RUNS, and gives their number. */
static size_t repeat(runner *run, double budget, size_t least, double *times)
{
    size_t runs = 0;
    for (double spent = 0; runs < least || (runs < MAX_RUNS && spent < budget); runs++) {
        runner_run(run, NULL);
        spent += times[runs] = run->run_seconds;
    }
    return runs;
}

timing time_runs(runner *run, double budget)
{
    double *times = allocate(MAX_RUNS, sizeof *times);
    repeat(run, budget * WARM_UP_SHARE, 1, times);
    timing result = {.runs = repeat(run, budget, MIN_RUNS, times)};
    result.median = median(times, result.runs);
    result.fastest = times[0];
    result.slowest = times[result.runs - 1];
    free(times);
    return result;
}

double *time_nodes(runner *run, double budget)
{
    size_t nodes = qx_graph_node_count(run->graph), runs = 0;
    double *seconds = allocate(nodes, sizeof *seconds);
    double(*times)[MAX_NODE_RUNS] = allocate(nodes, sizeof *times);
    for (double spent = 0; runs < MIN_RUNS || (runs < MAX_NODE_RUNS && spent < budget); runs++) {
        runner_run(run, seconds);
        spent += run->run_seconds;
        for (size_t n = 0; n < nodes; n++)
            times[n][runs] = seconds[n];
    }
    for (size_t n = 0; n < nodes; n++)
        seconds[n] = median(times[n], runs);
    free(times);
    return seconds;
}
