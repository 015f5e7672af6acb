/* The OpenCL kernel checker: random primitives on a device, against the portable CPU kernels. */
#include "cpu/cpu.h"
#include "kernels_opencl/compare.h"
#include "opencl/opencl.h"
#include "opencl/runtime.h"
#include "opencl/source.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "usage: check_opencl_kernels [OPTION]... [SUITE]...\n"
    "Runs the suites whose names start with any SUITE, or all.\n"
    "  --seed N, --rounds N    large_* suites get --large-rounds N, by default an eighth as many\n"
    "  --device TEXT           as for qexact\n"
    "  --portable-kernels      never use the kernels of one maker\n"
    "  --no-sm-90a             act as if the driver refused NVIDIA's target sm_90a\n"
    "  --integer-float         act as if the device's floats were inexact\n"
    "  --emulate-dot khr|arm   use that extension's built-in, defined here in plain OpenCL C\n"
    "  --every-kernel          fail unless each portable kernel was used\n"
    "  --except NAME           a kernel that this device has no room for\n"
    "  --verbose               describe each case before it runs\n";

enum { SKIPPED = 77 };

static const struct {
    const char *name;
    case_maker *make;
    enum { ANY_SIZE, ONLY_LARGE, ONLY_LARGE_ON_TENSOR_CORES } when;
} suites[] = {
    {"conv", make_conv, ANY_SIZE},
    {"depthwise", make_depthwise, ANY_SIZE},
    {"dense", make_dense, ANY_SIZE},
    {"pooling", make_pooling, ANY_SIZE},
    {"reduce", make_reduce, ANY_SIZE},
    {"finish", make_finish, ANY_SIZE},
    {"softmax", make_softmax, ANY_SIZE},
    {"norm", make_norm, ANY_SIZE},
    {"copy", make_copy, ANY_SIZE},
    {"lookup", make_lookup, ANY_SIZE},
    {"convert", make_convert, ANY_SIZE},
    {"nonlinear", make_nonlinear, ANY_SIZE},
    {"add", make_add, ANY_SIZE},
    {"float_add", make_add_float, ANY_SIZE},
    {"multiply", make_multiply, ANY_SIZE},
    {"routine", make_routine, ANY_SIZE},
    {"deep", make_deep, ONLY_LARGE_ON_TENSOR_CORES},
    {"long_add", make_long_add, ONLY_LARGE},
};

typedef struct {
    uint64_t seed, rounds, large_rounds;
    qx_cl_options opencl;
    qx_cl_dot dot;
    bool no_sm_90a, integer_float, every_kernel, verbose;
    const char *except;
    char **names;
    size_t name_count;
} options;

/* The driver's own functions, for those below that stand in for them. */
static qx_cl_api driver;
static char used_kernels[4096] = " ";

