/* Compiles every routine for the instruction set of the file that includes this. That file first
 * defines QX_LEVEL as the level's name, and gets the table qx_<level>_routines. A vector level also
 * defines QX_VECTOR_ROUTINES. */
#ifndef QX_CPU_KERNELS_ROUTINES_H
#define QX_CPU_KERNELS_ROUTINES_H

#include "cpu/kernels.h"
#include "cpu/kernels/level_names.h"
#include "primitives/routines/all.h"

/* The compiler can tell that no store changes a copy of the arguments. */
#define QX_ROUTINE_KERNEL(id)                                                                      \
    static void QX_JOIN(QX_LEVEL, _, id)(const void *args, const qx_span *first, size_t rows)      \
    {                                                                                              \
        const qx_##id##_args copy = *(const qx_##id##_args *)args;                                 \
        for (qx_span span = *first; rows--; span.row++)                                            \
            qx_##id##_routine(&copy, span);                                                        \
    }                                                                                              \
    _Static_assert(sizeof(qx_##id##_args) <= QX_ROUTINE_ARGS, #id " has too many arguments");
#define QX_ROUTINE_ENTRY(id)                                                                       \
    {.routine = #id, .name = QX_QUOTE(QX_LEVEL) "_" #id, .run = QX_JOIN(QX_LEVEL, _, id)},

QX_ROUTINES(QX_ROUTINE_KERNEL)

const qx_routine_kernel QX_JOIN(qx_, QX_LEVEL, _routines)[] = {QX_ROUTINES(QX_ROUTINE_ENTRY){0}};

#endif
