/* Building programs: failures, the cache on disk, those kept in memory, and the target sm_90a. */
#include "faults.h"
#include "opencl/program.h"

static samples set;
static long live_programs, builds;

static qx_status use_network(qx_context *context)
{
    qx_model *model = NULL;
    qx_session *session = NULL;
    QX_TRY(make_model(context, fill_network, &model));
    qx_status status = qx_session_create(model, NULL, &session);
    if (status == QX_OK)
        status = run_and_check(session, set);
    qx_session_destroy(session);
    qx_model_destroy(model);
    return status;
}

static cl_program from_bad_source(cl_context owner, cl_uint count, const char **sources,
                                  const size_t *lengths, cl_int *error)
{
    (void)count, (void)sources, (void)lengths;
    const char *source = "kernel void broken(global int *out) { *out = never_declared; }";
    return real.CreateProgramWithSource(owner, 1, &source, NULL, error);
}

static void a_failed_build_quotes_the_log(void)
{
    qx_context *context = opencl_context((qx_context_options){.cache_dir = ""});
    runtime_of(context)->api.CreateProgramWithSource = from_bad_source;
    CHECK_EQ(use_network(context), QX_DEVICE);
    CHECK_CONTAINS(qx_context_error(context), "CL_BUILD_PROGRAM_FAILURE");
    CHECK_CONTAINS(qx_context_error(context), "never_declared");
    CHECK_EQ(qx_opencl_programs_compiled(context), 0);
    qx_context_destroy(context);
}

static cl_program refuse_binary(cl_context owner, cl_uint count, const cl_device_id *devices,
                                const size_t *sizes, const unsigned char **binaries, cl_int *each,
                                cl_int *error)
{
    (void)owner, (void)count, (void)devices, (void)sizes, (void)binaries, (void)each, (void)error;
    failed_call = "clCreateProgramWithBinary";
    return NULL;
}

static cl_int newer_driver(cl_device_id device, cl_device_info name, size_t size, void *value,
                           size_t *filled)
{
    cl_int error = real.GetDeviceInfo(device, name, size, value, filled);
    if (name == CL_DRIVER_VERSION)
        ++*(char *)value;
    return error;
}

static void fill_cache(void)
{
    qx_context *context = opencl_context((qx_context_options){0});
    CHECK_OK(context, use_network(context));
    qx_context_destroy(context);
}

static void a_refused_binary_is_compiled_again(void)
{
    fill_cache();
    qx_context *context = opencl_context((qx_context_options){0});
    runtime_of(context)->api.CreateProgramWithBinary = refuse_binary;
    failed_call = NULL;
    CHECK_OK(context, use_network(context));
    CHECK(failed_call != NULL);
    CHECK(qx_opencl_programs_compiled(context) > 0);
    qx_context_destroy(context);
}

/* The build fails too, so that no later run of this test finds the newer driver's entry. */
static void another_driver_is_not_offered_the_binary(void)
{
    fill_cache();
    qx_context *context = opencl_context((qx_context_options){0});
    qx_cl_api *api = &runtime_of(context)->api;
    api->GetDeviceInfo = newer_driver;
    api->CreateProgramWithBinary = refuse_binary;
    api->CreateProgramWithSource = from_bad_source;
    failed_call = NULL;
    CHECK_EQ(use_network(context), QX_DEVICE);
    CHECK(failed_call == NULL);
    qx_context_destroy(context);
}

/* Programs and kernels that only count, so that nothing is compiled. */
static cl_program fake_program(cl_context owner, cl_uint count, const char **sources,
                               const size_t *lengths, cl_int *error)
{
    (void)owner, (void)count, (void)sources, (void)lengths;
    *error = fails("clCreateProgramWithSource") ? CL_OUT_OF_RESOURCES : CL_SUCCESS;
    live_programs += !*error;
    return *error ? NULL : (cl_program)&live_programs;
}

static cl_int fake_build(cl_program program, cl_uint count, const cl_device_id *devices,
                         const char *options, void (*notify)(cl_program, void *), void *user)
{
    (void)program, (void)count, (void)devices, (void)options, (void)notify, (void)user;
    builds++;
    return fails("clBuildProgram") ? CL_OUT_OF_RESOURCES : CL_SUCCESS;
}

static cl_int fake_log(cl_program program, cl_device_id device, cl_program_build_info name,
                       size_t size, void *value, size_t *filled)
{
    (void)program, (void)device, (void)name, (void)size, (void)value, (void)filled;
    return CL_OUT_OF_RESOURCES;
}

static cl_kernel fake_kernel(cl_program program, const char *name, cl_int *error)
{
    (void)name;
    *error = fails("clCreateKernel") ? CL_OUT_OF_RESOURCES : CL_SUCCESS;
    return *error ? NULL : (cl_kernel)program;
}

static cl_int fake_release(cl_program program)
{
    (void)program;
    live_programs--;
    return CL_SUCCESS;
}

static qx_status build_variant(qx_cl *cl, int64_t number)
{
    qx_cl_kernel kernel = {.file = "portable/access.cl", .name = "none"};
    cl_kernel built = NULL;
    qx_cl_define(&kernel, "VARIANT", number);
    return qx_cl_build(cl, &kernel, &built, &(bool){false}, &(qx_message){""});
}

static void a_context_keeps_the_programs_that_it_used_last(void)
{
    qx_context *context = opencl_context((qx_context_options){.cache_dir = ""});
    qx_cl *cl = runtime_of(context);
    cl->api.CreateProgramWithSource = fake_program;
    cl->api.BuildProgram = fake_build;
    cl->api.GetProgramBuildInfo = fake_log;
    cl->api.CreateKernel = fake_kernel;
    cl->api.ReleaseProgram = fake_release;
    for (long call = 1; call <= 3; call++) {
        fail_call(call);
        CHECK_EQ(build_variant(cl, 0), QX_DEVICE);
        CHECK_EQ(live_programs, call == 3);
    }
    builds = 0;
    for (int64_t i = 1; i <= 600; i++)
        CHECK(build_variant(cl, i) == QX_OK && build_variant(cl, 0) == QX_OK);
    CHECK_EQ(builds, 600);
    CHECK_EQ(live_programs, 256);
    qx_context_destroy(context);
    CHECK_EQ(live_programs, 0);
}

static void retargeting_uncovers_the_marked_lines(void)
{
    char ptx[128] = "// text\n.target sm_90, mode\n\t//sm_90a first;\n// kept\n//sm_90a second;";
    CHECK(qx_cl_retarget(ptx));
    CHECK(!strcmp(ptx,
                  "// text\n.target sm_90a, mode\n\t         first;\n// kept\n         second;"));

    static const char *const others[] = {"", "\177ELF", "\n.target sm_89\n//sm_90a first;",
                                         "\n.target sm_900\n", "\n.target sm_90a\n"};
    for (size_t i = 0; i < COUNT(others); i++) {
        memcpy(ptx, others[i], strlen(others[i]) + 1);
        CHECK(!qx_cl_retarget(ptx) && !strcmp(ptx, others[i]));
    }
}

int main(void)
{
    qx_context *context = opencl_context((qx_context_options){0});
    real = runtime_of(context)->api;
    set = samples_make(1);
    RUN(a_failed_build_quotes_the_log);
    RUN(a_refused_binary_is_compiled_again);
    RUN(another_driver_is_not_offered_the_binary);
    RUN(a_context_keeps_the_programs_that_it_used_last);
    RUN(retargeting_uncovers_the_marked_lines);
    samples_free(set);
    qx_context_destroy(context);
    return check_finish();
}
