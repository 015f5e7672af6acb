/* qexact backends */
#include "arguments.h"

static exit_status list_backends(const arguments *args)
{
    (void)args;
    qx_backend_info list[32];
    size_t count = qx_backend_list(list, COUNT(list));
    for (size_t i = 0; i < count && i < COUNT(list); i++)
        print_name(format("%-10s ", list[i].name).text, list[i].device, "\n");
    return STATUS_OK;
}

const command backends_command = {
    .id = BACKENDS,
    .name = "backends",
    .usage = "",
    .summary = "list the back ends that can run on this machine",
    .details = "Prints one usable back end a line: its name for --backend, then its device.\n"
               "All give the same bytes. The default, auto, is the fastest one on the CPU.\n",
    .execute = list_backends,
};
