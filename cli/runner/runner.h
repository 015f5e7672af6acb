/* What commands share: a model, its inputs, a session that suits them, and the outputs. */
#ifndef QX_CLI_RUNNER_H
#define QX_CLI_RUNNER_H

#include "arguments.h"
#include "inputs.h"

/* Starts zeroed. Call runner_open(), runner_start() and runner_allocate(), in that order. */
typedef struct {
    const arguments *args;
    qx_context *context;
    qx_model *model;
    const qx_graph *graph;
    qx_session *session;
    double load_seconds; /* spent on the model's file, the model and the session */
    double run_seconds;  /* of the latest run */

    size_t input_count, output_count;
    array *inputs, *outputs; /* each holds `samples` samples */
    treatment *treatments;   /* of the inputs */
    size_t samples;
    qx_layout_kind layout;

    /* The buffers of the next run. */
    const void **input_data;
    void **output_data;
} runner;

typedef struct {
    size_t batch;       /* samples in a run; 0 for all that the inputs hold */
    bool samples_first; /* read a free leading axis as samples, not as the size to run with */
    uint64_t flags;     /* QX_SESSION_* */
} runner_plan;

/* Makes the context and loads the model. */
exit_status runner_load(runner *self, const arguments *args);

/* Reads the input files. Without `inputs_needed` there may be none; `inputs` then has no data, and
 * `samples` stays 0. */
exit_status runner_read(runner *self, bool inputs_needed);

/* Does both. */
exit_status runner_open(runner *self, const arguments *args, bool inputs_needed);

/* Makes the session, and sets `samples` and `layout`. */
bool runner_start(runner *self, runner_plan plan);

/* Makes the session for given shapes of one sample, or for the model's own with NULL. */
bool runner_start_at(runner *self, const qx_shape *shapes, runner_plan plan);

/* Makes every input hold `samples`: those that it has, repeated as needed, or random ones. */
bool runner_fill(runner *self, size_t samples);

/* An array without data for all samples of a tensor, laid out as the inputs are. */
array runner_form(const runner *self, const qx_tensor *tensor);

/* Makes the outputs in that form. */
bool runner_allocate(runner *self);

/* Runs once. Fills `node_seconds`, unless it is NULL. */
bool runner_run(runner *self, double *node_seconds);

/* Resets the model's state. */
bool runner_reset(runner *self);

/* Runs one sample of the inputs on a session with a batch of 1. Only with --stream does it see the
 * state that those before it left. */
bool runner_step(runner *self, size_t sample);

/* Complains with the library's latest error, and gives false. */
bool runner_fail(const runner *self);

void runner_close(runner *self);

/* Seconds on a clock that only goes forward. */
double now(void);

#endif
