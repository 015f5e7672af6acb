/* qexact run */
#include "checksums.h"
#include "common/path.h"
#include "common/staging.h"
#include "formats/npy.h"
#include "runner/scores.h"
#include "summary.h"

#include <stdlib.h>

typedef struct {
    runner run;
    layers all;
    checksums sums;
    staged_file **dumped; /* for each layer */
    labels names;
    double seconds;
} job;

static bool wants_layers(const arguments *args)
{
    return args->checksums || args->dump;
}

/* Takes over a path, which may be NULL. */
static staged_file *stage(char *path)
{
    staged_file *file = path ? staging_open(path) : NULL;
    free(path);
    return file;
}

static bool start_dump(job *self)
{
    const char *folder = self->run.args->dump;
    self->dumped = allocate(self->all.count, sizeof *self->dumped);
    if (!self->dumped)
        return false;
    if (!staging_make_folder(folder))
        return false;
    for (size_t i = 0; i < self->all.count; i++) {
        const layer *each = &self->all.list[i];
        if (!each->tensor)
            continue;
        self->dumped[i] = stage(dump_path(folder, each->id, "npy"));
        if (!self->dumped[i])
            return false;
        array form = runner_form(&self->run, each->tensor);
        npy_write_header(staging_stream(self->dumped[i]), &form);
        if (!staging_close(self->dumped[i]))
            return false;
    }
    return true;
}

/* A model can have more layers than a process may have open files. */
static bool append(staged_file *file, const array *values)
{
    if (!staging_reopen(file))
        return false;
    fwrite(values->data, 1, values->bytes, staging_stream(file));
    return staging_close(file);
}

static bool take_layers(job *self)
{
    for (size_t i = 0; i < self->all.count; i++) {
        array values;
        if (!self->all.list[i].tensor)
            continue;
        if (!layers_read(&self->all, &self->run, &self->all.list[i], &values) ||
            (self->dumped && !append(self->dumped[i], &values)))
            return false;
        checksums_add(&self->sums, i, &values);
    }
    return true;
}

static bool load_labels(job *self)
{
    const arguments *args = self->run.args;
    size_t index;
    return !args->labels || (find_classes(&self->run, "--labels", &index) &&
                             labels_load(&self->names, args->labels,
                                         count_classes(&self->run, index), args->label_offset));
}

static bool compute(job *self)
{
    runner *run = &self->run;
    const arguments *args = run->args;

    /* Steps depend on those before them, and a session keeps only its last sample's tensors. */
    bool one_at_a_time = args->stream || wants_layers(args);
    runner_plan plan = {.batch = one_at_a_time ? 1 : 0,
                        .samples_first = args->stream,
                        .flags = wants_layers(args) ? QX_SESSION_KEEP_TENSORS : 0};
    if (!runner_start(run, plan) || !runner_allocate(run) || !load_labels(self))
        return false;
    if (wants_layers(args) &&
        !(layers_find(&self->all, run) && checksums_start(&self->sums, &self->all)))
        return false;
    if (args->dump && !start_dump(self))
        return false;

    for (size_t i = 0; i < (one_at_a_time ? run->samples : 1); i++) {
        if (!runner_step(run, i) || !take_layers(self))
            return false;
        self->seconds += run->run_seconds;
    }
    return true;
}

static bool stage_outputs(const runner *run)
{
    if (!staging_make_folder(run->args->output))
        return false;
    for (size_t i = 0; i < run->output_count; i++) {
        char name[40];
        snprintf(name, sizeof name, "output_%zu.npy", i);
        staged_file *file = stage(join_path(run->args->output, name));
        if (!file)
            return false;
        npy_write(staging_stream(file), &run->outputs[i]);
        if (!staging_close(file))
            return false;
    }
    return true;
}

static bool write_files(const job *self)
{
    const arguments *args = self->run.args;
    char *table = args->dump ? join_path(args->dump, "tensors.tsv") : NULL;
    bool ok = (!args->output || stage_outputs(&self->run)) &&
              (!args->dump || (table && checksums_write(&self->sums, &self->all, table))) &&
              (!args->checksums || checksums_write(&self->sums, &self->all, args->checksums)) &&
              staging_commit();
    free(table);
    return ok;
}

static exit_status run_model(const arguments *args)
{
    job self = {0};
    exit_status status = runner_open(&self.run, args, true);
    if (status == STATUS_OK && !(compute(&self) && write_files(&self)))
        status = STATUS_FAILED;
    if (status == STATUS_OK && (!args->output || args->labels || args->top))
        summary_print(&self.run, &self.names, self.seconds);
    labels_free(&self.names);
    free(self.dumped);
    checksums_free(&self.sums);
    layers_free(&self.all);
    runner_close(&self.run);
    return status;
}

const command run_command = {
    .name = "run",
    .usage = " MODEL INPUT... [OPTIONS]",
    .summary = "run a model on images or arrays",
    .details = "Runs a .tflite model on one file for each of its inputs, in the model's order:\n"
               "  JPEG, PNG   resized and quantized; the summary says how\n"
               "  .npy        of the type that 'qexact inspect' shows, or floats to quantize\n"
               "  .bin        the input's own bytes\n"
               "Without -o it prints a summary of the outputs.\n"
               "\n"
               "Where the model leaves a size free, the input's is used. An input with one more\n"
               "leading axis than the model's, or with N in place of a leading 1, is a batch of\n"
               "independent samples. The outputs get the same leading axis.\n"
               "\n"
               "Examples: qexact run model.tflite cat.jpg --labels labels.txt\n"
               "          qexact run model.tflite input.npy -o results\n",
    .options = OPTION_OUTPUT | OPTION_STREAM | OPTION_CHECKSUMS | OPTION_DUMP | OPTION_TOP |
               OPTIONS_LABELS | OPTIONS_COMMON,
    .files = A_MODEL_AND_INPUTS,
    .execute = run_model,
};
