/* Replays a pack of small models on every back end, and compares with each reference's answers.
 * tools/make_operator_cases.py makes packs.
 *
 *   test_operators PACK [PREFIX] [--backend=NAME] [--reference=NAME] [--part=I/N]
 *
 * With PREFIX, only the cases whose names start with it. With --part, only every Nth case from
 * the Ith, counted from 0, so that N processes can share a pack. */
#include "support/pack.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A way to run a case. All must give the same bytes. */
typedef struct {
    const char *name;
    guard_side side;
    size_t batch;
    uint64_t flags;
} variant;

static const variant variants[] = {
    {"buffers that end at a guard page", GUARD_AFTER, 1, 0},
    {"buffers that start at a guard page", GUARD_BEFORE, 1, 0},
    {"a batch of 2 with every tensor kept", GUARD_AFTER, 2, QX_SESSION_KEEP_TENSORS},
};

static const char *const reference_names[REFERENCE_COUNT] = {"tflite", "litert", "tflm"};

static const char *pack_path, *prefix = "", *only_backend, *only_reference;
static size_t part, parts = 1;
static stored_case current;
static qx_context *portable;
static struct sigaction earlier_fault_action;

/* Names the case that touched a guard page. The access is then retried, and handled as before. */
static void name_faulting_case(int signal_number)
{
    static const char words[] = " faulted\n";
    if (write(STDOUT_FILENO, current.name, strlen(current.name)) < 0 ||
        write(STDOUT_FILENO, words, sizeof words - 1) < 0)
        _exit(1);
    sigaction(signal_number, &earlier_fault_action, NULL);
}

static bool succeeded(qx_context *context, qx_status status)
{
    if (status != QX_OK)
        printf("%s: %s\n", qx_status_name(status), qx_context_error(context));
    return CHECK_EQ(status, QX_OK);
}

static bool same_description(const qx_tensor *got, const stored_tensor *want)
{
    bool same = CHECK(strcmp(qx_type_name(got->type), want->type) == 0) &&
                CHECK_EQ(got->shape.rank, want->shape.rank);
    for (size_t axis = 0; same && axis < want->shape.rank; axis++)
        same = CHECK_EQ(got->shape.dims[axis], want->shape.dims[axis]);
    return same && CHECK_EQ(current.steps * qx_tensor_bytes(got), want->values.bytes);
}

static bool same_inputs(const qx_session *session, const tensor_list *want)
{
    for (size_t i = 0; i < want->count; i++) {
        const qx_tensor *got = qx_session_input(session, i);
        if (!CHECK(got != NULL) || !got || !same_description(got, &want->at[i]))
            return false;
    }
    return CHECK(qx_session_input(session, want->count) == NULL);
}

static double element(const stored_tensor *tensor, const uint8_t *data, size_t i)
{
    union {
        float real;
        int16_t half;
        int32_t word;
        int64_t wide;
    } value = {0};
    size_t size = tensor->values.bytes / current.steps / qx_shape_elements(&tensor->shape);
    memcpy(&value, data + i * size, size);
    if (strcmp(tensor->type, "float32") == 0)
        return value.real;
    if (size == 1)
        return strcmp(tensor->type, "int8") == 0 ? (int8_t)data[i] : data[i];
    return size == 2 ? value.half : size == 4 ? value.word : (double)value.wide;
}

static bool same_bytes(const uint8_t *got, const stored_tensor *want, size_t step)
{
    span values = step_values(&current, want, step);
    if (values.bytes == 0 || memcmp(got, values.data, values.bytes) == 0)
        return true;
    size_t count = qx_shape_elements(&want->shape), size = values.bytes / count, wrong = 0;
    for (size_t i = 0; i < count; i++) {
        if (memcmp(got + i * size, values.data + i * size, size) != 0 && wrong++ == 0)
            printf("element %zu of %zu: %.10g, expected %.10g\n", i, count, element(want, got, i),
                   element(want, values.data, i));
    }
    return CHECK_EQ(wrong, 0);
}

static bool close_enough(const stored_tensor *got, const stored_tensor *want)
{
    size_t count = current.steps * qx_shape_elements(&want->shape), wrong = 0;
    double largest = 0;
    for (size_t i = 0; i < count; i++) {
        double magnitude = fabs(element(want, want->values.data, i));
        largest = isfinite(magnitude) && magnitude > largest ? magnitude : largest;
    }
    bool real = strcmp(want->type, "float32") == 0;
    double allowed = real ? current.tolerance * largest : (double)current.units;
    for (size_t i = 0; i < count; i++) {
        double a = element(got, got->values.data, i), b = element(want, want->values.data, i);
        if (!(a == b || fabs(a - b) <= allowed || (isnan(a) && isnan(b))) && wrong++ == 0)
            printf("element %zu of %zu: %.9g, expected %.9g within %g\n", i, count, a, b, allowed);
    }
    return CHECK_EQ(wrong, 0);
}

/* The values once for each sample. */
static guarded guarded_samples(span values, const variant *how)
{
    guarded buffer = guarded_make(how->batch * values.bytes, how->side);
    for (size_t i = 0; i < how->batch * values.bytes; i++)
        buffer.data[i] = values.data[i % values.bytes];
    return buffer;
}

