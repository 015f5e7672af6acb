#include "opencl/driver.h"

qx_cl_driver *const qx_cl_portable_drivers[QX_PRIMITIVE_KINDS] = {0};
