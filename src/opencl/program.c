/* Building programs: from memory, else from the cache on disk, else from source. */
#include "opencl/device.h"
#include "opencl/runtime.h"
#include "opencl/source.h"

#include <stdio.h>

typedef struct qx_cl_program {
    struct qx_cl_program *next;
    qx_cl_kernel recipe; /* its name is not used */
    cl_program handle;
} qx_cl_program;

typedef struct {
    uint8_t *data; /* NULL if there is none */
    size_t bytes;
} binary;

/* NULL if the driver does not take it. */
static cl_program build_binary(qx_cl *cl, binary code, const char *options)
{
    const unsigned char *list[] = {code.data};
    cl_program program =
        cl->api.CreateProgramWithBinary(cl->context, 1, &cl->device, &code.bytes, list, NULL, NULL);
    if (!program ||
        cl->api.BuildProgram(program, 1, &cl->device, options, NULL, NULL) == CL_SUCCESS)
        return program;
    cl->api.ReleaseProgram(program);
    return NULL;
}

/* Gives a copy for the caller to qx_free(), followed by two zeros: one to end it as a text, and
 * room to retarget that. A caller's context may have other devices, for which the program has none.
 */
static qx_status get_binary(qx_cl *cl, cl_program program, binary *code, qx_message *why)
{
    enum { MOST_DEVICES = 64 };
    size_t sizes[MOST_DEVICES] = {0}, filled = 0, ours = 0;
    *code = (binary){0};
    if (cl->api.GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, &filled))
        return QX_OK;
    size_t count = filled / sizeof *sizes;
    while (ours < count && !sizes[ours])
        ours++;
    if (ours == count)
        return QX_OK;
    unsigned char *list[MOST_DEVICES] = {0};
    list[ours] = qx_alloc_zeroed(cl->allocator, sizes[ours] + 2, 1);
    if (!list[ours])
        return QX_FAIL_MEMORY(why);
    if (cl->api.GetProgramInfo(program, CL_PROGRAM_BINARIES, count * sizeof *list, (void *)list,
                               NULL) == CL_SUCCESS)
        *code = (binary){list[ours], sizes[ours]};
    else
        qx_free(cl->allocator, list[ours]);
    return QX_OK;
}

/* Leaves *program NULL if the cache has no binary that the driver takes. */
static qx_status load(qx_cl *cl, const char *key, const char *options, cl_program *program,
                      qx_message *why)
{
    binary code = {0};
    if (!qx_cl_cache_load(&cl->cache, cl->allocator, key, &code.data, &code.bytes))
        return QX_FAIL_MEMORY(why);
    *program = code.data ? build_binary(cl, code, options) : NULL;
    qx_free(cl->allocator, code.data);
    return QX_OK;
}

static qx_status save(qx_cl *cl, const char *key, cl_program program, qx_message *why)
{
    binary code = {0};
    if (cl->cache.folder[0])
        QX_TRY(get_binary(cl, program, &code, why));
    if (code.data)
        qx_cl_cache_store(&cl->cache, key, code.data, code.bytes);
    qx_free(cl->allocator, code.data);
    return QX_OK;
}

/* Replaces a program by one for sm_90a, or by NULL. The cache keeps the first, so that a driver
 * which refuses the second does not compile at every start. */
static qx_status retarget(qx_cl *cl, const char *options, cl_program *program, qx_message *why)
{
    binary code;
    QX_TRY(get_binary(cl, *program, &code, why));
    cl->api.ReleaseProgram(*program);
    *program = NULL;
    if (code.data && qx_cl_retarget((char *)code.data))
        *program = build_binary(cl, (binary){code.data, code.bytes + 1}, options);
    qx_free(cl->allocator, code.data);
    return *program ? QX_OK : QX_FAIL(why, QX_DEVICE, "the driver does not build it for sm_90a");
}

