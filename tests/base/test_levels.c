/* Choosing among the x86 levels, on Linux. */
#include "support/check.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name, *flags[6]; /* as /proc/cpuinfo names them, beyond the first level's */
} levels[] = {
    {"avx2", {"avx2", "fma"}},
    {"avxvnni", {"avx_vnni"}},
    {"avx512", {"avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512_vnni"}},
    {"amx", {"avx512_vnni", "amx_tile", "amx_int8"}},
};

enum { AMX = COUNT(levels) - 1 };

static bool kernel_reports(size_t level)
{
    static char line[8192];
    FILE *file = line[0] ? NULL : fopen("/proc/cpuinfo", "r");
    while (file && fgets(line, sizeof line, file) && strncmp(line, "flags", 5) != 0)
        continue;
    if (file)
        fclose(file);
    line[strcspn(line, "\n")] = ' ';
    for (const char *const *flag = levels[level].flags; *flag; flag++) {
        char word[32];
        snprintf(word, sizeof word, " %s ", *flag);
        if (!strstr(line, word))
            return false;
    }
    return true;
}

/* Makes a context, and gives the name of its back end or the error. */
static qx_status try_backend(const char *name, qx_message *outcome)
{
    qx_context_options options = {.struct_size = sizeof options, .backend = name, .threads = 1};
    qx_context *context = NULL;
    qx_status status = qx_context_create(&options, &context, outcome);
    if (status == QX_OK)
        snprintf(outcome->text, sizeof outcome->text, "%s", qx_context_backend(context)->name);
    qx_context_destroy(context);
    return status;
}

/* Linux refuses AMX while a signal stack is too small for the tiles. This comes first, because a
 * permission once given cannot be taken back. */
static void auto_steps_down_when_amx_is_refused(void)
{
    if (!kernel_reports(AMX)) {
        puts("skipped: this machine has no AMX to refuse");
        return;
    }
    static char memory[8192];
    stack_t small = {.ss_sp = memory, .ss_size = sizeof memory}, before;
    qx_message outcome;
    CHECK_EQ(sigaltstack(&small, &before), 0);
    CHECK_EQ(try_backend("auto", &outcome), QX_OK);
    CHECK_CONTAINS(outcome.text, "avx512");
    CHECK_EQ(try_backend("amx", &outcome), QX_UNSUPPORTED);
    CHECK_CONTAINS(outcome.text, "the system does not let this process use the back end \"amx\"");
    CHECK_EQ(sigaltstack(&before, NULL), 0);
}

static void levels_are_those_that_the_kernel_reports(void)
{
    const char *best = "portable";
    qx_message outcome;
    for (size_t i = 0; i < COUNT(levels); i++) {
        bool present = kernel_reports(0) && kernel_reports(i);
        CHECK_EQ(try_backend(levels[i].name, &outcome), present ? QX_OK : QX_UNSUPPORTED);
        CHECK_CONTAINS(outcome.text, levels[i].name);
        if (present)
            best = levels[i].name;
        else
            printf("skipped in every test: %s, which this machine cannot run\n", levels[i].name);
    }
    CHECK_EQ(try_backend("auto", &outcome), QX_OK);
    CHECK_CONTAINS(outcome.text, best);
}

int main(void)
{
    RUN(auto_steps_down_when_amx_is_refused);
    RUN(levels_are_those_that_the_kernel_reports);
    return check_finish();
}
