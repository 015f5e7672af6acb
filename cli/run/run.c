/* qexact run */
#include "run.h"

#include "common/path.h"
#include "formats/npy.h"

static void write_files(const runner *run, const record *records)
{
    const arguments *args = run->args;
    if (args->output)
        staging_make_folder(args->output);
    for (size_t i = 0; args->output && i < run->output_count; i++) {
        staged_file *file =
            staging_open(join_path(args->output, format("output_%zu.npy", i).text).text);
        npy_write(file->stream, &run->outputs[i]);
        staging_close(file);
    }
    if (args->dump)
        records_write(run, records, join_path(args->dump, "tensors.tsv").text);
    if (args->checksums)
        records_write(run, records, args->checksums);
    staging_commit();
}

static exit_status run_model(const arguments *args)
{
    runner run = runner_load(args);
    runner_read(&run, args->inputs, args->input_count);

    /* Steps depend on those before them, and a session keeps only its last sample's tensors. */
    bool by_layer = args->checksums || args->dump, one_at_a_time = args->stream || by_layer;
    runner_start(&run, (runner_options){.batch = one_at_a_time ? 1 : 0,
                                        .flags = by_layer ? QX_SESSION_KEEP_TENSORS : 0});
    labels names = {0};
    size_t scores = args->top ? find_scores(&run) : NO_SCORES;
    if (args->labels || args->scores != NOT_GIVEN)
        scores = require_classes(&run, args->labels ? "--labels" : "--scores", &names);

    record *records = records_start(&run);
    double seconds = 0;
    for (size_t i = 0; i < (one_at_a_time ? run.layout.samples : 1); i++) {
        runner_step(&run, i);
        records_add(&run, records);
        seconds += run.run_seconds;
    }
    write_files(&run, records);
    fputs(run.reading.text, stdout);
    if (!args->output || args->top || scores != NO_SCORES)
        summary_print(&run, scores, &names, seconds);
    free(records);
    labels_free(&names);
    runner_close(&run);
    return STATUS_OK;
}

const command run_command = {
    .id = RUN,
    .name = "run",
    .usage = " MODEL INPUT... [OPTIONS]",
    .summary = "run a model on images or arrays",
    .details = "Runs a .tflite model on one file for each of its inputs, in the model's order:\n"
               "  JPEG, PNG   resized and quantized; it always says how\n"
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
    .execute = run_model,
};
