/* Running sessions: arenas, buffers, batches and faults.
 * Usage: test_session DIGITS_FOLDER */
#include "support/builder.h"

#include <stdio.h>
#include <string.h>

enum { UNWRITTEN = 0x55 };

static digit_data digits;

static qx_model *load_digits(qx_context *context)
{
    qx_model *model = NULL;
    CHECK_OK(context, qx_model_load_file(context, digits.model_path, &model));
    return model;
}

static bool is_unwritten(const uint8_t *data, size_t bytes)
{
    while (bytes && data[bytes - 1] == UNWRITTEN)
        bytes--;
    return !bytes;
}

/* Runs the bundled sample with its input and output against guard pages. */
static void check_sample(qx_context *context, qx_session *session, guard_side side)
{
    guarded in = guarded_copy(digits.image, DIGIT_PIXELS, side);
    guarded out = guarded_make(DIGIT_SCORES, side);
    CHECK_OK(context, run_one(session, in.data, out.data));
    CHECK(!memcmp(out.data, digits.scores, DIGIT_SCORES));
    guarded_free(in);
    guarded_free(out);
}

/* The arena lies `gap` bytes from a guard page, and those bytes must stay as they are. */
static void check_arena(qx_context *context, qx_model *model, qx_session_options options,
                        guard_side side, size_t gap)
{
    size_t bytes = options.arena_bytes;
    guarded memory = guarded_make(bytes + gap, side);
    memset(memory.data, UNWRITTEN, bytes + gap);
    options.arena = memory.data + (side == GUARD_BEFORE ? gap : 0);
    qx_session *session = make_session(context, model, options);
    CHECK_EQ(qx_session_arena_bytes(session), bytes);
    check_sample(context, session, side);
    CHECK(!is_unwritten(options.arena, bytes));
    CHECK(is_unwritten(memory.data + (side == GUARD_BEFORE ? 0 : bytes), gap));

    memset(options.arena, 0xFF, bytes); /* it holds nothing between runs */
    check_sample(context, session, side);
    qx_session_destroy(session);
    guarded_free(memory);
}

static void the_measured_arena_is_enough_and_one_byte_less_is_not(qx_context *context)
{
    static const size_t gaps[] = {0, 1, 2, 31, 62, 63};
    if (qx_opencl_context_queue(context))
        return; /* a device takes no arena, as test_opencl_sessions checks */
    qx_model *model = load_digits(context);
    for (uint64_t flags = 0; flags <= QX_SESSION_KEEP_TENSORS; flags++) {
        qx_session_options options = {sizeof options, .flags = flags};
        size_t bytes = 0;
        CHECK_OK(context, qx_session_measure(model, &options, &bytes));
        options.arena_bytes = bytes;
        for (size_t i = 0; i < COUNT(gaps); i++) {
            check_arena(context, model, options, GUARD_BEFORE, gaps[i]);
            check_arena(context, model, options, GUARD_AFTER, gaps[i]);
        }

        guarded memory = guarded_make(bytes - 1, GUARD_AFTER);
        options.arena = memory.data;
        options.arena_bytes = bytes - 1;
        char needs[40];
        snprintf(needs, sizeof needs, "needs %zu", bytes);
        qx_session *session = NULL;
        CHECK_FAILS(context, qx_session_create(model, &options, &session), QX_NO_MEMORY, needs);
        CHECK(!session);
        guarded_free(memory);
    }
    qx_model_destroy(model);
}

/* With a scale of 1/2 and zero point 3, int8 holds the halves from -65.5 to 62. Ties go outward. */
static void float_buffers_need_no_alignment(qx_context *context)
{
    enum { LENGTH = 67, BYTES = LENGTH * sizeof(float) };
    static const float given[] = {0.25F, -0.25F, 1.2F, -7.8F, 100, -100, 0};
    static const float rounded[] = {0.5F, -0.5F, 1, -8, 62, -65.5F, 0};
    float in[LENGTH], want[LENGTH];
    for (size_t i = 0; i < LENGTH; i++) {
        in[i] = given[i % COUNT(given)];
        want[i] = rounded[i % COUNT(given)];
    }

    builder b = build_graph(context);
    qx_tensor reals = {QX_FLOAT32, .shape = SHAPE(LENGTH)};
    qx_tensor_id x = build_input(b, reals);
    x = build_node(b, "QUANTIZE", INPUTS(x), int8_result(0.5F, 3), NULL);
    qx_model *model = build_model(b, build_node(b, "DEQUANTIZE", INPUTS(x), reals, NULL));
    qx_session *session = make_session(context, model, (qx_session_options){0});
    for (size_t spare = 0; spare < sizeof(float); spare++) {
        guarded from = guarded_make(BYTES + spare, GUARD_AFTER);
        guarded to = guarded_make(BYTES + spare, GUARD_AFTER);
        memcpy(from.data, in, BYTES);
        memset(to.data, UNWRITTEN, BYTES + spare);
        CHECK_OK(context, run_one(session, from.data, to.data));
        CHECK(!memcmp(to.data, (const uint8_t *)want, BYTES));
        CHECK(is_unwritten(to.data + BYTES, spare));
        guarded_free(from);
        guarded_free(to);
    }
    qx_session_destroy(session);
    qx_model_destroy(model);
}

