#include "cpu/kernels/x86/avx2.h"

void qx_install_avx2(qx_kernels *kernels)
{
    qx_install_avx2_products(kernels);
    qx_install_avx2_thin(kernels);
    qx_install_avx2_octets(kernels);
    qx_install_avx2_winograd(kernels);
    qx_install_avx2_winograd_row(kernels);
    qx_install_avx2_depthwise(kernels);
    qx_install_avx2_windows(kernels);
    qx_install_avx2_maps(kernels);
    qx_install_avx2_softmax(kernels);
    qx_install_avx2_arithmetic(kernels);
    qx_install_avx2_nonlinear(kernels);
    qx_install_avx2_norm(kernels);
    qx_install_avx2_stage(kernels);
    qx_install_avx2_routines(kernels);
}
