/* Weights are held once. Usage: test_shared_weights FREE_LENGTH_MODEL */
#include "support/chain.h"
#include "support/heap.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define FILE_WIDTH 1024 /* of free_length.tflite, which has 1 MiB of weights */

static const char *model_path;
static const qx_session_options defaults;

/* A context on the same back end as `like`, which allocates from the heap. */
static qx_context *counted_context(const qx_context *like, heap *h, size_t memory_limit)
{
    qx_context_options options = heap_options(h, like ? qx_context_threads(like) : 1);
    options.backend = like ? qx_context_backend(like)->name : NULL;
    options.memory_limit = memory_limit;
    return context_with(options);
}

static bool on_device(const qx_context *context)
{
    return strcmp(qx_context_backend(context)->name, "opencl") == 0;
}

static qx_session *checked_session(qx_context *context, qx_model *model, chain c, size_t rows,
                                   qx_session_options options)
{
    qx_session *session = NULL;
    CHECK_OK(context, open_chain(model, c, rows, options, &session));
    CHECK(chain_is_right(session, c, rows * (options.batch ? options.batch : 1)));
    return session;
}

/* Packing for a device goes through the host's memory too, a layer at a time. So it would show in
 * the bytes that were ever allocated. */
static void a_new_shape_neither_folds_nor_packs(qx_context *like)
{
    for (chain_kind kind = 0; kind < CHAIN_KINDS; kind++) {
        heap h = {0};
        chain c = {.kind = kind, .width = 1024, .layers = 2};
        qx_context *context = counted_context(like, &h, 0);
        qx_model *model = build_chain(context, c);
        qx_session *session = checked_session(context, model, c, 2, defaults);
        qx_session_destroy(session); /* the model's idle plan carries the weights on */

        size_t before = h.total_bytes;
        CHECK_OK(context, open_chain(model, c, 3, defaults, &session));
        size_t added = h.total_bytes - before;
        if (!on_device(context))
            added -= qx_session_arena_bytes(session);
        if (!CHECK(added < chain_bytes(c) / 4) || !CHECK(chain_is_right(session, c, 3)))
            printf("  for kind %d, which allocated %zu bytes\n", (int)kind, added);
        qx_session_destroy(session);
        qx_model_destroy(model);
        qx_context_destroy(context);
        CHECK_EQ(h.live_blocks, 0);
    }
}

/* Small models may keep a second format that is faster at some shapes. This one is too large. */
static void a_large_model_has_one_copy_for_all_its_sessions(qx_context *like)
{
    if (on_device(like))
        return; /* where the allocator does not see the weights */
    const struct {
        size_t rows;
        qx_session_options options;
    } uses[] = {{.rows = 1},
                {.rows = 5},
                {.rows = 33},
                {.rows = 1, .options = {.batch = 3}},
                {.rows = 2, .options = {.flags = QX_SESSION_KEEP_TENSORS}},
                {.rows = 2, .options = {.reference = QX_REFERENCE_TFLM}}};
    heap h = {0};
    chain c = {.kind = CHAIN_INT8, .width = 2048, .layers = 9};
    qx_context *context = counted_context(like, &h, 0);
    qx_model *model = build_chain(context, c);
    qx_session *sessions[COUNT(uses)];
    size_t arenas = 0;
    for (size_t i = 0; i < COUNT(uses); i++) {
        sessions[i] = checked_session(context, model, c, uses[i].rows, uses[i].options);
        arenas += qx_session_arena_bytes(sessions[i]);
    }
    CHECK(h.peak_bytes - arenas < 2 * chain_bytes(c) + chain_bytes(c) / 10);
    for (size_t i = 0; i < COUNT(uses); i++)
        qx_session_destroy(sessions[i]);
    qx_model_destroy(model);
    qx_context_destroy(context);
}

static void int4_weights_stay_4_bits(qx_context *like)
{
    const chain_kind kinds[] = {CHAIN_INT4, CHAIN_HYBRID_INT4};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        heap h = {0};
        chain c = {.kind = kinds[i], .width = 2048, .layers = 1};
        qx_context_options options = heap_options(&h, 1);
        options.backend = qx_context_backend(like)->name;
        options.flags = QX_CONTEXT_PORTABLE_KERNELS; /* tensor cores take only int8 */
        qx_context *context = context_with(options);
        qx_model *model = build_chain(context, c);
        qx_session *session = checked_session(context, model, c, 1, defaults);
        CHECK(h.peak_bytes < 2 * chain_bytes(c) + chain_bytes(c) / 2);
        qx_session_destroy(session);
        qx_model_destroy(model);
        qx_context_destroy(context);
    }
}