static void batches_and_single_runs_match_the_reference(qx_context *context)
{
    static int8_t together[DIGIT_COUNT][DIGIT_SCORES], alone[DIGIT_COUNT][DIGIT_SCORES];
    size_t count = qx_opencl_context_queue(context) ? 21 : DIGIT_COUNT; /* PoCL is slow */
    qx_model *model = load_digits(context);
    for (uint64_t flags = 0; flags <= QX_SESSION_KEEP_TENSORS; flags++) {
        qx_session_options options = {.flags = flags};
        qx_session *single = make_session(context, model, options);
        options.batch = count;
        qx_session *batch = make_session(context, model, options);
        memset(together, UNWRITTEN, sizeof together);
        memset(alone, UNWRITTEN, sizeof alone);
        CHECK_OK(context, run_one(batch, digits.heldout_images, together));
        for (size_t i = 0; i < count; i++)
            CHECK_OK(context, run_one(single, digits.heldout_images[i], alone[i]));
        CHECK(!memcmp(together, digits.heldout_scores, count * DIGIT_SCORES));
        CHECK(!memcmp(alone, digits.heldout_scores, count * DIGIT_SCORES));
        qx_session_destroy(single);
        qx_session_destroy(batch);
    }
    qx_model_destroy(model);
}

static void kept_tensors_are_those_of_the_last_sample(void)
{
    qx_context *context = make_context(1);
    qx_model *model = load_digits(context);
    qx_tensor_id input = qx_graph_input(qx_model_graph(model), 0);
    qx_tensor_id output = qx_graph_output(qx_model_graph(model), 0);
    qx_session *plain = make_session(context, model, (qx_session_options){0});
    qx_session *keeping = make_session(
        context, model, (qx_session_options){.batch = 3, .flags = QX_SESSION_KEEP_TENSORS});
    int8_t images[3][DIGIT_PIXELS], scores[3][DIGIT_SCORES], read[DIGIT_PIXELS];
    memcpy(images, digits.heldout_images, sizeof images);
    CHECK_FAILS(context, qx_session_read_tensor(keeping, input, read, DIGIT_PIXELS), QX_INVALID,
                "has not run");
    CHECK_OK(context, run_one(plain, images, scores));
    CHECK_OK(context, run_one(keeping, images, scores));
    memset(images, 0, sizeof images); /* the caller's buffers are its own again */
    memset(scores, 0, sizeof scores);

    CHECK_OK(context, qx_session_read_tensor(keeping, input, read, DIGIT_PIXELS));
    CHECK(!memcmp(read, digits.heldout_images[2], DIGIT_PIXELS));
    CHECK_OK(context, qx_session_read_tensor(keeping, output, read, DIGIT_SCORES));
    CHECK(!memcmp(read, digits.heldout_scores[2], DIGIT_SCORES));
    CHECK_FAILS(context, qx_session_read_tensor(keeping, output, read, 11), QX_INVALID,
                "has 10 bytes, but the buffer has 11");
    CHECK_FAILS(context, qx_session_read_tensor(keeping, 9999, read, 1), QX_INVALID, "tensor 9999");
    CHECK_FAILS(context, qx_session_read_tensor(plain, output, read, DIGIT_SCORES), QX_INVALID,
                "without QX_SESSION_KEEP_TENSORS");
    qx_session_destroy(plain);
    qx_session_destroy(keeping);
    qx_model_destroy(model);
    qx_context_destroy(context);
}

