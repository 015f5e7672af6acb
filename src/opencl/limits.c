/* Checking a launch against the limits that the driver reports, before it is ever enqueued. Many
 * drivers report a launch that is past them only as CL_OUT_OF_RESOURCES, in the middle of a run. */
#include "opencl/plan.h"

/* A pointer is counted as 64 bits, which errs on the safe side for a 32-bit device. */
enum { POINTER_BYTES = 8 };

static size_t bytes_of(const qx_cl_argument *argument)
{
    switch (argument->kind) {
    case QX_CL_OPERAND:
    case QX_CL_SCRATCH:
    case QX_CL_TABLE_AND_OFFSET:
        return POINTER_BYTES + sizeof(cl_ulong);
    case QX_CL_TABLE:
    case QX_CL_LOCAL:
        return POINTER_BYTES;
    case QX_CL_SCALAR:
    case QX_CL_STRUCT:
        return argument->size;
    case QX_CL_END:
        break;
    }
    return 0;
}

qx_status qx_cl_check_arguments(const qx_cl_facts *facts, const qx_cl_launch *launch,
                                qx_message *why)
{
    size_t total = 0;
    for (size_t i = 0; i < QX_CL_MAX_ARGUMENTS && launch->arguments[i].kind != QX_CL_END; i++) {
        size_t bytes = bytes_of(&launch->arguments[i]);
        total = qx_round_up(total, bytes < POINTER_BYTES ? sizeof(cl_int) : POINTER_BYTES) + bytes;
    }
    if (total > facts->argument_bytes)
        return QX_FAIL(why, QX_UNSUPPORTED,
                       "it has %zu bytes of arguments, and the device takes %zu", total,
                       facts->argument_bytes);
    return QX_OK;
}

qx_status qx_cl_check_group(const qx_cl_facts *facts, const size_t local[3], size_t most_items,
                            qx_message *why)
{
    size_t items = local[0] * local[1] * local[2];
    if (items > most_items)
        return QX_FAIL(why, QX_UNSUPPORTED,
                       "it has work-groups of %zu, and the device runs it with at most %zu", items,
                       most_items);
    for (size_t axis = 0; axis < 3; axis++)
        if (local[axis] > qx_max(1, facts->group_dims[axis]))
            return QX_FAIL(
                why, QX_UNSUPPORTED,
                "its work-groups are %zu long on axis %zu, and the device's limit is %zu",
                local[axis], axis, facts->group_dims[axis]);
    return QX_OK;
}

qx_status qx_cl_check_local_memory(const qx_cl *cl, cl_kernel kernel, qx_message *why)
{
    cl_ulong bytes = 0;
    QX_TRY(QX_CL_CALL(cl->api, why, GetKernelWorkGroupInfo, kernel, cl->device,
                      CL_KERNEL_LOCAL_MEM_SIZE, sizeof bytes, &bytes, NULL));
    if (bytes > cl->facts.local_bytes)
        return QX_FAIL(why, QX_UNSUPPORTED,
                       "it needs %llu bytes of local memory, and the device has %zu",
                       (unsigned long long)bytes, cl->facts.local_bytes);
    return QX_OK;
}