static void an_int4_embedding_table_is_read_in_place(void)
{
    enum { ROWS = 4096, LENGTH = 256 };
    static uint8_t table[ROWS * LENGTH / 2];
    table[(ROWS - 1) * LENGTH / 2] = 0x7D; /* -3 and 7 */
    heap h = {0};
    qx_context *context = counted_context(NULL, &h, 0);
    builder b = build_graph(context);
    qx_tensor_id index = build_input(b, (qx_tensor){.type = QX_INT32, .shape = SHAPE(1)});
    qx_tensor_id rows = build_tensor(
        b, (qx_tensor){.type = QX_INT4, .shape = SHAPE(ROWS, LENGTH), .scale = 0.5F}, table);
    qx_model *model = build_model(b, build_node(b, "EMBEDDING_LOOKUP", INPUTS(index, rows),
                                                (qx_tensor){.type = QX_FLOAT32}, NULL));
    qx_session *session = make_session(context, model, defaults);
    float row[LENGTH];
    CHECK_OK(context, run_one(session, &(int32_t){ROWS - 1}, row));
    CHECK(row[0] == -1.5F && row[1] == 3.5F && row[2] == 0);
    CHECK(h.peak_bytes < sizeof table + sizeof table / 4);
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_context_destroy(context);
}

/* The graph has a byte for each weight, and the packed float32 has four. The dequantized weights
 * between them take four more, but for only one layer at a time. */
static void what_only_packing_reads_is_freed(void)
{
    heap h = {0};
    chain c = {.kind = CHAIN_DEQUANTIZED, .width = 512, .layers = 8};
    size_t kept = 5 * chain_bytes(c), one_layer = 4 * chain_bytes(c) / c.layers;
    qx_context *context = counted_context(NULL, &h, 0);
    qx_model *model = build_chain(context, c);
    qx_session *session = checked_session(context, model, c, 1, defaults);
    CHECK(h.live_bytes < kept + one_layer / 2);
    CHECK(h.peak_bytes < kept + one_layer * 3 / 2);
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_context_destroy(context);
}

/* Gives the bytes that a session for 3 rows allocates, beside its arena, while one for 2 exists. */
static size_t cost_of_second_shape(heap *h, qx_context *context, qx_model *model, qx_shape shape,
                                   size_t rows_axis)
{
    qx_session *sessions[2];
    size_t before = 0;
    for (size_t i = 0; i < COUNT(sessions); i++) {
        shape.dims[rows_axis] = 2 + i;
        before = h->total_bytes;
        sessions[i] = make_session(context, model, (qx_session_options){.input_shapes = &shape});
    }
    size_t cost = h->total_bytes - before - qx_session_arena_bytes(sessions[1]);
    qx_session_destroy(sessions[0]);
    qx_session_destroy(sessions[1]);
    qx_model_destroy(model);
    return cost;
}

static void tables_of_16_bits_are_shared(void)
{
    const char *const ops[] = {"TANH", "SQRT", "EXP"};
    const qx_tensor rows = {.type = QX_INT16, .shape = SHAPE(1, 8), .scale = 0x1p-15F};
    heap h = {0};
    qx_context *context = counted_context(NULL, &h, 0);
    for (size_t i = 0; i < COUNT(ops); i++) {
        builder b = build_graph(context);
        qx_tensor_id x = build_input(b, rows);
        qx_model *model = build_model(b, build_node(b, ops[i], INPUTS(x), rows, NULL));
        CHECK(cost_of_second_shape(&h, context, model, rows.shape, 0) < 65536);
    }
    qx_context_destroy(context);
}

