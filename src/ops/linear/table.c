#include "ops/op.h"

/* clang-format off */
#define OPERATORS(X) \
    X(batch_matmul) X(conv_2d) X(conv_3d) X(conv_3d_transpose) X(depthwise_conv_2d) \
    X(fully_connected) X(transpose_conv)
/* clang-format on */

OPERATORS(QX_OP_DECLARATION)

const qx_op_def *const qx_linear_ops[] = {OPERATORS(QX_OP_ENTRY) NULL};
