/* A dot-product instruction beats all the ways in which AVX2 saves multiplications. */
#include "cpu/kernels/x86/avx2.h"

/* In order of preference: a convolution gets the first that takes it. */
static const qx_conv_method *const avxvnni_conv_methods[] = {
    &qx_avxvnni_depthwise_3x3, /* most 3x3 depthwise convolutions */
    &qx_avx2_depthwise,        /* any other depthwise one */
    &qx_avxvnni_gemm,          /* the rest */
    NULL,
};

void qx_install_avxvnni(qx_kernels *kernels)
{
    kernels->conv_methods = avxvnni_conv_methods;
}
