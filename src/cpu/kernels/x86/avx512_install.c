#include "base/machine.h"
#include "cpu/kernels/x86/avx512.h"

void qx_install_avx512(qx_kernels *kernels)
{
    qx_drop_avx2_products(kernels);
    qx_install_avx512_product(kernels);
    qx_install_avx512_depthwise(kernels);
    qx_install_avx512_stage(kernels);
    qx_install_avx512_windows(kernels);
    qx_install_avx512_quantize(kernels);
    qx_install_avx512_arithmetic(kernels);
    qx_install_avx512_nonlinear(kernels);
    qx_install_avx512_softmax(kernels);
    qx_install_avx512_norm(kernels);
    qx_install_avx512_routines(kernels);
    if (qx_cpu_features() & QX_CPU_VBMI)
        qx_install_vbmi_lookup(kernels);
}
