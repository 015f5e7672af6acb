#define QX_LEVEL portable
#include "cpu/kernels/routines.h"
