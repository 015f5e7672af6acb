#include "ops/op.h"

/* Every operator. Its family's file defines qx_op_<name>. */
#define OPERATORS(X)                                                                               \
    X(add)                                                                                         \
    X(average_pool_2d)                                                                             \
    X(conv_2d)                                                                                     \
    X(depthwise_conv_2d)                                                                           \
    X(dequantize)                                                                                  \
    X(fully_connected)                                                                             \
    X(logistic)                                                                                    \
    X(max_pool_2d)                                                                                 \
    X(mean)                                                                                        \
    X(mul)                                                                                         \
    X(pack)                                                                                        \
    X(pad)                                                                                         \
    X(quantize)                                                                                    \
    X(reshape)                                                                                     \
    X(shape)                                                                                       \
    X(softmax)                                                                                     \
    X(strided_slice)                                                                               \
    X(sub)                                                                                         \
    X(tanh)                                                                                        \
    X(transpose)

#define DECLARE(name) extern const qx_op_def qx_op_##name;
#define LIST(name) &qx_op_##name,

OPERATORS(DECLARE)

static const qx_op_def *const operators[] = {OPERATORS(LIST) NULL};

const qx_op_def *qx_op_find(const char *name)
{
    const qx_op_def *const *op = operators;
    while (*op && strcmp((*op)->name, name) != 0)
        op++;
    return *op;
}
