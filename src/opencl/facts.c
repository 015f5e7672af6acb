/* Learning what a device can do. */
#include "opencl/device.h"

/* From cl_nv_device_attribute_query. */
#define NVIDIA_MAJOR 0x4000
#define NVIDIA_MINOR 0x4001

#define LEAST_ARGUMENT_BYTES 256 /* what OpenCL's embedded profile guarantees */

static size_t size_of(const qx_cl_api *api, cl_device_id device, cl_device_info name)
{
    uint64_t value = qx_cl_device_number(api, device, name);
    return value < QX_MAX_BYTES ? (size_t)value : QX_MAX_BYTES;
}

qx_cl_facts qx_cl_probe(const qx_cl_api *api, cl_device_id device)
{
    uint64_t floats = qx_cl_device_number(api, device, CL_DEVICE_SINGLE_FP_CONFIG);
    uint64_t ieee = CL_FP_DENORM | CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN;
    qx_cl_facts facts = {
        .compute_units = qx_max(1, size_of(api, device, CL_DEVICE_MAX_COMPUTE_UNITS)),
        .group_items = qx_max(1, size_of(api, device, CL_DEVICE_MAX_WORK_GROUP_SIZE)),
        .local_bytes = size_of(api, device, CL_DEVICE_LOCAL_MEM_SIZE),
        .argument_bytes =
            qx_max(LEAST_ARGUMENT_BYTES, size_of(api, device, CL_DEVICE_MAX_PARAMETER_SIZE)),
        .buffer_bytes = size_of(api, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        .exact_division = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
        .denormals = (floats & ieee) == ieee, /* an embedded device may lack the other two */
    };
    size_t dims[16] = {1, 1, 1};
    api->GetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof dims, dims, NULL);
    memcpy(facts.group_dims, dims, sizeof facts.group_dims);

    if (qx_cl_has_extension(api, device, "cl_khr_integer_dot_product"))
        facts.dot = QX_CL_DOT_KHR;
    else if (qx_cl_has_extension(api, device, "cl_arm_integer_dot_product_int8"))
        facts.dot = QX_CL_DOT_ARM;
    if (qx_cl_has_extension(api, device, "cl_nv_device_attribute_query"))
        facts.nvidia_level = (unsigned)(10 * qx_cl_device_number(api, device, NVIDIA_MAJOR) +
                                        qx_cl_device_number(api, device, NVIDIA_MINOR));
    facts.tensor_cores = facts.nvidia_level >= 80;
    return facts;
}
