#include "kernels_opencl/programs.h"

#include "base/hash.h"
#include "opencl/plan.h"
#include "opencl/source.h"
#include "primitives/routines/all.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static bool write_text(const char *path, const char *text)
{
    FILE *file = text ? fopen(path, "w") : NULL;
    bool written = file && fputs(text, file) >= 0;
    if (file && fclose(file) == 0 && written)
        return true;
    printf("FAIL cannot write %s\n", path);
    return false;
}

static bool write_program(const char *folder, const qx_cl_kernel *recipe)
{
    uint64_t name = qx_hash(QX_HASH_START, recipe->file, strlen(recipe->file));
    name = qx_hash(name, recipe->options, strlen(recipe->options));
    char path[4096];
    snprintf(path, sizeof path, "%s/%016" PRIx64 ".options", folder, name);
    if (access(path, F_OK) == 0)
        return true;
    if (!write_text(path, recipe->options))
        return false;
    snprintf(path, sizeof path, "%s/%016" PRIx64 ".cl", folder, name);
    char *source = qx_cl_expand(&qx_default_allocator, "", recipe->file);
    bool written = write_text(path, source);
    qx_free(&qx_default_allocator, source);
    return written;
}

static bool write_programs(const char *folder, const qx_primitive *primitive,
                           qx_constants *constants)
{
    qx_cl_wishes wishes = {0};
    qx_cl cl = {.allocator = &qx_default_allocator,
                .backend = {.allocator = &qx_default_allocator},
                .facts = {.compute_units = 96,
                          .group_items = 256,
                          .group_dims = {256, 256, 256},
                          .local_bytes = (size_t)64 * 1024,
                          .argument_bytes = 2048,
                          .watchdog_work = SIZE_MAX,
                          .fast_local_memory = true,
                          .shares_host_memory = true,
                          .opencl_3 = true,
                          .dot = QX_CL_DOT_KHR,
                          .floats = QX_CL_FLOATS_NATIVE,
                          .exact_division = true}};
    for (const qx_cl_method *method = qx_cl_portable_methods; method->name; method++) {
        if (method->kind != primitive->kind)
            continue;
        qx_cl_attempt attempt = {.primitive = primitive,
                                 .constants = constants,
                                 .choice = {.method = method, .exploring = true},
                                 .wishes = &wishes};
        do
            CHECK_OK(NULL, qx_cl_try(&cl, &attempt, NULL));
        while (++attempt.choice.candidate < attempt.candidate_count);
    }
    bool written = true;
    for (size_t i = 0; written && i < wishes.count; i++)
        written = write_program(folder, &wishes.recipes[i]);
    qx_free(&qx_default_allocator, wishes.recipes);
    return written;
}

bool write_programs_of_case(const char *folder, test_case *c)
{
    /* A dry run reads no constant, so any address will do. */
    qx_constants constants = {0};
    for (size_t k = 0; k < QX_MAX_OPERANDS; k++) {
        constants.data[k] = c->operands[k].constant ? c->table : NULL;
        c->primitive.alignments[k] = c->aligned ? 16 : 1;
    }
    return write_programs(folder, &c->primitive, &constants);
}

bool write_programs_of_routines(const char *folder)
{
#define NAME_OF(routine) #routine,
    static const char *const routines[] = {QX_ROUTINES(NAME_OF)};
    bool written = true;
    for (size_t i = 0; written && i < COUNT(routines); i++) {
        qx_primitive primitive = {.kind = QX_PRIMITIVE_ROUTINE,
                                  .routine = {.name = routines[i], .rows = 1, .cols = 1}};
        written = write_programs(folder, &primitive, &(qx_constants){0});
    }
    return written;
}
