/* Operators: name, inputs and outputs. */
#include "tflite/importer.h"
#include "tflite/schema.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char *custom_name(qx_importer *importer, qx_flat_vector code)
{
    const char *name = qx_import_string(&importer->scratch, "", code);
    if (name && !name[0])
        return "CUSTOM";

    /* A custom operator may borrow a builtin's name, but must not be run as that builtin. */
    if (name && qx_tflite_is_builtin_name(name))
        return qx_import_string(&importer->scratch, "CUSTOM_", code);
    return name;
}

static const char *builtin_name(qx_importer *importer, int32_t code)
{
    const char *name = qx_tflite_builtin_name(code);
    if (name)
        return name;
    char text[32] = "";
    snprintf(text, sizeof text, "BUILTIN_%" PRId32, code);
    return qx_region_copy(&importer->scratch, text, sizeof text, 1);
}

static qx_status read_code(qx_importer *importer, uint32_t index, int32_t *code, const char **name)
{
    if (index >= importer->operator_codes.count)
        return QX_FAIL(importer->why, QX_INVALID,
                       "it uses operator code %" PRIu32 ", but there are %zu", index,
                       importer->operator_codes.count);
    qx_flat_table table = qx_flat_table_at(importer->operator_codes, index);

    /* Old files have only the one-byte field, and in new ones it stops at 127. */
    int32_t wide = qx_flat_i32(table, TFL_CODE_BUILTIN, 0);
    int32_t narrow = (int32_t)qx_flat_i8(table, TFL_CODE_DEPRECATED_BUILTIN, 0);
    if (wide < 0 || narrow < 0)
        return QX_FAIL(importer->why, QX_INVALID, "its builtin code is negative");
    *code = narrow > wide ? narrow : wide;
    *name = *code == TFL_CUSTOM_OPERATOR
                ? custom_name(importer, qx_flat_list(table, TFL_CODE_CUSTOM, 1))
                : builtin_name(importer, *code);
    return *name ? QX_OK : QX_FAIL_MEMORY(importer->why);
}

/* The file marks an absent input with -1, which is QX_NO_TENSOR. */
static qx_status read_ids(qx_importer *importer, qx_flat_table table, unsigned slot,
                          const qx_tensor_id **ids, size_t *count)
{
    qx_flat_vector list = qx_flat_list(table, slot, sizeof(int32_t));
    if (list.count == 0)
        return QX_OK;
    qx_tensor_id *copy = qx_region_alloc(&importer->scratch, list.count, sizeof *copy);
    if (!copy)
        return QX_FAIL_MEMORY(importer->why);
    for (size_t i = 0; i < list.count; i++)
        copy[i] = qx_flat_i32_at(list, i);
    *ids = copy;
    *count = list.count;
    return QX_OK;
}

/* The shared name, after the container and a colon if there is one. */
static qx_status read_variable(qx_importer *importer, qx_flat_table options, const char **name)
{
    qx_flat_vector container = qx_flat_list(options, TFL_VAR_HANDLE_CONTAINER, 1);
    char *prefix = qx_region_alloc(&importer->scratch, qx_size_add(container.count, 2), 1);
    if (!prefix)
        return QX_FAIL_MEMORY(importer->why);
    memcpy(prefix, qx_flat_bytes(container), container.count);
    prefix[container.count] = container.count ? ':' : '\0';
    prefix[container.count + 1] = '\0';
    *name =
        qx_import_string(&importer->scratch, prefix, qx_flat_list(options, TFL_VAR_HANDLE_NAME, 1));
    return *name ? QX_OK : QX_FAIL_MEMORY(importer->why);
}

static qx_status add_call_once(qx_importer *importer, qx_flat_table options, qx_node_def node)
{
    qx_graph *called = NULL;
    QX_TRY(qx_import_called(importer, qx_flat_u32(options, TFL_CALL_ONCE_SUBGRAPH, 0), &called));
    node.subgraphs = &called;
    node.subgraph_count = 1;
    qx_status status = qx_import_result(importer, qx_graph_add_node(importer->graph, &node));
    qx_graph_destroy(called);
    return status;
}

qx_status qx_import_operator(qx_importer *importer, qx_flat_table table)
{
    qx_node_def node = {.struct_size = sizeof node};
    int32_t code = 0;
    QX_TRY(read_code(importer, qx_flat_u32(table, TFL_OPERATOR_CODE_INDEX, 0), &code, &node.op));
    QX_TRY(read_ids(importer, table, TFL_OPERATOR_INPUTS, &node.inputs, &node.input_count));
    QX_TRY(read_ids(importer, table, TFL_OPERATOR_OUTPUTS, &node.outputs, &node.output_count));
    QX_TRY(read_ids(importer, table, TFL_OPERATOR_INTERMEDIATES, &node.intermediates,
                    &node.intermediate_count));
    QX_TRY(qx_import_options(importer, table, code, &node));
    if (!strcmp(node.op, "VAR_HANDLE"))
        QX_TRY(read_variable(importer, qx_builtin_options(table, code), &node.variable));
    QX_TRY(qx_flat_check(&importer->flat, importer->why));
    if (!strcmp(node.op, "CALL_ONCE") && !importer->called)
        return add_call_once(importer, qx_builtin_options(table, code), node);
    return qx_import_result(importer, qx_graph_add_node(importer->graph, &node));
}
