/* The geometry that convolutions and pools share. */
#ifndef QX_OPS_WINDOW_H
#define QX_OPS_WINDOW_H

#include "ops/op.h"

#define QX_PADDING_OPTION QX_RANGE_OPTION(0, QX_PADDING_SAME, "padding")
#define QX_STRIDE_OPTIONS QX_SIZE_OPTION("stride_w"), QX_SIZE_OPTION("stride_h")
#define QX_DILATION_OPTION(axis) QX_SIZE_OPTION("dilation_" axis)
#define QX_PAD_OPTION(side) QX_RANGE_OPTION(0, INT32_MAX, "pad_" side)
#define QX_PAD_OPTIONS                                                                             \
    QX_PAD_OPTION("top"), QX_PAD_OPTION("bottom"), QX_PAD_OPTION("left"), QX_PAD_OPTION("right")

/* Slides a window of one or more taps along axis 'd', 'h' or 'w', with the node's padding, stride
 * and dilation. One that does not fit has no outputs, and the padding that the reference gives. */
qx_status qx_slide_axis(const qx_node *node, char name, size_t in, size_t taps, qx_axis *axis);

/* Slides a window of taps_h x taps_w over input 0, an image, as the node's options say, and places
 * an output of that size with `channels` channels. */
qx_status qx_slide_window(const qx_node *node, size_t taps_h, size_t taps_w, size_t channels,
                          qx_axis *y, qx_axis *x, qx_view *out);

static inline qx_image_strides qx_image_strides_of(const qx_view *image)
{
    return (qx_image_strides){.batch = (size_t)image->strides[0],
                              .row = (size_t)image->strides[1],
                              .pixel = (size_t)image->strides[2]};
}

#endif
