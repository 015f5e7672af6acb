#define QX_LEVEL avxvnni
#include "cpu/kernels/x86/vnni_hybrid.h"