/* Adds the build log to the message, on one line, from the first error on. */
static void quote_log(qx_cl *cl, cl_program program, qx_message *why)
{
    size_t bytes = 0;
    cl->api.GetProgramBuildInfo(program, cl->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = why && bytes > 1 ? qx_alloc_zeroed(cl->allocator, bytes + 1, 1) : NULL;
    if (!log)
        return;
    cl->api.GetProgramBuildInfo(program, cl->device, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    char *gist = strcasestr(log, "error");
    while (gist && gist > log && gist[-1] != '\n')
        gist--;
    size_t length = 0;
    for (const char *c = gist ? gist : log; *c; c++)
        if ((unsigned char)*c > ' ')
            log[length++] = *c;
        else if (length && log[length - 1] != ' ')
            log[length++] = ' ';
    log[length] = 0;
    qx_message before = *why;
    qx_message_set(why, "%s: %s", before.text, log);
    qx_free(cl->allocator, log);
}

/* *program is the caller's even after a failure. */
static qx_status compile(qx_cl *cl, const char *source, const char *options, cl_program *program,
                         qx_message *why)
{
    cl_int error = CL_SUCCESS;
    *program = cl->api.CreateProgramWithSource(cl->context, 1, &source, NULL, &error);
    QX_TRY(qx_cl_check(error, "clCreateProgramWithSource", why));
    qx_status status =
        QX_CL_CALL(cl->api, why, BuildProgram, *program, 1, &cl->device, options, NULL, NULL);
    if (status == QX_OK)
        cl->compiled++;
    else
        quote_log(cl, *program, why);
    return status;
}

/* The key is the device's identity, the options and then the source. */
static qx_status obtain(qx_cl *cl, const qx_cl_kernel *recipe, cl_program *program, qx_message *why)
{
    char prefix[4096];
    qx_cl_identify(&cl->api, cl->device, prefix, sizeof prefix - sizeof recipe->options - 1);
    size_t length = strlen(prefix);
    snprintf(prefix + length, sizeof prefix - length, "%s\n", recipe->options);
    char *key = qx_cl_expand(cl->allocator, prefix, recipe->file);
    if (!key)
        return QX_FAIL_MEMORY(why);
    *program = NULL;
    qx_status status = load(cl, key, recipe->options, program, why);
    if (status == QX_OK && !*program) {
        status = compile(cl, key + strlen(prefix), recipe->options, program, why);
        if (status == QX_OK)
            status = save(cl, key, *program, why);
    }
    if (status == QX_OK && recipe->sm_90a)
        status = retarget(cl, recipe->options, program, why);
    if (status != QX_OK && *program)
        cl->api.ReleaseProgram(*program);
    qx_free(cl->allocator, key);
    return status;
}

static void release_from(qx_cl *cl, qx_cl_program **link)
{
    while (*link) {
        qx_cl_program *program = *link;
        *link = program->next;
        cl->api.ReleaseProgram(program->handle);
        qx_free(cl->allocator, program);
    }
}

/* The list starts with the latest used, and forgets the oldest: kernels keep their own alive. */
static qx_status find(qx_cl *cl, const qx_cl_kernel *recipe, cl_program *handle, qx_message *why)
{
    enum { MOST_KEPT = 256 };
    qx_cl_program **link = &cl->programs;
    for (size_t count = 1; *link; count++) {
        qx_cl_program *known = *link;
        if (!strcmp(known->recipe.file, recipe->file) &&
            !strcmp(known->recipe.options, recipe->options)) {
            *link = known->next;
            known->next = cl->programs;
            cl->programs = known;
            *handle = known->handle;
            return QX_OK;
        }
        if (count == MOST_KEPT)
            release_from(cl, link);
        else
            link = &known->next;
    }
    qx_cl_program *program = qx_alloc(cl->allocator, sizeof *program);
    qx_status status = program ? obtain(cl, recipe, handle, why) : QX_FAIL_MEMORY(why);
    if (status == QX_OK) {
        *program = (qx_cl_program){cl->programs, *recipe, *handle};
        cl->programs = program;
    } else {
        qx_free(cl->allocator, program);
    }
    return status;
}

qx_status qx_cl_build(qx_cl *cl, const qx_cl_kernel *kernel, cl_kernel *built, qx_message *why)
{
    cl_program program = NULL;
    qx_lock_take(&cl->lock);
    qx_status status = find(cl, kernel, &program, why);
    if (status == QX_OK) {
        cl_int error = CL_SUCCESS;
        *built = cl->api.CreateKernel(program, kernel->name, &error);
        status = qx_cl_check(error, "clCreateKernel", why);
    }
    qx_lock_release(&cl->lock);
    return status;
}

void qx_cl_release_programs(qx_cl *cl)
{
    release_from(cl, &cl->programs);
}
