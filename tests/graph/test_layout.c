/* The scratch memory that consecutive steps share. */
#include "compiler/layout.h"
#include "cpu/cpu.h"
#include "cpu/driver.h"
#include "support/builder.h"

#include <string.h>

enum { STEPS = 40, BUFFERS = STEPS + 1 };

/* Step i writes buffer i + 1, and reads two earlier ones. */
typedef struct {
    qx_buffer buffers[BUFFERS];
    qx_step steps[STEPS];
    size_t last_use[BUFFERS], asked[STEPS], given[STEPS];
    qx_prepared_step prepared[STEPS];
} chain;

static void draw_chain(rng *random, chain *c)
{
    *c = (chain){.buffers = {{.kind = QX_BUFFER_CONSTANT}}};
    for (size_t i = 0; i < STEPS; i++) {
        size_t skipped = i - rng_size(random, 0, qx_min(i, 4));
        c->buffers[i + 1] = (qx_buffer){QX_BUFFER_ARENA, .bytes = rng_size(random, 1, 50000)};
        c->steps[i] = (qx_step){.operands = {{i + 1, 0}, {i, 0}, {skipped, 0}},
                                .series = rng_size(random, 0, 5) == 0};
        c->last_use[i + 1] = c->last_use[i] = c->last_use[skipped] = i;
        c->asked[i] = rng_size(random, 0, 3) ? QX_ALIGNMENT * rng_size(random, 1, 300) : 0;
    }
}

static void note_widening(qx_backend *backend, void *prepared, size_t bytes)
{
    (void)backend;
    *(size_t *)prepared = bytes;
}

static size_t most_alive(const qx_arena_block *blocks)
{
    size_t most = 0;
    for (size_t i = 0; i < STEPS; i++) {
        size_t alive = 0;
        for (const qx_arena_block *b = blocks; b < blocks + BUFFERS + STEPS; b++)
            alive += b->first <= i && i <= b->last ? b->bytes : 0;
        most = qx_max(most, alive);
    }
    return most;
}

typedef struct {
    size_t arena, alive;
} sizes;

static sizes lay_out(chain *c, bool sharing)
{
    qx_backend backend = {.widen_scratch = sharing ? note_widening : NULL};
    qx_executable executable = {.program = {.memory = {.allocator = &qx_default_allocator},
                                            .buffers = c->buffers,
                                            .steps = c->steps,
                                            .buffer_count = BUFFERS,
                                            .step_count = STEPS},
                                .backend = &backend,
                                .steps = c->prepared,
                                .samples = 1};
    qx_arena_block blocks[BUFFERS + STEPS] = {0};
    for (size_t i = 0; i < STEPS; i++) {
        blocks[BUFFERS + i].bytes = c->given[i] = c->asked[i];
        c->prepared[i].prepared = &c->given[i];
    }
    CHECK_OK(NULL, qx_lay_out(&executable, blocks, NULL));
    return (sizes){executable.arena_bytes, most_alive(blocks)};
}

static void check_scratch(const chain *c, size_t step, size_t arena_bytes)
{
    size_t start = c->prepared[step].scratch, end = start + c->given[step];
    CHECK(c->given[step] >= c->asked[step] && end <= arena_bytes);
    if (c->steps[step].series || !c->asked[step])
        CHECK_EQ(c->given[step], c->asked[step]);
    for (size_t b = 1; b <= step + 1 && start != end; b++) {
        const qx_buffer *buffer = &c->buffers[b];
        if (c->last_use[b] >= step)
            CHECK(end <= buffer->place || buffer->place + buffer->bytes <= start);
    }
}

static void shared_scratch_is_clear_of_tensors_and_costs_little(void)
{
    enum { CHAINS = 200 };
    static chain c;
    rng random = {1};
    size_t widened = 0;
    for (size_t n = 0; n < CHAINS; n++) {
        draw_chain(&random, &c);
        sizes unshared = lay_out(&c, false);
        sizes shared = lay_out(&c, true);
        CHECK_EQ(shared.alive, unshared.alive);
        CHECK(shared.arena <= unshared.arena + unshared.arena / 16);
        for (size_t i = 0; i < STEPS; i++) {
            check_scratch(&c, i, shared.arena);
            widened += c.given[i] > c.asked[i];
        }
    }
    CHECK(widened > CHAINS * STEPS / 4);
}

