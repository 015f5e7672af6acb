/* What the machine offers: instruction sets, CPUs and a clock. */
#ifndef QX_BASE_MACHINE_H
#define QX_BASE_MACHINE_H

#include <stddef.h>

enum { QX_CPU_AVX2 = 1 << 0 };

/* The QX_CPU_* instruction sets that both the processor and the operating system support. */
unsigned qx_cpu_features(void);

void qx_cpu_name(char *name, size_t size);

/* How many CPUs this process can keep busy: the fewer of its affinity and its quota. At least 1. */
size_t qx_cpu_count(void);

/* The tightest CPU quota, rounded up, of the groups listed in the file `membership` and of their
 * ancestors, with the cgroup file systems (version 1 or 2) under `mount`. SIZE_MAX if none. */
size_t qx_cgroup_cpus(const char *membership, const char *mount);

/* Seconds on a monotonic clock. */
double qx_seconds(void);

#endif
