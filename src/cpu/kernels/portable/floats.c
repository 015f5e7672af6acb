#define QX_LEVEL portable
#include "cpu/kernels/floats.h"
