#include "cpu/kernels/arm/neon.h"

/* In order of preference: a convolution gets the first that takes it. */
static const qx_conv_method *const dotprod_conv_methods[] = {
    &qx_dotprod_depthwise_3x3, /* most 3x3 depthwise convolutions */
    &qx_dotprod_depthwise,     /* any other depthwise one */
    &qx_dotprod_gemm,          /* the rest */
    NULL,
};

void qx_install_dotprod(qx_kernels *kernels)
{
    kernels->conv_methods = dotprod_conv_methods;
}
