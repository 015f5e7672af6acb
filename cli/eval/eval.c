/* qexact eval. It goes over the data set twice: once to count the samples and to check every label
 * before any long work, and once to run them, a batch at a time. */
#include "common/path.h"
#include "dataset.h"
#include "formats/npy.h"
#include "progress.h"
#include "results.h"

#include <stdlib.h>

#define TOP 5
#define LEAST_BATCH 32
#define BATCH_PER_THREAD 8
#define BATCH_BYTES ((size_t)64 << 20)

typedef struct {
    runner run;
    recipe images;
    treatment done;
    labels names;
    dataset set;
    npy_file rows;  /* if the samples are an array */
    qx_shape shape; /* of a sample */
    size_t scores;  /* the output that has them */

    size_t total;
    bool has_images, has_arrays;
    slot *slots;
    size_t waiting;
    progress bar;
    results found;
} job;

static bool open_rows(job *self)
{
    const qx_graph *graph = self->run.graph;
    const char *path = self->set.path;
    FILE *stream = self->rows.stream = open_file(path);
    if (!stream)
        return false;
    if (!npy_open(&self->rows, stream, path) || !npy_check_length(&self->rows))
        return false;
    qx_array rows = input_describe(&self->rows.form, path);
    qx_layout layout;
    qx_message why;
    if (qx_layout_find(graph, &rows, QX_PREFER_SAMPLES, &layout, &self->shape, &why) != QX_OK)
        return FAIL("%s", why.text);
    self->set.rows = layout.samples;
    return layout.kind != QX_LAYOUT_SINGLE ||
           FAIL("%s: the shape %s holds no samples along its first axis", path,
                array_shape_text(&self->rows.form).text);
}

/* Settles the shape of a sample, and makes a first session to learn the number of classes. */
static bool study_model(job *self)
{
    runner *run = &self->run;
    const arguments *args = run->args;
    if (run->input_count != 1)
        return FAIL("%s: eval needs a model with one input, and this has %zu", args->model,
                    run->input_count);
    const qx_tensor_def *def = qx_graph_tensor(run->graph, qx_graph_input(run->graph, 0));
    self->shape = def->tensor.shape;
    bool sides_free = self->shape.rank == 4 && def->free_axes >> 1;
    bool sized = args->images.size.width || sides_free;
    if (self->set.answers && !open_rows(self))
        return false;
    if (!self->set.answers && sized &&
        !plan_image(run->graph, 0, &self->images, args->model, &self->shape, &self->done))
        return false;
    if (!runner_start_at(run, &self->shape, (runner_plan){.batch = 1}) ||
        !find_classes(run, "eval", &self->scores))
        return false;
    const qx_shape *scores = &qx_session_output(run->session, self->scores)->shape;
    self->set.classes = count_classes(run, self->scores);
    if (qx_shape_elements(scores) != self->set.classes)
        return FAIL("%s: eval needs one vector of scores for a sample, and the model gives %s",
                    args->model, shape_text(scores).text);
    return labels_check_offset(args->label_offset, self->set.classes) &&
           labels_load(&self->names, args->labels, self->set.classes, args->label_offset);
}

static bool count_sample(void *user, const sample *found)
{
    job *self = user;
    const char *path = found->path ? found->path : "";
    self->total++;
    self->has_images |=
        has_extension(path, "jpg") || has_extension(path, "jpeg") || has_extension(path, "png");
    self->has_arrays |= has_extension(path, "npy") || has_extension(path, "bin");
    return true;
}

/* If the model cannot take images, that is one error, or among arrays one for each image. */
static bool plan_images(job *self)
{
    const runner *run = &self->run;
    complaint unheard;
    divert_complaints(self->has_arrays ? &unheard : NULL);
    bool ok = plan_image(run->graph, 0, &self->images, run->args->model, &self->shape, &self->done);
    divert_complaints(NULL);
    return ok || self->has_arrays;
}

static size_t choose_batch(const job *self)
{
    const runner *run = &self->run;
    size_t batch = run->args->batch;
    if (!batch) {
        size_t room = BATCH_BYTES / (qx_tensor_bytes(qx_session_input(run->session, 0)) + 1) + 1;
        batch = qx_context_threads(run->context) * BATCH_PER_THREAD;
        batch = batch < LEAST_BATCH ? LEAST_BATCH : batch;
        batch = batch < room ? batch : room;
    }
    return batch < self->total ? batch : self->total;
}

static bool prepare(job *self)
{
    runner *run = &self->run;
    if (!study_model(self) || !dataset_visit(&self->set, count_sample, self))
        return false;
    if (self->total == 0)
        return FAIL("%s: there are no samples in it", self->set.path);
    if (self->has_images && !plan_images(self))
        return false;

    size_t batch = choose_batch(self);
    qx_session_destroy(run->session);
    run->session = NULL;
    if (!runner_start_at(run, &self->shape, (runner_plan){.batch = batch}) ||
        !runner_fill(run, batch) || !runner_allocate(run))
        return false;
    self->slots = allocate(batch, sizeof *self->slots);
    return self->slots && results_open(&self->found, run->args->results);
}

