/* qexact backends */
#include "arguments.h"
#include "text.h"

#include <stdlib.h>

static exit_status list_backends(const arguments *args)
{
    (void)args;
    size_t capacity = qx_backend_list(NULL, 0);
    qx_backend_info *list = calloc(capacity, sizeof *list);
    if (!list) {
        complain("out of memory");
        return STATUS_FAILED;
    }
    size_t count = qx_backend_list(list, capacity);
    for (size_t i = 0; i < count && i < capacity; i++) {
        printf("%-10s ", list[i].name);
        print_name(stdout, list[i].device);
        putchar('\n');
    }
    free(list);
    return STATUS_OK;
}

const command backends_command = {
    .name = "backends",
    .usage = "",
    .summary = "list the back ends that can run on this machine",
    .details = "Prints one usable back end a line: its name for --backend, then its device.\n"
               "All give the same bytes. The default, auto, is the fastest one on the CPU.\n",
    .execute = list_backends,
};
