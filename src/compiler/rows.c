/* The nodes of a loop's body that read or write a tensor row by row. A row is the part at one index
 * of the first axis.
 *
 * Where the index follows from the iteration, and stays in range, the row is copied by a step whose
 * operand advances. That needs no check of the index, and so no wait for a device. */
#include "compiler/loop.h"
#include "primitives/routines/routine.h"

/* Of a hoisted layer's results for all the rows, which the arena then holds. */
enum { MOST_HOISTED_BYTES = 16 << 20 };

typedef struct qx_row_copy {
    const qx_value *source;
    qx_progression index;
} qx_row_copy;

/* A FULLY_CONNECTED of a row is computed for all the rows before the loop, since a GEMM reads its
 * weights once, and the loop only copies the row of results. Each row's bytes are the same. */
typedef struct qx_hoisted_layer {
    struct qx_hoisted_layer *next;
    const qx_node_def *def;
    qx_operand rows; /* the lowest that the loop reads */
    size_t copy_step;
} qx_hoisted_layer;

static const qx_value *input_of(const qx_scope *body, const qx_node_def *def, size_t index)
{
    return &body->values[def->inputs[index]];
}

static size_t row_bytes(const qx_tensor *tensor)
{
    return qx_tensor_bytes(tensor) / tensor->shape.dims[0];
}

static bool has_rows(const qx_tensor *tensor)
{
    return tensor->shape.rank && qx_type_size(tensor->type) && qx_tensor_bytes(tensor) &&
           !tensor->channel_scales;
}

static int64_t last_index(const qx_loop *loop, qx_progression index)
{
    return index.start + index.step * (int64_t)(loop->count - 1);
}

/* Whether `length` rows from the index on are in a tensor, at every iteration. */
static bool stays_within(const qx_loop *loop, qx_progression index, size_t length,
                         const qx_tensor *tensor)
{
    if (loop->count == QX_ENDLESS)
        return false;
    int64_t most = (int64_t)tensor->shape.dims[0] - (int64_t)length, last = last_index(loop, index);
    return index.start >= 0 && index.start <= most && last >= 0 && last <= most;
}

/* Copies `bytes`. One of the two operands, `moving`, is at row `index` of rows of `row` bytes. */
static void copy_row(qx_program *program, qx_operand to, qx_operand from, size_t bytes,
                     size_t moving, qx_progression index, size_t row)
{
    qx_emit_bytes(program, to, from, bytes);
    if (program->failed)
        return;
    qx_step *step = &program->steps[program->step_count - 1];
    step->operands[moving].offset += (size_t)index.start * row;
    step->advance[moving] = (ptrdiff_t)((size_t)index.step * row);
}

/* --- Reading a row --- */

static bool is_from_before(const qx_scope *body, const qx_value *value)
{
    const qx_buffer *buffer = &body->lowering->program->buffers[value->place.buffer];
    return buffer->kind == QX_BUFFER_CONSTANT ||
           (value->place.buffer < body->loop->first_buffer && !buffer->variable);
}

/* Lowers a GATHER of one row, if it is that. */
static bool read_row(const qx_scope *body, const qx_node_def *def, qx_status *status)
{
    qx_program *program = body->lowering->program;
    const qx_value *source = input_of(body, def, 0);
    const qx_shape *indices = &input_of(body, def, 1)->tensor.shape;
    qx_value row = {.tensor = source->tensor};
    qx_progression index;
    if (qx_given_option(def, "axis") != 0 || qx_given_option(def, "batch_dims") != 0 ||
        indices->rank > 1 || !has_rows(&source->tensor) ||
        !qx_find_progression(body, def->inputs[1], &index) || !index.step ||
        !stays_within(body->loop, index, 1, &source->tensor))
        return false;

    row.tensor.shape.dims[0] = 1;
    if (!indices->rank)
        row.tensor.shape = qx_without_axis(&source->tensor.shape, 0);
    size_t bytes = row_bytes(&source->tensor);
    row.place = qx_program_temporary(program, bytes);
    copy_row(program, row.place, source->place, bytes, QX_OPERAND_INPUT, index, bytes);
    *status = qx_bind_value(&body->values[def->outputs[0]], &row, body->lowering->why);

    qx_row_copy *copy =
        is_from_before(body, source) ? qx_program_alloc(program, 1, sizeof *copy) : NULL;
    if (copy)
        *copy = (qx_row_copy){.source = source, .index = index};
    body->loop->uses[def->outputs[0]].row = copy;
    return true;
}

