/* Arrays as a model's inputs: which types and shapes a model takes, how floats become stored
 * values, and what is one sample and what is a batch. The command and the Python package both
 * follow these rules by calling them. docs/inputs.md and docs/command.md have examples. */
#ifndef QEXACT_INPUTS_H
#define QEXACT_INPUTS_H

#include "qexact/session.h"

#ifdef __cplusplus
extern "C" {
#endif

#define QX_MAX_ARRAY_RANK (QX_MAX_RANK + 1) /* a tensor's axes, and one for samples */

/* Describes a caller's array, which is dense with its last axis fastest. */
typedef struct {
    const char *name; /* optional: what messages call it, such as its file's name */
    qx_type type;
    size_t rank;
    size_t dims[QX_MAX_ARRAY_RANK];
} qx_array;

/* Checks that an array can be one of a graph's inputs. Its shape must be that of one sample or of
 * a batch. Its type must be the input's, or one that qx_array_convert() makes that type from.
 * Fails with QX_INVALID. */
QX_API qx_status qx_array_check(const qx_graph *graph, size_t input, const qx_array *array,
                                qx_message *why);

/* Converts an array of float16, float32 or float64 `values` to the type of `tensor`, which is
 * float32, or quantized int8, uint8 or int16. Each value is rounded to float32, and then quantized
 * as QUANTIZE does. For a scale for each channel, the array's last axes are the tensor's.
 *
 * `clipped` receives the number of values that were more than one step outside the tensor's range,
 * or were finite and too large for float32. That usually means a mistake in the preprocessing, so
 * tell the user. `converted` must not overlap the values; if it is NULL, they are only checked
 * and counted.
 *
 * Fails with QX_INVALID for other types, or for a NaN that is to be quantized. */
QX_API qx_status qx_array_convert(const qx_tensor *tensor, const qx_array *array,
                                  const void *values, void *converted, size_t *clipped,
                                  qx_message *why);

/* Where the samples are in the arrays of a run. For an input of shape [1, 8, 8]: */
typedef enum {
    QX_LAYOUT_SINGLE = 0,     /* [1, 8, 8], or other sizes on its free axes: one sample */
    QX_LAYOUT_EXTRA_AXIS = 1, /* [N, 1, 8, 8]: N samples along one more leading axis */
    QX_LAYOUT_FIRST_AXIS = 2  /* [N, 8, 8]: N samples in place of the leading 1 */
} qx_layout_kind;

typedef struct {
    qx_layout_kind kind;
    size_t samples; /* at least 1 */
} qx_layout;

/* With a free leading axis, [N, 8, 8] is both one sample and N of them. This says which is meant.
 */
typedef enum { QX_PREFER_SINGLE = 0, QX_PREFER_SAMPLES = 1 } qx_layout_preference;

/* Finds the layout of `arrays`, and the `shapes` of one sample. Both lists have an entry for each
 * of the graph's inputs. Fails with QX_INVALID as qx_array_check() does, or unless all the arrays
 * hold the same number of samples. */
QX_API qx_status qx_layout_find(const qx_graph *graph, const qx_array *arrays,
                                qx_layout_preference preference, qx_layout *layout,
                                qx_shape *shapes, qx_message *why);

/* The array that holds all the samples of a session's output, or of any other tensor. Under
 * QX_LAYOUT_FIRST_AXIS, a tensor with no leading 1 gains an axis. */
QX_API qx_array qx_layout_array(qx_layout layout, const qx_tensor *tensor);

/* qx_layout_find(), then qx_session_create() with the shapes that it found in place of the
 * options' `input_shapes`. A `batch` of 0 means all the layout's samples. For `input_values`, give
 * the arrays' own memory, once it has the inputs' types: its first sample is then used.
 *
 * Converters mark a leading axis as free even where a later operator needs it to be 1. So if an
 * operator rejects the shapes of a single sample, and the arrays can be a batch, they are one. */
QX_API qx_status qx_session_create_for_arrays(qx_model *model, const qx_session_options *options,
                                              const qx_array *arrays,
                                              qx_layout_preference preference, qx_layout *layout,
                                              qx_session **session);

#ifdef __cplusplus
}
#endif
#endif
