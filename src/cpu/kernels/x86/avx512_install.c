#include "cpu/kernels/x86/avx512.h"
#include "cpu/kernels/x86/quads.h"

void qx_install_avx512(qx_kernels *kernels)
{
    qx_drop_avx2_products(kernels);
    qx_install_avx512_product(kernels);
    qx_install_avx512_depthwise(kernels);
    qx_install_avx512_stage(kernels);
    qx_install_avx512_windows(kernels);
    qx_install_avx512_maps(kernels);
    qx_install_avx512_arithmetic(kernels);
    qx_install_avx512_nonlinear(kernels);
    qx_install_avx512_rows(kernels);
    qx_install_avx512_routines(kernels);
}
