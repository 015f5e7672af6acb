#define QX_LEVEL avx512
#include "cpu/kernels/x86/vnni_hybrid.h"
