/* A mock OpenCL library: the machine's own driver, made to report and to misbehave as other devices
 * do. A test names it as the opencl_library, and sets $QEXACT_MOCK to some of these words:
 *
 *   dot                  reports Arm's dot-product extension, which the compiler then lacks, or
 *   good-dot, bad-dot    ... which is defined rightly, or so that -128 * -128 saturates
 *   nvidia               reports compute capability 9.0, whose PTX does not build here, or
 *   idle-nvidia          ... which is replaced by a kernel that computes nothing
 *   local=N, arguments=N, group=N     the device's limits
 *   kernel-group=N       the work-group size that every built kernel reports
 *   slow-local           reports that its local memory is ordinary memory, as Mali does
 *   greedy=NAME          that kernel reports more local memory than the device has
 *   no-denormals         reports that it flushes denormals, and does
 *   hidden-flush         flushes them, and reports that it does not
 *   no-compiler          every build fails
 *   corrupt              changes a bit of all that is read back
 *   no-memory, no-resources   every launch fails that way
 *   fast=NAME            that kernel is timed as faster than all others
 *   loader=PATH          where the real library is; this word comes last
 *
 * It hands out its calls as the library of Pixel phones does, and only once it is enabled. */
#include "opencl/api.h"
#include "opencl/nvidia/small.cl.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* From cl_nv_device_attribute_query. */
enum { NVIDIA_MAJOR = 0x4000, NVIDIA_MINOR = 0x4001 };

static void *loader;
static qx_cl_api real;
static __typeof__(clGetKernelInfo) *real_kernel_info;
static bool latest_launch_was_fast;

/* What follows a word in $QEXACT_MOCK, or NULL. */
static const char *setting(const char *word)
{
    const char *all = getenv("QEXACT_MOCK");
    for (const char *at = all ? strstr(all, word) : NULL; at; at = strstr(at + 1, word))
        if ((at == all || at[-1] == ' ') && strchr(" =", at[strlen(word)]))
            return at + strlen(word) + (at[strlen(word)] == '=');
    return NULL;
}

