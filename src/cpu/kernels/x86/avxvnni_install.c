#include "cpu/kernels/x86/quads.h"

#define add_pairs add_pairs8
#include "cpu/kernels/x86/depthwise.h"

void qx_install_avxvnni(qx_kernels *kernels)
{
    qx_drop_avx2_products(kernels);
    qx_install_avxvnni_product(kernels);
    kernels->depthwise_3x3 = depthwise_3x3;
}