/* One run of the current case. */
typedef struct {
    qx_context *context;
    qx_model *model;
    size_t reference;
    const variant *how;
    const tensor_list *want;
    uint8_t **record; /* if not NULL, gets each output's values in place of a comparison */
} trial;

/* A bounded output has room for more than a run gives, and the rest of that must be zero. */
static bool has_shape_of_answer(const trial *t, const qx_session *session, size_t output,
                                size_t sample, const uint8_t *got)
{
    qx_tensor result = *qx_session_output(session, output);
    qx_tensor_id id = qx_graph_output(qx_model_graph(t->model), output);
    size_t room = qx_tensor_bytes(&result), nonzero = 0;
    if (!succeeded(t->context, qx_session_result_shape(session, id, sample, &result.shape)) ||
        !same_description(&result, &t->want->at[output]))
        return false;
    for (size_t at = qx_tensor_bytes(&result); at < room; at++)
        nonzero += got[at] != 0;
    return CHECK_EQ(nonzero, 0) &&
           CHECK(qx_session_is_bounded(session, id) || qx_tensor_bytes(&result) == room);
}

/* Every byte starts out wrong, so that one which is never written shows. */
static guarded guarded_output(span want, size_t room, const variant *how)
{
    guarded buffer = guarded_make(how->batch * room, how->side);
    for (size_t i = 0; i < how->batch * room; i++)
        buffer.data[i] = i % room < want.bytes ? want.data[i % room] ^ 0xFF : 0xFF;
    return buffer;
}

static bool run_step(const trial *t, qx_session *session, size_t step)
{
    guarded in[CASE_MAX_TENSORS], out[CASE_MAX_TENSORS];
    const void *inputs[CASE_MAX_TENSORS] = {0};
    void *outputs[CASE_MAX_TENSORS] = {0};
    size_t input_count = current.inputs.count, output_count = t->want->count;
    for (size_t i = 0; i < input_count; i++) {
        in[i] = guarded_samples(step_values(&current, &current.inputs.at[i], step), t->how);
        inputs[i] = in[i].data;
    }
    for (size_t i = 0; i < output_count; i++) {
        out[i] = guarded_output(step_values(&current, &t->want->at[i], step),
                                qx_tensor_bytes(qx_session_output(session, i)), t->how);
        outputs[i] = out[i].data;
    }

    bool passed = succeeded(t->context, qx_session_run(session, inputs, outputs));
    for (size_t i = 0; i < output_count; i++) {
        size_t bytes = step_values(&current, &t->want->at[i], step).bytes;
        size_t room = qx_tensor_bytes(qx_session_output(session, i));
        for (size_t sample = 0; passed && sample < t->how->batch; sample++) {
            const uint8_t *got = out[i].data + sample * room;
            passed = has_shape_of_answer(t, session, i, sample, got) &&
                     (t->record || same_bytes(got, &t->want->at[i], step));
            if (passed && t->record)
                memcpy(t->record[i] + step * bytes, got, bytes);
            if (!passed)
                printf("  in output %zu, step %zu, sample %zu\n", i, step, sample);
        }
        guarded_free(out[i]);
    }
    for (size_t i = 0; i < input_count; i++) {
        span given = step_values(&current, &current.inputs.at[i], step);
        bool input_unchanged = memcmp(in[i].data, given.data, given.bytes) == 0;
        passed = CHECK(input_unchanged) && passed;
        guarded_free(in[i]);
    }
    return passed;
}

static bool run_trial(const trial *t)
{
    qx_shape shapes[CASE_MAX_TENSORS];
    const void *values[CASE_MAX_TENSORS];
    describe_inputs(&current, shapes, values);
    qx_session_options options = {.struct_size = sizeof options,
                                  .input_shapes = shapes,
                                  .input_values = values,
                                  .batch = t->how->batch,
                                  .flags = t->how->flags,
                                  .reference = (qx_reference)t->reference};
    size_t arena_bytes = 0;
    if (!succeeded(t->context, qx_session_measure(t->model, &options, &arena_bytes)))
        return false;
    guarded arena = guarded_make(arena_bytes, t->how->side);
    if (strcmp(qx_context_backend(t->context)->name, "opencl") != 0) { /* that has its own memory */
        options.arena = arena.data;
        options.arena_bytes = arena_bytes;
    }

    qx_session *session = NULL;
    bool passed = succeeded(t->context, qx_session_create(t->model, &options, &session)) &&
                  same_inputs(session, &current.inputs) &&
                  CHECK_EQ(qx_graph_output_count(qx_model_graph(t->model)), t->want->count);
    for (size_t step = 0; passed && step < current.steps; step++) {
        memset(arena.data, 0xA5, arena_bytes); /* it holds nothing between runs */
        passed = run_step(t, session, step);
    }
    if (passed && current.steps > 1)
        passed = succeeded(t->context, qx_session_reset(session)) && run_step(t, session, 0);
    qx_session_destroy(session);
    guarded_free(arena);
    return passed;
}

