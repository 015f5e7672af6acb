/* Making a model's inputs from files. qexact/inputs.h says which arrays a model takes. */
#ifndef QX_CLI_INPUTS_H
#define QX_CLI_INPUTS_H

#include "common/array.h"
#include "formats/image.h"

enum { FIT_STRETCH, FIT_CROP, FIT_PAD };
enum { FILTER_BILINEAR, FILTER_BICUBIC, FILTER_LANCZOS, FILTER_NEAREST };

/* Names for those, and then NULL. */
extern const char *const fit_names[], *const filter_names[];

typedef struct {
    size_t width, height;
} extent;

typedef struct {
    size_t count; /* 0, 1 or 3 */
    double values[3];
} channel_values;

/* How an image becomes an input. Zero is the default throughout. */
typedef struct {
    int fit, filter;
    double crop; /* the share of each side that is kept */
    extent size; /* where the model leaves it free */
    channel_values mean, deviation;
    bool bgr, no_antialias;
} recipe;

#define ASSUMED_RANGE "that range is assumed from the input's quantization; --mean and --std set it"

/* What was done to an input. Starts zeroed. */
typedef struct {
    extent original;    /* of an image */
    string steps;       /* in words; empty if nothing was */
    bool assumed_range; /* an image was read with neither --mean nor --std */
    size_t clipped;     /* values more than a step outside the input's range */
} treatment;

/* Reads an image, a .npy or a .bin file as an input of the graph: of its type, and with one sample
 * or several. The caller frees input->data, also after a failure. Any thread may call it. */
bool input_read(const qx_graph *graph, size_t index, const char *path, const recipe *how,
                array *input, treatment *done);

/* Checks the same of an array that has been read, and converts it. */
bool input_accept(const qx_graph *graph, size_t index, array *input, treatment *done);

/* Says so if values were out of range, which is usually a mistake in the preprocessing. */
void warn_of_clipping(const char *path, size_t clipped);

/* Checks that an input of the graph can be made from images, and gives its shape and the steps.
 * Sets the recipe's size, so that all images get that shape. */
bool plan_image(const qx_graph *graph, size_t index, recipe *how, const char *name, qx_shape *shape,
                treatment *done);

/* Makes one sample of an input, and may change the image. The caller frees values->data. */
bool convert_image(const qx_graph *graph, size_t index, const recipe *how, const char *name,
                   image *picture, array *values, treatment *done);

/* Fills `to` with all of `from`, which has as many channels. The bytes are those of Pillow. */
bool resize(const image *from, const image *to, const recipe *how, const char *name);

#endif