/* The outputs are a + b and 2a + b. A batch of two makes each buffer 8 bytes long. */
static void null_and_overlapping_buffers_are_refused_with_nothing_written(void)
{
    enum { NONE = -1, ARENA = 64 };
    static const struct {
        int offsets[4]; /* of the two inputs and the two outputs */
        const char *message;
    } cases[] = {
        {{0, NONE, 16, 24}, "input 1 is NULL"},
        {{0, 8, 16, NONE}, "output 1 is NULL"},
        {{0, 8, 0, 24}, "output 0 overlaps input 0"},
        {{0, 8, 24, 15}, "output 1 overlaps input 1"},
        {{7, 32, 0, 24}, "output 0 overlaps input 0"},
        {{0, 8, 16, 23}, "output 1 overlaps output 0"},
        {{0, 8, 16, ARENA - 7}, "output 1 overlaps the arena"},
        {{ARENA, 8, 16, 24}, "input 0 overlaps the arena"},
    };
    qx_context *context = make_context(1);
    builder b = build_graph(context);
    qx_tensor units = int8_tensor(SHAPE(4), 1, 0);
    qx_tensor_id x = build_input(b, units), y = build_input(b, units);
    y = build_node(b, "ADD", INPUTS(x, y), units, NULL);
    build_output(b, y);
    qx_model *model = build_model(b, build_node(b, "ADD", INPUTS(x, y), units, NULL));
    uint8_t memory[1 << 14];
    qx_session_options options = {
        .batch = 2, .arena = memory + ARENA, .arena_bytes = sizeof memory - ARENA};
    qx_session *session = make_session(context, model, options);

    memset(memory, UNWRITTEN, sizeof memory);
    for (size_t i = 0; i < COUNT(cases); i++) {
        void *at[4];
        for (size_t k = 0; k < COUNT(at); k++)
            at[k] = cases[i].offsets[k] == NONE ? NULL : memory + cases[i].offsets[k];
        CHECK_FAILS(context, qx_session_run(session, (const void *[]){at[0], at[1]}, at + 2),
                    QX_INVALID, cases[i].message);
    }
    const void *inputs[] = {memory, memory};
    void *outputs[] = {memory + 8, memory + 16};
    CHECK_FAILS(context, qx_session_run(session, NULL, outputs), QX_INVALID, "is NULL");
    CHECK_FAILS(context, qx_session_run(session, inputs, NULL), QX_INVALID, "is NULL");
    CHECK(is_unwritten(memory, sizeof memory));

    memset(memory, 5, 8); /* inputs may overlap, and buffers may touch */
    CHECK_OK(context, qx_session_run(session, inputs, outputs));
    CHECK(memory[8] == 10 && memory[15] == 10 && memory[16] == 15 && memory[23] == 15);
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_context_destroy(context);
}

static void bad_data_fails_one_run(qx_context *context)
{
    builder b = build_graph(context);
    qx_tensor_id table = build_tensor(b, int8_tensor(SHAPE(3), 1, 0), (int8_t[]){7, 8, 9});
    qx_tensor_id index = build_input(b, (qx_tensor){QX_INT32, .shape = SHAPE(1)});
    qx_model *model =
        build_model(b, build_node(b, "GATHER", INPUTS(table, index), int8_result(1, 0), NULL));
    qx_session *single = make_session(context, model, (qx_session_options){0});
    qx_session *batch = make_session(context, model, (qx_session_options){.batch = 6});
    int8_t out[6];
    CHECK_FAILS(context, run_one(single, &(int32_t){3}, out), QX_INVALID, "operator 0, GATHER: ");
    CHECK_FAILS(context, run_one(batch, (int32_t[]){0, 1, 2, 9, 0, 9}, out), QX_INVALID,
                "sample 3: operator 0, GATHER: ");
    CHECK_OK(context, run_one(batch, (int32_t[]){0, 1, 2, 2, 1, 0}, out));
    CHECK(!memcmp(out, (int8_t[]){7, 8, 9, 9, 8, 7}, sizeof out));
    qx_session_destroy(single);
    qx_session_destroy(batch);
    qx_model_destroy(model);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: test_session DIGITS_FOLDER\n", stderr);
        return 2;
    }
    read_digits(argv[1], &digits);
    RUN_EVERYWHERE(the_measured_arena_is_enough_and_one_byte_less_is_not);
    RUN_EVERYWHERE(float_buffers_need_no_alignment);
    RUN_EVERYWHERE(batches_and_single_runs_match_the_reference);
    RUN(kept_tensors_are_those_of_the_last_sample);
    RUN(null_and_overlapping_buffers_are_refused_with_nothing_written);
    RUN_EVERYWHERE(bad_data_fails_one_run);
    return check_finish();
}
