/* The argument of the kernels for small layers, which take their sizes at run time so that all such
 * layers share a few programs. In the common subset of C and OpenCL C; a kernel first includes
 * portable/access.cl and nvidia/stage.cl. */
#ifndef QX_OPENCL_NVIDIA_SMALL_CL_H
#define QX_OPENCL_NVIDIA_SMALL_CL_H

#include "opencl/nvidia/stage.cl.h"
#include "opencl/portable/arguments.cl.h"

#define QX_NV_SMALL_TILE 16 /* rows, and columns, of a warp */
#define QX_NV_SMALL_WARPS 4 /* in a work-group */

typedef struct {
    qx_cl_images images;
    qx_nv_layer layer;
    qx_cl_divisor height, width; /* of the output */
    uint32_t channels;
    qx_cl_divisor column_tiles; /* a GEMM's, or a depthwise layer's groups of four channels */
    qx_cl_divisor strips;       /* across a depthwise layer's output */

    /* The rest is for gemm_small.cl. */
    qx_cl_divisor tap_words, x_taps;
    uint32_t steps;         /* of 32 bytes of depth */
    uint32_t shares_depth;  /* whether a work-group's warps all work on one tile */
    uint32_t flip;          /* XORed into the image's words, to make them int8 */
    uint32_t residual_flip; /* likewise for the residual's */
    uint32_t residual;      /* what the option RESIDUAL is to other kernels */

    /* If `flat`, row i has one tap, at i * in_pitch, and its output is at i * out_pitch. */
    uint32_t flat, in_pitch, out_pitch;
} qx_nv_small_layer;

#endif
