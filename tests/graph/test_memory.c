/* What the library allocates, seen through an allocator that counts, misaligns and can fail.
 * Usage: test_memory DIGITS_FOLDER SIGNATURES_MODEL PACK... */
#include "support/builder.h"
#include "support/heap.h"
#include "support/replay.h"

#include <stdio.h>
#include <string.h>

static digit_data digits;
static const char *signatures_path;
static char **packs;
static size_t pack_count;

static qx_status create_context(heap *h, size_t threads, qx_context **context, qx_message *why)
{
    qx_context_options options = heap_options(h, threads);
    return qx_context_create(&options, context, why);
}

static void check_sample(qx_session *session)
{
    int8_t scores[DIGIT_SCORES] = {0};
    CHECK_EQ(run_one(session, digits.image, scores), QX_OK);
    CHECK(!memcmp(scores, digits.scores, sizeof scores));
}

typedef struct {
    qx_context *context;
    qx_graph *graph;
    qx_model *model;
    qx_session *session;
} handles;

/* Makes each handle of the bundled model in turn, up to the first failure. */
static qx_status open_digits(heap *h, size_t threads, uint64_t flags, handles *all)
{
    *all = (handles){0};
    qx_message why = {""};
    qx_session_options options = {sizeof options, .flags = flags};
    qx_status status = create_context(h, threads, &all->context, &why);
    if (status == QX_OK)
        status = qx_graph_read_file(all->context, digits.model_path, &all->graph);
    if (status == QX_OK)
        status = qx_model_create(all->graph, &all->model);
    if (status == QX_OK)
        status = qx_session_create(all->model, &options, &all->session);
    if (status != QX_OK)
        CHECK_CONTAINS(all->context ? qx_context_error(all->context) : why.text, "out of memory");
    return status;
}

/* `order` has the initial of each handle to destroy. A session must run until its own turn. */
static void destroy(handles *all, const char *order)
{
    for (; *order; order++) {
        if (all->session)
            check_sample(all->session);
        if (*order == 'c') {
            qx_context_destroy(all->context);
        } else if (*order == 'g') {
            qx_graph_destroy(all->graph);
        } else if (*order == 'm') {
            qx_model_destroy(all->model);
        } else {
            qx_session_destroy(all->session);
            all->session = NULL;
        }
    }
}

static void a_run_allocates_nothing(void)
{
    for (size_t i = 0; i < 4; i++) {
        heap h = {0};
        handles all;
        CHECK_OK(NULL, open_digits(&h, i % 2 ? 3 : 1, i / 2 ? QX_SESSION_KEEP_TENSORS : 0, &all));
        size_t before = h.calls;
        CHECK(before > 0);
        check_sample(all.session);
        int8_t scores[DIGIT_SCORES];
        double seconds[64];
        if (CHECK(qx_graph_node_count(all.graph) <= COUNT(seconds)))
            CHECK_OK(all.context, qx_session_profile(all.session, (const void *[]){digits.image},
                                                     (void *[]){scores}, seconds));
        CHECK_EQ(h.calls, before);
        destroy(&all, "smgc");
    }
}

static void handles_can_be_destroyed_in_any_order(void)
{
    for (size_t permutation = 0; permutation < 24; permutation++) {
        char order[] = "cgms";
        for (size_t n = 4, rest = permutation; n > 1; rest /= n, n--) {
            char last = order[n - 1];
            order[n - 1] = order[rest % n];
            order[rest % n] = last;
        }
        heap h = {0};
        handles all;
        CHECK_OK(NULL, open_digits(&h, 2, 0, &all));
        CHECK_EQ(run_one(all.session, NULL, NULL), QX_INVALID); /* leaves a message to free */
        destroy(&all, order);
        if (!CHECK_EQ(h.live_blocks, 0))
            printf("  in the order %s\n", order);
    }
}

/* Calls `attempt` with each of its allocations failing in turn: alone, then with all later ones. */
static void fail_each_allocation(qx_status (*attempt)(heap *h))
{
    heap healthy = {0};
    CHECK_OK(NULL, attempt(&healthy));
    size_t refusals = 0;
    for (size_t i = 0; i < 2 * healthy.calls; i++) {
        heap h = {.first_failure = i / 2, .failures = i % 2 ? SIZE_MAX : 1};
        qx_status status = attempt(&h);
        refusals += status == QX_NO_MEMORY;
        if (!CHECK(status == QX_OK || status == QX_NO_MEMORY) || !CHECK_EQ(h.live_blocks, 0))
            printf("  when allocation %zu fails: %s\n", h.first_failure, qx_status_name(status));
    }
    CHECK(refusals >= healthy.calls);
}

