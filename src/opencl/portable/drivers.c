#include "opencl/portable/portable.h"

const qx_cl_method qx_cl_portable_methods[] = {
    {.name = "conv_dot", .kind = QX_PRIMITIVE_CONV, .rung = QX_CL_DOT_PRODUCT, .drive = qx_cl_portable_conv},
    {.name = "conv", .kind = QX_PRIMITIVE_CONV, .rung = QX_CL_PLAIN, .drive = qx_cl_portable_conv},
    {.name = "pooling", .kind = QX_PRIMITIVE_POOLING, .rung = QX_CL_PLAIN, .drive = qx_cl_portable_pooling},
    {.name = "reduce", .kind = QX_PRIMITIVE_REDUCE, .rung = QX_CL_PLAIN, .drive = qx_cl_portable_reduce},
    {.name = "finish", .kind = QX_PRIMITIVE_FINISH, .rung = QX_CL_PLAIN, .drive = qx_cl_portable_finish},
    {.name = "softmax", .kind = QX_PRIMITIVE_SOFTMAX, .rung = QX_CL_PLAIN, .drive = qx_cl_portable_softmax},
    {.name = "norm", .kind = QX_PRIMITIVE_NORM, .rung = QX_CL_PLAIN, .drive = qx_cl_portable_norm},
    {.name = "map", .kind = QX_PRIMITIVE_MAP, .rung = QX_CL_PLAIN, .drive = qx_cl_portable_map},
    {.name = "routine", .kind = QX_PRIMITIVE_ROUTINE, .rung = QX_CL_PLAIN, .drive = qx_cl_portable_routine},
    {0},
};
