/* What preparing a primitive leaves for its launches. */
#ifndef QX_OPENCL_PLAN_H
#define QX_OPENCL_PLAN_H

#include "opencl/runtime.h"

#define QX_CL_IN_SCRATCH QX_MAX_OPERANDS

/* A pair of parameters that differs from run to run. All others are set once. */
typedef struct {
    cl_uint parameter;
    size_t operand; /* or QX_CL_IN_SCRATCH */
    size_t offset;
} qx_cl_binding;

typedef struct qx_cl_command {
    struct qx_cl_command *next;
    const char *name;
    cl_kernel kernel; /* its own, since a kernel object holds its arguments */
    size_t global[3], local[3];
    size_t binding_count;
    qx_cl_binding bindings[];
} qx_cl_command;

typedef struct {
    const qx_cl_method *method;
    qx_cl_command *commands;
    size_t scratch_bytes;
    size_t repeats; /* of all the commands, with the operands moved on by `strides` */
    size_t strides[QX_MAX_OPERANDS];
    qx_pack_list *packs; /* its weights and tables */
    qx_lock lock;        /* held from setting a kernel's arguments until it is in a queue */
} qx_cl_prepared;

/* One way to compute a primitive. */
typedef struct {
    const qx_cl_method *method;
    size_t candidate; /* see qx_cl_candidate() */
} qx_cl_choice;

/* One call of a driver. The caller sets the first three members, and zeroes the rest. */
typedef struct {
    const qx_primitive *primitive;
    qx_constants *constants;
    qx_cl_choice choice;

    qx_cl_prepared *prepared; /* the caller's to release; NULL if the driver declined or failed */
    size_t candidate_count;   /* 0 if the driver has no list of tiles */
    bool kernel_failed;       /* a kernel did not build or fit, so another choice may still work */
} qx_cl_attempt;

/* plan.c */

qx_status qx_cl_try(qx_cl *cl, qx_cl_attempt *attempt, qx_message *why);

/* limits.c: each fails with QX_UNSUPPORTED if a launch is past a limit that the driver reports. */

qx_status qx_cl_check_arguments(const qx_cl_facts *facts, const qx_cl_launch *launch,
                                qx_message *why);

/* `most_items` is the built kernel's own limit. */
qx_status qx_cl_check_group(const qx_cl_facts *facts, const size_t local[3], size_t most_items,
                            qx_message *why);

/* For a kernel whose `local` parameters have been set. */
qx_status qx_cl_check_local_memory(const qx_cl *cl, cl_kernel kernel, qx_message *why);

#endif
