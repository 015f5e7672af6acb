/* Random matmul primitives, for the checkers of the CPU levels and of OpenCL. */
#ifndef QX_TESTS_SUPPORT_DRAW_MATMUL_H
#define QX_TESTS_SUPPORT_DRAW_MATMUL_H

#include "primitives/primitive.h"
#include "support/check.h"

typedef struct {
    qx_matmul matmul;
    size_t bytes[QX_MAX_OPERANDS]; /* 0 for an absent operand */
    bool has_constant_weights;
    char text[200];
} matmul_case;

/* A large one has several blocks of rows, groups of panels, or chunks of the depth. */
matmul_case draw_matmul(rng *random, bool is_hybrid, bool is_large);

/* A case's operands from its shape, if it has dense rows and one matrix. */
void size_matmul(matmul_case *c);

/* Fills an input with values that work_out_matmul() takes, and that test the kernels' limits. */
void fill_matmul_operand(rng *random, const qx_matmul *matmul, size_t operand, uint8_t *data,
                         size_t bytes);

#endif
