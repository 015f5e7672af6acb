#include "cpu/kernels/x86/exp.h"

#define QX_LEVEL avx2
#define QX_VECTOR_ROUTINES
#define QX_EXP_KERNEL qx_avx2_exp
#include "cpu/kernels/floats.h"
