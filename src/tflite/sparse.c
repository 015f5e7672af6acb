/* Expanding sparse constants.
 *
 * A file stores one as a tree with a level for each axis, in any order. An axis may be cut into
 * blocks, and the position within a block is then a further level. A node has either every child
 * (a dense level) or those that a list names (a compressed level, as in the CSR format). The
 * nodes of each level are numbered from 0 in order, and leaf i has the buffer's element i. */
#include "base/limits.h"
#include "graph/graph.h"
#include "tflite/importer.h"

#include <inttypes.h>

enum { MOST_LEVELS = 2 * QX_MAX_RANK };

typedef struct {
    qx_flat_vector values;
    size_t width; /* of one, in bytes */
} index_list;

typedef struct {
    size_t extent; /* the children of a node that lacks none */
    size_t stride; /* elements of the dense tensor from one to the next */
    bool compressed;
    index_list segments; /* node i's children are the nodes from segments[i] to segments[i + 1] */
    index_list indices;  /* each child's place among the `extent` */
} level;

typedef struct {
    level levels[MOST_LEVELS];
    size_t level_count;
    size_t bits; /* of an element */
    const uint8_t *leaves;
    uint8_t *dense;
} tree;

/* A negative index comes out as 2^31 or more, which is past every limit. */
static size_t index_at(const index_list *list, size_t i)
{
    const uint8_t *bytes = qx_flat_bytes(list->values) + i * list->width;
    size_t value = 0;
    for (size_t k = 0; k < list->width; k++)
        value |= (size_t)bytes[k] << 8 * k;
    return value;
}

/* Reads a SparseIndexVector union, whose type is in the slot before it. It is empty if absent. */
static index_list read_indices(qx_flat_table table, unsigned slot)
{
    static const uint8_t widths[] = {0, sizeof(int32_t), sizeof(uint16_t), sizeof(uint8_t)};
    uint8_t type = qx_flat_u8(table, slot - 1, 0);
    if (type == 0 || type >= QX_COUNT(widths))
        return (index_list){.values = {.flat = table.flat}};
    qx_flat_table holder = qx_flat_child(table, slot);
    return (index_list){.values = qx_flat_list(holder, TFL_INDEX_VECTOR_VALUES, widths[type]),
                        .width = widths[type]};
}

/* Gives the level of each axis, and then of each block's axis. */
static qx_status invert_order(qx_flat_vector order, size_t *level_of, qx_message *why)
{
    uint32_t seen = 0;
    for (size_t i = 0; i < order.count; i++) {
        uint32_t axis = (uint32_t)qx_flat_i32_at(order, i);
        if (axis >= order.count || seen >> axis & 1)
            return QX_FAIL(why, QX_INVALID, "its traversal order is not a permutation");
        seen |= 1u << axis;
        level_of[axis] = i;
    }
    return QX_OK;
}

/* Sets the extent and the stride of every level. */
static qx_status measure_levels(qx_flat_table sparsity, qx_flat_vector tables,
                                const qx_shape *shape, tree *found, qx_message *why)
{
    qx_flat_vector order = qx_flat_list(sparsity, TFL_SPARSITY_ORDER, sizeof(int32_t));
    qx_flat_vector blocks = qx_flat_list(sparsity, TFL_SPARSITY_BLOCK_MAP, sizeof(int32_t));
    if (blocks.count > shape->rank || order.count != shape->rank + blocks.count ||
        tables.count != order.count)
        return QX_FAIL(why, QX_INVALID,
                       "it orders %zu axes and describes %zu, but there are %zu, and %zu of blocks",
                       order.count, tables.count, shape->rank, blocks.count);
    size_t level_of[MOST_LEVELS] = {0};
    QX_TRY(invert_order(order, level_of, why));
    found->level_count = order.count;

    size_t stride = 1;
    for (size_t axis = shape->rank; axis-- > 0; stride *= shape->dims[axis])
        found->levels[level_of[axis]] = (level){.extent = shape->dims[axis], .stride = stride};
    uint32_t blocked = 0;
    for (size_t b = 0; b < blocks.count; b++) {
        uint32_t axis = (uint32_t)qx_flat_i32_at(blocks, b);
        if (axis >= shape->rank || blocked >> axis & 1)
            return QX_FAIL(why, QX_INVALID, "its block map has a wrong or repeated axis");
        blocked |= 1u << axis;
        size_t inner = level_of[shape->rank + b];
        level *outer = &found->levels[level_of[axis]];
        int32_t size = qx_flat_i32(qx_flat_table_at(tables, inner), TFL_LEVEL_DENSE_SIZE, 0);
        if (size <= 0 || outer->extent % (size_t)size)
            return QX_FAIL(why, QX_INVALID,
                           "blocks of %" PRId32 " do not divide axis %" PRIu32 " of the shape %s",
                           size, axis, qx_shape_text(shape).text);
        found->levels[inner] = (level){.extent = (size_t)size, .stride = outer->stride};
        outer->extent /= (size_t)size;
        outer->stride *= (size_t)size;
    }
    return QX_OK;
}

/* This and the next check a level, and turn `count` from the number of the nodes above it into the
 * number of its own. */
static qx_status check_compressed(const level *here, size_t *count, qx_message *why)
{
    if (here->segments.values.count <= *count)
        return QX_FAIL(why, QX_INVALID, "it has %zu segment bounds for %zu segments",
                       here->segments.values.count, *count);
    size_t end = 0;
    for (size_t i = 0; i <= *count; i++) {
        size_t bound = index_at(&here->segments, i);
        if (bound < end || bound > (i ? here->indices.values.count : 0))
            return QX_FAIL(why, QX_INVALID, "segment bound %zu is out of order or out of range", i);
        end = bound;
    }
    for (size_t i = 0; i < end; i++)
        if (index_at(&here->indices, i) >= here->extent)
            return QX_FAIL(why, QX_INVALID, "index %zu is outside an axis of %zu", i, here->extent);
    *count = end;
    return QX_OK;
}

