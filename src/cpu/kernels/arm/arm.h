#ifndef QX_CPU_KERNELS_ARM_H
#define QX_CPU_KERNELS_ARM_H

#include "cpu/kernels.h"

/* What qx_cpu_features() reports on AArch64. */
enum { QX_CPU_NEON = 1 << 0, QX_CPU_DOTPROD = 1 << 1, QX_CPU_I8MM = 1 << 2 };

void qx_install_neon(qx_kernels *kernels);
void qx_install_dotprod(qx_kernels *kernels);
void qx_install_i8mm(qx_kernels *kernels);

#endif
