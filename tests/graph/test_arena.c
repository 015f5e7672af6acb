/* The arena planner. Usage: test_arena MODELS_FOLDER */
#include "compiler/arena.h"
#include "support/builder.h"

#include <stdio.h>
#include <unistd.h>

static const char *folder;

static void a_wide_program_gets_a_sound_and_small_arena(void)
{
    enum { BLOCKS = 6000, STEPS = 6000 };
    static qx_arena_block blocks[BLOCKS];
    static size_t alive[STEPS];
    rng random = {1};
    size_t peak = 0, bytes = 0, clashes = 0;
    for (size_t i = 0; i < BLOCKS; i++) {
        size_t last = qx_min(STEPS - 1, i + rng_size(&random, 0, i % 2 ? 20 : 2000));
        blocks[i] = (qx_arena_block){rng_size(&random, 0, (size_t)1 << rng_size(&random, 6, 14)), i,
                                     last, 0};
        for (size_t step = i; step <= last; step++) {
            alive[step] += blocks[i].bytes;
            peak = qx_max(peak, alive[step]);
        }
    }
    CHECK(qx_arena_plan(&qx_default_allocator, blocks, BLOCKS, STEPS, &bytes));
    for (const qx_arena_block *a = blocks; a < blocks + BLOCKS; a++) {
        CHECK(a->offset % QX_ALIGNMENT == 0 && a->offset + a->bytes <= bytes);
        for (const qx_arena_block *b = a + 1; b < blocks + BLOCKS && b->first <= a->last; b++)
            clashes += a->bytes && b->bytes && a->offset < b->offset + b->bytes &&
                       b->offset < a->offset + a->bytes;
    }
    CHECK_EQ(clashes, 0);
    CHECK(bytes >= peak && bytes < 2 * peak);
}

static bool is_read_from(const qx_graph *graph, qx_tensor_id id, size_t first_node)
{
    for (size_t n = first_node; n < qx_graph_node_count(graph); n++)
        for (size_t i = 0; i < qx_graph_node(graph, n)->input_count; i++)
            if (qx_graph_node(graph, n)->inputs[i] == id)
                return true;
    return false;
}

/* A node's result is alive from that node to its last reader. The model's inputs and outputs are
 * in the caller's buffers, and do not count. */
static size_t most_bytes_alive(const qx_graph *graph, const qx_session *session)
{
    size_t most = 0;
    for (size_t now = 0; now < qx_graph_node_count(graph); now++) {
        size_t alive = 0;
        for (size_t n = 0; n <= now; n++) {
            qx_tensor_id id = qx_graph_node(graph, n)->outputs[0];
            if (is_read_from(graph, id, now))
                alive += qx_tensor_bytes(qx_session_tensor(session, id));
        }
        most = alive > most ? alive : most;
    }
    return most;
}

/* The arena is within 10% of the largest set of tensors that are alive at once. */
static void check_model(const char *name)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s/model.tflite", folder, name);
    for (size_t threads = 1; threads <= 2; threads++) {
        qx_context *context = make_context(threads);
        qx_model *model = NULL;
        CHECK_OK(context, qx_model_load_file(context, path, &model));
        qx_session *session = make_session(context, model, (qx_session_options){0});
        size_t arena = qx_session_arena_bytes(session);
        size_t alive = most_bytes_alive(qx_model_graph(model), session);
        printf("%s, threads %zu: arena %zu bytes, alive %zu\n", name, threads, arena, alive);
        CHECK(arena <= alive + alive / 10);
        qx_session_destroy(session);
        qx_model_destroy(model);
        qx_context_destroy(context);
    }
}

static void mobilenet_v2_wastes_little_of_its_arena(void)
{
    check_model("mobilenet_v2_100_224_int8");
    check_model("mobilenet_v2_100_224_uint8");
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: test_arena MODELS_FOLDER\n", stderr);
        return 2;
    }
    folder = argv[1];
    RUN(a_wide_program_gets_a_sound_and_small_arena);
    if (access(folder, F_OK)) {
        printf("skipped: %s is missing\n", folder);
        return check_finish() ? 1 : 77;
    }
    RUN(mobilenet_v2_wastes_little_of_its_arena);
    return check_finish();
}
