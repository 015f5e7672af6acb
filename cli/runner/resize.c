/* A separable filter: rows first, then columns, rounding to 8 bits after each. When an image
 * shrinks the filter widens by as much, so that every pixel counts. */
#include "inputs.h"

#include <math.h>

#define WEIGHT_BITS 22 /* leaves room in 32 for a pixel, a sign and an overshoot */

/* How far each filter reaches, in pixels. */
static const double reaches[] = {
    [FILTER_BILINEAR] = 1, [FILTER_BICUBIC] = 2, [FILTER_LANCZOS] = 3, [FILTER_NEAREST] = 1};

static double sinc(double x)
{
    return x == 0 ? 1 : sin(x * M_PI) / (x * M_PI);
}

/* A filter's weight at a distance. The cubic is Keys', with a = -1/2. */
static double weight_at(int filter, double x)
{
    if (x >= reaches[filter])
        return 0;
    if (filter == FILTER_BICUBIC)
        return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;
    return filter == FILTER_LANCZOS ? sinc(x) * sinc(x / 3) : 1 - x;
}

/* The neighbouring pixels that make one new pixel. */
typedef struct {
    size_t first, count;
    int32_t *weights;
} span;

static void weigh(span *taps, int filter, double centre, double width, size_t pixels)
{
    double reach = reaches[filter] * width, total = 0;
    taps->first = (size_t)fmax(centre - reach + 0.5, 0);
    taps->count = (size_t)fmin(centre + reach + 0.5, (double)pixels) - taps->first;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < taps->count; i++) {
            double offset = (double)(taps->first + i) - centre + 0.5;
            double weight = weight_at(filter, fabs(offset * (1 / width)));
            if (pass == 0)
                total += weight;
            else
                taps->weights[i] = (int32_t)lround(weight / total * (1 << WEIGHT_BITS));
        }
    }
}

/* One span for each of `to` pixels, with the weights behind them in one allocation. */
static span *plan_spans(size_t from, size_t to, const recipe *how)
{
    double scale = (double)from / (double)to, width = how->no_antialias ? 1 : fmax(scale, 1);
    size_t room = (size_t)ceil(reaches[how->filter] * width) * 2 + 1;
    span *spans = allocate(to, sizeof *spans + room * sizeof *spans->weights);
    double nearest = scale / 2; /* summed, which decides the ties as Pillow does */
    for (size_t x = 0; x < to; x++) {
        spans[x].weights = (int32_t *)(spans + to) + x * room;
        if (how->filter == FILTER_NEAREST) {
            spans[x].first = (size_t)fmin(nearest, (double)(from - 1));
            spans[x].count = 1;
            spans[x].weights[0] = 1 << WEIGHT_BITS;
            nearest += scale;
        } else {
            weigh(&spans[x], how->filter, ((double)x + 0.5) * scale, width, from);
        }
    }
    return spans;
}

static uint8_t to_byte(int32_t accumulator)
{
    int32_t level = (accumulator + (1 << (WEIGHT_BITS - 1))) >> WEIGHT_BITS;
    return level < 0 ? 0 : level > 255 ? 255 : (uint8_t)level;
}

/* Changes only the width. */
static void resize_rows(image from, image to, const recipe *how)
{
    span *spans = plan_spans(from.width, to.width, how);
    size_t green = from.channels / 3, blue = 2 * green; /* in a grey image, all the same byte */
    for (size_t y = 0; y < to.height; y++) {
        for (size_t x = 0; x < to.width; x++) {
            const uint8_t *in = image_pixel(&from, spans[x].first, y);
            int32_t r = 0, g = 0, b = 0;
            for (size_t i = 0; i < spans[x].count; i++) {
                const uint8_t *pixel = in + (ptrdiff_t)i * from.x_step;
                r += pixel[0] * spans[x].weights[i];
                g += pixel[green] * spans[x].weights[i];
                b += pixel[blue] * spans[x].weights[i];
            }
            uint8_t *out = image_pixel(&to, x, y);
            out[0] = to_byte(r);
            out[green] = to_byte(g);
            out[blue] = to_byte(b);
        }
    }
    free(spans);
}

bool resize(image from, image to, const recipe *how, const char *name)
{
    image between = {0};
    if (!image_create(&between, name, to.width, from.height, from.channels))
        return false;
    resize_rows(from, between, how);
    resize_rows(image_turned(between, ORIENTATION_TRANSPOSED),
                image_turned(to, ORIENTATION_TRANSPOSED), how);
    free(between.memory);
    return true;
}