/* Lowering joins the gates' matrices into one, and then lays that out for the kernel. */
static void an_lstm_keeps_only_its_packed_matrices(void)
{
    enum { CELLS = 256, GATE_BYTES = CELLS * CELLS * sizeof(float), ALL_BYTES = 8 * GATE_BYTES };
    enum { MATRICES = 1, BIASES = 12, STATES = 18, INPUT_COUNT = 20 };
    static const float zeros[CELLS * CELLS];
    heap h = {0};
    qx_context *context = counted_context(NULL, &h, 0);
    builder b = build_graph(context);
    qx_tensor sequence = {.type = QX_FLOAT32, .shape = SHAPE(1, 1, CELLS)};
    qx_tensor_id ids[INPUT_COUNT] = {build_input(b, sequence)};
    for (size_t i = MATRICES; i < INPUT_COUNT; i++) {
        qx_tensor matrix = {.type = QX_FLOAT32, .shape = SHAPE(CELLS, CELLS)};
        qx_tensor vector = {.type = QX_FLOAT32, .shape = SHAPE(CELLS)};
        ids[i] = QX_NO_TENSOR;
        if (i < MATRICES + 8)
            ids[i] = build_tensor(b, matrix, zeros);
        else if (i >= BIASES && i < BIASES + 4)
            ids[i] = build_tensor(b, vector, zeros);
        else if (i >= STATES)
            ids[i] = build_variable(b, (qx_tensor){.type = QX_FLOAT32, .shape = SHAPE(1, CELLS)});
    }
    qx_model *model = build_model(
        b, build_node(b, "UNIDIRECTIONAL_SEQUENCE_LSTM", ids, INPUT_COUNT, sequence, NULL));
    qx_session_destroy(make_session(context, model, defaults));
    CHECK(h.live_bytes < 2 * ALL_BYTES + GATE_BYTES);
    CHECK(cost_of_second_shape(&h, context, model, sequence.shape, 1) < GATE_BYTES);
    qx_context_destroy(context);
}

static void a_deferred_constant_can_be_read_as_a_tensor(qx_context *context)
{
    enum { WIDTH = 128, TRANSPOSED = 3 /* after the input, the weights and the order */ };
    static int8_t weights[WIDTH][WIDTH];
    chain c = {.kind = CHAIN_TRANSPOSED, .width = WIDTH, .layers = 1};
    qx_model *model = build_chain(context, c);
    qx_session *plain = checked_session(context, model, c, 1, defaults);
    qx_session *keeping = checked_session(context, model, c, 1,
                                          (qx_session_options){.flags = QX_SESSION_KEEP_TENSORS});
    CHECK_OK(context, qx_session_read_tensor(keeping, TRANSPOSED, weights, sizeof weights));
    CHECK(weights[1][0] == 4 && weights[0][1] == 0 && weights[0][WIDTH - 1] == 4);
    qx_session_destroy(plain);
    qx_session_destroy(keeping);
    qx_model_destroy(model);
}

/* Each of these is deferred, and none is computed before the last is needed. */
static void a_long_chain_of_deferred_constants_is_computed(void)
{
    enum { SIDE = 80, LINKS = 5001 };
    static int8_t matrix[SIDE][SIDE], out[SIDE][SIDE];
    matrix[2][5] = 9;
    qx_context *context = make_context(1);
    builder b = build_graph(context);
    qx_tensor_id x = build_tensor(b, int8_tensor(SHAPE(SIDE, SIDE), 1, 0), matrix);
    qx_tensor_id order =
        build_tensor(b, (qx_tensor){.type = QX_INT32, .shape = SHAPE(2)}, (int32_t[]){1, 0});
    for (size_t i = 0; i < LINKS; i++)
        x = build_node(b, "TRANSPOSE", INPUTS(x, order), int8_result(1, 0), NULL);
    qx_model *model = build_model(b, x);
    qx_session *session = make_session(context, model, defaults);
    CHECK_OK(context, qx_session_run(session, NULL, (void *[]){out}));
    CHECK(out[5][2] == 9 && out[2][5] == 0);
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_context_destroy(context);
}

/* The limit has room for two graphs and a little over one set of packed weights. */
static void idle_plans_give_way_to_the_memory_limit(void)
{
    heap h = {0};
    chain c = {.kind = CHAIN_INT4, .width = 2048, .layers = 2};
    qx_context *context = counted_context(NULL, &h, 3 * chain_bytes(c) + chain_bytes(c) / 3);
    qx_model *models[] = {build_chain(context, c), build_chain(context, c)};
    for (size_t turn = 0; turn < 4; turn++)
        qx_session_destroy(checked_session(context, models[turn % 2], c, 1, defaults));

    qx_session *busy = checked_session(context, models[0], c, 1, defaults), *refused = NULL;
    CHECK_FAILS(context, open_chain(models[1], c, 1, defaults, &refused), QX_NO_MEMORY,
                "the memory limit is");
    CHECK(chain_is_right(busy, c, 1));
    qx_session_destroy(busy);
    qx_model_destroy(models[0]);
    qx_model_destroy(models[1]);
    qx_context_destroy(context);
    CHECK_EQ(h.live_blocks, 0);
}

