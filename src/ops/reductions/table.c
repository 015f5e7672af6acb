#include "ops/op.h"

/* clang-format off */
#define OPERATORS(X) \
    X(arg_max) X(arg_min) X(average_pool_2d) X(bucketize) X(cumsum) X(l2_normalization) \
    X(l2_pool_2d) X(local_response_normalization) X(log_softmax) X(max_pool_2d) X(mean) \
    X(reduce_all) X(reduce_any) X(reduce_max) X(reduce_min) X(reduce_prod) X(rfft2d) X(softmax) \
    X(stablehlo_reduce_window) X(sum) X(topk_v2)
/* clang-format on */

OPERATORS(QX_OP_DECLARATION)

const qx_op_def *const qx_reductions_ops[] = {OPERATORS(QX_OP_ENTRY) NULL};