static bool can_hoist(const qx_scope *body, const qx_node_def *def)
{
    const qx_loop *loop = body->loop;
    const qx_row_copy *row = loop->uses[def->inputs[0]].row;
    if (!row || !loop->is_counted || loop->count < 2 || def->output_count != 1 ||
        (row->index.step != 1 && row->index.step != -1))
        return false;
    for (size_t i = 1; i < def->input_count; i++)
        if (def->inputs[i] != QX_NO_TENSOR &&
            !qx_program_is_constant(body->lowering->program, input_of(body, def, i)->place))
            return false;
    const qx_tensor *out = &body->values[def->outputs[0]].tensor;
    return has_rows(out) && qx_size_mul(qx_tensor_bytes(out), loop->count) <= MOST_HOISTED_BYTES;
}

/* The node has been lowered in the loop, which checked it. Those steps are left to be pruned. */
static void hoist(const qx_scope *body, const qx_node_def *def)
{
    qx_program *program = body->lowering->program;
    qx_loop *loop = body->loop;
    const qx_row_copy *row = loop->uses[def->inputs[0]].row;
    qx_hoisted_layer *layer = qx_program_alloc(program, 1, sizeof *layer);
    if (!layer)
        return;
    int64_t lowest = row->index.step > 0 ? row->index.start : last_index(loop, row->index);
    *layer = (qx_hoisted_layer){.next = loop->hoisted,
                                .def = def,
                                .rows = row->source->place,
                                .copy_step = program->step_count};
    layer->rows.offset += (size_t)lowest * row_bytes(&row->source->tensor);
    loop->hoisted = layer;

    qx_value *out = &body->values[def->outputs[0]];
    size_t bytes = qx_tensor_bytes(&out->tensor);
    qx_progression index = {.start = row->index.start - lowest, .step = row->index.step};
    out->place = qx_program_temporary(program, bytes);
    copy_row(program, out->place, (qx_operand){0}, bytes, QX_OPERAND_INPUT, index, bytes);
}

static qx_status lower_for_all_rows(const qx_scope *body, const qx_hoisted_layer *layer)
{
    qx_program *program = body->lowering->program;
    qx_value *in = &body->values[layer->def->inputs[0]];
    qx_value *out = &body->values[layer->def->outputs[0]];
    const qx_value one_in = *in, one_out = *out;
    size_t depth = input_of(body, layer->def, 1)->tensor.shape.dims[1];
    size_t rows = qx_shape_elements(&in->tensor.shape) / depth * body->loop->count;
    in->tensor.shape = (qx_shape){.rank = 2, .dims = {rows, depth}};
    in->place = layer->rows;
    out->placed = false;
    QX_TRY(qx_lower_node(body, layer->def));

    qx_operand *results = &program->steps[layer->copy_step].operands[QX_OPERAND_INPUT];
    *results = (qx_operand){out->place.buffer, out->place.offset + results->offset};
    *in = one_in;
    *out = one_out;
    return QX_OK;
}

qx_status qx_lower_hoisted(const qx_scope *body)
{
    uint64_t macs = body->lowering->macs; /* which the loop has counted */
    for (const qx_hoisted_layer *layer = body->loop->hoisted; layer; layer = layer->next)
        QX_TRY(lower_for_all_rows(body, layer));
    body->lowering->macs = macs;
    return QX_OK;
}

