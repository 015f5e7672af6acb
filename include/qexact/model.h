/* A model is a graph that is known to be runnable. Any number of threads may use one at once. */
#ifndef QEXACT_MODEL_H
#define QEXACT_MODEL_H

#include "qexact/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct qx_model qx_model;

/* Checks a graph and makes a model of it; the graph can no longer be changed, and the caller still
 * destroys it. Fails with QX_UNSUPPORTED and one message that lists every node that cannot run,
 * with its index and types; with QX_INVALID if nodes are malformed, or a tensor is read before it
 * is written or is written twice; or with QX_NO_MEMORY. */
QX_API qx_status qx_model_create(qx_graph *graph, qx_model **model);

/* qx_graph_read_memory() or qx_graph_read_file(), then qx_model_create(). */
QX_API qx_status qx_model_load_memory(qx_context *context, const void *data, size_t bytes,
                                      qx_model **model);
QX_API qx_status qx_model_load_file(qx_context *context, const char *path, qx_model **model);

/* qx_graph_read_signature_memory() or qx_graph_read_signature_file(), then qx_model_create(). */
QX_API qx_status qx_model_load_signature_memory(qx_context *context, const void *data, size_t bytes,
                                                const char *signature, qx_model **model);
QX_API qx_status qx_model_load_signature_file(qx_context *context, const char *path,
                                              const char *signature, qx_model **model);

/* A model of another signature of the file that `model` came from; for NULL, of its first subgraph.
 * The file is not read again, and the two share its bytes and their packed weights. They may be
 * destroyed in either order. Fails as loading does, and with QX_INVALID if the model's graph was
 * built. */
QX_API qx_status qx_model_open_signature(qx_model *model, const char *signature, qx_model **other);

QX_API void qx_model_destroy(qx_model *model);

/* The model's inputs, outputs, tensors and nodes. Lives as long as the model. */
QX_API const qx_graph *qx_model_graph(const qx_model *model);

/* Whether an input's value decides a shape, as a slice's size or TOPK_V2's k does. A session is
 * then made for one value of it: see `input_values` in qx_session_options. False when out of range.
 */
QX_API bool qx_model_input_decides_shape(const qx_model *model, size_t index);

#ifdef __cplusplus
}
#endif
#endif