static qx_model *load(qx_context *context)
{
    qx_model *model = NULL;
    guarded file = guarded_copy(current.model.data, current.model.bytes, GUARD_AFTER);
    succeeded(context, qx_model_load_memory(context, file.data, current.model.bytes, &model));
    guarded_free(file);
    return model;
}

/* For a case in float32: replaces the answer by the portable back end's, if that is close enough.
 * The caller frees the values. */
static bool take_portable_answer(size_t reference, tensor_list *answer, uint8_t **values)
{
    for (size_t i = 0; i < answer->count; i++)
        values[i] = malloc(answer->at[i].values.bytes + 1);
    trial t = {portable, load(portable), reference, variants, answer, values};
    bool passed = t.model && run_trial(&t);
    qx_model_destroy(t.model);
    for (size_t i = 0; passed && i < answer->count; i++) {
        stored_tensor got = answer->at[i];
        got.values.data = values[i];
        passed = close_enough(&got, &answer->at[i]);
        answer->at[i] = got;
    }
    return passed;
}

static bool run_reference(trial t, size_t variant_count)
{
    uint8_t *values[CASE_MAX_TENSORS] = {0};
    tensor_list want = *t.want;
    t.want = &want;
    const char *stage = "the tolerance";
    bool passed = current.tolerance == 0 || take_portable_answer(t.reference, &want, values);
    for (t.how = variants; passed && t.how < variants + variant_count; t.how++) {
        stage = t.how->name;
        passed = run_trial(&t);
    }
    if (!passed)
        printf("MISMATCH %s: %s on %s, with %s\n", current.name, reference_names[t.reference],
               qx_context_backend(t.context)->name, stage);
    for (size_t i = 0; i < CASE_MAX_TENSORS; i++)
        free(values[i]);
    return passed;
}

/* Of the references that share an answer, the first gets every variant and the others one. */
static bool run_case(qx_context *context, size_t *comparisons)
{
    trial t = {.context = context, .model = load(context)};
    bool passed = t.model != NULL;
    if (!passed)
        printf("MISMATCH %s: not loaded\n", current.name);
    for (size_t i = 0; passed && i < current.answer_count; i++) {
        size_t variant_count = COUNT(variants);
        t.want = &current.answers[i].outputs;
        for (t.reference = 0; passed && t.reference < REFERENCE_COUNT; t.reference++) {
            if (!(current.answers[i].references >> t.reference & 1) ||
                (only_reference && strcmp(only_reference, reference_names[t.reference]) != 0))
                continue;
            passed = run_reference(t, variant_count);
            variant_count = 1;
            comparisons[t.reference]++;
        }
    }
    qx_model_destroy(t.model);
    return passed;
}

static void replay_pack(qx_context *context)
{
    size_t seen = 0, replayed = 0, failed = 0, comparisons[REFERENCE_COUNT] = {0};
    for (pack_reader reader = pack_open(pack_path); pack_next(&reader, &current);) {
        if (strncmp(current.name, prefix, strlen(prefix)) == 0 && seen++ % parts == part) {
            failed += !run_case(context, comparisons);
            replayed++;
        }
    }
    CHECK(comparisons[0] + comparisons[1] + comparisons[2] > 0);
    printf("%zu of %zu cases match on %s with %zu threads (tflite %zu, litert %zu, tflm %zu)\n",
           replayed - failed, replayed, qx_context_backend(context)->name,
           qx_context_threads(context), comparisons[0], comparisons[1], comparisons[2]);
}

static void every_case_gives_each_reference_s_answer(void)
{
    portable = context_with((qx_context_options){.backend = "portable", .threads = 1});
    if (only_backend) {
        qx_context *context =
            context_with((qx_context_options){.backend = only_backend, .threads = 3});
        replay_pack(context);
        qx_context_destroy(context);
    } else {
        for_each_context(replay_pack);
    }
    qx_context_destroy(portable);
}

static const char *after(const char *word, const char *start)
{
    return strncmp(word, start, strlen(start)) == 0 ? word + strlen(start) : NULL;
}

static bool parse_part(const char *text)
{
    char *end = NULL;
    part = strtoul(text, &end, 10);
    parts = *end == '/' ? strtoul(end + 1, &end, 10) : 0;
    return !*end && part < parts;
}

int main(int argc, char **argv)
{
    bool understood = argc > 1;
    for (int i = 2; i < argc; i++) {
        if (after(argv[i], "--backend="))
            only_backend = after(argv[i], "--backend=");
        else if (after(argv[i], "--reference="))
            only_reference = after(argv[i], "--reference=");
        else if (after(argv[i], "--part="))
            understood &= parse_part(after(argv[i], "--part="));
        else if (argv[i][0] != '-')
            prefix = argv[i];
        else
            understood = false;
    }
    if (!understood) {
        fprintf(stderr,
                "usage: %s PACK [PREFIX] [--backend=NAME] [--reference=NAME] [--part=I/N]\n",
                argv[0]);
        return 2;
    }
    pack_path = argv[1];

    setvbuf(stdout, NULL, _IOLBF, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = name_faulting_case},
              &earlier_fault_action);
    RUN(every_case_gives_each_reference_s_answer);
    return check_finish();
}
