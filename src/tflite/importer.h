/* What the parts of the importer share. Messages leave out the place, which import.c adds. */
#ifndef QX_TFLITE_IMPORTER_H
#define QX_TFLITE_IMPORTER_H

#include "tflite/flatbuffer.h"
#include "tflite/schema.h"
#include "tflite/tflite.h"

/* A subgraph is imported once, however many operators call it. */
typedef struct {
    qx_graph *graph; /* holds a reference; NULL until an operator calls it */
    bool is_open;    /* its operators are being imported */
} qx_imported_subgraph;

typedef struct {
    qx_context *context;
    qx_file *file;
    qx_graph *graph;
    qx_flat flat;
    qx_flat_vector subgraphs, buffers, operator_codes;
    qx_imported_subgraph *imported; /* by subgraph */
    size_t depth;                   /* of the calls that led to the graph */
    qx_region scratch; /* emptied after each tensor and operator, as the graph copies them */
    qx_message *why;
    size_t tensor_count, node_count; /* of all the subgraphs so far */
    qx_tensor_id *holders;           /* by buffer: the tensor that has its data, plus 1; or 0 */
    qx_flat_vector tensors;          /* of the subgraph whose tensors are being imported */
    size_t expanded_bytes;           /* of all the sparse constants so far */
} qx_importer;

/* Gives the graph of a subgraph that the operator being imported calls. The importer owns it. */
qx_status qx_import_called(qx_importer *importer, uint32_t index, qx_graph **graph);

/* Lists the SignatureDef tables in the graph. */
qx_status qx_import_signatures(qx_importer *importer, qx_flat_vector tables);

/* Adds a Tensor table to the graph. `fed` says that it is an input or that an operator writes
 * it. */
qx_status qx_import_tensor(qx_importer *importer, qx_flat_table table, bool fed);

/* Reads a Tensor table's shape and free axes. */
qx_status qx_import_shape(qx_importer *importer, qx_flat_table table, qx_tensor_def *def);

/* Finds the bytes of a buffer, which may be none. */
qx_status qx_import_buffer(qx_importer *importer, uint32_t index, qx_flat_vector *data);

/* Gives `def`, which has its type and shape, the dense form of a sparse constant. That lives in the
 * graph's memory. */
qx_status qx_import_sparse(qx_importer *importer, qx_flat_table sparsity, qx_flat_vector values,
                           qx_tensor_def *def);

/* Gives `def` the scales of a BlockwiseQuantization table or, if the library lacks that form, an
 * `opaque_kind`. */
qx_status qx_import_blocks(qx_importer *importer, qx_flat_table details, qx_tensor_def *def);

/* Gives the qx_combiner that a subgraph computes, or -1 if it is none of them. */
qx_status qx_import_combiner(qx_importer *importer, uint32_t subgraph, int *combiner);

/* Adds an Operator table to the graph. */
qx_status qx_import_operator(qx_importer *importer, qx_flat_table table);

/* Gives `node` the subgraphs that its Operator table names, and the name of a composite. The lists
 * live in the scratch region. */
qx_status qx_import_calls(qx_importer *importer, qx_flat_table table, int32_t code,
                          qx_node_def *node);

/* The options in the Operator table of a builtin. They may be absent. */
qx_flat_table qx_builtin_options(qx_flat_table table, const qx_tflite_builtin *builtin);

/* Gives `node`, which has its name, the options in its Operator table, if the library has that
 * operator. They live in the scratch region. Writes to `refusal` only if there is an option that
 * the library lacks. */
qx_status qx_import_options(qx_importer *importer, qx_flat_table table, int32_t code,
                            qx_node_def *node, qx_message *refusal);

/* Passes on the result of a call to the graph builder, with its message if it failed. */
static inline qx_status qx_import_result(qx_importer *importer, qx_status status)
{
    if (status == QX_NO_MEMORY) /* the context has added its limit, and will again */
        return QX_FAIL_MEMORY(importer->why);
    if (status != QX_OK)
        qx_message_set(importer->why, "%s", qx_context_error(importer->context));
    return status;
}

/* Copies a string to a region, after `prefix`. NULL if there is no memory. */
const char *qx_import_string(qx_region *region, const char *prefix, qx_flat_vector string);

#endif
