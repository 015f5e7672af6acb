#include "cpu/kernels/x86/exp.h"

#define QX_LEVEL avx512
#define QX_VECTOR_ROUTINES
#define QX_EXP_KERNEL qx_avx512_exp
#include "cpu/kernels/routines.h"
