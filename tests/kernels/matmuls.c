/* The matmul and attention primitives, through their drivers. */
#include "cpu/driver.h"
#include "kernels/draw.h"
#include "primitives/routines/elementwise_function.h"
#include "support/draw_matmul.h"

#include <float.h>

static void run_step(trial *t, const qx_primitive *primitive, qx_constants constants,
                     uint8_t *const in[QX_MAX_OPERANDS], size_t out_bytes)
{
    qx_cpu cpu = {.backend.allocator = &qx_default_allocator, .kernels = *t->kernels};
    cpu.backend.threads = one_in(t, 2) ? draw_size(t, 2, 8, 1) : 1;
    qx_cpu_step *step = NULL;
    CHECK_OK(NULL, qx_cpu_step_create(&cpu, primitive, &constants, &step, NULL));
    describe(t, ", %zu threads, %s", cpu.backend.threads, step->kernel_name);
    qx_cpu_job job = {.step = step, .out = output_buffer(t, out_bytes, 1)};
    for (size_t k = QX_OPERAND_INPUT; k < QX_MAX_OPERANDS; k++)
        job.in[k] = constants.packed >> k & 1 ? NULL : in[k];
    job.scratch = buffer(t, step->shared_scratch + step->thread_scratch, QX_ALIGNMENT);
    if (step->before.count)
        step->before.run(&job, 0, step->before.count, 0);
    CALL(t, step->tasks.run(&job, 0, step->tasks.count, 0));
    result(t, job.out, out_bytes);
    qx_cpu_step_destroy(step);
}

static qx_matmul dense_matmul(size_t rows, size_t depth, size_t channels, bool is_transposed)
{
    return (qx_matmul){.batches = {.rank = 1, .dims = {1}},
                       .rows = rows,
                       .depth = depth,
                       .channels = channels,
                       .in = {.line_rows = rows, .row = depth, .piece = depth},
                       .weights = {.type = QX_FLOAT32,
                                   .matrices = 1,
                                   .channel = is_transposed ? 1 : depth,
                                   .element = is_transposed ? channels : 1},
                       .low = -INFINITY,
                       .high = INFINITY};
}

static void check_matmul(trial *t)
{
    bool is_hybrid = t->variant;
    matmul_case c = draw_matmul(&t->random, is_hybrid, one_in(t, 16));
    if (t->typical) {
        c = (matmul_case){.matmul = dense_matmul(96, 384, 384, false),
                          .has_constant_weights = true};
        c.matmul.weights.type = is_hybrid ? QX_INT4 : QX_FLOAT32;
        c.matmul.arithmetic = is_hybrid ? QX_MATMUL_SYMMETRIC : QX_MATMUL_FLOATS;
        size_matmul(&c);
    }
    describe(t, "%s", c.text);
    uint8_t *in[QX_MAX_OPERANDS] = {0};
    for (size_t k = QX_OPERAND_INPUT; k < QX_MAX_OPERANDS; k++) {
        in[k] = c.bytes[k] ? buffer(t, c.bytes[k], 1) : NULL;
        if (in[k])
            fill_matmul_operand(&t->random, &c.matmul, k, in[k], c.bytes[k]);
    }
    qx_constants constants = {0};
    if (c.has_constant_weights) {
        constants.data[QX_OPERAND_WEIGHTS] = in[QX_OPERAND_WEIGHTS];
        constants.data[QX_OPERAND_SCALES] = in[QX_OPERAND_SCALES];
    }
    run_step(t, &(qx_primitive){.kind = QX_PRIMITIVE_MATMUL, .matmul = c.matmul}, constants, in,
             c.bytes[QX_OPERAND_OUTPUT]);
}

static uint8_t *draw_floats(trial *t, const qx_matmul *matmul, size_t count)
{
    uint8_t *floats = buffer(t, count * sizeof(float), 1);
    fill_matmul_operand(&t->random, matmul, QX_OPERAND_INPUT, floats, count * sizeof(float));
    return floats;
}

/* The stored cases of transformers.bin hold the portable kernels to the references. */
static void check_attention(trial *t)
{
    size_t rows = draw_count(t, 20, 64), keys = draw_count(t, one_in(t, 8) ? 300 : 40, 512);
    size_t depth = draw_count(t, 20, 64), channels = draw_count(t, 20, 64);
    qx_matmul scores = dense_matmul(rows, depth, keys, one_in(t, 2));
    qx_matmul values = dense_matmul(rows, keys, channels, one_in(t, 2));
    qx_function_args add = {.low_float = -FLT_MAX,
                            .high_float = FLT_MAX,
                            .function = QX_FN_ADD,
                            .cols = (uint32_t)(rows * keys)};
    qx_function_args scale = add;
    scale.function = one_in(t, 2) ? QX_FN_DIV : QX_FN_MUL;
    qx_primitive primitive = {
        .kind = QX_PRIMITIVE_ATTENTION,
        .attention = {
            .scores = &scores, .values = &values, .factor = 0.3F, .beta = one_in(t, 4) ? 20 : 1}};
    primitive.attention.scale = one_in(t, 2) ? &scale : NULL;
    primitive.attention.mask = one_in(t, 2) ? &add : NULL;
    describe(t, "%zu queries of %zu, %zu values of %zu", rows, depth, keys, channels);

    uint8_t *in[QX_MAX_OPERANDS] = {0};
    in[QX_OPERAND_INPUT] = draw_floats(t, &scores, rows * depth);
    in[QX_OPERAND_KEYS] = draw_floats(t, &scores, keys * depth);
    in[QX_OPERAND_VALUES] = draw_floats(t, &scores, keys * channels);
    in[QX_OPERAND_MASK] = draw_floats(t, &scores, rows * keys);
    for (size_t i = 0, open = draw_size(t, 0, keys, keys); i < rows * keys; i++)
        if (i % keys > open + i / keys)
            QX_ELEMENT(float, in[QX_OPERAND_MASK], i) = -INFINITY;
    run_step(t, &primitive, (qx_constants){0}, in, rows * channels * sizeof(float));
}

const kernel_check matmul_checks[] = {
    {.name = "matmul_floats", SLOT(floats), .run = check_matmul, .variant = false},
    {.name = "matmul_sparse", SLOT(multiply_sparse), .run = check_matmul, .variant = false},
    {.name = "matmul_hybrid", SLOT(hybrid_methods), .run = check_matmul, .variant = true},
    {.name = "attention", SLOT(floats), .run = check_attention},
    {0},
};
