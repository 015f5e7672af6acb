#include "standalone/sums.h"

enum { DEPTH = 3 };

known_product product_of_sums(const array *sums, const qx_output_stage *stage, qx_tensor output)
{
    known_product product = {.a = ARRAY(plain(QX_UINT8, SHAPE(output.shape.dims[0], DEPTH)), 1),
                             .b = ARRAY(plain(QX_INT8, SHAPE(DEPTH, sums->count)), 1),
                             .bias = array_make(sums->tensor)};
    for (size_t j = 0; j < sums->count; j++)
        set_sum(&product, j, array_get(sums, j));
    product.desc = (qx_gemm_desc){.struct_size = sizeof product.desc,
                                  .a = product.a.tensor,
                                  .b = product.b.tensor,
                                  .b_data = product.b.data,
                                  .bias = product.bias.tensor,
                                  .bias_data = product.bias.data,
                                  .stage = stage,
                                  .output = output};
    return product;
}

void set_sum(known_product *product, size_t column, int32_t sum)
{
    array_set(&product->bias, column, qx_wrap((int64_t)sum - DEPTH));
}

bool stage_gives(qx_context *context, const qx_output_stage *stage, const array *sums,
                 const array *want)
{
    known_product fused = product_of_sums(sums, stage, want->tensor);
    array input = ARRAY(plain(QX_INT32, want->tensor.shape), DEPTH);
    qx_stage_desc alone = {.struct_size = sizeof alone,
                           .input = input.tensor,
                           .bias = fused.bias.tensor,
                           .bias_data = fused.bias.data,
                           .stage = stage,
                           .output = want->tensor};
    return CHECK(gives(context, &op_stage, &alone, INPUTS(&input), want)) &&
           CHECK(gives(context, &op_gemm, &fused.desc, INPUTS(&fused.a), want));
}
