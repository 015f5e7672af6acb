#include "opencl/driver.h"

qx_cl_driver *const qx_cl_nvidia_drivers[QX_PRIMITIVE_KINDS] = {0};
