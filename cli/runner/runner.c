#include "runner.h"

#include <stdlib.h>
#include <time.h>

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static exit_status create_context(runner *self)
{
    const arguments *args = self->args;
    qx_context_options options = {.struct_size = sizeof options,
                                  .backend = args->backend,
                                  .threads = args->threads,
                                  .memory_limit = args->memory_limit,
                                  .device = args->device,
                                  .cache_dir = args->cache_dir,
                                  .flags =
                                      args->portable_kernels ? QX_CONTEXT_PORTABLE_KERNELS : 0};
    qx_message why;
    qx_status status = qx_context_create(&options, &self->context, &why);
    if (status == QX_OK)
        return STATUS_OK;
    complain("%s", why.text);
    return status == QX_INVALID ? STATUS_USAGE : STATUS_FAILED;
}

static bool load_model(runner *self)
{
    double start = now();
    const arguments *args = self->args;
    if (qx_model_load_signature_file(self->context, args->model, args->signature, &self->model) !=
        QX_OK)
        return FAIL("%s", qx_context_error(self->context));
    self->load_seconds = now() - start;

    self->graph = qx_model_graph(self->model);
    self->input_count = qx_graph_input_count(self->graph);
    self->output_count = qx_graph_output_count(self->graph);
    self->inputs = allocate(self->input_count, sizeof *self->inputs);
    self->outputs = allocate(self->output_count, sizeof *self->outputs);
    self->input_data = allocate(self->input_count, sizeof *self->input_data);
    self->output_data = allocate(self->output_count, sizeof *self->output_data);
    self->treatments = allocate(self->input_count, sizeof *self->treatments);
    return self->inputs && self->outputs && self->input_data && self->output_data &&
           self->treatments;
}

exit_status runner_load(runner *self, const arguments *args)
{
    self->args = args;
    exit_status status = create_context(self);
    return status == STATUS_OK && !load_model(self) ? STATUS_FAILED : status;
}

exit_status runner_read(runner *self, bool inputs_needed)
{
    const arguments *args = self->args;
    if (args->input_count == 0 && !inputs_needed)
        return STATUS_OK;

    if (args->input_count != self->input_count) {
        complain("%s: expected %zu input file%s, got %zu", args->model, self->input_count,
                 plural(self->input_count), args->input_count);
        return args->input_count ? STATUS_FAILED : STATUS_USAGE;
    }
    for (size_t i = 0; i < self->input_count; i++) {
        treatment *done = &self->treatments[i];
        if (!input_read(self->graph, i, args->inputs[i], &args->images, &self->inputs[i], done))
            return STATUS_FAILED;
        warn_of_clipping(args->inputs[i], done->clipped);
    }
    return STATUS_OK;
}

exit_status runner_open(runner *self, const arguments *args, bool inputs_needed)
{
    exit_status status = runner_load(self, args);
    return status == STATUS_OK ? runner_read(self, inputs_needed) : status;
}

bool runner_fail(const runner *self)
{
    return FAIL("%s: %s", self->args->model, qx_context_error(self->context));
}

/* Makes the session for the inputs' arrays or, if that is NULL, for given shapes. */
static bool start(runner *self, const qx_array *arrays, const qx_shape *shapes, runner_plan plan)
{
    qx_session_options options = {.struct_size = sizeof options,
                                  .input_shapes = shapes,
                                  .batch = plan.batch || arrays ? plan.batch : self->samples,
                                  .flags = plan.flags,
                                  .reference = (qx_reference)self->args->reference};
    qx_layout_preference preference = plan.samples_first ? QX_PREFER_SAMPLES : QX_PREFER_SINGLE;
    qx_layout layout = {.kind = self->layout, .samples = self->samples};
    double began = now();
    qx_status status = arrays ? qx_session_create_for_arrays(self->model, &options, arrays,
                                                             preference, &layout, &self->session)
                              : qx_session_create(self->model, &options, &self->session);
    self->load_seconds += now() - began;
    self->layout = layout.kind;
    self->samples = layout.samples;
    return status == QX_OK || runner_fail(self);
}

