/* qexact diff */
#include "diff.h"

#include "common/path.h"
#include "dump.h"

#include <stdlib.h>

typedef struct {
    arguments args;
    runner run;
    layers all;
} side;

typedef struct {
    side ours, theirs;
    const char *folder; /* of a dump, which then stands for `theirs` */
    array *dumped;      /* for each layer */
    char **dumped_inputs;
    comparison result;
} job;

static bool is_backend(const char *name)
{
    qx_backend_info list[32];
    size_t count = qx_backend_list(list, COUNT(list));
    for (size_t i = 0; i < count && i < COUNT(list); i++)
        if (strcmp(list[i].name, name) == 0)
            return true;
    return false;
}

static bool is_opencl(const char *backend)
{
    return backend && strcmp(backend, "opencl") == 0;
}

/* Between a CPU and OpenCL, --device is for the latter alone. */
static void choose_backend(arguments *ours, arguments *theirs, const char *name)
{
    theirs->backend = name;
    if (is_opencl(ours->backend) != is_opencl(name))
        (is_opencl(name) ? ours : theirs)->device = NULL;
}

/* A name wins over a folder of that name. */
static exit_status choose_other(job *self, const char *what)
{
    bool path = strchr(what, '/');
    int reference = find_word(reference_names, what);
    if (reference >= 0) {
        self->theirs.args.reference = reference;
    } else if (!path && (strcmp(what, "auto") == 0 || is_backend(what))) {
        choose_backend(&self->ours.args, &self->theirs.args, what);
    } else if (is_folder(what)) {
        self->folder = what;
    } else {
        complain("--against needs one of 'qexact backends', tflite, litert, tflm or a folder, not "
                 "'%s'",
                 what);
        return path ? STATUS_FAILED : STATUS_USAGE;
    }
    return STATUS_OK;
}

static bool take_inputs_from_dump(job *self)
{
    const runner *run = &self->ours.run;
    self->dumped_inputs = allocate(run->input_count, sizeof *self->dumped_inputs);
    if (!self->dumped_inputs)
        return false;
    for (size_t i = 0; i < run->input_count; i++) {
        qx_tensor_id id = qx_graph_input(run->graph, i);
        if (!dump_find(self->folder, id, &self->dumped_inputs[i]))
            return false;
        if (!self->dumped_inputs[i])
            return FAIL("%s: input %zu is not there as tensor_%d.npy or .bin; give the input files",
                        self->folder, i, (int)id);
    }
    self->ours.args.inputs = self->dumped_inputs;
    self->ours.args.input_count = run->input_count;
    return true;
}

static const runner_plan keeping = {.batch = 1, .flags = QX_SESSION_KEEP_TENSORS};

static bool start_ours(side *ours)
{
    runner *run = &ours->run;
    runner_plan plan = keeping;
    plan.samples_first = ours->args.stream;
    return runner_start(run, plan) && (run->samples || runner_fill(run, 1)) &&
           runner_allocate(run) && layers_find(&ours->all, run);
}

/* Gives the other side our shapes, and copies of our inputs. */
static bool start_theirs(side *theirs, const runner *ours)
{
    runner *run = &theirs->run;
    if (runner_load(run, &theirs->args) != STATUS_OK)
        return false;
    qx_shape *shapes = allocate(run->input_count, sizeof *shapes);
    bool ok = shapes;
    for (size_t i = 0; ok && i < run->input_count; i++) {
        const qx_tensor *input = qx_session_input(ours->session, i);
        shapes[i] = input->shape;
        ok = array_create(&run->inputs[i], input, ours->samples);
        if (ok)
            memcpy(run->inputs[i].data, ours->inputs[i].data, run->inputs[i].bytes);
    }
    run->samples = ours->samples;
    ok = ok && runner_start_at(run, shapes, keeping);
    free(shapes);
    return ok && runner_allocate(run) && layers_find(&theirs->all, run);
}

static bool read_theirs(job *self, size_t index, size_t sample, const array *ours, uint8_t **data)
{
    *data = NULL;
    if (self->folder) {
        if (self->dumped[index].data)
            *data = self->dumped[index].data + sample * ours->bytes;
        return true;
    }
    const layer *which = &self->theirs.all.list[index];
    array values;
    if (which->node == LAYER_INPUT)
        return true;
    if (!layers_read(&self->theirs.all, &self->theirs.run, which, &values))
        return false;
    *data = values.data;
    return values.bytes == ours->bytes ||
           FAIL("operator %zu (%s) gives %s in one run and %s in the other", which->node, which->op,
                array_shape_text(ours).text, array_shape_text(&values).text);
}

