/* The CPU back ends: one for each instruction-set level, all with the same loops. */
#ifndef QX_CPU_CPU_H
#define QX_CPU_CPU_H

#include "primitives/backend.h"

/* As qx_backend_list(). */
size_t qx_cpu_list(qx_backend_info *list, size_t capacity);

/* Makes the back end of a level, or of the best one if `name` is NULL. Fails with QX_INVALID if
 * this build has no such level, QX_UNSUPPORTED if this CPU lacks it, or QX_NO_MEMORY. */
qx_status qx_cpu_create(const qx_allocator *allocator, const char *name, size_t threads,
                        qx_backend **backend, qx_message *why);

#endif
