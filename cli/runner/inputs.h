/* Input files, and the ways in which their shapes can be read as samples for a model. */
#ifndef QX_CLI_INPUTS_H
#define QX_CLI_INPUTS_H

#include "preprocess.h"

typedef enum {
    LAYOUT_SINGLE,     /* one sample */
    LAYOUT_EXTRA_AXIS, /* samples along one more leading axis than the model's */
    LAYOUT_FIRST_AXIS  /* samples in place of the model's leading 1 */
} layout;

/* Reads an image, a .npy or a .bin file as an input of the graph: of its type, and with one sample
 * or several. The caller frees input->data, also after a failure. Any thread may call it. */
bool input_read(const qx_graph *graph, size_t index, const char *path, const recipe *how,
                array *input, treatment *done);

/* Checks the same of an array, and converts it if it has data. */
bool input_accept(const qx_graph *graph, size_t index, const char *path, array *input,
                  treatment *done);

/* Says so if values were out of range, which is usually a mistake in the preprocessing. */
void warn_of_clipping(const char *path, size_t clipped);

/* These take one array for each of the graph's inputs. */

/* If every input is one sample, gives the shapes and returns true. Prints nothing. */
bool inputs_as_single(const qx_graph *graph, const array *inputs, qx_shape *shapes);

/* If every input holds the same number of samples, and at least one, gives that number, the shapes
 * of one sample and how they were laid out, and returns true. Prints nothing. */
bool inputs_as_samples(const qx_graph *graph, const array *inputs, qx_shape *shapes,
                       size_t *samples, layout *how);

/* Says why neither of the two above holds. */
void inputs_explain_mismatch(const qx_graph *graph, char *const *paths, const array *inputs);

#endif
