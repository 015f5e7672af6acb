/* A graph describes a network: tensors, and nodes that compute them. It can hold operators that
 * the library cannot run; qx_model_create() is what refuses them.
 *
 * One thread at a time may change a graph. Any number may read one that is not being changed. */
#ifndef QEXACT_GRAPH_H
#define QEXACT_GRAPH_H

#include "qexact/context.h"
#include "qexact/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct qx_graph qx_graph;

/* Tensors are numbered from 0 in the order in which they were added. */
typedef int32_t qx_tensor_id;
#define QX_NO_TENSOR (-1) /* in place of an optional input */

typedef struct {
    size_t struct_size;
    const char *name; /* optional */

    /* The shape of a node's output is worked out when a session is made, whatever stands here. */
    qx_tensor tensor;

    /* Bit i is set if the size along axis i is meant to be chosen for each session. */
    uint32_t free_axes;

    /* A constant's values, and their size, which must be the tensor's. NULL for any other. */
    const void *data;
    size_t data_bytes;
} qx_tensor_def;

/* A setting of an operator. An option that is a list is given once for each element. */
typedef struct {
    const char *name;
    double value;
} qx_option;

/* docs/operators.md gives each operator's inputs, types and options. */
typedef struct {
    size_t struct_size;
    const char *op; /* TFLite's name, such as "CONV_2D" */
    const qx_tensor_id *inputs;
    size_t input_count;
    const qx_tensor_id *outputs;
    size_t output_count;
    const qx_option *options;
    size_t option_count;
} qx_node_def;

/* Makes an empty graph. Fails with QX_NO_MEMORY. */
QX_API qx_status qx_graph_create(qx_context *context, qx_graph **graph);

/* Makes a graph from the first subgraph of a .tflite file, whether or not it can run. Tensors and
 * nodes keep the file's numbers. Nothing of `data` is used after the call. Fails with QX_INVALID
 * for a damaged file, QX_UNSUPPORTED, QX_IO or QX_NO_MEMORY. */
QX_API qx_status qx_graph_read_memory(qx_context *context, const void *data, size_t bytes,
                                      qx_graph **graph);
QX_API qx_status qx_graph_read_file(qx_context *context, const char *path, qx_graph **graph);

QX_API void qx_graph_destroy(qx_graph *graph);

/* These four copy all that they are given. They fail with QX_NO_MEMORY, or with QX_INVALID for a
 * description that contradicts itself, an unknown tensor, or a graph that a model was made from.
 * The graph is then as it was. Nodes run in the order in which they are added. `id` may be NULL. */
QX_API qx_status qx_graph_add_tensor(qx_graph *graph, const qx_tensor_def *def, qx_tensor_id *id);
QX_API qx_status qx_graph_add_node(qx_graph *graph, const qx_node_def *def);
QX_API qx_status qx_graph_add_input(qx_graph *graph, qx_tensor_id id);
QX_API qx_status qx_graph_add_output(qx_graph *graph, qx_tensor_id id);

QX_API size_t qx_graph_tensor_count(const qx_graph *graph);
QX_API size_t qx_graph_node_count(const qx_graph *graph);
QX_API size_t qx_graph_input_count(const qx_graph *graph);
QX_API size_t qx_graph_output_count(const qx_graph *graph);

/* These give NULL or QX_NO_TENSOR when out of range. Results live as long as the graph. */
QX_API const qx_tensor_def *qx_graph_tensor(const qx_graph *graph, qx_tensor_id id);
QX_API const qx_node_def *qx_graph_node(const qx_graph *graph, size_t index);
QX_API qx_tensor_id qx_graph_input(const qx_graph *graph, size_t index);
QX_API qx_tensor_id qx_graph_output(const qx_graph *graph, size_t index);

/* Says whether one node's operator, types, quantization and options can run: QX_OK,
 * QX_UNSUPPORTED or QX_INVALID. Shapes are checked when a session is made. */
QX_API qx_status qx_graph_check_node(const qx_graph *graph, size_t index, qx_message *why);

#ifdef __cplusplus
}
#endif
#endif
