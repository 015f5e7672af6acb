/* A convolution's sizes and strides, as the kernels take them. */
#include "opencl/nvidia/nvidia.h"
#include "opencl/portable/portable.h"

/* Bounds the positions that a window or a kernel's last strip of windows can reach. */
static size_t reach(const qx_axis *axis)
{
    size_t windows =
        qx_size_add(qx_size_mul(axis->out, axis->stride), qx_size_mul(axis->taps, axis->dilation));
    return qx_max(qx_size_add(axis->in, axis->pad), windows);
}

static size_t span(const qx_image_strides *strides, size_t batch, size_t rows, size_t pixels)
{
    size_t image =
        qx_size_add(qx_size_mul(rows, strides->row), qx_size_mul(pixels, strides->pixel));
    return qx_size_add(qx_size_mul(batch, strides->batch), image);
}

bool qx_nv_indexable(const qx_conv *conv)
{
    size_t height = reach(&conv->y), width = reach(&conv->x);
    size_t in =
        qx_size_add(span(&conv->in, conv->batch, height, width), conv->groups * conv->depth);
    size_t out =
        qx_size_add(span(&conv->out, conv->batch, conv->y.out, conv->x.out), conv->channels);
    return qx_max(height, width) <= QX_NV_MAX_SIZE && in <= QX_NV_MAX_SIZE &&
           qx_size_mul(out, qx_type_size(conv->stage.type)) <= QX_NV_MAX_SIZE;
}

size_t qx_nv_access(size_t bytes, size_t alignment, const qx_image_strides *strides, size_t size)
{
    size_t all = 16 | bytes | alignment | (strides->batch | strides->row | strides->pixel) * size;
    return all & -all;
}

void qx_nv_define_window(qx_cl_kernel *kernel, const qx_conv *conv)
{
    qx_cl_define(kernel, "IN_SIGNED", conv->in_type == QX_INT8);
    qx_cl_define(kernel, "ROW_SUMS", qx_nv_weight_zero(conv) != 0);
    qx_cl_option(kernel, "-DTAPS_Y=%zu -DSTRIDE_Y=%zu -DTAPS_X=%zu -DSTRIDE_X=%zu", conv->y.taps,
                 conv->y.stride, conv->x.taps, conv->x.stride);
}

void qx_nv_define_geometry(qx_cl_kernel *kernel, const qx_conv *conv)
{
    size_t size = qx_type_size(conv->stage.type);
    qx_nv_define_window(kernel, conv);
    qx_cl_define(kernel, "CHANNELS", conv->channels);
    qx_cl_option(kernel, "-DIN_H=%zu -DOUT_H=%zu -DPAD_Y=%zu", conv->y.in, conv->y.out,
                 conv->y.pad);
    qx_cl_option(kernel, "-DIN_W=%zu -DOUT_W=%zu -DPAD_X=%zu", conv->x.in, conv->x.out,
                 conv->x.pad);
    qx_cl_option(kernel, "-DIN_BATCH=%zu -DIN_ROW=%zu -DIN_PIXEL=%zu", conv->in.batch, conv->in.row,
                 conv->in.pixel);
    qx_cl_option(kernel, "-DOUT_BATCH=%zu -DOUT_ROW=%zu -DOUT_PIXEL=%zu", conv->out.batch * size,
                 conv->out.row * size, conv->out.pixel * size);
}

void qx_nv_set_geometry(qx_cl_plan *plan, qx_nv_small_layer *small, const qx_conv *conv)
{
    small->images = qx_cl_images_of(plan, conv->batch, &conv->y, &conv->x, &conv->in, &conv->out,
                                    qx_type_size(conv->stage.type));
    small->height = qx_cl_divisor_of(plan, conv->y.out);
    small->width = qx_cl_divisor_of(plan, conv->x.out);
    small->channels = (uint32_t)conv->channels;
}
