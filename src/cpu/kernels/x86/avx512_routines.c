#define QX_LEVEL avx512
#define QX_VECTOR_ROUTINES
#include "cpu/kernels/routines.h"
