/* What a device reports about itself: all that a driver may base its choices on. */
#ifndef QX_OPENCL_FACTS_H
#define QX_OPENCL_FACTS_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    QX_CL_DOT_NONE,
    QX_CL_DOT_KHR, /* cl_khr_integer_dot_product, with 4 x 8-bit inputs */
    QX_CL_DOT_ARM  /* cl_arm_integer_dot_product_int8 */
} qx_cl_dot;

typedef struct {
    size_t compute_units;
    size_t group_items;   /* the most work-items in a group */
    size_t group_dims[3]; /* and along each axis */
    size_t local_bytes;
    size_t argument_bytes; /* of all of a kernel's parameters together */
    size_t buffer_bytes;   /* the largest allocation */
    qx_cl_dot dot;
    bool exact_division;   /* it takes -cl-fp32-correctly-rounded-divide-sqrt */
    bool denormals;        /* in binary32 */
    unsigned nvidia_level; /* compute capability, as 90 for 9.0; 0 for another maker */
    bool tensor_cores;     /* that is at least 80, and the caller has not switched them off */
} qx_cl_facts;

#endif
