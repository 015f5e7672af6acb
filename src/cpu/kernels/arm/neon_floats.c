#define QX_LEVEL neon
#define QX_VECTOR_ROUTINES
#include "cpu/kernels/floats.h"
