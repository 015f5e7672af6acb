/* What the files of AVX2 arithmetic share. */
#ifndef QX_CPU_KERNELS_AVX2_ARITHMETIC_H
#define QX_CPU_KERNELS_AVX2_ARITHMETIC_H

#include "cpu/kernels/x86/avx2.h"

/* Does a map as a qx_map_fn would, if it is an 8-bit ADD, MUL or PRELU with a short form. */
bool qx_avx2_combine_bytes(size_t count, const uint8_t *a, const uint8_t *b, uint8_t *out,
                           const qx_map_constants *constants);

#endif
