/* Builtin options. A table maps each operator's fields to the options of docs/operators.md, so a
 * new operator needs one row here and no code. */
#include "tflite/importer.h"
#include "tflite/schema.h"

#include <string.h>

typedef enum {
    FIELD_BOOL,
    FIELD_ENUM, /* numbered alike in the library; the operator refuses values that it lacks */
    FIELD_INT,
    FIELD_FLOAT,
    FIELD_PADDING,
    FIELD_SHAPE /* a list of sizes */
} field_kind;

typedef struct {
    const char *option;
    unsigned slot;
    field_kind kind;
    int32_t fallback; /* the schema's default, which need not be the library's */
} field;

#define MAX_FIELDS 6

typedef struct {
    const char *op;
    uint8_t type; /* the table's number in the BuiltinOptions union */
    field fields[MAX_FIELDS];
} option_map;

/* clang-format off */
#define WINDOW_FIELDS \
    {"padding", 0, FIELD_PADDING, 0}, {"stride_w", 1, FIELD_INT, 0}, {"stride_h", 2, FIELD_INT, 0}
#define SUM_FIELDS {"activation", 0, FIELD_ENUM, 0}, {"pot_scale_int16", 1, FIELD_BOOL, 1}
#define POOL_FIELDS \
    WINDOW_FIELDS, {"filter_w", 3, FIELD_INT, 0}, {"filter_h", 4, FIELD_INT, 0}, \
    {"activation", 5, FIELD_ENUM, 0}

/* Fields that repeat what the tensors say, such as depth_multiplier, are left out. */
static const option_map maps[] = {
    {"ADD", 11, {SUM_FIELDS}},
    {"AVERAGE_POOL_2D", 5, {POOL_FIELDS}},
    {"CONV_2D", 1, {
        WINDOW_FIELDS, {"activation", 3, FIELD_ENUM, 0},
        {"dilation_w", 4, FIELD_INT, 1}, {"dilation_h", 5, FIELD_INT, 1}}},
    {"DEPTHWISE_CONV_2D", 2, {
        WINDOW_FIELDS, {"activation", 4, FIELD_ENUM, 0},
        {"dilation_w", 5, FIELD_INT, 1}, {"dilation_h", 6, FIELD_INT, 1}}},
    {"FULLY_CONNECTED", 8, {
        {"activation", 0, FIELD_ENUM, 0}, {"weights_format", 1, FIELD_ENUM, 0},
        {"keep_dims", 2, FIELD_BOOL, 0}}},
    {"MAX_POOL_2D", 5, {POOL_FIELDS}},
    {"MEAN", 27, {{"keep_dims", 0, FIELD_BOOL, 0}}},
    {"MUL", 21, {{"activation", 0, FIELD_ENUM, 0}}},
    {"PACK", 59, {{"axis", 1, FIELD_INT, 0}}},
    {"RESHAPE", 17, {{"new_shape", 0, FIELD_SHAPE, 0}}},
    {"SOFTMAX", 9, {{"beta", 0, FIELD_FLOAT, 0}}},
    {"STRIDED_SLICE", 32, {
        {"begin_mask", 0, FIELD_INT, 0}, {"end_mask", 1, FIELD_INT, 0},
        {"ellipsis_mask", 2, FIELD_INT, 0}, {"new_axis_mask", 3, FIELD_INT, 0},
        {"shrink_axis_mask", 4, FIELD_INT, 0}, {"offset", 5, FIELD_BOOL, 0}}},
    {"SUB", 28, {SUM_FIELDS}},
};
/* clang-format on */

typedef struct {
    qx_option *items; /* with room for QX_MAX_RANK values of each field */
    size_t count;
} option_list;

static void append(option_list *list, const field *from, double value)
{
    list->items[list->count++] = (qx_option){from->option, value};
}

static qx_status read_padding(qx_flat_table table, const field *from, option_list *list,
                              qx_message *why)
{
    static const qx_padding paddings[] = {QX_PADDING_SAME, QX_PADDING_VALID};
    uint8_t code = qx_flat_u8(table, from->slot, (uint8_t)from->fallback);
    if (code >= QX_COUNT(paddings))
        return QX_FAIL(why, QX_INVALID, "its padding is %d, which is neither SAME nor VALID", code);
    append(list, from, paddings[code]);
    return QX_OK;
}

static qx_status read_sizes(qx_flat_table table, const field *from, option_list *list,
                            qx_message *why)
{
    qx_flat_vector sizes = qx_flat_list(table, from->slot, sizeof(int32_t));
    if (sizes.count > QX_MAX_RANK)
        return QX_FAIL(why, QX_UNSUPPORTED, "its %s has %zu axes, and the limit is %d",
                       from->option, sizes.count, QX_MAX_RANK);

    /* Old converters wrote the shape of a scalar as [0]. */
    if (sizes.count == 1 && qx_flat_i32_at(sizes, 0) == 0)
        return QX_OK;
    for (size_t i = 0; i < sizes.count; i++)
        append(list, from, qx_flat_i32_at(sizes, i));
    return QX_OK;
}

static qx_status read_field(qx_flat_table table, const field *from, option_list *list,
                            qx_message *why)
{
    switch (from->kind) {
    case FIELD_BOOL:
        append(list, from, qx_flat_u8(table, from->slot, (uint8_t)from->fallback) != 0);
        break;
    case FIELD_ENUM:
        append(list, from, qx_flat_i8(table, from->slot, (int8_t)from->fallback));
        break;
    case FIELD_INT:
        append(list, from, qx_flat_i32(table, from->slot, from->fallback));
        break;
    case FIELD_FLOAT:
        append(list, from, qx_flat_f32(table, from->slot, (float)from->fallback));
        break;
    case FIELD_PADDING:
        return read_padding(table, from, list, why);
    case FIELD_SHAPE:
        return read_sizes(table, from, list, why);
    }
    return QX_OK;
}

static const option_map *find_map(const char *op)
{
    for (size_t i = 0; i < QX_COUNT(maps); i++)
        if (strcmp(maps[i].op, op) == 0)
            return &maps[i];
    return NULL;
}

qx_status qx_import_options(qx_importer *importer, qx_flat_table table, qx_node_def *node)
{
    const option_map *map = find_map(node->op);
    if (!map)
        return QX_OK;

    /* Like the reference, take a table of another type for no table. */
    qx_flat_table options = {.flat = table.flat};
    if (qx_flat_u8(table, TFL_OPERATOR_OPTIONS_TYPE, 0) == map->type)
        options = qx_flat_child(table, TFL_OPERATOR_OPTIONS);

    option_list list = {0};
    list.items = qx_region_alloc(&importer->scratch, MAX_FIELDS, QX_MAX_RANK * sizeof(qx_option));
    if (!list.items)
        return QX_FAIL_MEMORY(importer->why);
    for (size_t i = 0; i < MAX_FIELDS && map->fields[i].option; i++)
        QX_TRY(read_field(options, &map->fields[i], &list, importer->why));
    node->options = list.items;
    node->option_count = list.count;
    return QX_OK;
}