static qx_status read_level(qx_flat_table table, level *here, size_t *count, qx_message *why)
{
    uint8_t format = qx_flat_u8(table, TFL_LEVEL_FORMAT, TFL_DENSE_LEVEL);
    if (format == TFL_COMPRESSED_LEVEL) {
        here->compressed = true;
        here->segments = read_indices(table, TFL_LEVEL_SEGMENTS);
        here->indices = read_indices(table, TFL_LEVEL_INDICES);
        return check_compressed(here, count, why);
    }
    if (format != TFL_DENSE_LEVEL)
        return QX_FAIL(why, QX_UNSUPPORTED, "its format is %d, which is neither dense nor CSR",
                       format);
    int32_t size = qx_flat_i32(table, TFL_LEVEL_DENSE_SIZE, 0);
    if (size < 0 || (size_t)size != here->extent)
        return QX_FAIL(why, QX_INVALID, "its dense size is %" PRId32 ", expected %zu", size,
                       here->extent);
    *count = qx_size_mul(*count, here->extent);
    return QX_OK;
}

/* Checks the whole tree, so that expanding it need check nothing. Each level's nodes are then no
 * more than the entries of a list in the file, which bounds the time that this takes. */
static qx_status read_tree(qx_flat_table sparsity, const qx_shape *shape, size_t leaf_bytes,
                           tree *found, qx_message *why)
{
    qx_flat_vector tables = qx_flat_tables(sparsity, TFL_SPARSITY_LEVELS);
    QX_TRY(measure_levels(sparsity, tables, shape, found, why));
    size_t count = 1;
    for (size_t i = 0; i < found->level_count; i++) {
        qx_status status = read_level(qx_flat_table_at(tables, i), &found->levels[i], &count, why);
        if (status != QX_OK) {
            qx_message_locate(why, "dimension %zu", i);
            return status;
        }
    }
    if (qx_div_up(qx_size_mul(count, found->bits), CHAR_BIT) > leaf_bytes || count == SIZE_MAX)
        return QX_FAIL(why, QX_INVALID, "it has %zu values, but its data has %zu bytes", count,
                       leaf_bytes);
    return QX_OK;
}

static void copy_leaf(const tree *whole, size_t leaf, size_t element)
{
    size_t bits = whole->bits, size = bits / CHAR_BIT;
    if (size) {
        memcpy(whole->dense + element * size, whole->leaves + leaf * size, size);
        return;
    }
    size_t per_byte = CHAR_BIT / bits, shift = element % per_byte * bits;
    unsigned mask = (1u << bits) - 1;
    unsigned value = (unsigned)whole->leaves[leaf / per_byte] >> leaf % per_byte * bits & mask;
    uint8_t *byte = &whole->dense[element / per_byte];
    *byte = (uint8_t)((*byte & ~(mask << shift)) | value << shift);
}

/* Copies the leaves beneath a node, whose first possible leaf would go to `element`. */
static void expand(const tree *whole, size_t depth, size_t node, size_t element)
{
    if (depth == whole->level_count) {
        copy_leaf(whole, node, element);
        return;
    }
    const level *here = &whole->levels[depth];
    size_t first = here->compressed ? index_at(&here->segments, node) : node * here->extent;
    size_t end = here->compressed ? index_at(&here->segments, node + 1) : first + here->extent;
    for (size_t child = first; child < end; child++) {
        size_t index = here->compressed ? index_at(&here->indices, child) : child - first;
        expand(whole, depth + 1, child, element + index * here->stride);
    }
}

static qx_status allocate_dense(qx_importer *importer, size_t bytes, uint8_t **dense)
{
    size_t most =
        qx_size_add(QX_EXPANSION_BASE, qx_size_mul(importer->flat.bytes, QX_EXPANSION_PER_BYTE));
    importer->expanded_bytes = qx_size_add(importer->expanded_bytes, bytes);
    QX_TRY(qx_expect_at_most(importer->expanded_bytes, most, "bytes of expanded sparse constants",
                             importer->why));
    *dense = qx_region_alloc(&importer->graph->memory, bytes, 1);
    if (!*dense)
        return QX_FAIL(importer->why, QX_NO_MEMORY,
                       "out of memory for a sparse constant that expands to %zu bytes", bytes);
    memset(*dense, 0, bytes);
    return QX_OK;
}

qx_status qx_import_sparse(qx_importer *importer, qx_flat_table sparsity, qx_flat_vector values,
                           qx_tensor_def *def)
{
    QX_TRY(qx_tensor_check(&def->tensor, importer->why));
    tree whole = {.bits = qx_type_bits(def->tensor.type), .leaves = qx_flat_bytes(values)};
    qx_status status = read_tree(sparsity, &def->tensor.shape, values.count, &whole, importer->why);
    if (status != QX_OK) {
        qx_message_locate(importer->why, "its sparse layout");
        return status;
    }
    def->data_bytes = qx_tensor_bytes(&def->tensor);
    QX_TRY(allocate_dense(importer, def->data_bytes, &whole.dense));
    if (def->data_bytes)
        expand(&whole, 0, 0, 0);
    def->data = whole.dense;
    def->flags |= QX_TENSOR_SPARSE;
    return QX_OK;
}
