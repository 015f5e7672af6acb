/* The subgraphs that an operator calls. */
#include "tflite/importer.h"

/* Imports the subgraphs whose numbers are in `count` slots of a table, from `first_slot` on. */
static qx_status read_subgraphs(qx_importer *importer, qx_flat_table options, unsigned first_slot,
                                unsigned count, qx_node_def *node)
{
    qx_graph **graphs = (qx_graph **)qx_region_alloc(&importer->scratch, count, sizeof(void *));
    if (!graphs)
        return QX_FAIL_MEMORY(importer->why);
    for (unsigned i = 0; i < count; i++) {
        uint32_t index = qx_flat_u32(options, first_slot + i, 0);
        QX_TRY(qx_flat_check(&importer->flat, importer->why));
        QX_TRY(qx_import_called(importer, index, &graphs[i]));
    }
    node->subgraphs = graphs;
    node->subgraph_count = count;
    return QX_OK;
}

/* Its attributes and version only tell a runtime that knows the name how to replace it. */
static qx_status read_composite(qx_importer *importer, qx_flat_table table, qx_node_def *node)
{
    if (qx_flat_u8(table, TFL_OPERATOR_OPTIONS_2_TYPE, 0) != TFL_COMPOSITE_OPTIONS_TYPE)
        return QX_FAIL(importer->why, QX_INVALID, "it is a composite with no decomposition");
    qx_flat_table options = qx_flat_child(table, TFL_OPERATOR_OPTIONS_2);
    qx_flat_vector name = qx_flat_list(options, TFL_COMPOSITE_NAME, 1);
    if (name.count) {
        node->composite = qx_import_string(&importer->scratch, "", name);
        if (!node->composite)
            return QX_FAIL_MEMORY(importer->why);
    }
    return read_subgraphs(importer, options, TFL_COMPOSITE_SUBGRAPH, 1, node);
}

qx_status qx_import_calls(qx_importer *importer, qx_flat_table table, int32_t code,
                          qx_node_def *node)
{
    const qx_tflite_builtin *builtin = qx_tflite_find_builtin(code);
    switch (code) {
    case TFL_CALL_ONCE_OPERATOR:
        return read_subgraphs(importer, qx_builtin_options(table, builtin), TFL_CALL_ONCE_SUBGRAPH,
                              1, node);
    case TFL_IF_OPERATOR: /* the only fields of both name their two subgraphs */
    case TFL_WHILE_OPERATOR:
        return read_subgraphs(importer, qx_builtin_options(table, builtin), 0, 2, node);
    case TFL_COMPOSITE_OPERATOR:
        return read_composite(importer, table, node);
    default:
        return QX_OK;
    }
}
