#include "cpu/kernels/portable/portable.h"

void qx_install_portable(qx_kernels *kernels)
{
    qx_install_portable_products(kernels);
    qx_install_portable_windows(kernels);
    qx_install_portable_maps(kernels);
    kernels->softmax = qx_portable_softmax;
}
