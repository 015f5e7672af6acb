/* The matmul primitive at every CPU level, against its formulas. */
#include "cpu/cpu.h"
#include "primitives/trial.h"
#include "support/draw_matmul.h"
#include "support/matmul_formula.h"

#include <stdio.h>

enum { ROUNDS = 600, MOST_LEVELS = 8 };

static void compare(uint64_t seed, bool is_hybrid, qx_backend *const *levels, size_t count)
{
    rng random = {seed};
    matmul_case c = draw_matmul(&random, is_hybrid, seed % 8 == 0);
    qx_trial trial;
    qx_trial_init(&trial, &qx_default_allocator);
    trial.primitive = (qx_primitive){.kind = QX_PRIMITIVE_MATMUL, .matmul = c.matmul};
    trial.constant[QX_OPERAND_WEIGHTS] = trial.constant[QX_OPERAND_SCALES] = c.has_constant_weights;
    for (size_t k = 0; k < QX_MAX_OPERANDS; k++) {
        if (c.bytes[k])
            qx_trial_add_operand(&trial, k, c.bytes[k], QX_FILL_BYTES);
        if (c.bytes[k] && k != QX_OPERAND_OUTPUT)
            fill_matmul_operand(&random, &c.matmul, k, trial.data[k], c.bytes[k]);
    }
    uint8_t *expected = qx_trial_alloc(&trial, c.bytes[QX_OPERAND_OUTPUT]);
    work_out_matmul(&c.matmul, (const uint8_t *const *)trial.data, expected);
    for (size_t i = 0; i < count; i++) {
        uint8_t *got = NULL;
        qx_message why = {""};
        if (!CHECK(qx_trial_compute(&trial, levels[i], &got, &why) == QX_OK &&
                   qx_trial_agrees(&trial, got, expected, &why)))
            printf("%s, seed %u: %s: %s\n", levels[i]->info.name, (unsigned)seed, c.text, why.text);
    }
    qx_trial_free(&trial);
}

static void compare_all(bool is_hybrid)
{
    qx_backend_info names[MOST_LEVELS];
    qx_backend *levels[MOST_LEVELS];
    size_t count = qx_cpu_list(names, MOST_LEVELS);
    for (size_t i = 0; i < count; i++)
        CHECK_OK(NULL, qx_cpu_create(&qx_default_allocator, names[i].name, 2, &levels[i], NULL));
    for (uint64_t seed = 1; seed <= ROUNDS; seed++)
        compare(seed, is_hybrid, levels, count);
    for (size_t i = 0; i < count; i++)
        levels[i]->destroy(levels[i]);
}

static void float_sums_are_in_order(void)
{
    compare_all(false);
}

static void hybrids_follow_their_formulas(void)
{
    compare_all(true);
}

int main(void)
{
    RUN(float_sums_are_in_order);
    RUN(hybrids_follow_their_formulas);
    return check_finish();
}
