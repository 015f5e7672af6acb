#include "cpu/kernels/arm/neon.h"

/* In order of preference: a convolution gets the first that takes it. */
static const qx_conv_method *const i8mm_conv_methods[] = {
    &qx_dotprod_depthwise_3x3, /* most 3x3 depthwise convolutions */
    &qx_dotprod_depthwise,     /* any other depthwise one */
    &qx_i8mm_gemm,             /* the rest */
    NULL,
};

static const qx_hybrid_method *const i8mm_hybrid_methods[] = {
    &qx_dotprod_hybrid_int4_few_rows, /* up to four rows of int4 */
    &qx_i8mm_hybrid,                  /* four rows or more */
    &qx_dotprod_hybrid,               /* fewer, of int8 */
    &qx_portable_hybrid,              /* blocks that are not whole runs */
    NULL,
};

void qx_install_i8mm(qx_kernels *kernels)
{
    kernels->hybrid_methods = i8mm_hybrid_methods;
    kernels->conv_methods = i8mm_conv_methods;
}
