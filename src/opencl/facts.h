/* What a device reports about itself: all that a driver may base its choices on. */
#ifndef QX_OPENCL_FACTS_H
#define QX_OPENCL_FACTS_H

#include <stdbool.h>
#include <stddef.h>

/* The extension that multiplies four pairs of bytes and adds the products. */
typedef enum {
    QX_CL_DOT_NONE,
    QX_CL_DOT_KHR,            /* cl_khr_integer_dot_product */
    QX_CL_DOT_ARM,            /* cl_arm_integer_dot_product_int8 */
    QX_CL_DOT_ARM_ACCUMULATE, /* cl_arm_integer_dot_product_accumulate_int8 */
    QX_CL_DOT_QCOM            /* cl_qcom_dot_product8 */
} qx_cl_dot;

/* How kernels get IEEE 754's float32 results, fastest first. See portable/binary32.cl. */
typedef enum {
    QX_CL_FLOATS_NATIVE,  /* the device follows the standard */
    QX_CL_FLOATS_GUARDED, /* it flushes denormals, so results near zero are redone in integers */
    QX_CL_FLOATS_INTEGER  /* it rounds otherwise, so no floating-point instruction is used */
} qx_cl_floats;

typedef struct {
    size_t compute_units;
    size_t group_items;   /* the most work-items in a group */
    size_t group_dims[3]; /* and along each axis */
    size_t local_bytes;
    size_t argument_bytes; /* of all of a kernel's parameters together */
    size_t buffer_bytes;   /* the largest allocation */

    /* The most work to give the device in one piece, in the units of qx_primitive_work(). SIZE_MAX
     * unless a watchdog may reset a device that keeps a display waiting. */
    size_t watchdog_work;

    bool fast_local_memory;  /* it is on the chip, and not ordinary memory under another name */
    bool shares_host_memory; /* as an integrated GPU or a CPU does */
    bool is_cpu;
    bool opencl_3; /* it takes -cl-std=CL3.0 */
    qx_cl_dot dot;
    qx_cl_floats floats;
    bool exact_division;   /* it takes -cl-fp32-correctly-rounded-divide-sqrt */
    unsigned nvidia_level; /* compute capability, as 90 for 9.0; 0 for another maker */
    bool tensor_cores;     /* that is at least 80, and the caller has not switched them off */
} qx_cl_facts;

/* Turing, at 75, has integer tensor cores too, but not the asynchronous copies that feed them. */
static inline bool qx_cl_has_tensor_cores(unsigned nvidia_level)
{
    return nvidia_level >= 80;
}

#endif