/* The weights are not constant, so that the scratch has a part that all threads share. */
static void a_widened_step_keeps_its_threads_apart(void)
{
    enum { ROWS = 100, DEPTH = 70, COLS = 50 };
    qx_primitive product = {QX_PRIMITIVE_CONV,
                            .conv = {1, 1, DEPTH, COLS, .y = {1, 1, 1, 1, 1, 0},
                                     .x = {ROWS, ROWS, 1, 1, 1, 0}, .in_type = QX_INT8,
                                     .weight_type = QX_INT8, .in.pixel = DEPTH, .out.pixel = COLS,
                                     .weights = {0, DEPTH, 1}, .stage.type = QX_INT32}};
    qx_constants constants = {0};
    qx_backend *cpu = NULL;
    CHECK_OK(NULL, qx_cpu_create(&qx_default_allocator, NULL, 3, &cpu, NULL));
    for (size_t more = 0; more < 8 && cpu->widen_scratch; more++) {
        void *prepared = NULL;
        size_t bytes = 0;
        CHECK_OK(NULL, cpu->plan(cpu, &product, &constants, &prepared, &bytes, NULL));
        const qx_cpu_step *plan = prepared;
        size_t needed = plan->thread_scratch, used = plan->threaded ? cpu->threads : 1;
        bytes += more * QX_ALIGNMENT;
        cpu->widen_scratch(cpu, prepared, bytes);
        CHECK(plan->shared_scratch && plan->thread_scratch % QX_ALIGNMENT == 0);
        CHECK(used == 1 || plan->thread_scratch >= needed);
        CHECK(plan->shared_scratch + (used - 1) * plan->thread_scratch + needed <= bytes);
        cpu->release(cpu, prepared);
    }
    cpu->destroy(cpu);
}

enum { SIDE = 24, DEPTH = 8, CHANNELS = 32, TIMES = 6, UNITS = 128, CLASSES = 50 };

static qx_tensor_id draw_weights(builder b, rng *random, qx_shape shape, float scale)
{
    int8_t values[UNITS * UNITS];
    for (size_t i = 0; i < qx_shape_elements(&shape); i++)
        values[i] = (int8_t)rng_range(random, -127, 127);
    return build_tensor(b, int8_tensor(shape, scale, 0), values);
}

/* Products with very different needs of scratch, on both sides of a recurrent series. */
static qx_model *make_network(qx_context *context, rng *random)
{
    static const float bias[UNITS];
    builder b = build_graph(context);
    qx_tensor bytes = int8_result(1, -3), floats = {.type = QX_FLOAT32};
    const qx_option same[] = {{"padding", QX_PADDING_SAME}, {0}};
    qx_tensor_id x = build_input(b, int8_tensor(SHAPE(1, SIDE, SIDE, DEPTH), 1, 5));
    qx_tensor_id w = draw_weights(b, random, SHAPE(CHANNELS, 3, 3, DEPTH), 1e-3F);
    x = build_node(b, "CONV_2D", INPUTS(x, w), bytes, same);
    w = draw_weights(b, random, SHAPE(CHANNELS, 3, 3, CHANNELS), 1e-3F);
    x = build_node(b, "CONV_2D", INPUTS(x, w), bytes, same);
    w = draw_weights(b, random, SHAPE(1, 5, 5, CHANNELS), 2e-3F);
    x = build_node(b, "DEPTHWISE_CONV_2D", INPUTS(x, w), bytes, same);

    qx_tensor_id shape =
        build_tensor(b, (qx_tensor){QX_INT32, .shape = SHAPE(3)}, (int32_t[]){SIDE, TIMES, UNITS});
    x = build_node(b, "RESHAPE", INPUTS(x, shape), bytes, NULL);
    x = build_node(b, "DEQUANTIZE", INPUTS(x), floats, NULL);
    w = draw_weights(b, random, SHAPE(UNITS, UNITS), 1e-3F);
    qx_tensor_id zeros = build_tensor(b, (qx_tensor){QX_FLOAT32, .shape = SHAPE(UNITS)}, bias);
    qx_tensor_id state = build_variable(b, (qx_tensor){QX_FLOAT32, .shape = SHAPE(SIDE, UNITS)});
    x = build_node(b, "UNIDIRECTIONAL_SEQUENCE_RNN", INPUTS(x, w, w, zeros, state), floats, NULL);
    x = build_node(b, "QUANTIZE", INPUTS(x), bytes, NULL);
    w = draw_weights(b, random, SHAPE(CLASSES, UNITS), 1e-3F);
    return build_model(b, build_node(b, "FULLY_CONNECTED", INPUTS(x, w), bytes, NULL));
}

static void run_network(size_t threads, int8_t *out)
{
    rng random = {1};
    int8_t image[SIDE * SIDE * DEPTH];
    rng_fill(&random, image, sizeof image);
    qx_context *context = make_context(threads);
    qx_model *model = make_network(context, &random);
    qx_session *session = make_session(context, model, (qx_session_options){0});
    CHECK_OK(context, run_one(session, image, out));
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_context_destroy(context);
}

/* One thread shares nothing. */
static void sharing_changes_no_output(void)
{
    static int8_t want[SIDE * TIMES * CLASSES], got[sizeof want];
    run_network(1, want);
    CHECK(memcmp(want, want + CLASSES, sizeof want - CLASSES) != 0);
    for (size_t threads = 2; threads <= 5; threads++) {
        memset(got, 0, sizeof got);
        run_network(threads, got);
        CHECK(!memcmp(got, want, sizeof got));
    }
}

int main(void)
{
    RUN(shared_scratch_is_clear_of_tensors_and_costs_little);
    RUN(a_widened_step_keeps_its_threads_apart);
    RUN(sharing_changes_no_output);
    return check_finish();
}
