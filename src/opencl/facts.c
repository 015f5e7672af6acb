/* Learning what a device can do. */
#include "opencl/device.h"

/* From cl_nv_device_attribute_query. */
#define NVIDIA_MAJOR 0x4000
#define NVIDIA_MINOR 0x4001
#define NVIDIA_HAS_WATCHDOG 0x4005

#define LEAST_ARGUMENT_BYTES 256 /* what OpenCL's embedded profile guarantees */

/* Watchdogs allow from half a second to a few. This many multiply-adds take a quarter of a second
 * on a compute unit that does only 10^9 in a second, and dwarf the cost of a launch on any. */
#define WATCHDOG_WORK_PER_UNIT ((size_t)1 << 28)

static size_t size_of(const qx_cl_api *api, cl_device_id device, cl_device_info name)
{
    uint64_t value = qx_cl_device_number(api, device, name);
    return value < QX_MAX_BYTES ? (size_t)value : QX_MAX_BYTES;
}

/* A maker's own extension names its hardware's instruction, which Khronos's may not. */
static qx_cl_dot dot_of(const qx_cl_api *api, cl_device_id device)
{
    static const struct {
        const char *extension;
        qx_cl_dot dot;
    } preferred[] = {
        {.extension = "cl_arm_integer_dot_product_accumulate_int8",
         .dot = QX_CL_DOT_ARM_ACCUMULATE},
        {.extension = "cl_arm_integer_dot_product_int8", .dot = QX_CL_DOT_ARM},
        {.extension = "cl_qcom_dot_product8", .dot = QX_CL_DOT_QCOM},
        {.extension = "cl_khr_integer_dot_product", .dot = QX_CL_DOT_KHR},
    };
    for (size_t i = 0; i < QX_COUNT(preferred); i++)
        if (qx_cl_has_extension(api, device, preferred[i].extension))
            return preferred[i].dot;
    return QX_CL_DOT_NONE;
}

static qx_cl_floats floats_of(uint64_t config)
{
    if (!(config & CL_FP_ROUND_TO_NEAREST) || !(config & CL_FP_INF_NAN))
        return QX_CL_FLOATS_INTEGER;
    return config & CL_FP_DENORM ? QX_CL_FLOATS_NATIVE : QX_CL_FLOATS_GUARDED;
}

/* The version's text is "OpenCL MAJOR.MINOR", and then anything. */
static bool is_opencl_3(const qx_cl_api *api, cl_device_id device)
{
    qx_cl_text version = qx_cl_device_text(api, device, CL_DEVICE_VERSION);
    return !strncmp(version.text, "OpenCL 3.", strlen("OpenCL 3."));
}

/* Only NVIDIA's driver tells, so any other GPU is taken to have one. */
static bool has_watchdog(const qx_cl_api *api, cl_device_id device)
{
    if (qx_cl_has_extension(api, device, "cl_nv_device_attribute_query"))
        return qx_cl_device_number(api, device, NVIDIA_HAS_WATCHDOG);
    return qx_cl_device_number(api, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU;
}

qx_cl_facts qx_cl_probe(const qx_cl_api *api, cl_device_id device)
{
    uint64_t floats = qx_cl_device_number(api, device, CL_DEVICE_SINGLE_FP_CONFIG);
    qx_cl_facts facts = {
        .compute_units = qx_max(1, size_of(api, device, CL_DEVICE_MAX_COMPUTE_UNITS)),
        .group_items = qx_max(1, size_of(api, device, CL_DEVICE_MAX_WORK_GROUP_SIZE)),
        .local_bytes = size_of(api, device, CL_DEVICE_LOCAL_MEM_SIZE),
        .argument_bytes =
            qx_max(LEAST_ARGUMENT_BYTES, size_of(api, device, CL_DEVICE_MAX_PARAMETER_SIZE)),
        .buffer_bytes = size_of(api, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        .exact_division = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
        .floats = floats_of(floats),
        .dot = dot_of(api, device),
        .is_cpu = qx_cl_device_number(api, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU,
        .opencl_3 = is_opencl_3(api, device),
        .fast_local_memory = qx_cl_device_number(api, device, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL,
        .shares_host_memory = qx_cl_device_number(api, device, CL_DEVICE_HOST_UNIFIED_MEMORY),
    };
    facts.watchdog_work = has_watchdog(api, device)
                              ? qx_size_mul(facts.compute_units, WATCHDOG_WORK_PER_UNIT)
                              : SIZE_MAX;
    size_t dims[16] = {1, 1, 1};
    api->GetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof dims, dims, NULL);
    memcpy(facts.group_dims, dims, sizeof facts.group_dims);

    if (qx_cl_has_extension(api, device, "cl_nv_device_attribute_query"))
        facts.nvidia_level = (unsigned)(10 * qx_cl_device_number(api, device, NVIDIA_MAJOR) +
                                        qx_cl_device_number(api, device, NVIDIA_MINOR));
    facts.tensor_cores = qx_cl_has_tensor_cores(facts.nvidia_level);
    return facts;
}