bool runner_start_at(runner *self, const qx_shape *shapes, runner_plan plan)
{
    return start(self, NULL, shapes, plan);
}

bool runner_start(runner *self, runner_plan plan)
{
    if (self->args->input_count != self->input_count)
        return runner_start_at(self, NULL, plan);
    qx_array *arrays = allocate(self->input_count, sizeof *arrays);
    for (size_t i = 0; arrays && i < self->input_count; i++)
        arrays[i] = input_describe(&self->inputs[i], self->args->inputs[i]);
    bool ok = arrays && start(self, arrays, NULL, plan);
    free(arrays);
    return ok;
}

/* Wider integers are often indices, so they stay zero. Floats are drawn from [-1, 1). */
static void fill_randomly(array *input)
{
    uint32_t state = 1;
    size_t size = qx_type_size(input->type);
    for (size_t at = 0; at < input->bytes; at += size) {
        state = state * 1664525u + 1013904223u;
        uint16_t bits = (uint16_t)(state >> 16);
        float real = (float)bits / 32768 - 1;
        if (input->type == QX_FLOAT32)
            memcpy(input->data + at, &real, size);
        else if (input->type == QX_INT8 || input->type == QX_UINT8 || input->type == QX_INT16)
            memcpy(input->data + at, &bits, size);
    }
}

bool runner_fill(runner *self, size_t samples)
{
    for (size_t i = 0; i < self->input_count; i++) {
        array *given = &self->inputs[i], filled;
        if (!array_create(&filled, qx_session_input(self->session, i), samples))
            return false;
        if (!given->data)
            fill_randomly(&filled);
        for (size_t at = 0; given->data && at < filled.bytes; at += given->bytes) {
            size_t rest = filled.bytes - at;
            memcpy(filled.data + at, given->data, rest < given->bytes ? rest : given->bytes);
        }
        free(given->data);
        *given = filled;
    }
    self->samples = samples;
    return true;
}

array runner_form(const runner *self, const qx_tensor *tensor)
{
    qx_array all = qx_layout_array((qx_layout){self->layout, self->samples}, tensor);
    array form = {.type = all.type, .rank = all.rank};
    memcpy(form.dims, all.dims, sizeof form.dims);
    form.bytes = array_size(&form);
    return form;
}

/* Points the next run at the samples from `first` on. */
static void select_samples(runner *self, size_t first)
{
    for (size_t i = 0; i < self->input_count; i++)
        self->input_data[i] = self->inputs[i].data + self->inputs[i].bytes / self->samples * first;
    for (size_t i = 0; i < self->output_count; i++)
        self->output_data[i] =
            self->outputs[i].data + self->outputs[i].bytes / self->samples * first;
}

bool runner_allocate(runner *self)
{
    for (size_t i = 0; i < self->output_count; i++) {
        const qx_tensor *tensor = qx_session_output(self->session, i);
        array zeros;
        if (!array_create(&zeros, tensor, self->samples))
            return false;
        self->outputs[i] = runner_form(self, tensor);
        self->outputs[i].data = zeros.data;
    }
    select_samples(self, 0);
    return true;
}

bool runner_run(runner *self, double *node_seconds)
{
    qx_session *session = self->session;
    double start = now();
    qx_status status = node_seconds ? qx_session_profile(session, self->input_data,
                                                         self->output_data, node_seconds)
                                    : qx_session_run(session, self->input_data, self->output_data);
    self->run_seconds = now() - start;
    return status == QX_OK || runner_fail(self);
}

bool runner_reset(runner *self)
{
    return qx_session_reset(self->session) == QX_OK || runner_fail(self);
}

bool runner_step(runner *self, size_t sample)
{
    select_samples(self, sample);
    return (self->args->stream || sample == 0 || runner_reset(self)) && runner_run(self, NULL);
}

void runner_close(runner *self)
{
    free(self->treatments);
    free(self->input_data);
    free(self->output_data);
    arrays_free(self->inputs, self->input_count);
    arrays_free(self->outputs, self->output_count);
    qx_session_destroy(self->session);
    qx_model_destroy(self->model);
    qx_context_destroy(self->context);
}
