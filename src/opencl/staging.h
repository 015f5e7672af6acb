/* How a run's inputs reach the device, and its outputs come back. */
#ifndef QX_OPENCL_STAGING_H
#define QX_OPENCL_STAGING_H

#include "primitives/backend.h"

/* Fills in the members that handle a qx_staging. */
void qx_cl_install_staging(qx_device *device);

#endif
