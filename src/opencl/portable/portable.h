/* The drivers for any OpenCL 1.2 device, and what they share.
 *
 * A compiler may take a second for each program, so shapes and quantization are always arguments.
 * Only a large primitive gets a program that is built for its types. */
#ifndef QX_OPENCL_PORTABLE_PORTABLE_H
#define QX_OPENCL_PORTABLE_PORTABLE_H

#include "opencl/driver.h"
#include "opencl/portable/arguments.cl.h"

qx_cl_driver qx_cl_portable_depthwise, qx_cl_portable_thin, qx_cl_portable_tiled,
    qx_cl_portable_direct, qx_cl_portable_pooling, qx_cl_portable_reduce, qx_cl_portable_finish,
    qx_cl_portable_softmax, qx_cl_portable_norm, qx_cl_portable_lookup, qx_cl_portable_map,
    qx_cl_portable_matmul, qx_cl_portable_routine;

#define QX_CL_LARGE 4096      /* elements: fewer take no longer than the launch itself */
#define QX_CL_GROUP_ITEMS 256 /* in a group whose work-items are independent */

/* A count or a stride for a kernel's 32-bit arithmetic. Fails the plan unless it is below 2^31. */
uint32_t qx_cl_narrow(qx_cl_plan *plan, size_t value);

/* The same, for kernels to divide by. 0 becomes 1. */
qx_cl_divisor qx_cl_divisor_of(qx_cl_plan *plan, size_t value);

static inline uint32_t qx_cl_flip(qx_type type)
{
    return type == QX_UINT8 ? 0x80808080 : 0;
}

/* A zero point, once its tensor is flipped. */
static inline int32_t qx_cl_zero(qx_type type, int32_t zero)
{
    return qx_wrap((int64_t)zero - (type == QX_UINT8 ? 128 : 0));
}

/* A stride, or 0 if its axis has one step, so that it says nothing against alignment. */
static inline size_t qx_cl_stride(size_t steps, size_t stride)
{
    return steps > 1 ? stride : 0;
}

/* The geometry of a window over 8-bit images. */
qx_cl_images qx_cl_images_of(qx_cl_plan *plan, size_t batch, const qx_axis *y, const qx_axis *x,
                             const qx_image_strides *in, const qx_image_strides *out,
                             size_t out_size);

/* Whether every pixel of the output and the image consists of aligned `unit`s. */
bool qx_cl_images_aligned(const qx_cl_plan *plan, const qx_cl_images *images, size_t channels,
                          size_t unit);

qx_cl_stage qx_cl_stage_of(const qx_stage *stage);
qx_cl_binary qx_cl_binary_of(const qx_binary *binary, qx_type first, qx_type second);

/* The SCALING that a program for this output stage, or for this QX_MAP_ADD, may be built with. */
qx_cl_scaling qx_cl_stage_scaling(const qx_stage *stage, size_t channels);
qx_cl_scaling qx_cl_add_scaling(const qx_binary *add);

/* The `per_channel` parameter of a kernel. */
qx_cl_argument qx_cl_multipliers(qx_cl_plan *plan, const qx_stage *stage, size_t channels);

/* The argument for a LARGE_STRUCT parameter (see access.cl): the struct by value or, on a device
 * that has little room for arguments or shares the host's memory, a copy in the device's memory. */
qx_cl_argument qx_cl_large_struct(qx_cl_plan *plan, const void *data, size_t bytes);

#define QX_CL_LARGE_STRUCT(plan, value) qx_cl_large_struct(plan, &(value), sizeof(value))

/* A kernel, with the options that say how the device takes large structs and computes floats. */
qx_cl_kernel qx_cl_portable_kernel(const qx_cl_plan *plan, const char *file, const char *name);

/* The same for a kernel whose loops add floats: see NOT_VECTORIZED in access.cl. */
qx_cl_kernel qx_cl_float_kernel(const qx_cl_plan *plan, const char *file, const char *name);

/* Adds the launch of a routine. Each of its operands is one of the plan's, or scratch. */
void qx_cl_launch_routine(qx_cl_plan *plan, const qx_routine *routine,
                          const qx_cl_argument operands[QX_MAX_OPERANDS]);

/* Appends the argument for a kernel that ends with check_loops(). */
void qx_cl_guard_loops(const qx_cl_plan *plan, qx_cl_launch *launch);

/* The `work` of a launch that computes the whole primitive. */
size_t qx_cl_work(const qx_cl_plan *plan);

/* Adds a launch of independent work-items, in groups of QX_CL_GROUP_ITEMS unless it names a size.
 */
void qx_cl_launch_items(qx_cl_plan *plan, const qx_cl_kernel *kernel, size_t items,
                        qx_cl_launch *launch);

/* The size of a group whose work-items each need `local_bytes`: a power of two, at most
 * `wanted`. */
size_t qx_cl_group_size(qx_cl_plan *plan, const qx_cl_kernel *kernel, size_t wanted,
                        size_t local_bytes);

#endif
