#include "base/machine.h"
#include "base/memory.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATH_BYTES = 1024 };

/* Reads up to two numbers from a file of a group. One that is missing, or is "max", is 0. */
static void read_numbers(const char *folder, const char *name, long long numbers[2])
{
    char path[PATH_BYTES + 32], line[64] = "", *end = NULL;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = 0;
        fclose(file);
    }
    numbers[0] = strtoll(line, &end, 10);
    numbers[1] = strtoll(end, NULL, 10);
}

static size_t group_cpus(const char *folder, bool version_2)
{
    long long limit[2], period[2];
    read_numbers(folder, version_2 ? "cpu.max" : "cpu.cfs_quota_us", limit);
    if (!version_2) {
        read_numbers(folder, "cpu.cfs_period_us", period);
        limit[1] = period[0];
    }
    return limit[0] > 0 && limit[1] > 0 ? (size_t)((limit[0] - 1) / limit[1] + 1) : SIZE_MAX;
}

static bool lists_cpu(const char *controllers)
{
    char list[PATH_BYTES + 2];
    snprintf(list, sizeof list, ",%s,", controllers);
    return strstr(list, ",cpu,");
}

size_t qx_cgroup_cpus(const char *membership, const char *mount)
{
    FILE *file = fopen(membership, "re");
    if (!file)
        return SIZE_MAX;
    size_t cpus = SIZE_MAX;
    char line[PATH_BYTES];
    while (fgets(line, sizeof line, file)) { /* number:controllers:group */
        line[strcspn(line, "\n")] = 0;
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group)
            continue;
        *group++ = 0;
        bool version_2 = !*controllers;
        if (!version_2 && !lists_cpu(controllers))
            continue;

        /* Going up to the root also finds a container's own group, which is mounted there. */
        for (char *cut = group + strlen(group); cut; cut = strrchr(group, '/')) {
            char folder[PATH_BYTES];
            *cut = 0;
            if (snprintf(folder, sizeof folder, "%s%s%s", mount, version_2 ? "" : "/cpu", group) <
                PATH_BYTES)
                cpus = qx_min(cpus, group_cpus(folder, version_2));
        }
    }
    fclose(file);
    return cpus;
}

size_t qx_cpu_count(void)
{
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
#if defined(__linux__)
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        cpus = CPU_COUNT(&allowed);
#endif
    return cpus < 1 ? 1
                    : qx_min((size_t)cpus, qx_cgroup_cpus("/proc/self/cgroup", "/sys/fs/cgroup"));
}