static bool names_kernel(const char *word, cl_kernel kernel)
{
    char name[64] = "";
    const char *wanted = setting(word);
    real_kernel_info(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    return wanted && strcspn(wanted, " ") == strlen(name) && !strncmp(wanted, name, strlen(name));
}

static cl_int answer(const void *data, size_t bytes, size_t room, void *value, size_t *filled)
{
    if (bytes > room)
        return CL_INVALID_VALUE;
    memcpy(value, data, bytes);
    if (filled)
        *filled = bytes;
    return CL_SUCCESS;
}

static const char *extensions(void)
{
    bool dot = setting("dot") || setting("good-dot") || setting("bad-dot");
    if (setting("nvidia") || setting("idle-nvidia"))
        return dot ? "cl_nv_device_attribute_query cl_arm_integer_dot_product_int8"
                   : "cl_nv_device_attribute_query";
    return dot ? "cl_arm_integer_dot_product_int8" : "";
}

static cl_int CL_API_CALL device_info(cl_device_id device, cl_device_info name, size_t room,
                                      void *value, size_t *filled)
{
    const char *limit = name == CL_DEVICE_LOCAL_MEM_SIZE        ? setting("local")
                        : name == CL_DEVICE_MAX_PARAMETER_SIZE  ? setting("arguments")
                        : name == CL_DEVICE_MAX_WORK_GROUP_SIZE ? setting("group")
                                                                : NULL;
    if (limit)
        return answer(&(size_t){strtoul(limit, NULL, 10)}, sizeof(size_t), room, value, filled);
    if (name == CL_DEVICE_EXTENSIONS)
        return answer(extensions(), strlen(extensions()) + 1, room, value, filled);
    if (name == CL_DEVICE_LOCAL_MEM_TYPE)
        return answer(&(cl_uint){setting("slow-local") ? CL_GLOBAL : CL_LOCAL}, sizeof(cl_uint),
                      room, value, filled);
    if (name == NVIDIA_MAJOR || name == NVIDIA_MINOR)
        return answer(&(cl_uint){name == NVIDIA_MAJOR ? 9 : 0}, sizeof(cl_uint), room, value,
                      filled);
    if (name == CL_DEVICE_SINGLE_FP_CONFIG && setting("no-denormals"))
        return answer(&(cl_ulong){CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN}, sizeof(cl_ulong), room,
                      value, filled);
    return real.GetDeviceInfo(device, name, room, value, filled);
}

static cl_program CL_API_CALL from_source(cl_context context, cl_uint count, const char **sources,
                                          const size_t *lengths, cl_int *error)
{
    if (count != 1 || lengths)
        abort();
    char idle[512];
    snprintf(idle, sizeof idle,
             "typedef struct { long words[%zu]; } numbers;\n"
             "kernel void gemm_small(global char *out, ulong a, global char *image, ulong b,\n"
             "    global char *residual, ulong c, numbers layer, global char *table) {}\n",
             sizeof(qx_nv_small_layer) / sizeof(int64_t));
    const char *texts[] = {"", sources[0]};
    if (strstr(sources[0], "cp.async"))
        texts[1] = idle;
    else if (setting("good-dot"))
        texts[0] = "#define arm_dot(a, b) mock_dot(convert_int4(a) * convert_int4(b))\n"
                   "int mock_dot(int4 p) { return p.x + p.y + p.z + p.w; }\n";
    else if (setting("bad-dot"))
        texts[0] = "#define arm_dot(a, b) mock_dot(min(convert_int4(a) * convert_int4(b), 16383))\n"
                   "int mock_dot(int4 p) { return p.x + p.y + p.z + p.w; }\n";
    else
        texts[0] = "#define arm_dot no_such_function\n";
    return real.CreateProgramWithSource(context, 2, texts, NULL, error);
}

static cl_int CL_API_CALL build(cl_program program, cl_uint count, const cl_device_id *devices,
                                const char *options, void(CL_CALLBACK *notify)(cl_program, void *),
                                void *user)
{
    /* Without running the compiler, which is slow even to fail. */
    bool is_ptx = strstr(options, "-DFORM="), has_tile = strstr(options, "-DWARP_ROWS=");
    if (setting("no-compiler") || has_tile || (is_ptx && !setting("idle-nvidia")))
        return CL_BUILD_PROGRAM_FAILURE;
    char changed[2048];
    bool flushes = setting("no-denormals") || setting("hidden-flush");
    snprintf(changed, sizeof changed, "%s%s", options, flushes ? " -cl-denorms-are-zero" : "");
    return real.BuildProgram(program, count, devices, changed, notify, user);
}

static cl_int CL_API_CALL group_info(cl_kernel kernel, cl_device_id device,
                                     cl_kernel_work_group_info name, size_t room, void *value,
                                     size_t *filled)
{
    const char *items = setting("kernel-group");
    if (name == CL_KERNEL_WORK_GROUP_SIZE && items)
        return answer(&(size_t){strtoul(items, NULL, 10)}, sizeof(size_t), room, value, filled);
    if (name == CL_KERNEL_LOCAL_MEM_SIZE && names_kernel("greedy", kernel))
        return answer(&(cl_ulong){1 << 30}, sizeof(cl_ulong), room, value, filled);
    return real.GetKernelWorkGroupInfo(kernel, device, name, room, value, filled);
}

static bool is_past(const char *word, size_t amount)
{
    const char *limit = setting(word);
    return limit && amount > strtoul(limit, NULL, 10);
}

/* The limits are enforced, as a real device's are. */
static cl_int CL_API_CALL set_argument(cl_kernel kernel, cl_uint index, size_t bytes,
                                       const void *value)
{
    /* A kernel's arguments are set in rising order, when it is planned and again at each launch. */
    static _Thread_local struct {
        cl_kernel kernel;
        cl_uint index;
        size_t bytes;
    } so_far;
    if (kernel != so_far.kernel || index <= so_far.index)
        so_far.bytes = 0;
    so_far.kernel = kernel;
    so_far.index = index;
    so_far.bytes += value ? bytes : sizeof(cl_mem);
    if (is_past("arguments", so_far.bytes) || (!value && is_past("local", bytes)))
        return CL_INVALID_ARG_SIZE;
    return real.SetKernelArg(kernel, index, bytes, value);
}

static cl_int CL_API_CALL launch(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                                 const size_t *offset, const size_t *global, const size_t *local,
                                 cl_uint waits, const cl_event *wait_list, cl_event *event)
{
    size_t items = 1;
    for (cl_uint axis = 0; axis < axes; axis++)
        items *= local[axis];
    if (is_past("group", items) || is_past("kernel-group", items))
        return CL_INVALID_WORK_GROUP_SIZE;
    if (setting("no-memory"))
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    if (setting("no-resources") || names_kernel("greedy", kernel))
        return CL_OUT_OF_RESOURCES;
    latest_launch_was_fast = names_kernel("fast", kernel);
    return real.EnqueueNDRangeKernel(queue, kernel, axes, offset, global, local, waits, wait_list,
                                     event);
}

static cl_int CL_API_CALL profile(cl_event event, cl_profiling_info name, size_t room, void *value,
                                  size_t *filled)
{
    (void)event;
    cl_ulong nanoseconds = name == CL_PROFILING_COMMAND_START ? 0
                           : latest_launch_was_fast           ? 1000
                                                              : 2000;
    return answer(&nanoseconds, sizeof nanoseconds, room, value, filled);
}

static cl_int CL_API_CALL read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                                      size_t offset, size_t bytes, void *to, cl_uint waits,
                                      const cl_event *wait_list, cl_event *event)
{
    bool corrupts = setting("corrupt");
    cl_int error = real.EnqueueReadBuffer(queue, buffer, blocks || corrupts, offset, bytes, to,
                                          waits, wait_list, event);
    if (corrupts)
        ((unsigned char *)to)[bytes / 2] ^= 1;
    return error;
}

static void bind(void *function, const char *name)
{
    void *symbol = dlsym(loader, name);
    memcpy(function, (const void *)&symbol, sizeof symbol);
}

__attribute__((visibility("default"))) void enableOpenCL(void);
__attribute__((visibility("default"))) void *loadOpenCLPointer(const char *name);

void enableOpenCL(void)
{
    loader =
        dlopen(setting("loader") ? setting("loader") : "libOpenCL.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!loader)
        return;
#define BIND(call) bind((void *)&real.call, "cl" #call);
    QX_CL_CALLS(BIND)
    bind((void *)&real_kernel_info, "clGetKernelInfo");
}

void *loadOpenCLPointer(const char *name)
{
    qx_cl_api mock = real;
    mock.GetDeviceInfo = device_info;
    mock.CreateProgramWithSource = from_source;
    mock.BuildProgram = build;
    mock.GetKernelWorkGroupInfo = group_info;
    mock.SetKernelArg = set_argument;
    mock.EnqueueNDRangeKernel = launch;
    mock.GetEventProfilingInfo = profile;
    mock.EnqueueReadBuffer = read_buffer;
    void *symbol = NULL;
#define FIND(call)                                                                                 \
    if (loader && !strcmp(name, "cl" #call))                                                       \
        memcpy((void *)&symbol, (const void *)&mock.call, sizeof symbol);
    QX_CL_CALLS(FIND)
    return symbol;
}
