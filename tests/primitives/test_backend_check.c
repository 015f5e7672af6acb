/* qx_backend_check() on the CPU. tests/opencl has it on devices. */
#include "base/context.h"
#include "primitives/known_answers.h"
#include "support/check.h"

#include <stdio.h>
#include <string.h>

static char report[4096];

static void append_line(void *user, const char *line)
{
    (void)user;
    size_t length = strlen(report);
    snprintf(report + length, sizeof report - length, "%s\n", line);
}

static void every_cpu_level_gives_the_known_answers(void)
{
    qx_backend_info list[16];
    size_t count = qx_backend_list(list, COUNT(list));
    for (size_t i = 0; i < count && strcmp(list[i].name, "opencl") != 0; i++) {
        qx_context_options options = {.struct_size = sizeof options, .backend = list[i].name};
        report[0] = 0;
        if (!CHECK_EQ(qx_backend_check(&options, append_line, NULL, NULL), QX_OK))
            fputs(report, stdout);
        CHECK_CONTAINS(report, list[i].device);
        CHECK_CONTAINS(report, "All checks passed.\n");
    }
}

static void a_back_end_that_is_named_must_exist(void)
{
    qx_message why = {""};
    qx_context_options options = {.struct_size = sizeof options, .backend = "abacus"};
    CHECK_EQ(qx_backend_check(&options, NULL, NULL, &why), QX_INVALID);
    CHECK_CONTAINS(why.text, "abacus");

    options.backend = NULL;
    options.opencl_library = "/no/such/library.so";
    report[0] = 0;
    CHECK_EQ(qx_backend_check(&options, append_line, NULL, &why), QX_DEVICE);
    CHECK_CONTAINS(report, "portable: ");
    CHECK_CONTAINS(report, "1 check failed.\n");
}

static void the_portable_kernels_are_not_taken_on_trust(void)
{
    qx_context *context = context_with((qx_context_options){.backend = "portable", .threads = 1});
    qx_trial trial;
    uint8_t *expected = NULL;
    qx_message why = {""};
    CHECK_OK(NULL, qx_known_trial(qx_known_cases, &qx_default_allocator, &trial, NULL));
    trial.primitive.conv.in_zero++; /* as a miscompiled kernel might have it */
    CHECK_EQ(qx_known_answer(qx_known_cases, &trial, context->backend, &expected, &why),
             QX_UNSUPPORTED);
    CHECK_CONTAINS(why.text, "portable CPU kernels do not give the known answer");
    qx_trial_free(&trial);
    qx_context_destroy(context);
}

int main(void)
{
    RUN(every_cpu_level_gives_the_known_answers);
    RUN(a_back_end_that_is_named_must_exist);
    RUN(the_portable_kernels_are_not_taken_on_trust);
    return check_finish();
}
