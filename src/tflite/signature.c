/* Signatures, which go straight into the graph's memory: no public call adds them. */
#include "base/limits.h"
#include "graph/graph.h"
#include "tflite/importer.h"
#include "tflite/schema.h"

static const char *keep_string(qx_importer *importer, qx_flat_table table, unsigned slot)
{
    return qx_import_string(&importer->graph->memory, "", qx_flat_list(table, slot, 1));
}

static qx_status read_ports(qx_importer *importer, qx_flat_vector maps, size_t *count,
                            const char *const **kept_names, const qx_tensor_id **kept_ids)
{
    QX_TRY(qx_expect_at_most(maps.count, QX_MOST_PORTS, "inputs or outputs", importer->why));
    const char **names = qx_region_alloc(&importer->graph->memory, maps.count, sizeof *names);
    qx_tensor_id *ids = qx_region_alloc(&importer->graph->memory, maps.count, sizeof *ids);
    if (!names || !ids)
        return QX_FAIL_MEMORY(importer->why);
    for (size_t i = 0; i < maps.count; i++) {
        qx_flat_table map = qx_flat_table_at(maps, i);
        ids[i] = qx_flat_i32(map, TFL_TENSOR_MAP_TENSOR, 0);
        names[i] = keep_string(importer, map, TFL_TENSOR_MAP_NAME);
        if (!names[i])
            return QX_FAIL_MEMORY(importer->why);
    }
    *count = maps.count;
    *kept_names = names;
    *kept_ids = ids;
    return QX_OK;
}

static qx_status read_signature(qx_importer *importer, qx_flat_table table, qx_signature *to)
{
    to->subgraph = qx_flat_u32(table, TFL_SIGNATURE_SUBGRAPH, 0);
    to->name = keep_string(importer, table, TFL_SIGNATURE_KEY);
    if (!to->name)
        return QX_FAIL_MEMORY(importer->why);
    QX_TRY(read_ports(importer, qx_flat_tables(table, TFL_SIGNATURE_INPUTS), &to->input_count,
                      &to->input_names, &to->inputs));
    QX_TRY(read_ports(importer, qx_flat_tables(table, TFL_SIGNATURE_OUTPUTS), &to->output_count,
                      &to->output_names, &to->outputs));
    return qx_flat_check(&importer->flat, importer->why);
}

qx_status qx_import_signatures(qx_importer *importer, qx_flat_vector tables)
{
    qx_graph *graph = importer->graph;
    graph->signatures = qx_region_alloc(&graph->memory, tables.count, sizeof *graph->signatures);
    if (!graph->signatures)
        return QX_FAIL_MEMORY(importer->why);
    for (size_t i = 0; i < tables.count; i++) {
        qx_status status =
            read_signature(importer, qx_flat_table_at(tables, i), &graph->signatures[i]);
        if (status != QX_OK) {
            qx_message_locate(importer->why, "signature %zu", i);
            return status;
        }
    }
    graph->signature_count = tables.count;
    return QX_OK;
}

bool qx_tflite_has_signature(qx_bytes model, const char *name)
{
    qx_flat flat = {.data = model.data, .bytes = model.bytes};
    qx_flat_vector tables = qx_flat_tables(qx_flat_root(&flat), TFL_MODEL_SIGNATURES);
    size_t length = strlen(name);
    for (size_t i = 0; i < tables.count; i++) {
        qx_flat_vector key = qx_flat_list(qx_flat_table_at(tables, i), TFL_SIGNATURE_KEY, 1);
        if (key.count == length && !memcmp(qx_flat_bytes(key), name, length))
            return true;
    }
    return false;
}
