/* Replays a pack of small models on every back end, and compares with the reference's answers.
 * tools/make_operator_cases.py makes packs, and tools/cases/pack.py gives their format.
 *
 *   test_operators PACK [PREFIX]     only the cases whose names start with PREFIX */
#include "support/check.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_TENSORS = 8 }; /* inputs, or outputs, of one case */

typedef struct {
    const uint8_t *data;
    size_t bytes;
} span;

typedef struct {
    char type[16];
    qx_shape shape;
    span values;
} stored_tensor;

typedef struct {
    size_t count;
    stored_tensor at[MAX_TENSORS];
} tensor_list;

typedef struct {
    char name[96];
    span model;
    tensor_list inputs, outputs;
} stored_case;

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

static span pack;
static const char *prefix = "";
static stored_case current;
static struct sigaction earlier_fault_action;

static void require(bool held, const char *problem)
{
    if (!held) {
        printf("cannot read the pack: %s\n", problem);
        exit(1);
    }
}

static span take(span *rest, size_t bytes)
{
    require(bytes <= rest->bytes, "it ends early");
    span taken = {rest->data, bytes};
    *rest = (span){rest->data + bytes, rest->bytes - bytes};
    return taken;
}

static size_t take_number(span *rest)
{
    const uint8_t *at = take(rest, 4).data;
    return at[0] | (size_t)at[1] << 8 | (size_t)at[2] << 16 | (size_t)at[3] << 24;
}

static span take_blob(span *rest)
{
    return take(rest, take_number(rest));
}

static void take_text(span *rest, char *text, size_t capacity)
{
    span blob = take_blob(rest);
    require(blob.bytes < capacity, "a name is too long");
    memcpy(text, blob.data, blob.bytes);
    text[blob.bytes] = '\0';
}

static void take_tensors(span *rest, tensor_list *list)
{
    list->count = take_number(rest);
    require(list->count <= MAX_TENSORS, "a case has too many tensors");
    for (stored_tensor *tensor = list->at; tensor < list->at + list->count; tensor++) {
        take_text(rest, tensor->type, sizeof tensor->type);
        tensor->shape.rank = take_number(rest);
        require(tensor->shape.rank <= QX_MAX_RANK, "a rank is too high");
        for (size_t axis = 0; axis < tensor->shape.rank; axis++)
            tensor->shape.dims[axis] = take_number(rest);
        tensor->values = take_blob(rest);
    }
}

static void take_case(span *rest, stored_case *stored)
{
    take_text(rest, stored->name, sizeof stored->name);
    stored->model = take_blob(rest);
    take_tensors(rest, &stored->inputs);
    take_tensors(rest, &stored->outputs);
}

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
    return same && CHECK_EQ(qx_tensor_bytes(got), want->values.bytes);
}

static bool same_descriptions(const qx_session *session,
                              const qx_tensor *(*describe)(const qx_session *, size_t),
                              const tensor_list *want)
{
    for (size_t i = 0; i < want->count; i++) {
        const qx_tensor *got = describe(session, i);
        if (!CHECK(got != NULL) || !got || !same_description(got, &want->at[i]))
            return false;
    }
    return CHECK(describe(session, want->count) == NULL);
}

static bool same_bytes(const uint8_t *got, span want, size_t batch, size_t output)
{
    size_t wrong = 0;
    for (size_t i = 0; i < batch * want.bytes; i++) {
        uint8_t expected = want.data[i % want.bytes];
        if (got[i] != expected && wrong++ == 0)
            printf("output %zu, byte %zu of %zu: 0x%02x, expected 0x%02x\n", output, i,
                   batch * want.bytes, got[i], expected);
    }
    return CHECK_EQ(wrong, 0);
}

/* The values once for each sample, with the bits of `flip` inverted. */
static guarded guarded_samples(span values, const variant *how, uint8_t flip)
{
    guarded buffer = guarded_make(how->batch * values.bytes, how->side);
    for (size_t i = 0; i < how->batch * values.bytes; i++)
        buffer.data[i] = values.data[i % values.bytes] ^ flip;
    return buffer;
}

