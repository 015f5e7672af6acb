/* The driver of routines. */
#include "opencl/portable/portable.h"

_Static_assert(QX_MAX_OPERANDS == 6, "routine.cl and qx_cl_grid name every operand");

qx_cl_kernel qx_cl_float_kernel(const qx_cl_plan *plan, const char *file, const char *name)
{
    qx_cl_kernel kernel = qx_cl_portable_kernel(plan, file, name);
    if (plan->facts->is_cpu)
        qx_cl_define(&kernel, "SCALAR_LOOPS", 1);
    return kernel;
}

void qx_cl_launch_routine(qx_cl_plan *plan, const qx_routine *routine,
                          const qx_cl_argument operands[QX_MAX_OPERANDS])
{
    size_t grain = qx_max(1, routine->grain), pieces = qx_div_up(routine->cols, grain);
    size_t items = qx_size_mul(qx_size_mul(routine->rows, pieces), qx_max(1, routine->samples));
    qx_cl_grid grid = {.pieces = qx_cl_divisor_of(plan, pieces),
                       .rows = qx_cl_divisor_of(plan, routine->rows),
                       .grain = qx_cl_narrow(plan, grain),
                       .cols = qx_cl_narrow(plan, routine->cols),
                       .items = qx_cl_narrow(plan, items)};
    qx_cl_launch launch = {0};
    for (size_t k = 0; k < QX_MAX_OPERANDS; k++) {
        grid.sample_strides[k] = qx_cl_narrow(plan, plan->primitive->sample_strides[k]);
        launch.arguments[k] = operands[k];
    }
    launch.arguments[QX_MAX_OPERANDS] = QX_CL_VALUE(grid);
    launch.arguments[QX_MAX_OPERANDS + 1] =
        qx_cl_large_struct(plan, routine->args, routine->args_bytes);
    qx_cl_guard_loops(plan, &launch);

    qx_cl_kernel kernel = qx_cl_float_kernel(plan, "portable/routine.cl", "routine");
    qx_cl_option(&kernel, "-DROUTINE=qx_%s_routine -DARGS=qx_%s_args", routine->name,
                 routine->name);
    qx_cl_launch_items(plan, &kernel, items, &launch);
}

void qx_cl_portable_routine(qx_cl_plan *plan)
{
    qx_cl_argument operands[QX_MAX_OPERANDS];
    for (size_t k = 0; k < QX_MAX_OPERANDS; k++)
        operands[k] = qx_cl_operand(k);
    qx_cl_launch_routine(plan, &plan->primitive->routine, operands);
}
