/* Reading input files. The library says which arrays a model takes: see qexact/inputs.h. */
#ifndef QX_CLI_INPUTS_H
#define QX_CLI_INPUTS_H

#include "preprocess.h"

/* Reads an image, a .npy or a .bin file as an input of the graph: of its type, and with one sample
 * or several. The caller frees input->data, also after a failure. Any thread may call it. */
bool input_read(const qx_graph *graph, size_t index, const char *path, const recipe *how,
                array *input, treatment *done);

/* Checks the same of an array, and converts it if it has data. */
bool input_accept(const qx_graph *graph, size_t index, const char *path, array *input,
                  treatment *done);

/* Says so if values were out of range, which is usually a mistake in the preprocessing. */
void warn_of_clipping(const char *path, size_t clipped);

/* An array as the library describes one. */
qx_array input_describe(const array *values, const char *path);

#endif
