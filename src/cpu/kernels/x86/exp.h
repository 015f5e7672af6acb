/* The x86 kernels for qx_exp_in_place() of primitives/routines/exp.h. They fuse multiplications,
 * which changes the last bit of a binary64, but no float32 result: `test_exp --every-float` checks
 * that. */
#ifndef QX_CPU_KERNELS_X86_EXP_H
#define QX_CPU_KERNELS_X86_EXP_H

#include <stddef.h>
#include <stdint.h>

void qx_avx2_exp(uint8_t *floats, size_t count);
void qx_avx512_exp(uint8_t *floats, size_t count);

#endif
