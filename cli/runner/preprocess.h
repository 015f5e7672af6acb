/* Making a model's input from an image. */
#ifndef QX_CLI_PREPROCESS_H
#define QX_CLI_PREPROCESS_H

#include "common/array.h"
#include "formats/image.h"
#include "recipe.h"

/* What was done to an input. Starts zeroed. */
typedef struct {
    extent original; /* of an image */
    char steps[256]; /* in words; empty if nothing was */
    size_t clipped;  /* values more than a step outside the input's range */
} treatment;

/* Checks that an input of the graph can be made from images, and gives its shape and the steps.
 * Sets the recipe's size, so that all images get that shape. */
bool plan_image(const qx_graph *graph, size_t index, recipe *how, const char *name, qx_shape *shape,
                treatment *done);

/* Makes one sample of an input, and may change the image. The caller frees values->data. */
bool convert_image(const qx_graph *graph, size_t index, const recipe *how, const char *name,
                   image *picture, array *values, treatment *done);

#endif
