/* A dot-product instruction beats all the ways in which AVX2 saves multiplications. */
#include "cpu/kernels/x86/avx2.h"

/* In order of preference: a convolution gets the first that takes it. */
static const qx_conv_method *const avxvnni_conv_methods[] = {
    &qx_avxvnni_depthwise_3x3, /* most 3x3 depthwise convolutions */
    &qx_avx2_depthwise,        /* any other depthwise one */
    &qx_avxvnni_gemm,          /* the rest */
    NULL,
};

static const qx_hybrid_method *const avxvnni_hybrid_methods[] = {
    &qx_avxvnni_hybrid_int4_few_rows, /* one tile of rows of int4 */
    &qx_avxvnni_hybrid,               /* more of them, and int8 */
    &qx_portable_hybrid,              /* blocks that are not whole runs */
    NULL,
};

void qx_install_avxvnni(qx_kernels *kernels)
{
    kernels->hybrid_methods = avxvnni_hybrid_methods;
    kernels->conv_methods = avxvnni_conv_methods;
}
