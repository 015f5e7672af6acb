/* Random routines and matmuls, which compute in float32. Half of the cases have many denormals, and
 * results that underflow. The stored operator cases run every routine; these look at the device's
 * floats. */
#include "kernels_opencl/cases.h"
#include "support/draw_matmul.h"

#include <stdio.h>

static void set_routine(test_case *c, const char *name, size_t args_bytes, size_t rows, size_t cols)
{
    c->primitive = (qx_primitive){
        .kind = QX_PRIMITIVE_ROUTINE,
        .routine = {
            .name = name, .args = &c->args, .args_bytes = args_bytes, .rows = rows, .cols = cols}};
    c->aligned = true;
}

/* The output and `inputs` inputs, of `count` floats each. */
static void set_floats(rng *random, test_case *c, size_t inputs, size_t count)
{
    filling fill = one_in(random, 2) ? FILL_TINY_FLOATS : FILL_FLOATS;
    for (size_t k = 0; k <= inputs; k++)
        c->operands[k] = (test_operand){.after = count * sizeof(float), .fill = fill, .bits = -4};
}

void make_float_rows(rng *random, bool large, test_case *c)
{
    size_t rows = rng_size(random, 1, large ? 300 : 5),
           count =
               rng_size(random, 1, one_in(random, 2) ? 9 : 100); /* enough to tempt a vectorizer */
    if (one_in(random, 2)) {
        c->args.l2_norm = (qx_l2_norm_args){.count = (uint32_t)count, .type = QX_FLOAT32};
        set_routine(c, "l2_norm", sizeof c->args.l2_norm, rows, 1);
    } else {
        c->args.softmax = (qx_softmax_floats_args){.count = (uint32_t)count,
                                                   .logarithm = one_in(random, 2),
                                                   .beta = draw_scale(random, 2)};
        set_routine(c, "softmax_floats", sizeof c->args.softmax, 1, rows);
    }
    set_floats(random, c, 1, rows * count);
    snprintf(c->text, sizeof c->text, "%s, %zu rows of %zu", c->primitive.routine.name, rows,
             count);
}

void make_matmul(rng *random, bool large, test_case *c)
{
    matmul_case drawn = draw_matmul(random, one_in(random, 2), large);
    c->primitive = (qx_primitive){.kind = QX_PRIMITIVE_MATMUL, .matmul = drawn.matmul};
    c->aligned = true;
    for (size_t k = 0; k < QX_MAX_OPERANDS; k++)
        c->operands[k] = (test_operand){.after = drawn.bytes[k], .fill = FILL_MATMUL};
    c->operands[QX_OPERAND_WEIGHTS].constant = drawn.has_constant_weights;
    c->operands[QX_OPERAND_SCALES].constant = true;
    c->operands[QX_OPERAND_BIAS].constant = one_in(random, 2);
    if (one_in(random, 4))
        c->operands[QX_OPERAND_INPUT].fill = one_in(random, 2) ? FILL_TINY_FLOATS : FILL_FLOATS;
    snprintf(c->text, sizeof c->text, "%s", drawn.text);
}

void make_float_function(rng *random, bool large, test_case *c)
{
    size_t count = rng_size(random, 1, large ? 3000 : 200);
    uint32_t function = (uint32_t)rng_range(random, QX_FN_ADD, QX_FN_COS);
    size_t out_size = function == QX_FN_COMPARE ? 1 : sizeof(float);
    c->args.function = (qx_function_args){.low_float = QX_MINUS_INFINITY,
                                          .high_float = QX_INFINITY,
                                          .function = function,
                                          .outcomes = (uint32_t)rng_range(random, 1, 14),
                                          .in = {.size = sizeof(float)},
                                          .out = {.size = (uint32_t)out_size},
                                          .cols = (uint32_t)count,
                                          .steps = {1, 1}};
    set_routine(c, "float_function", sizeof c->args.function, 1, count);
    set_floats(random, c, 3, count); /* the third is not read */
    c->operands[QX_OPERAND_OUTPUT].after = count * out_size;
    snprintf(c->text, sizeof c->text, "function %u of %zu floats", (unsigned)function, count);
}
