/* The matmul primitive, worked out one element at a time from the formulas of primitive.h and
 * docs/operators/linear.md. It shares no code with the library's. */
#ifndef QX_TESTS_SUPPORT_MATMUL_FORMULA_H
#define QX_TESTS_SUPPORT_MATMUL_FORMULA_H

#include "primitives/primitive.h"

/* A hybrid's rows must be finite, and either all 0 or with a range that is not tiny. */
void work_out_matmul(const qx_matmul *matmul, const uint8_t *const operands[QX_MAX_OPERANDS],
                     uint8_t *out);

#endif