/* --- Writing rows --- */

/* Whether a tensor is constant, and all its integers are `expected`. */
static bool is_all(const qx_scope *body, qx_tensor_id id, int64_t expected, size_t *count)
{
    const qx_value *value = &body->values[id];
    *count = qx_shape_elements(&value->tensor.shape);
    if (*count > QX_MAX_RANK || !qx_type_in(value->tensor.type, QX_INDEX_TYPES))
        return false;
    const void *data = qx_program_values(body->lowering->program, value->place);
    for (size_t i = 0; i < *count; i++)
        if (!data || qx_get_wide(data, i, value->tensor.type) != expected)
            return false;
    return true;
}

static bool is_list_of(const qx_scope *body, qx_tensor_id id, size_t rank, int64_t expected)
{
    size_t count = 0;
    return is_all(body, id, expected, &count) && count == rank;
}

/* Whether a tensor is a list of `rank` integers: a progression, and then only `rest`. */
static bool starts_with_progression(const qx_scope *body, qx_tensor_id id, size_t rank,
                                    int64_t rest, qx_progression *first)
{
    const qx_node_def *def = body->loop->uses[id].producer;
    if (qx_shape_elements(&body->values[id].tensor.shape) != rank)
        return false;
    if (!qx_is_op(def, "CONCATENATION") && !qx_is_op(def, "PACK"))
        return rank == 1 && qx_find_progression(body, id, first);
    for (size_t i = 1, count = 0; i < def->input_count; i++)
        if (!is_all(body, def->inputs[i], rest, &count))
            return false;
    return qx_find_progression(body, def->inputs[0], first);
}

/* Gives `list` with the rows from `index` on replaced by `rows`, as a node's output. */
typedef struct {
    qx_tensor_id list, rows, output;
    qx_progression index;
    size_t readers; /* how often the update itself reads the list */
} list_update;

static bool is_possible(const qx_scope *body, const list_update *update)
{
    const qx_tensor *list = &body->values[update->list].tensor;
    const qx_tensor *rows = &body->values[update->rows].tensor;
    qx_shape expected = list->shape;
    expected.dims[0] = rows->shape.dims[0];
    return has_rows(list) && has_rows(rows) && qx_shape_equal(&rows->shape, &expected) &&
           stays_within(body->loop, update->index, rows->shape.dims[0], list);
}

/* A slot's list is updated in its home, if nothing else in the body wants the old one. */
static qx_status write_rows(const qx_scope *body, const list_update *update)
{
    qx_program *program = body->lowering->program;
    const qx_tensor_use *use = &body->loop->uses[update->list];
    const qx_value *rows = &body->values[update->rows];
    qx_value list = body->values[update->list];
    if (!use->slot || !body->loop->slots[use->slot - 1].home.buffer ||
        use->readers != update->readers) {
        list.place = qx_program_rewritable(program, qx_tensor_bytes(&list.tensor));
        qx_emit_bytes(program, list.place, body->values[update->list].place,
                      qx_tensor_bytes(&list.tensor));
    }
    copy_row(program, list.place, rows->place, qx_tensor_bytes(&rows->tensor), QX_OPERAND_OUTPUT,
             update->index, row_bytes(&list.tensor));
    return qx_bind_value(&body->values[update->output], &list, body->lowering->why);
}

/* TensorFlow's converter writes an update as CONCATENATION(list[:i], rows, list[i + 1:]). The two
 * slices have sizes that change, so they could not be lowered. */
enum { BEFORE, ROWS, AFTER, PARTS };
enum { SLICE_DATA, SLICE_BEGIN, SLICE_SIZE };

