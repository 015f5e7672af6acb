#define QX_LEVEL avx2
#define QX_VECTOR_ROUTINES
#include "cpu/kernels/routines.h"