static qx_status attempt_digits(heap *h)
{
    handles all;
    qx_status status = open_digits(h, 2, 0, &all);
    destroy(&all, "smgc");
    return status;
}

static void any_allocation_may_fail_while_loading(void)
{
    fail_each_allocation(attempt_digits);
}

/* Weights that a folded TRANSPOSE makes from a constant too large for a shared block. They are all
 * 1, so each output is the sum of the input. */
static qx_status attempt_folding(heap *h)
{
    enum { SIDE = 100 };
    static int8_t ones[SIDE * SIDE];
    memset(ones, 1, sizeof ones);
    size_t failures = h->failures; /* which start once the model is built */
    h->failures = 0;
    qx_context *context = context_with(heap_options(h, 1));
    builder b = build_graph(context);
    qx_tensor_id x = build_input(b, int8_tensor(SHAPE(1, SIDE), 1, 0));
    qx_tensor_id w = build_tensor(b, int8_tensor(SHAPE(SIDE, SIDE), 1, 0), ones);
    qx_tensor_id order =
        build_tensor(b, (qx_tensor){QX_INT32, .shape = SHAPE(2)}, (int32_t[]){1, 0});
    w = build_node(b, "TRANSPOSE", INPUTS(w, order), int8_result(1, 0), NULL);
    x = build_node(b, "FULLY_CONNECTED", INPUTS(x, w), int8_result(1, 0), NULL);
    qx_model *model = build_model(b, x);

    h->calls = 0;
    h->failures = failures;
    qx_session *session = NULL;
    qx_status status = qx_session_create(model, NULL, &session);
    h->failures = 0;
    if (status != QX_OK) /* the model is none the worse */
        session = make_session(context, model, (qx_session_options){0});
    int8_t sums[SIDE] = {0};
    CHECK_OK(context, run_one(session, ones, sums));
    CHECK(sums[0] == SIDE && sums[SIDE - 1] == SIDE);
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_context_destroy(context);
    return status;
}

static void any_allocation_may_fail_while_folding(void)
{
    fail_each_allocation(attempt_folding);
}

/* One context meets every failure, so each must leave it usable. */
static heap case_heap;
static qx_context *case_context;

static void fail_each_allocation_of(const stored_case *stored)
{
    static size_t turn;
    size_t batch = turn++ % 2 ? 2 : 1; /* with 2, each thread has a whole sample */
    uint64_t want = 0, got = 0;
    size_t blocks = case_heap.live_blocks;
    case_heap.calls = case_heap.failures = 0;
    CHECK_OK(case_context, replay(case_context, stored, batch, &want));
    for (size_t i = 0, calls = case_heap.calls; i < calls; i++) {
        heap_fail_call(&case_heap, i);
        qx_status status = replay(case_context, stored, batch, &got);
        bool sound = status == QX_OK
                         ? CHECK_EQ(got, want)
                         : CHECK_EQ(status, QX_NO_MEMORY) &&
                               CHECK_CONTAINS(qx_context_error(case_context), "out of memory");
        if (!sound || !CHECK_EQ(case_heap.live_blocks, blocks))
            printf("  in %s, when allocation %zu fails\n", stored->name, i);
    }
}

static void any_allocation_may_fail_for_any_operator(void)
{
    case_context = context_with(heap_options(&case_heap, 2));
    CHECK_EQ(qx_graph_create(case_context, NULL), QX_INVALID); /* from now on it has a message */
    for_sampled_cases(packs, pack_count, 13, fail_each_allocation_of);
    qx_context_destroy(case_context);
    CHECK_EQ(case_heap.live_blocks, 0);
}

/* "add" gives the total of its inputs and [1, 2]. */
static qx_status attempt_signature(heap *h)
{
    qx_context *context = NULL;
    qx_model *model = NULL;
    qx_session *session = NULL;
    qx_status status = create_context(h, 2, &context, NULL);
    if (status == QX_OK)
        status = qx_model_load_signature_file(context, signatures_path, "add", &model);
    if (status == QX_OK)
        status = qx_session_create(
            model, &(qx_session_options){sizeof(qx_session_options), .batch = 2}, &session);
    for (int32_t run = 1; status == QX_OK && run <= 2; run++) {
        int32_t sums[4] = {0};
        CHECK_OK(context, run_one(session, (int32_t[]){10, 20, 30, 40}, sums));
        CHECK(sums[0] == 1 + 10 * run && sums[3] == 2 + 40 * run);
    }
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_context_destroy(context);
    return status;
}