static void any_allocation_may_fail_for_a_first_shape_or_a_second(void)
{
    for (chain_kind kind = 0; kind < CHAIN_KINDS; kind++) {
        for (size_t shapes_before = 0; shapes_before < 2; shapes_before++) {
            heap h = {0};
            chain c = {.kind = kind, .width = 272, .layers = 2};
            qx_context *context = counted_context(NULL, &h, 0);
            size_t call = 0;
            for (bool reached = true; reached; call++) {
                qx_model *model = build_chain(context, c);
                qx_session *session = NULL;
                if (shapes_before)
                    qx_session_destroy(checked_session(context, model, c, 2, defaults));
                heap_fail_call(&h, call);
                qx_status status = open_chain(model, c, 3, defaults, &session);
                reached = h.calls > call;
                h.failures = 0;
                if (status != QX_OK && CHECK_EQ(status, QX_NO_MEMORY))
                    CHECK_OK(context, open_chain(model, c, 3, defaults, &session));
                CHECK(chain_is_right(session, c, 3));
                qx_session_destroy(session);
                qx_model_destroy(model);
            }
            CHECK(call > 20);
            qx_context_destroy(context);
            CHECK_EQ(h.live_blocks, 0);
        }
    }
}

/* The rest are on free_length.tflite. */

static qx_session *session_of_length(qx_context *context, qx_model *model, size_t length)
{
    return make_session(context, model,
                        (qx_session_options){.input_shapes = &SHAPE(1, length, FILE_WIDTH)});
}

/* Gives the output for a first row that is always the same, and is repeated. */
static void run_rows(qx_context *context, qx_session *session, size_t length,
                     int8_t first[FILE_WIDTH])
{
    static int8_t in[12][FILE_WIDTH], out[12][FILE_WIDTH];
    for (size_t row = 0; row < length; row++)
        for (size_t j = 0; j < FILE_WIDTH; j++)
            in[row][j] = (int8_t)(j % 3) - 1;
    CHECK_OK(context, run_one(session, in, out));
    CHECK(!memcmp(out[0], out[length - 1], FILE_WIDTH));
    memcpy(first, out[0], FILE_WIDTH);
}

static void every_length_runs_under_a_limit(qx_context *like)
{
    heap h = {0};
    qx_context *context = counted_context(like, &h, 5 * MIB);
    qx_model *model = NULL;
    CHECK_OK(context, qx_model_load_file(context, model_path, &model));
    int8_t want[FILE_WIDTH], got[FILE_WIDTH];
    for (size_t length = 1; length <= 12; length++) {
        qx_session *session = session_of_length(context, model, length);
        run_rows(context, session, length, length == 1 ? want : got);
        CHECK(length == 1 || !memcmp(got, want, sizeof got));
        qx_session_destroy(session);
    }
    qx_model_destroy(model);
    qx_context_destroy(context);
}

static void signatures_share_the_file_and_its_packed_weights(qx_context *like)
{
    heap h = {0};
    qx_context *context = counted_context(like, &h, 0);
    qx_model *model = NULL, *other = NULL;
    CHECK_OK(context, qx_model_load_file(context, model_path, &model));
    CHECK(h.peak_bytes < MIB + MIB / 4);
    int8_t want[FILE_WIDTH], got[FILE_WIDTH];
    qx_session *session = session_of_length(context, model, 1);
    run_rows(context, session, 1, want);

    size_t before = h.total_bytes;
    CHECK_OK(context, qx_model_open_signature(model, NULL, &other));
    qx_session *second = session_of_length(context, other, 1);
    CHECK(h.total_bytes - before < MIB / 2);
    qx_session_destroy(session);
    qx_model_destroy(model);
    run_rows(context, second, 1, got);
    CHECK(!memcmp(got, want, sizeof got));

    CHECK_FAILS(context, qx_model_open_signature(other, "none", &model), QX_INVALID,
                "there is no signature \"none\"");
    qx_session_destroy(second);
    qx_model_destroy(other);
    qx_context_destroy(context);
    CHECK_EQ(h.live_blocks, 0);
}

static void a_built_model_has_no_file(void)
{
    qx_context *context = make_context(1);
    qx_model *model = build_chain(context, (chain){.width = 16, .layers = 1}), *other = model;
    size_t bytes = 1;
    CHECK(!qx_graph_file(qx_model_graph(model), &bytes) && bytes == 0);
    CHECK_FAILS(context, qx_model_open_signature(model, NULL, &other), QX_INVALID,
                "not read from a file");
    CHECK(!other);
    CHECK_EQ(qx_model_open_signature(NULL, NULL, &other), QX_INVALID);
    CHECK_EQ(qx_model_open_signature(model, NULL, NULL), QX_INVALID);
    qx_model_destroy(model);
    qx_context_destroy(context);
}

