/* qexact backends */
#include "runner/runner.h"

/* Flushed, so that the report shows how far it got if a driver crashes. */
static void print_line(void *user, const char *line)
{
    (void)user;
    print_name("", line, "\n");
    fflush(stdout);
}

static exit_status list_backends(const arguments *args)
{
    if (args->check) {
        qx_context_options options = context_options(args);
        qx_message why;
        check_context(qx_backend_check(&options, print_line, NULL, &why), &why);
        return STATUS_OK;
    }
    if (args->backend || args->threads || args->device || args->opencl_library || args->cache_dir ||
        args->portable_kernels)
        die_of_usage("these options need --check");
    qx_backend_info list[32];
    size_t count = qx_backend_list(list, COUNT(list));
    for (size_t i = 0; i < count && i < COUNT(list); i++)
        print_name(format("%-10s ", list[i].name).text, list[i].device, "\n");
    return STATUS_OK;
}

const command backends_command = {
    .id = BACKENDS,
    .name = "backends",
    .usage = " [--check [OPTIONS]]",
    .summary = "list the back ends that can run on this machine",
    .details = "Prints one usable back end a line: its name for --backend, then its device.\n"
               "All give the same bytes. The default, auto, is the fastest one on the CPU.\n"
               "\n"
               "--check runs small cases on every back end, or on that of --backend, and needs no\n"
               "files. The exit status is 1 if any fails.\n",
    .execute = list_backends,
};
