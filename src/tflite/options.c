/* An operator's options, read as its own list of them (ops/options.h) directs. */
#include "ops/op.h"
#include "tflite/flexbuffer.h"
#include "tflite/importer.h"
#include "tflite/schema.h"

typedef struct {
    qx_option *items; /* with room for QX_MAX_RANK values of each option */
    size_t count;
} option_list;

static void append(option_list *list, const qx_option_spec *spec, double value)
{
    list->items[list->count++] = (qx_option){spec->name, value};
}

static qx_status read_padding(uint8_t code, const qx_option_spec *spec, option_list *list,
                              qx_message *why)
{
    static const qx_padding paddings[] = {QX_PADDING_SAME, QX_PADDING_VALID};
    if (code >= QX_COUNT(paddings))
        return QX_FAIL(why, QX_INVALID, "its padding is %d, which is neither SAME nor VALID", code);
    append(list, spec, paddings[code]);
    return QX_OK;
}

static qx_status read_sizes(qx_flat_vector sizes, const qx_option_spec *spec, option_list *list,
                            qx_message *why)
{
    if (sizes.count > QX_MAX_RANK)
        return QX_FAIL(why, QX_UNSUPPORTED, "its %s has %zu axes, and the limit is %d", spec->name,
                       sizes.count, QX_MAX_RANK);

    /* Old converters wrote the shape of a scalar as [0]. */
    if (spec->kind == QX_OPTION_SHAPE && sizes.count == 1 && qx_flat_i32_at(sizes, 0) == 0)
        return QX_OK;
    for (size_t i = 0; i < sizes.count; i++)
        append(list, spec, qx_flat_i32_at(sizes, i));
    return QX_OK;
}

/* A builtin's options are the fields of a table, in order. */
static qx_status read_field(qx_flat_table table, unsigned slot, const qx_option_spec *spec,
                            option_list *list, qx_message *why)
{
    switch (spec->kind) {
    case QX_OPTION_INT:
        append(list, spec, qx_flat_i32(table, slot, spec->tflite_default));
        break;
    case QX_OPTION_REAL:
        append(list, spec, qx_flat_f32(table, slot, spec->tflite_default));
        break;
    case QX_OPTION_FLAG: /* with no table at all, the reference takes false whatever the default */
        append(list, spec, table.present && qx_flat_i8(table, slot, spec->tflite_default));
        break;
    case QX_OPTION_CHOICE:
        append(list, spec, qx_flat_i8(table, slot, spec->tflite_default));
        break;
    case QX_OPTION_PADDING:
        return read_padding(qx_flat_u8(table, slot, 0), spec, list, why);
    case QX_OPTION_ACCUMULATOR: {
        qx_type type = qx_tflite_type(qx_flat_u8(table, slot, 0));
        if (type == QX_INT32 || type == QX_INT64)
            append(list, spec, type == QX_INT32 ? 32 : 64);
        break;
    }
    case QX_OPTION_AXES:
    case QX_OPTION_SHAPE:
        return read_sizes(qx_flat_list(table, slot, sizeof(int32_t)), spec, list, why);
    case QX_OPTION_IGNORED:
        break;
    case QX_OPTION_REFUSED: /* the graph holds it, and checking the node then fails */
        if (qx_flat_list(table, slot, 1).count)
            append(list, spec, 1);
        break;
    }
    return QX_OK;
}

/* A custom operator's are a FlexBuffer map, with their names as its keys. */
static qx_status read_key(qx_flat_vector map, const qx_option_spec *spec, option_list *list,
                          qx_message *why)
{
    bool found = false;
    double value = 0;
    QX_TRY(qx_flex_number(map, spec->name, &found, &value, why));
    if (found)
        append(list, spec, value);
    return QX_OK;
}

static qx_flat_vector custom_options(qx_flat_table table)
{
    qx_flat_vector map = qx_flat_list(table, TFL_OPERATOR_CUSTOM_OPTIONS, 1);
    return map.count
               ? map
               : qx_flat_appended(table, TFL_OPERATOR_CUSTOM_OFFSET, TFL_OPERATOR_CUSTOM_SIZE);
}

qx_flat_table qx_builtin_options(qx_flat_table table, int32_t code)
{
    /* Like the reference, take a table of another type for no table. */
    uint8_t type = qx_tflite_options_type(code);
    return type && qx_flat_u8(table, TFL_OPERATOR_OPTIONS_TYPE, 0) == type
               ? qx_flat_child(table, TFL_OPERATOR_OPTIONS)
               : (qx_flat_table){.flat = table.flat};
}

qx_status qx_import_options(qx_importer *importer, qx_flat_table table, int32_t code,
                            qx_node_def *node)
{
    const qx_op_def *op = qx_op_find(node->op);
    unsigned count = 0;
    while (op && op->options && op->options[count].name && !op->options[count].own)
        count++;
    if (!count)
        return QX_OK;
    option_list list = {
        .items = qx_region_alloc(&importer->scratch, count, QX_MAX_RANK * sizeof(qx_option))};
    if (!list.items)
        return QX_FAIL_MEMORY(importer->why);

    if (code == TFL_CUSTOM_OPERATOR) {
        qx_flat_vector map = custom_options(table);
        for (unsigned i = 0; map.count && i < count; i++)
            QX_TRY(read_key(map, &op->options[i], &list, importer->why));
    } else {
        qx_flat_table fields = qx_builtin_options(table, code);
        for (unsigned i = 0; i < count; i++)
            QX_TRY(read_field(fields, i, &op->options[i], &list, importer->why));
    }
    node->options = list.items;
    node->option_count = list.count;
    return QX_OK;
}
