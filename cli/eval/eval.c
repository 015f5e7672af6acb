/* qexact eval. It goes over the data set twice: once to count the samples and to check every label
 * before any long work, and once to run them, a batch at a time. */
#include "eval.h"

#include "common/path.h"
#include "formats/npy.h"

#include <unistd.h>

#define LEAST_BATCH 32
#define BATCH_PER_THREAD 8
#define BATCH_BYTES ((size_t)64 << 20)
#define BAR "########################"
#define SECONDS_BETWEEN_BARS 0.1

typedef struct {
    runner run;
    recipe images;
    dataset set;
    npy_file rows;  /* if the samples are an array */
    qx_shape shape; /* of a sample */
    size_t total;
    bool has_images, has_arrays;

    sample *batch;
    size_t waiting;      /* samples in the batch */
    double start, drawn; /* when the first run began, and when the progress bar was last drawn */
    results found;
} job;

static void open_rows(job *self)
{
    const char *path = self->set.path;
    FILE *stream = open_file(path);
    or_die(stream && npy_open(&self->rows, stream, path) && npy_check_length(&self->rows));
    qx_array rows = array_describe(&self->rows.form);
    qx_layout layout;
    qx_message why;
    if (qx_layout_find(self->run.graph, &rows, QX_PREFER_SAMPLES, &layout, &self->shape, &why) !=
        QX_OK)
        die("%s", why.text);
    if (layout.kind == QX_LAYOUT_SINGLE)
        die("%s: %s holds no samples along its first axis", path,
            array_text(&self->rows.form).text);
    self->set.rows = layout.samples;
}

static bool plan_images(job *self)
{
    return plan_image(self->run.graph, 0, &self->images, self->run.args->model, &self->shape,
                      &self->found.done);
}

/* Settles the shape of a sample, and makes a first session to learn the number of classes. */
static void study_model(job *self)
{
    runner *run = &self->run;
    const arguments *args = run->args;
    if (run->input_count != 1)
        die("%s: eval needs a model with one input, and this has %zu", args->model,
            run->input_count);
    const qx_tensor_def *def = qx_graph_tensor(run->graph, qx_graph_input(run->graph, 0));
    self->shape = def->tensor.shape;
    if (self->set.answers)
        open_rows(self);
    else if (args->images.size.width || (self->shape.rank == 4 && def->free_axes >> 1))
        or_die(plan_images(self));
    runner_start(run, (runner_options){.batch = 1, .shapes = &self->shape});
    self->found.scores = require_classes(run, "eval", &self->set.names);
    const qx_tensor *scores = qx_session_output(run->session, self->found.scores);
    if (qx_shape_elements(&scores->shape) != self->set.names.classes)
        die("%s: eval needs one vector of scores for a sample, and the model gives %s", args->model,
            tensor_text(scores).text);
}

static void count_sample(void *user, const char *path, const char *label, size_t answer)
{
    (void)label;
    (void)answer;
    job *self = user;
    bool is_array = !path || has_extension(path, "npy") || has_extension(path, "bin");
    self->total++;
    self->has_arrays |= is_array;
    self->has_images |= !is_array;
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

static void prepare(job *self)
{
    study_model(self);
    self->set.visit = count_sample;
    dataset_visit(&self->set);
    if (self->total == 0)
        die("%s: there are no samples in it", self->set.path);

    /* If the model cannot take images, that is one error, or among arrays one for each image. */
    divert_complaints(self->has_arrays ? &(complaint){""} : NULL);
    or_die(!self->has_images || plan_images(self) || self->has_arrays);
    divert_complaints(NULL);

    size_t batch = choose_batch(self);
    runner_start(&self->run,
                 (runner_options){.batch = batch, .samples = batch, .shapes = &self->shape});
    self->batch = allocate(batch, sizeof *self->batch);
    results_open(&self->found);
}

static void read_rows(job *self)
{
    array values;
    or_die(npy_read_rows(&self->rows, self->found.seen, self->waiting, &values));
    string name = format("%s, from row %zu on", self->set.path, self->found.seen);
    values.name = name.text;
    or_die(input_accept(self->run.graph, 0, &values, &self->found.done));
    memcpy(self->run.inputs[0].data, values.data, values.bytes);
    free(values.data);
}

static void draw_progress(job *self)
{
    if (now() - self->drawn < SECONDS_BETWEEN_BARS || !isatty(STDERR_FILENO))
        return;
    self->drawn = now();
    size_t done = self->found.seen;
    double share = fmin((double)done / (double)self->total, 1), spent = self->drawn - self->start;
    long left = lround(spent / share - spent);
    int width = (int)strlen(BAR);
    show_progress(format("[%-*.*s] %zu/%zu, %ld:%02ld left", width, (int)(share * width), BAR, done,
                         self->total, left / 60, left % 60)
                      .text);
}

/* A last batch that is short runs with what the one before left in the other places. */
static void run_batch(job *self)
{
    runner *run = &self->run;
    if (self->set.answers)
        read_rows(self);
    else
        batch_read(run, &self->images, self->batch, self->waiting);
    runner_step(run, 0);
    self->found.model_seconds +=
        run->run_seconds * (double)self->waiting / (double)run->layout.samples;
    for (size_t i = 0; i < self->waiting; i++) {
        results_add(&self->found, &self->batch[i], i);
        free(self->batch[i].path);
        free(self->batch[i].label);
    }
    self->waiting = 0;
    draw_progress(self);
}

static void queue_sample(void *user, const char *path, const char *label, size_t answer)
{
    job *self = user;
    self->batch[self->waiting++] =
        (sample){.path = duplicate(path), .label = duplicate(label), .answer = answer};
    if (self->waiting == self->run.layout.samples)
        run_batch(self);
}

static exit_status eval_model(const arguments *args)
{
    if (args->input_count < 1 || args->input_count > 2)
        die_of_usage("eval needs a folder, a CSV file, or two .npy files");
    job self = {.run = runner_load(args), .images = args->images};
    self.set = (dataset){.path = args->inputs[0], .user = &self};
    self.set.answers = args->input_count == 2 ? args->inputs[1] : NULL;
    self.found = (results){.run = &self.run, .set = &self.set};
    prepare(&self);

    self.start = now();
    self.set.visit = queue_sample;
    dataset_visit(&self.set);
    if (self.waiting)
        run_batch(&self);
    self.found.seconds = now() - self.start;
    show_progress(NULL);
    results_close(&self.found);

    free(self.batch);
    if (self.rows.stream)
        fclose(self.rows.stream);
    labels_free(&self.set.names);
    runner_close(&self.run);
    return self.found.unreadable ? STATUS_FAILED : STATUS_OK;
}

const command eval_command = {
    .id = EVAL,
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
    .execute = eval_model,
};