static bool read_rows(job *self)
{
    array values;
    char name[512];
    snprintf(name, sizeof name, "%s, from row %zu on", self->set.path, self->found.seen);
    bool ok = npy_read_rows(&self->rows, self->found.seen, self->waiting, &values) &&
              input_accept(self->run.graph, 0, name, &values, &self->done);
    if (ok)
        memcpy(self->run.inputs[0].data, values.data, values.bytes);
    free(values.data);
    return ok;
}

static void empty_slots(job *self)
{
    for (; self->waiting > 0; self->waiting--) {
        free(self->slots[self->waiting - 1].path);
        free(self->slots[self->waiting - 1].label);
    }
}

/* A last batch that is short runs with what the one before left in the other places. */
static bool run_waiting(job *self)
{
    runner *run = &self->run;
    if (!self->set.answers)
        batch_read(run, &self->images, self->slots, self->waiting);
    else if (!read_rows(self))
        return false;
    if (!runner_reset(run) || !runner_run(run, NULL))
        return false;
    self->found.model_seconds += run->run_seconds * (double)self->waiting / (double)run->samples;

    size_t classes = self->set.classes;
    for (size_t i = 0; i < self->waiting; i++) {
        const slot *each = &self->slots[i];
        ranked best[TOP];
        size_t found = 0;
        if (each->error.text[0]) {
            progress_hide(&self->bar);
            complain("%s", each->error.text);
        } else {
            found = rank_classes(runner_output(run, self->scores), i * classes, classes, best, TOP);
        }
        if (!results_add(&self->found, each, best, found, &self->names))
            return false;
    }
    empty_slots(self);
    progress_show(&self->bar, self->found.seen);
    return true;
}

static bool queue_sample(void *user, const sample *found)
{
    job *self = user;
    slot *each = &self->slots[self->waiting++];
    *each = (slot){.path = found->path ? strdup(found->path) : NULL,
                   .label = found->label ? strdup(found->label) : NULL,
                   .answer = found->answer};
    if ((found->path && !each->path) || (found->label && !each->label))
        return FAIL_MEMORY();
    return self->waiting < self->run.samples || run_waiting(self);
}

static bool evaluate(job *self)
{
    results *found = &self->found;
    self->bar = progress_start(self->total);
    bool ok =
        dataset_visit(&self->set, queue_sample, self) && (!self->waiting || run_waiting(self));
    progress_hide(&self->bar);
    if (!ok)
        return false;
    if (found->unreadable == found->seen)
        return FAIL("%s: no sample could be read", self->set.path);
    found->seconds = now() - self->bar.start;
    found->ignored = self->set.ignored;
    found->steps = self->done.steps;
    warn_of_clipping(self->set.path, found->clipped + self->done.clipped);
    if (!results_close(found))
        return false;
    (self->run.args->json ? results_print_json : results_print_text)(found, &self->run);
    return found->unreadable == 0;
}

static exit_status eval_model(const arguments *args)
{
    if (args->input_count < 1 || args->input_count > 2) {
        complain("eval needs a folder, a CSV file, or two .npy files");
        return STATUS_USAGE;
    }
    job self = {.images = args->images};
    self.set = (dataset){.path = args->inputs[0],
                         .answers = args->input_count == 2 ? args->inputs[1] : NULL,
                         .names = &self.names,
                         .offset = args->label_offset};
    exit_status status = runner_load(&self.run, args);
    if (status == STATUS_OK && !(prepare(&self) && evaluate(&self)))
        status = STATUS_FAILED;
    empty_slots(&self);
    free(self.slots);
    if (self.rows.stream)
        fclose(self.rows.stream);
    labels_free(&self.names);
    runner_close(&self.run);
    return status;
}

const command eval_command = {
    .name = "eval",
    .usage = " MODEL (FOLDER | TABLE.csv | SAMPLES.npy CLASSES.npy) [OPTIONS]",
    .summary = "measure a classifier's accuracy on a data set",
    .details = "Runs a classifier on labelled samples, and prints top-1 and top-5 accuracy and\n"
               "the throughput. The samples are one of:\n"
               "  a folder      with a folder of files for each class\n"
               "  a CSV file    of paths, from the file's own folder, and labels\n"
               "  two arrays    the samples along the first axis, and their classes\n"
               "Files are read as 'qexact run' reads them. A label is a name from --labels or a\n"
               "class's number. Without --labels, named folders are the classes in sorted order.\n"
               "\n"
               "A file that cannot be read is reported and left out, and the rest go on; the exit\n"
               "status is then 1.\n"
               "\n"
               "Example: qexact eval model.tflite photos --labels labels.txt --results each.csv\n",
    .options = OPTIONS_LABELS | OPTION_RESULTS | OPTION_BATCH | OPTION_JSON | OPTIONS_COMMON,
    .files = A_MODEL_AND_INPUTS,
    .execute = eval_model,
};
