/* Choosing a device, and learning what it can do. */
#ifndef QX_OPENCL_DEVICE_H
#define QX_OPENCL_DEVICE_H

#include "base/report.h"
#include "opencl/api.h"
#include "opencl/driver.h"
#include "qexact/context.h"

typedef struct {
    char text[512];
} qx_cl_text;

/* These give "", 0 or false for a property that the driver does not have. */
qx_cl_text qx_cl_device_text(const qx_cl_api *api, cl_device_id device, cl_device_info name);
uint64_t qx_cl_device_number(const qx_cl_api *api, cl_device_id device, cl_device_info name);
bool qx_cl_has_extension(const qx_cl_api *api, cl_device_id device, const char *name);

/* Finds the best usable device, over all platforms, of those that `wanted` selects (see
 * qx_context_options.device). Fails with QX_UNSUPPORTED, and lists the devices that there are. */
qx_status qx_cl_choose(const qx_cl_api *api, const char *wanted, cl_device_id *device,
                       qx_message *why);

/* Why the kernels cannot run on a device, or NULL if they can. */
const char *qx_cl_obstacle(const qx_cl_api *api, cl_device_id device);

qx_status qx_cl_platform(const qx_cl_api *api, cl_device_id device, cl_platform_id *platform,
                         qx_message *why);

void qx_cl_name(const qx_cl_api *api, cl_device_id device, qx_backend_info *info);

/* Text that differs whenever a compiled program might: the device, the driver and their
 * versions. */
void qx_cl_identify(const qx_cl_api *api, cl_device_id device, char *text, size_t size);

/* The lines of a report that describe the device and its driver. */
void qx_cl_report_device(const qx_cl_api *api, cl_device_id device, const qx_cl_facts *facts,
                         qx_reporter *report);

qx_cl_facts qx_cl_probe(const qx_cl_api *api, cl_device_id device);

#endif
