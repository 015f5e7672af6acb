/* Takes chosen int32 sums through an output stage, alone or fused into a product. */
#ifndef QX_TESTS_SUMS_H
#define QX_TESTS_SUMS_H

#include "standalone/operation.h"

/* A product whose every row is `sums`: ones times ones, and a bias that makes up the rest. */
typedef struct {
    qx_gemm_desc desc;
    array a, b, bias;
} known_product;

/* `sums` is a vector, and `output` a matrix with as many columns. b and the bias are constants. */
known_product product_of_sums(const array *sums, const qx_output_stage *stage, qx_tensor output);

/* Changes the sums of a product whose bias is given at each run. */
void set_sum(known_product *product, size_t column, int32_t sum);

/* Whether the stage takes the vector `sums` to each row of `want`, both alone and fused. */
bool stage_gives(qx_context *context, const qx_output_stage *stage, const array *sums,
                 const array *want);

#endif
