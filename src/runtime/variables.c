#include "runtime/variables.h"

qx_variable_store *qx_variable_store_create(qx_context *context, size_t batch)
{
    qx_variable_store *store = qx_alloc_zeroed(&context->allocator, 1, sizeof *store);
    if (store) {
        store->references = 1;
        store->context = context;
        store->batch = batch;
    }
    return store;
}

static void destroy_variable(const qx_variable_store *store, qx_stored_variable *variable)
{
    qx_backend *backend = store->context->backend;
    const qx_allocator *allocator = &store->context->allocator;
    if (qx_on_device(backend))
        backend->device->free(backend, variable->memory);
    else
        qx_free(allocator, variable->memory);
    qx_graph_destroy(variable->graph);
    qx_free(allocator, variable->initial);
    qx_free(allocator, variable);
}

void qx_variable_store_release(qx_variable_store *store)
{
    if (!store || --store->references)
        return;
    while (store->variables) {
        qx_stored_variable *variable = store->variables;
        store->variables = variable->next;
        destroy_variable(store, variable);
    }
    qx_free(&store->context->allocator, store);
}

static qx_status write_bytes(const qx_variable_store *store, qx_address to, const void *from,
                             size_t bytes, qx_message *why)
{
    qx_backend *backend = store->context->backend;
    if (qx_on_device(backend))
        return backend->device->write(backend, to, from, bytes, why);
    if (bytes)
        memcpy((uint8_t *)to.base + to.offset, from, bytes);
    return QX_OK;
}

qx_status qx_variable_read(const qx_variable_store *store, const qx_stored_variable *variable,
                           void *data, qx_message *why)
{
    qx_backend *backend = store->context->backend;
    qx_address from = qx_variable_bank(store, variable, QX_CURRENT_BANK);
    size_t bytes = store->batch * variable->bytes;
    if (qx_on_device(backend))
        return backend->device->read(backend, data, from, bytes, why);
    if (bytes)
        memcpy(data, (const uint8_t *)from.base + from.offset, bytes);
    return QX_OK;
}

qx_status qx_variable_write_spare(const qx_variable_store *store,
                                  const qx_stored_variable *variable, const void *data,
                                  qx_message *why)
{
    return write_bytes(store, qx_variable_bank(store, variable, QX_SPARE_BANK), data,
                       store->batch * variable->bytes, why);
}

qx_status qx_variable_initialize(const qx_variable_store *store, const qx_stored_variable *variable,
                                 qx_bank bank, qx_message *why)
{
    qx_address sample = qx_variable_bank(store, variable, bank);
    for (size_t n = 0; variable->bytes && n < store->batch; n++) {
        QX_TRY(write_bytes(store, sample, variable->initial, variable->bytes, why));
        sample.offset += variable->bytes;
    }
    return QX_OK;
}

static qx_status allocate_banks(const qx_variable_store *store, qx_stored_variable *variable,
                                qx_message *why)
{
    qx_backend *backend = store->context->backend;
    variable->bank_bytes =
        qx_round_up(qx_size_mul(variable->bytes, store->batch), QX_DEVICE_ALIGNMENT);
    size_t bytes = qx_size_mul(2, variable->bank_bytes);
    if (qx_on_device(backend))
        return backend->device->allocate(backend, bytes, &variable->memory, why);
    variable->memory = qx_alloc(&store->context->allocator, bytes);
    return variable->memory
               ? QX_OK
               : QX_FAIL(why, QX_NO_MEMORY, "out of memory for %zu bytes of state", bytes);
}

/* Without CALL_ONCE, an int8 variable starts as its zero point, and any other as 0. */
static qx_status set_up_variable(const qx_variable_store *store, qx_stored_variable *variable,
                                 const qx_program_variable *wanted, qx_message *why)
{
    const qx_tensor *tensor = &wanted->tensor;
    variable->initial = qx_alloc(&store->context->allocator, variable->bytes);
    if (!variable->initial)
        return QX_FAIL_MEMORY(why);
    if (wanted->initial)
        memcpy(variable->initial, wanted->initial, variable->bytes);
    else
        memset(variable->initial, tensor->type == QX_INT8 ? (uint8_t)tensor->zero_point : 0,
               variable->bytes);
    QX_TRY(allocate_banks(store, variable, why));
    return qx_variable_initialize(store, variable, QX_CURRENT_BANK, why);
}

static qx_status add_variable(qx_variable_store *store, qx_graph *graph,
                              const qx_program_variable *wanted, qx_stored_variable **added,
                              qx_message *why)
{
    qx_stored_variable *variable = qx_alloc(&store->context->allocator, sizeof *variable);
    if (!variable)
        return QX_FAIL_MEMORY(why);
    *variable = (qx_stored_variable){.next = store->variables,
                                     .name = wanted->name,
                                     .def = wanted->def,
                                     .graph = graph,
                                     .type = wanted->tensor.type,
                                     .shape = wanted->tensor.shape,
                                     .bytes = qx_tensor_bytes(&wanted->tensor)};
    graph->references++;
    qx_status status = set_up_variable(store, variable, wanted, why);
    if (status == QX_OK)
        *added = store->variables = variable;
    else
        destroy_variable(store, variable);
    return status;
}

static qx_stored_variable *find_variable(const qx_variable_store *store,
                                         const qx_program_variable *wanted)
{
    const qx_tensor_def *def = wanted->def;
    for (qx_stored_variable *each = store->variables; each; each = each->next)
        if (each->def == def && (def || !strcmp(each->name, wanted->name)))
            return each;
    return NULL;
}

qx_status qx_variable_store_join(qx_variable_store *store, qx_graph *graph,
                                 const qx_program_variable *wanted, qx_stored_variable **joined,
                                 qx_message *why)
{
    qx_stored_variable *found = find_variable(store, wanted);
    const qx_tensor *tensor = &wanted->tensor;
    if (!found)
        return add_variable(store, graph, wanted, joined, why);
    if (found->type != tensor->type || !qx_shape_equal(&found->shape, &tensor->shape))
        return QX_FAIL(why, QX_INVALID,
                       "variable \"%s\" is %s %s here, but %s %s in the session that it is shared "
                       "with",
                       wanted->name, qx_type_name(tensor->type), qx_shape_text(&tensor->shape).text,
                       qx_type_name(found->type), qx_shape_text(&found->shape).text);
    *joined = found;
    return QX_OK;
}

void qx_variable_store_commit(qx_variable_store *store)
{
    unsigned edition = store->edition, next = !edition;
    for (qx_stored_variable *each = store->variables; each; each = each->next) {
        each->current[next] = each->current[edition] ^ each->written;
        each->written = false;
    }
    atomic_store_explicit(&store->edition, next, memory_order_release);
}