static void any_allocation_may_fail_for_a_signature(void)
{
    fail_each_allocation(attempt_signature);
}

static void a_fault_is_reported_with_no_memory(void)
{
    heap h = {0};
    qx_context *context = context_with(heap_options(&h, 2));
    builder b = build_graph(context);
    qx_tensor_id table = build_tensor(b, int8_tensor(SHAPE(2), 1, 0), (int8_t[]){5, 6});
    qx_tensor_id index = build_input(b, (qx_tensor){QX_INT32, .shape = SHAPE(1)});
    qx_model *model =
        build_model(b, build_node(b, "GATHER", INPUTS(table, index), int8_result(1, 0), NULL));
    qx_session *session = make_session(context, model, (qx_session_options){.batch = 2});
    h.failures = SIZE_MAX;
    int8_t out[2] = {0};
    CHECK_FAILS(context, run_one(session, (int32_t[]){0, 2}, out), QX_INVALID, "out of memory");
    CHECK_OK(context, run_one(session, (int32_t[]){1, 0}, out));
    CHECK(out[0] == 6 && out[1] == 5);
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_context_destroy(context);
    CHECK_EQ(h.live_blocks, 0);
}

static void many_runs_and_loads_leave_memory_flat(void)
{
    heap h = {0};
    qx_context *context = context_with(heap_options(&h, 1));
    size_t empty = h.live_bytes;
    for (size_t load = 0; load < 1000; load++) {
        qx_model *model = NULL;
        CHECK_OK(context,
                 load % 2 ? qx_model_load_file(context, digits.model_path, &model)
                          : qx_model_load_signature_file(context, signatures_path, "add", &model));
        qx_session *session = make_session(context, model, (qx_session_options){0});
        size_t calls = h.calls;
        int32_t sums[2] = {0};
        for (size_t run = 0; load == 0 && run < 100000; run++)
            CHECK_OK(context, run_one(session, (int32_t[]){1, 0}, sums));
        CHECK(load || sums[0] == 100001);
        CHECK_EQ(h.calls, calls);
        qx_session_destroy(session);
        qx_model_destroy(model);
        CHECK_EQ(h.live_bytes, empty);
    }
    qx_context_destroy(context);
}

static void sessions_share_packed_weights(void)
{
    enum { SIDE = 512, WEIGHTS = SIDE * SIDE };
    static int8_t diagonal[WEIGHTS];
    int8_t in[SIDE], out[SIDE];
    for (size_t i = 0; i < SIDE; i++) {
        diagonal[i * SIDE + i] = 1;
        in[i] = (int8_t)(i % 100);
    }
    heap h = {0};
    qx_context *context = context_with(heap_options(&h, 1));
    builder b = build_graph(context);
    qx_tensor_id x = build_input(b, int8_tensor(SHAPE(1, SIDE), 1, 0));
    qx_tensor_id w = build_tensor(b, int8_tensor(SHAPE(SIDE, SIDE), 1, 0), diagonal);
    x = build_node(b, "FULLY_CONNECTED", INPUTS(x, w), int8_result(1, 0), NULL);
    qx_model *model = build_model(b, x);

    size_t with_none = h.live_bytes;
    qx_session *first = make_session(context, model, (qx_session_options){0});
    size_t with_one = h.live_bytes;
    qx_session *second = make_session(context, model, (qx_session_options){0});
    CHECK(with_one - with_none >= WEIGHTS);
    CHECK(h.live_bytes - with_one < qx_session_arena_bytes(second) + WEIGHTS / 64);

    qx_session_destroy(first);
    CHECK_OK(context, run_one(second, in, out));
    CHECK(!memcmp(out, in, SIDE));
    qx_session_destroy(second);
    qx_model_destroy(model);
    qx_context_destroy(context);
    CHECK_EQ(h.live_blocks, 0);
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        fputs("usage: test_memory DIGITS_FOLDER SIGNATURES_MODEL PACK...\n", stderr);
        return 2;
    }
    read_digits(argv[1], &digits);
    signatures_path = argv[2];
    packs = argv + 3;
    pack_count = (size_t)argc - 3;
    RUN(a_run_allocates_nothing);
    RUN(handles_can_be_destroyed_in_any_order);
    RUN(any_allocation_may_fail_while_loading);
    RUN(any_allocation_may_fail_while_folding);
    RUN(any_allocation_may_fail_for_any_operator);
    RUN(any_allocation_may_fail_for_a_signature);
    RUN(a_fault_is_reported_with_no_memory);
    RUN(many_runs_and_loads_leave_memory_flat);
    RUN(sessions_share_packed_weights);
    return check_finish();
}