static bool run_session(qx_context *context, qx_session *session, const variant *how)
{
    size_t input_count = current.inputs.count, output_count = current.outputs.count;
    guarded in[MAX_TENSORS], out[MAX_TENSORS];
    const void *inputs[MAX_TENSORS] = {0};
    void *outputs[MAX_TENSORS] = {0};
    for (size_t i = 0; i < input_count; i++) {
        in[i] = guarded_samples(current.inputs.at[i].values, how, 0);
        inputs[i] = in[i].data;
    }
    /* Every byte starts out wrong, so that one which is never written shows. */
    for (size_t i = 0; i < output_count; i++) {
        out[i] = guarded_samples(current.outputs.at[i].values, how, 0xFF);
        outputs[i] = out[i].data;
    }

    bool passed = succeeded(context, qx_session_run(session, inputs, outputs));
    for (size_t i = 0; i < output_count; i++) {
        passed = passed && same_bytes(out[i].data, current.outputs.at[i].values, how->batch, i);
        guarded_free(out[i]);
    }
    for (size_t i = 0; i < input_count; i++) {
        span given = current.inputs.at[i].values;
        bool input_unchanged = memcmp(in[i].data, given.data, given.bytes) == 0;
        passed = CHECK(input_unchanged) && passed;
        guarded_free(in[i]);
    }
    return passed;
}

static bool run_variant(qx_context *context, qx_model *model, const variant *how)
{
    qx_session_options options = {
        .struct_size = sizeof options, .batch = how->batch, .flags = how->flags};
    size_t arena_bytes = 0;
    if (!succeeded(context, qx_session_measure(model, &options, &arena_bytes)))
        return false;
    guarded arena = guarded_make(arena_bytes, how->side);
    memset(arena.data, 0xA5, arena_bytes);
    if (strcmp(qx_context_backend(context)->name, "opencl") != 0) { /* that has its own memory */
        options.arena = arena.data;
        options.arena_bytes = arena_bytes;
    }

    qx_session *session = NULL;
    bool passed = succeeded(context, qx_session_create(model, &options, &session)) &&
                  same_descriptions(session, qx_session_input, &current.inputs) &&
                  same_descriptions(session, qx_session_output, &current.outputs) &&
                  run_session(context, session, how);
    qx_session_destroy(session);
    guarded_free(arena);
    return passed;
}

static void run_case(qx_context *context)
{
    qx_model *model = NULL;
    guarded file = guarded_copy(current.model.data, current.model.bytes, GUARD_AFTER);
    qx_status status = qx_model_load_memory(context, file.data, current.model.bytes, &model);
    guarded_free(file);
    if (!succeeded(context, status)) {
        printf("  in case %s, when loading\n", current.name);
        return;
    }
    for (size_t i = 0; i < COUNT(variants); i++) {
        if (!run_variant(context, model, &variants[i])) {
            printf("  in case %s, with %s\n", current.name, variants[i].name);
            break;
        }
    }
    qx_model_destroy(model);
}

static void replay_pack(qx_context *context)
{
    span rest = pack;
    require(memcmp(take(&rest, 8).data, "QXCASES1", 8) == 0, "it does not start with QXCASES1");
    size_t count = take_number(&rest), replayed = 0;
    for (size_t i = 0; i < count; i++) {
        take_case(&rest, &current);
        if (strncmp(current.name, prefix, strlen(prefix)) == 0) {
            run_case(context);
            replayed++;
        }
    }
    require(rest.bytes == 0, "bytes follow the last case");
    CHECK(replayed > 0);
    printf("replayed %zu cases on %s with %zu threads\n", replayed,
           qx_context_backend(context)->name, qx_context_threads(context));
}

static void every_case_gives_the_reference_bytes(void)
{
    for_each_context(replay_pack);
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        fprintf(stderr, "usage: %s PACK [PREFIX]\n", argv[0]);
        return 2;
    }
    if (argc == 3)
        prefix = argv[2];
    uint8_t *data = read_file(argv[1], &pack.bytes);
    pack.data = data;

    setvbuf(stdout, NULL, _IOLBF, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = name_faulting_case},
              &earlier_fault_action);
    RUN(every_case_gives_the_reference_bytes);
    free(data);
    return check_finish();
}
