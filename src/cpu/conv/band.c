#include "cpu/conv/band.h"

static qx_band_axis lay_out_axis(const qx_axis *axis, size_t outputs)
{
    size_t span = (outputs - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
    if (span <= qx_size_mul(outputs, axis->taps))
        return (qx_band_axis){.runs = 1,
                              .length = span,
                              .step = 1,
                              .out_step = axis->stride,
                              .tap_step = axis->dilation};
    return (qx_band_axis){.runs = axis->taps,
                          .length = outputs,
                          .step = axis->stride,
                          .out_step = 1,
                          .tap_step = outputs};
}

qx_band qx_band_layout(const qx_conv *conv, const qx_band_format *format, size_t height,
                       size_t width, size_t channels)
{
    qx_band band = {.format = format,
                    .y = lay_out_axis(&conv->y, height),
                    .x = lay_out_axis(&conv->x, width),
                    .channels = channels};
    band.pixel_bytes = channels * format->element_bytes;
    band.row_bytes = qx_size_mul(band.x.runs * band.x.length, band.pixel_bytes);
    band.bytes = qx_size_mul(band.y.runs * band.y.length, band.row_bytes);
    return band;
}

/* The pixels of a run that a tile needs: `before` in the padding, then `inside` in the image from
 * `start` on, then `after` in the padding. */
typedef struct {
    size_t before, inside, after, start;
} run_parts;

static run_parts split_run(const qx_band_axis *layout, const qx_axis *axis, size_t run,
                           size_t first, size_t outputs)
{
    size_t length = (outputs - 1) * layout->out_step + 1;
    if (layout->runs == 1)
        length += (axis->taps - 1) * layout->tap_step;
    size_t start = first * axis->stride + run * axis->dilation, end = axis->pad + axis->in;
    size_t before = start < axis->pad ? axis->pad - start : 0, upto = start < end ? end - start : 0;
    if (layout->step > 1) {
        before = qx_div_up(before, layout->step);
        upto = qx_div_up(upto, layout->step);
    }
    before = qx_min(before, length);
    upto = qx_min(upto, length);
    return (run_parts){.before = before,
                       .inside = upto - before,
                       .after = length - upto,
                       .start = start + before * layout->step - axis->pad};
}

void qx_band_load(const qx_band *band, const qx_conv *conv, const qx_tile *tile,
                  const uint8_t *image, uint8_t *out)
{
    const qx_band_format format = *band->format;
    size_t channels = band->channels, pixel = band->pixel_bytes;
    for (size_t y_run = 0; y_run < band->y.runs; y_run++) {
        run_parts y = split_run(&band->y, &conv->y, y_run, tile->y, tile->height);
        for (size_t x_run = 0; x_run < band->x.runs; x_run++) {
            run_parts x = split_run(&band->x, &conv->x, x_run, tile->x, tile->width);
            uint8_t *to =
                out + y_run * band->y.length * band->row_bytes + x_run * band->x.length * pixel;
            for (size_t i = 0; i < y.before + y.inside + y.after; i++, to += band->row_bytes) {
                if (i < y.before || i >= y.before + y.inside || !x.inside) {
                    format.load(x.before + x.inside + x.after, channels, NULL, 0, conv->in_type,
                                conv->in_zero, to);
                    continue;
                }
                size_t row = y.start + (i - y.before) * band->y.step;
                if (x.before)
                    format.load(x.before, channels, NULL, 0, conv->in_type, conv->in_zero, to);
                format.load(x.inside, channels,
                            image + row * conv->in.row + x.start * conv->in.pixel,
                            band->x.step * conv->in.pixel, conv->in_type, conv->in_zero,
                            to + x.before * pixel);
                if (x.after)
                    format.load(x.after, channels, NULL, 0, conv->in_type, conv->in_zero,
                                to + (x.before + x.inside) * pixel);
            }
        }
    }
}