static void the_file_may_be_truncated_once_it_is_loaded(void)
{
    size_t bytes = 0, held_bytes = 0;
    uint8_t *file = read_file(model_path, &bytes);
    char path[] = "truncated_XXXXXX";
    int descriptor = mkstemp(path);
    CHECK_EQ(write(descriptor, file, bytes), bytes);
    qx_context *context = make_context(1);
    qx_model *models[2] = {NULL, NULL};
    CHECK_OK(context, qx_model_load_file(context, model_path, &models[0]));
    CHECK_OK(context, qx_model_load_file(context, path, &models[1]));
    CHECK(ftruncate(descriptor, 0) == 0 && close(descriptor) == 0 && unlink(path) == 0);

    const void *held = qx_graph_file(qx_model_graph(models[1]), &held_bytes);
    CHECK(held_bytes == bytes && !memcmp(held, file, bytes));
    int8_t rows[2][FILE_WIDTH];
    for (size_t i = 0; i < 2; i++) {
        qx_session *session = session_of_length(context, models[i], 2);
        run_rows(context, session, 2, rows[i]);
        qx_session_destroy(session);
        qx_model_destroy(models[i]);
    }
    CHECK(!memcmp(rows[0], rows[1], FILE_WIDTH));
    qx_context_destroy(context);
    free(file);
}

/* Borrows the file, and runs it. Gives where its weights are. */
static uint8_t *run_borrowed(qx_context *context, uint8_t *file, size_t bytes,
                             int8_t row[FILE_WIDTH])
{
    qx_graph *graph = NULL;
    qx_model *model = NULL;
    CHECK_OK(context, qx_graph_borrow_memory(context, file, bytes, NULL, &graph));
    CHECK_OK(context, qx_model_create(graph, &model));
    const uint8_t *weights = qx_graph_tensor(graph, qx_graph_node(graph, 0)->inputs[1])->data;
    qx_session *session = session_of_length(context, model, 1);
    run_rows(context, session, 1, row);
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_graph_destroy(graph);
    return (uint8_t *)weights;
}

static void new_weights_at_an_old_address_are_packed_anew(qx_context *context)
{
    size_t bytes = 0;
    uint8_t *file = read_file(model_path, &bytes);
    int8_t before[FILE_WIDTH], after[FILE_WIDTH];
    uint8_t *weights = run_borrowed(context, file, bytes, before);
    if (CHECK(weights > file && weights + MIB <= file + bytes)) {
        for (size_t j = 0; j < MIB; j++) /* the largest result that these inputs can give */
            weights[j] = (uint8_t)(((int)(j % FILE_WIDTH % 3) - 1) * 127);
        run_borrowed(context, file, bytes, after);
        CHECK(before[0] < after[0] && after[0] == after[FILE_WIDTH - 1]);
    }
    free(file);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: test_shared_weights FREE_LENGTH_MODEL\n", stderr);
        return 2;
    }
    model_path = argv[1];
    RUN_EVERYWHERE(a_new_shape_neither_folds_nor_packs);
    RUN_EVERYWHERE(a_large_model_has_one_copy_for_all_its_sessions);
    RUN_EVERYWHERE(int4_weights_stay_4_bits);
    RUN(an_int4_embedding_table_is_read_in_place);
    RUN(what_only_packing_reads_is_freed);
    RUN(tables_of_16_bits_are_shared);
    RUN(an_lstm_keeps_only_its_packed_matrices);
    RUN_EVERYWHERE(a_deferred_constant_can_be_read_as_a_tensor);
    RUN(a_long_chain_of_deferred_constants_is_computed);
    RUN(idle_plans_give_way_to_the_memory_limit);
    RUN(any_allocation_may_fail_for_a_first_shape_or_a_second);
    RUN_EVERYWHERE(every_length_runs_under_a_limit);
    RUN_EVERYWHERE(signatures_share_the_file_and_its_packed_weights);
    RUN(a_built_model_has_no_file);
    RUN(the_file_may_be_truncated_once_it_is_loaded);
    RUN_EVERYWHERE(new_weights_at_an_old_address_are_packed_anew);
    return check_finish();
}