static bool compare_sample(job *self, size_t sample)
{
    side *ours = &self->ours;
    if (!runner_step(&ours->run, sample) ||
        (!self->folder && !runner_step(&self->theirs.run, sample)))
        return false;
    for (size_t i = 0; i < ours->all.count; i++) {
        const layer *which = &ours->all.list[i];
        array values;
        uint8_t *theirs;
        if (!which->tensor)
            continue;
        if (!layers_read(&ours->all, &ours->run, which, &values) ||
            !read_theirs(self, i, sample, &values, &theirs))
            return false;
        if (theirs)
            difference_add(&self->result.list[i], which->tensor, &values, theirs);
    }
    return true;
}

static void name_side(const side *which, char *text, size_t room)
{
    snprintf(text, room, "%s as %s", qx_context_backend(which->run.context)->name,
             reference_names[which->args.reference]);
}

static void conclude(job *self)
{
    comparison *result = &self->result;
    name_side(&self->ours, result->sides[0], sizeof *result->sides);
    if (self->folder)
        snprintf(result->sides[1], sizeof *result->sides, "the dump in %s", self->folder);
    else
        name_side(&self->theirs, result->sides[1], sizeof *result->sides);
    for (size_t i = result->all->count; i-- > 0;) {
        result->compared += result->list[i].compared;
        if (result->list[i].differing) {
            result->differing++;
            result->first = i;
        }
    }
}

static bool compare(job *self)
{
    side *ours = &self->ours;
    if (!start_ours(ours))
        return false;
    self->result = (comparison){.run = &ours->run, .all = &ours->all};
    self->result.list = allocate(ours->all.count, sizeof *self->result.list);
    self->dumped = allocate(ours->all.count, sizeof *self->dumped);
    if (!self->result.list || !self->dumped)
        return false;
    if (!(self->folder ? dump_read(self->folder, &ours->run, &ours->all, self->dumped)
                       : start_theirs(&self->theirs, &ours->run)))
        return false;
    for (size_t sample = 0; sample < ours->run.samples; sample++)
        if (!compare_sample(self, sample))
            return false;
    conclude(self);
    return true;
}

static exit_status carry_out(job *self, const arguments *args)
{
    if (!args->against) {
        complain("diff needs --against, with a back end, a reference or the folder of a dump");
        return STATUS_USAGE;
    }
    exit_status status = choose_other(self, args->against);
    if (status == STATUS_OK)
        status = runner_load(&self->ours.run, &self->ours.args);
    if (status == STATUS_OK && self->folder && !args->input_count && !take_inputs_from_dump(self))
        status = STATUS_FAILED;
    if (status == STATUS_OK)
        status = runner_read(&self->ours.run, false);
    if (status != STATUS_OK)
        return status;
    if (!compare(self) || (args->html && !comparison_write_page(&self->result, args->html)))
        return STATUS_FAILED;
    (args->json ? comparison_print_json : comparison_print_text)(&self->result);
    return self->result.differing ? STATUS_DIFFERENT : STATUS_OK;
}

static exit_status diff_model(const arguments *args)
{
    job self = {.ours = {.args = *args}, .theirs = {.args = *args}};
    exit_status status = carry_out(&self, args);
    for (size_t i = 0; self.dumped_inputs && i < self.ours.run.input_count; i++)
        free(self.dumped_inputs[i]);
    free(self.dumped_inputs);
    arrays_free(self.dumped, self.ours.all.count);
    free(self.result.list);
    layers_free(&self.ours.all);
    layers_free(&self.theirs.all);
    runner_close(&self.ours.run);
    runner_close(&self.theirs.run);
    return status;
}

const command diff_command = {
    .name = "diff",
    .usage = " MODEL [INPUT...] --against WHAT [OPTIONS]",
    .summary = "find the layers where two back ends, references or devices differ",
    .details = "Runs a model and compares every layer with WHAT: another back end, another\n"
               "reference (tflite, litert or tflm), or a folder of tensor_N.npy or tensor_N.bin\n"
               "files, such as 'qexact run --dump' or a device writes. It names the first layer\n"
               "that differs, then gives the count and the largest error for each, in steps of\n"
               "its quantization. The exit status is 3 if any differs. Inputs are as for 'qexact\n"
               "run'; without any, it takes those in the dump, or else random data.\n"
               "\n"
               "Why LiteRT's default output differs: by default LiteRT and TensorFlow Lite hand\n"
               "most operators to XNNPACK, which scales each sum in floating point and rounds\n"
               "once. The reference kernels, whose bytes Qexact gives, scale in fixed point and\n"
               "mostly round twice. A few elements land one step apart, and later layers spread\n"
               "that. To get Qexact's bytes, make the Interpreter with\n"
               "experimental_op_resolver_type=OpResolverType.BUILTIN_REF, and for LiteRT choose\n"
               "--reference litert here.\n"
               "\n"
               "Examples: qexact diff model.tflite cat.jpg --against tflm --html diff.html\n"
               "          qexact diff model.tflite --reference tflm --against from_device/\n",
    .options = OPTION_AGAINST | OPTION_STREAM | OPTION_JSON | OPTION_HTML | OPTIONS_COMMON,
    .files = A_MODEL_AND_INPUTS,
    .execute = diff_model,
};
