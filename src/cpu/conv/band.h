/* A band is the part of an image that one tile reads, converted to the kernel's format
 * with its padding written out. Every window in it is then the same offsets from a different start,
 * so one kernel serves all strides, dilations and borders. */
#ifndef QX_CPU_CONV_BAND_H
#define QX_CPU_CONV_BAND_H

#include "cpu/conv/kernels.h"

/* One axis of a band: `runs` runs of `length` pixels, `step` apart in the image. Usually there is
 * one run of every pixel. If windows skip most pixels, there is a run for each tap. */
typedef struct {
    size_t runs, length, step;
    size_t out_step, tap_step; /* between outputs, and between taps, in the band */
} qx_band_axis;

typedef struct {
    bool is_image;                /* the image serves as the band, so nothing is loaded */
    const qx_band_format *format; /* otherwise */
    qx_band_axis y, x;
    size_t channels, pixel_bytes, row_bytes, bytes;
} qx_band;

/* The band for tiles of height x width outputs, with `channels` values in a pixel. */
qx_band qx_band_layout(const qx_conv *conv, const qx_band_format *format, size_t height,
                       size_t width, size_t channels);

/* An image of bytes as its own band, which takes no memory, for windows that are all inside it. */
static inline qx_band qx_image_as_band(const qx_conv *conv)
{
    return (qx_band){.is_image = true,
                     .y = {.out_step = conv->y.stride, .tap_step = conv->y.dilation},
                     .x = {.out_step = conv->x.stride, .tap_step = conv->x.dilation},
                     .pixel_bytes = conv->in.pixel,
                     .row_bytes = conv->in.row};
}

/* Fills a band for a tile no larger than its own. `image` points at the first channel wanted of
 * pixel (0, 0). */
void qx_band_load(const qx_band *band, const qx_conv *conv, const qx_tile *tile,
                  const uint8_t *image, uint8_t *out);

#endif
