/* Choosing a device, on a made-up machine whose CPU platform comes first. */
#include "opencl/device.h"
#include "support/check.h"

typedef struct {
    const char *name, *version, *extensions;
    cl_device_type type;
    cl_bool unified;
} fake_device;

static const fake_device devices[] = {
    {"Many Cores", "OpenCL 3.0", "cl_khr_integer_dot_product_2", CL_DEVICE_TYPE_CPU, CL_TRUE},
    {"Old Card", "OpenCL 1.1", "", CL_DEVICE_TYPE_GPU, CL_FALSE},
    {"Built-in 620", "OpenCL 2.1", "cl_arm_integer_dot_product_int8", CL_DEVICE_TYPE_GPU, CL_TRUE},
    {"Card 4090", "OpenCL 1.2", "a cl_khr_integer_dot_product b", CL_DEVICE_TYPE_GPU, CL_FALSE},
};

/* A platform is a range of the devices. The empty one is a driver that fails. */
typedef struct {
    size_t first, count;
} fake_platform;

static const fake_platform platforms[] = {{0, 1}, {1, 0}, {1, 3}};

static cl_int get_platforms(cl_uint room, cl_platform_id *list, cl_uint *count)
{
    for (*count = 0; *count < COUNT(platforms) && *count < room; ++*count)
        list[*count] = (cl_platform_id)&platforms[*count];
    return CL_SUCCESS;
}

static cl_int get_devices(cl_platform_id id, cl_device_type type, cl_uint room, cl_device_id *list,
                          cl_uint *count)
{
    (void)type;
    const fake_platform *platform = (const fake_platform *)id;
    for (*count = 0; *count < platform->count && *count < room; ++*count)
        list[*count] = (cl_device_id)&devices[platform->first + *count];
    return *count ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

static cl_int answer(const void *data, size_t bytes, void *value, size_t *filled)
{
    memcpy(value, data, bytes);
    if (filled)
        *filled = bytes;
    return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id id, cl_platform_info name, size_t size, void *value,
                            size_t *filled)
{
    (void)id, (void)name, (void)size;
    return answer("Maker", sizeof "Maker", value, filled);
}

static cl_int device_info(cl_device_id id, cl_device_info name, size_t size, void *value,
                          size_t *filled)
{
    (void)size;
    const fake_device *device = (const fake_device *)id;
    const fake_platform *platform = &platforms[device == devices ? 0 : 2];
    const cl_bool yes = CL_TRUE;
    switch (name) {
    case CL_DEVICE_NAME:
        return answer(device->name, strlen(device->name) + 1, value, filled);
    case CL_DEVICE_VERSION:
        return answer(device->version, strlen(device->version) + 1, value, filled);
    case CL_DEVICE_EXTENSIONS:
        return answer(device->extensions, strlen(device->extensions) + 1, value, filled);
    case CL_DEVICE_PLATFORM:
        return answer((const void *)&platform, sizeof platform, value, filled);
    case CL_DEVICE_TYPE:
        return answer(&device->type, sizeof device->type, value, filled);
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
        return answer(&device->unified, sizeof device->unified, value, filled);
    case CL_DEVICE_AVAILABLE:
    case CL_DEVICE_COMPILER_AVAILABLE:
    case CL_DEVICE_ENDIAN_LITTLE:
        return answer(&yes, sizeof yes, value, filled);
    default:
        return CL_INVALID_VALUE;
    }
}

static const qx_cl_api api = {.GetPlatformIDs = get_platforms,
                              .GetPlatformInfo = platform_info,
                              .GetDeviceIDs = get_devices,
                              .GetDeviceInfo = device_info};

static ptrdiff_t chosen(const char *wanted)
{
    cl_device_id device = NULL;
    return qx_cl_choose(&api, wanted, &device, NULL) == QX_OK
               ? (const fake_device *)device - devices
               : -1;
}

static void a_gpu_with_its_own_memory_comes_first(void)
{
    CHECK_EQ(chosen(NULL), 3);
    CHECK_EQ(chosen("gpu"), 3);
    CHECK_EQ(chosen("maker"), 3);
}

static void the_user_may_choose(void)
{
    CHECK_EQ(chosen("cpu"), 0);
    CHECK_EQ(chosen("2"), 2);
    CHECK_EQ(chosen("BUILT"), 2);
    CHECK_EQ(chosen("4090"), 3);
    CHECK_EQ(chosen("4"), -1);
}

static void a_refusal_lists_the_devices(void)
{
    cl_device_id device = NULL;
    qx_message why;
    CHECK_EQ(qx_cl_choose(&api, "old", &device, &why), QX_UNSUPPORTED);
    CHECK_CONTAINS(why.text, "device 1 is Old Card, Maker: older than OpenCL 1.2; device 2 is");
}

static void extensions_are_whole_words(void)
{
    CHECK_EQ(qx_cl_probe(&api, (cl_device_id)&devices[0]).dot, QX_CL_DOT_NONE);
    CHECK_EQ(qx_cl_probe(&api, (cl_device_id)&devices[2]).dot, QX_CL_DOT_ARM);
    CHECK_EQ(qx_cl_probe(&api, (cl_device_id)&devices[3]).dot, QX_CL_DOT_KHR);
}

int main(void)
{
    RUN(a_gpu_with_its_own_memory_comes_first);
    RUN(the_user_may_choose);
    RUN(a_refusal_lists_the_devices);
    RUN(extensions_are_whole_words);
    return check_finish();
}