static cl_program CL_API_CALL create_with_dots(cl_context context, cl_uint count,
                                               const char **texts, const size_t *lengths,
                                               cl_int *error)
{
    const char *both[] = {
        "int emulated_dot(char4 a, char4 b)\n"
        "{ return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }\n"
        "#define arm_dot emulated_dot\n"
        "#define dot_4x8packed_ss_int(a, b) emulated_dot(as_char4(a), as_char4(b))\n",
        texts[0]};
    if (count != 1 || lengths)
        abort();
    return driver.CreateProgramWithSource(context, 2, both, NULL, error);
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

static bool was_used(const char *name, size_t length)
{
    char word[128];
    snprintf(word, sizeof word, " %.*s ", (int)length, name);
    return strstr(used_kernels, word);
}

static cl_kernel CL_API_CALL create_and_note(cl_program program, const char *name, cl_int *error)
{
    size_t length = strlen(used_kernels);
    if (!was_used(name, strlen(name)))
        snprintf(used_kernels + length, sizeof used_kernels - length, "%s ", name);
    return driver.CreateKernel(program, name, error);
}

static size_t report_unused_kernels(const char *except)
{
    size_t unused = 0;
    for (size_t i = 0; i < qx_cl_source_count; i++) {
        const char *at = (const char *)qx_cl_sources[i].text;
        while (strstr(qx_cl_sources[i].name, "portable/") && (at = strstr(at, "\nkernel "))) {
            at = strstr(at, "void ") + strlen("void ");
            size_t length = strcspn(at, "(");
            bool excepted = except && strlen(except) == length && !strncmp(at, except, length);
            if (!was_used(at, length) && !excepted) {
                printf("FAIL kernel %.*s was never used\n", (int)length, at);
                unused++;
            }
        }
    }
    return unused;
}

static bool parse_number(const char *text, uint64_t *number)
{
    char *end = NULL;
    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end;
}

static bool parse_value(const char *option, const char *value, options *o)
{
    if (!strcmp(option, "--device")) {
        o->opencl.device = value;
        return true;
    }
    if (!strcmp(option, "--except")) {
        o->except = value;
        return true;
    }
    if (!strcmp(option, "--emulate-dot")) {
        o->dot = !strcmp(value, "khr") ? QX_CL_DOT_KHR : QX_CL_DOT_ARM;
        return !strcmp(value, "khr") || !strcmp(value, "arm");
    }
    uint64_t *number = !strcmp(option, "--seed")           ? &o->seed
                       : !strcmp(option, "--rounds")       ? &o->rounds
                       : !strcmp(option, "--large-rounds") ? &o->large_rounds
                                                           : NULL;
    return number && parse_number(value, number);
}

static bool parse(int argc, char **argv, options *o)
{
    *o = (options){.seed = 1, .rounds = 64, .large_rounds = UINT64_MAX, .names = argv};
    o->opencl.cache_dir = ""; /* a cached program would not show that its source still builds */
    for (int i = 1; i < argc; i++) {
        if (argv[i][0] != '-')
            o->names[o->name_count++] = argv[i];
        else if (!strcmp(argv[i], "--portable-kernels"))
            o->opencl.portable = true;
        else if (!strcmp(argv[i], "--no-sm-90a"))
            o->no_sm_90a = true;
        else if (!strcmp(argv[i], "--integer-float"))
            o->integer_float = true;
        else if (!strcmp(argv[i], "--every-kernel"))
            o->every_kernel = true;
        else if (!strcmp(argv[i], "--verbose"))
            o->verbose = true;
        else if (++i == argc || !parse_value(argv[i - 1], argv[i], o))
            return false;
    }
    if (o->large_rounds == UINT64_MAX)
        o->large_rounds = (o->rounds + 7) / 8;
    return true;
}

static void disguise(qx_cl *cl, const options *o)
{
    driver = cl->api;
    cl->api.CreateKernel = create_and_note;
    if (o->no_sm_90a)
        cl->api.CreateProgramWithBinary = refuse_binary;
    if (o->integer_float)
        cl->facts.denormals = cl->facts.exact_division = false;
    if (o->dot != QX_CL_DOT_NONE) {
        cl->facts.dot = o->dot;
        cl->api.CreateProgramWithSource = create_with_dots;
    }
    printf("%s: groups of %zu, %zu bytes of local memory%s%s\n", cl->backend.info.device,
           cl->facts.group_items, cl->facts.local_bytes,
           cl->facts.denormals ? "" : ", floats in integers",
           o->dot != QX_CL_DOT_NONE ? ", emulated dot products" : "");
}

static bool is_wanted(const options *o, const char *name)
{
    for (size_t i = 0; i < o->name_count; i++)
        if (!strncmp(name, o->names[i], strlen(o->names[i])))
            return true;
    return !o->name_count;
}

/* Gives the number of cases that failed, and adds those that ran to *ran. */
static size_t run_suite(const options *o, size_t suite, bool large, qx_backend *cpu,
                        qx_backend *opencl, size_t *ran)
{
    static test_case c;
    char name[32];
    snprintf(name, sizeof name, "%s%s", large ? "large_" : "", suites[suite].name);
    bool tensor_cores = ((qx_cl *)opencl)->facts.tensor_cores;
    if (!is_wanted(o, name) || (suites[suite].when != ANY_SIZE && !large) ||
        (suites[suite].when == ONLY_LARGE_ON_TENSOR_CORES && !tensor_cores))
        return 0;
    uint64_t rounds = large ? o->large_rounds : o->rounds;
    size_t failed = 0;
    for (uint64_t round = 0; round < rounds; round++) {
        rng random = {((o->seed * 2 + large) * 64 + suite) << 32 | round};
        memset(&c, 0, sizeof c);
        suites[suite].make(&random, large, &c);
        /* Drivers keep their largest tiles and longest loops for work that fills the device. */
        ((qx_cl *)opencl)->facts.compute_units = (size_t)PICK(&random, 1, 1, 1, 2, 4, 16, 132);
        if (o->verbose)
            printf("%s %" PRIu64 ": %s\n", name, round, c.text);
        qx_message why = {0};
        if (!compare_case(&random, &c, cpu, opencl, &why) && failed++ < 5)
            printf("%s, seed %" PRIu64 ", round %" PRIu64 ": %s; %zu samples%s%s\n  %s\n", name,
                   o->seed, round, c.text, c.primitive.samples, c.aligned ? ", aligned" : "",
                   c.in_place ? ", in place" : "", why.text);
    }
    if (rounds)
        printf("%s %s: %zu of %" PRIu64 " differ\n", failed ? "FAIL" : "ok  ", name, failed,
               rounds);
    *ran += rounds;
    return failed;
}

int main(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], "--help")) {
        fputs(usage, stdout);
        return 0;
    }
    options o;
    if (!parse(argc, argv, &o)) {
        fputs(usage, stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    qx_backend *cpu = NULL, *opencl = NULL;
    qx_message why = {0};
    qx_status status = qx_cl_create(&qx_default_allocator, &o.opencl, &opencl, &why);
    if (status != QX_OK) {
        bool absent = status == QX_UNSUPPORTED && !o.opencl.device;
        printf("%s: %s\n", absent ? "skipped" : "FAIL", why.text);
        return absent ? SKIPPED : 1;
    }
    CHECK_OK(NULL, qx_cpu_create(&qx_default_allocator, "portable", 1, &cpu, &why));
    disguise((qx_cl *)opencl, &o);

    size_t ran = 0, failed = 0;
    for (size_t i = 0; i < 2 * COUNT(suites); i++)
        failed += run_suite(&o, i % COUNT(suites), i >= COUNT(suites), cpu, opencl, &ran);
    size_t unused = o.every_kernel ? report_unused_kernels(o.except) : 0;
    printf("%zu cases, %zu failed; %zu programs%s with kernels%s\n", ran, failed,
           qx_cl_state_of(opencl).programs_compiled,
           ((qx_cl *)opencl)->sm_90a == QX_CL_WORKS ? ", some for sm_90a," : "", used_kernels);
    opencl->destroy(opencl);
    cpu->destroy(cpu);
    return failed || unused || !ran;
}