void qx_find_list_updates(const qx_graph *body, qx_tensor_use *uses)
{
    for (size_t n = 0; n < body->node_count; n++) {
        const qx_node_def *def = body->nodes[n];
        if (!qx_is_op(def, "CONCATENATION") || def->input_count != PARTS)
            continue;
        qx_tensor_use *before = &uses[def->inputs[BEFORE]], *after = &uses[def->inputs[AFTER]];
        if (qx_is_op(before->producer, "SLICE") && qx_is_op(after->producer, "SLICE") &&
            before->producer->inputs[SLICE_DATA] == after->producer->inputs[SLICE_DATA] &&
            before->mentions == 1 && after->mentions == 1)
            before->is_postponed = after->is_postponed = true;
    }
}

/* Only a uint8 CONCATENATION rescales. */
static bool copies_its_inputs(const qx_scope *body, const qx_node_def *def)
{
    const qx_tensor *out = &body->values[def->outputs[0]].tensor;
    for (size_t i = 0; out->type == QX_UINT8 && i < def->input_count; i++) {
        const qx_tensor *in = &input_of(body, def, i)->tensor;
        if (in->scale != out->scale || in->zero_point != out->zero_point)
            return false;
    }
    return true;
}

static qx_status lower_joined_slices(const qx_scope *body, const qx_node_def *def)
{
    const qx_node_def *before = body->loop->uses[def->inputs[BEFORE]].producer;
    const qx_node_def *after = body->loop->uses[def->inputs[AFTER]].producer;
    list_update update = {.list = before->inputs[SLICE_DATA],
                          .rows = def->inputs[ROWS],
                          .output = def->outputs[0],
                          .readers = 2};
    size_t rank = body->values[update.list].tensor.shape.rank;
    qx_progression end;
    if (qx_given_option(def, "axis") == 0 && copies_its_inputs(body, def) &&
        is_list_of(body, before->inputs[SLICE_BEGIN], rank, 0) &&
        starts_with_progression(body, before->inputs[SLICE_SIZE], rank, -1, &update.index) &&
        starts_with_progression(body, after->inputs[SLICE_BEGIN], rank, 0, &end) &&
        is_list_of(body, after->inputs[SLICE_SIZE], rank, -1) && is_possible(body, &update) &&
        end.step == update.index.step &&
        end.start - update.index.start == (int64_t)input_of(body, def, ROWS)->tensor.shape.dims[0])
        return write_rows(body, &update);
    QX_TRY(qx_lower_node(body, before));
    QX_TRY(qx_lower_node(body, after));
    return qx_lower_node(body, def);
}

static qx_status lower_update_slice(const qx_scope *body, const qx_node_def *def)
{
    list_update update = {
        .list = def->inputs[0], .rows = def->inputs[1], .output = def->outputs[0], .readers = 1};
    size_t rank = body->values[update.list].tensor.shape.rank;
    if (starts_with_progression(body, def->inputs[2], rank, 0, &update.index) &&
        is_possible(body, &update))
        return write_rows(body, &update);
    return qx_lower_node(body, def);
}

qx_status qx_lower_in_loop(const qx_scope *body, size_t index)
{
    const qx_node_def *def = body->graph->nodes[index];
    qx_tensor_use *uses = body->loop->uses;
    qx_status status = QX_OK;
    if (qx_is_op(def, "SLICE") && uses[def->outputs[0]].is_postponed)
        return QX_OK;
    if (qx_is_op(def, "CONCATENATION") && uses[def->inputs[BEFORE]].is_postponed)
        return lower_joined_slices(body, def);
    if (qx_is_op(def, "DYNAMIC_UPDATE_SLICE"))
        return lower_update_slice(body, def);
    if (qx_is_op(def, "GATHER") && read_row(body, def, &status))
        return status;
    QX_TRY(qx_lower_node(body, def));
    if (qx_is_op(def, "RESHAPE") || qx_is_op(def, "SQUEEZE") || qx_is_op(def, "EXPAND_DIMS"))
        uses[def->outputs[0]].row = uses[def->inputs[0]].row;
    if (qx_is_op(def, "FULLY_CONNECTED") && can_hoist(body, def))
        hoist(body, def);
    return QX_OK;
}
