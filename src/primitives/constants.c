#include "primitives/constants.h"

qx_constant *qx_constant_add(qx_program *program, size_t buffer)
{
    qx_constant *constant = qx_program_alloc(program, 1, sizeof *constant);
    if (!constant)
        return NULL;
    *constant = (qx_constant){.older = program->constants,
                              .lasting = program->buffers[buffer].lasting,
                              .bytes = program->buffers[buffer].bytes,
                              .data = program->buffers[buffer].data};
    program->constants = constant;
    if (buffer)
        program->buffers[buffer].constant = constant;
    return constant;
}

void *qx_program_table(qx_program *program, size_t buffer)
{
    if (!buffer)
        return NULL;
    size_t bytes = program->buffers[buffer].bytes;
    void *data = NULL;
    if (bytes < QX_LEAST_SHARED_TABLE) {
        program->buffers[buffer].data = data = qx_program_alloc(program, bytes, 1);
    } else {
        qx_constant *constant = qx_constant_add(program, buffer);
        if (constant)
            constant->data = constant->own = data = qx_alloc(program->memory.allocator, bytes);
        program->failed = !data;
    }
    program->buffers[buffer].kind = QX_BUFFER_CONSTANT;
    return data;
}

/* Gives an entry to a constant that is not deferred. */
static bool find_entry(qx_program *program, qx_constant *constant)
{
    qx_bytes values = {constant->data, constant->bytes};
    qx_key by_address = {.kind = QX_ENTRY_ADDRESS, .parts = {{&values, sizeof values}}};
    qx_key by_bytes = {.kind = QX_ENTRY_LITERAL, .parts = {values}};
    constant->entry = qx_store_find(program->store, constant->lasting ? &by_address : &by_bytes);
    if (!constant->entry) {
        program->failed = true;
        return false;
    }
    if (constant->own) {
        constant->data = qx_entry_key(constant->entry);
        qx_free(program->memory.allocator, constant->own);
        constant->own = NULL;
    }
    return true;
}

qx_constant *qx_constant_of(qx_program *program, size_t buffer)
{
    qx_constant *constant = program->buffers[buffer].constant;
    if (!constant)
        constant = qx_constant_add(program, buffer);
    if (!constant || (program->store && !constant->entry && !find_entry(program, constant)))
        return NULL;
    return constant;
}

bool qx_share_tables(qx_program *program)
{
    if (program->failed)
        return false;
    for (qx_constant *each = program->constants; each != program->last_shared; each = each->older)
        if (program->store && each->own && !find_entry(program, each))
            return false;
    program->last_shared = program->constants;
    return true;
}

const void *qx_program_data(const qx_program *program, qx_operand operand)
{
    const qx_buffer *buffer = operand.buffer ? &program->buffers[operand.buffer] : NULL;
    const uint8_t *data = !buffer ? NULL : buffer->constant ? buffer->constant->data : buffer->data;
    return data ? data + operand.offset : NULL;
}

const void *qx_program_values(qx_program *program, qx_operand operand)
{
    qx_constant *constant = operand.buffer ? program->buffers[operand.buffer].constant : NULL;
    if (constant) {
        if (qx_constant_compute(program, constant, NULL) != QX_OK)
            program->failed = true;
        constant->needed = true;
        program->buffers[operand.buffer].data = constant->data;
    }
    return qx_program_data(program, operand);
}

typedef struct {
    const qx_program *program;
    const qx_table_recipe *recipe;
} table_maker;

static qx_status make_table(void *argument, qx_contents *contents, qx_message *why)
{
    const table_maker *maker = argument;
    const qx_allocator *allocator = maker->program->memory.allocator;
    *contents = qx_host_contents(allocator, maker->recipe->bytes);
    if (!contents->memory)
        return QX_FAIL_MEMORY(why);
    qx_status status = maker->recipe->fill(maker->recipe, contents->memory, why);
    if (status != QX_OK)
        qx_free(allocator, contents->memory);
    return status;
}

qx_status qx_program_derive(qx_program *program, const qx_table_recipe *recipe, const void **table,
                            qx_message *why)
{
    void *memory = NULL;
    if (!program->store || recipe->bytes < QX_LEAST_SHARED_TABLE) {
        *table = memory = qx_program_alloc(program, recipe->bytes, 1);
        return recipe->fill(recipe, memory, why);
    }

    struct {
        qx_fill_fn *fill;
        size_t bytes;
    } head = {recipe->fill, recipe->bytes};
    qx_key key = {.kind = QX_ENTRY_TABLE,
                  .parts = {{&head, sizeof head}, recipe->settings, recipe->list}};
    qx_constant *constant = qx_constant_add(program, 0);
    if (constant)
        constant->entry = qx_store_find(program->store, &key);
    table_maker maker = {.program = program, .recipe = recipe};
    qx_status status = constant && constant->entry
                           ? qx_entry_open(constant->entry, make_table, &maker, &memory, why)
                           : QX_FAIL_MEMORY(why);
    program->failed = program->failed || status == QX_NO_MEMORY;
    QX_TRY(status);
    constant->open = constant->needed = true;
    *table = constant->data = memory;
    return QX_OK;
}

static void free_values(qx_program *program, qx_constant *constant)
{
    if (constant->open)
        qx_entry_close(constant->entry);
    qx_free(program->memory.allocator, constant->own);
    constant->open = false;
    constant->data = constant->own = NULL;
}

void qx_constant_drop(qx_program *program, qx_constant *constant)
{
    if (!constant->needed && (constant->open || constant->own))
        free_values(program, constant);
}

/* The newest go first, so an entry that knows memory by its address goes before that memory. */
void qx_program_free_constants(qx_program *program)
{
    for (qx_constant *each = program->constants; each; each = each->older) {
        free_values(program, each);
        qx_entry_release(each->entry);
    }
}
