#include "kernels_opencl/disguise.h"

#include "opencl/source.h"

#include <stdio.h>
#include <stdlib.h>

/* The driver's own functions, for those below that stand in for them. */
static qx_cl_api driver;
static char used[4096] = " ";

/* Arm's functions and Khronos's are as their specifications define them. Qualcomm's takes signed
 * bytes and then unsigned ones, and saturates. */
static const char emulated_dots[] =
    "int emulated_dot(int4 a, int4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }\n"
    "#define arm_dot(a, b) emulated_dot(convert_int4(a), convert_int4(b))\n"
    "#define arm_dot_acc(a, b, c) as_int(as_uint(arm_dot(a, b)) + as_uint(c))\n"
    "#define dot_4x8packed_ss_int(a, b) arm_dot(as_char4(a), as_char4(b))\n"
    "#define qcom_dot8_acc(a, b, c) add_sat(arm_dot(as_char4(a), as_uchar4(b)), c)\n";

static cl_program CL_API_CALL create_with_dots(cl_context context, cl_uint count,
                                               const char **texts, const size_t *lengths,
                                               cl_int *error)
{
    const char *both[] = {emulated_dots, texts[0]};
    if (count != 1 || lengths)
        abort();
    return driver.CreateProgramWithSource(context, 2, both, NULL, error);
}

static cl_int CL_API_CALL build_flushing(cl_program program, cl_uint count,
                                         const cl_device_id *devices, const char *options,
                                         void(CL_CALLBACK *notify)(cl_program, void *), void *data)
{
    char all[2048];
    snprintf(all, sizeof all, "%s -cl-denorms-are-zero", options);
    return driver.BuildProgram(program, count, devices, all, notify, data);
}

/* With no cache, the only binaries are those that were edited for sm_90a. */
static cl_program CL_API_CALL refuse_binary(cl_context context, cl_uint count,
                                            const cl_device_id *devices, const size_t *sizes,
                                            const unsigned char **binaries, cl_int *each,
                                            cl_int *error)
{
    (void)context, (void)count, (void)devices, (void)sizes, (void)binaries, (void)each, (void)error;
    return NULL;
}

static bool was_used(const char *name)
{
    char word[128];
    snprintf(word, sizeof word, " %s ", name);
    return strstr(used, word);
}

static cl_kernel CL_API_CALL create_and_note(cl_program program, const char *name, cl_int *error)
{
    size_t length = strlen(used);
    if (!was_used(name))
        snprintf(used + length, sizeof used - length, "%s ", name);
    return driver.CreateKernel(program, name, error);
}

size_t report_unused_kernels(const char *except)
{
    size_t unused = 0;
    for (size_t i = 0; i < qx_cl_source_count; i++) {
        const char *at = (const char *)qx_cl_sources[i].text;
        while (strstr(qx_cl_sources[i].name, "portable/") && (at = strstr(at, "\nkernel "))) {
            at = strstr(at, "void") + strlen("void") + 1; /* past a space or a new line */
            size_t length = strcspn(at, "(");
            char name[64];
            snprintf(name, sizeof name, "%.*s", (int)length, at);
            if (!was_used(name) && !(except && strstr(except, name))) {
                printf("FAIL kernel %s was never used\n", name);
                unused++;
            }
        }
    }
    return unused;
}

const char *used_kernels(void)
{
    return used;
}

void put_on_disguise(qx_cl *cl, disguise wanted)
{
    driver = cl->api;
    cl->api.CreateKernel = create_and_note;
    if (wanted.no_sm_90a)
        cl->api.CreateProgramWithBinary = refuse_binary;
    if (wanted.floats != QX_CL_FLOATS_NATIVE) {
        cl->facts.floats = wanted.floats;
        cl->api.BuildProgram = build_flushing;
    }
    if (wanted.dot != QX_CL_DOT_NONE) {
        cl->facts.dot = wanted.dot;
        cl->api.CreateProgramWithSource = create_with_dots;
    }
    if (wanted.argument_bytes)
        cl->facts.argument_bytes = wanted.argument_bytes;
}
