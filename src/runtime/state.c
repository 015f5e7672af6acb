#include "runtime/state.h"

qx_status qx_state_init(qx_state *state, qx_graph *graph, const qx_program *program, size_t batch,
                        qx_variable_store *shared, qx_message *why)
{
    if (shared)
        shared->references++;
    state->store = shared ? shared : qx_variable_store_create(graph->context, batch);
    if (!state->store)
        return QX_FAIL_MEMORY(why);
    if (!program->variable_count)
        return QX_OK;
    state->slots =
        qx_alloc_zeroed(&graph->context->allocator, program->variable_count, sizeof *state->slots);
    if (!state->slots)
        return QX_FAIL_MEMORY(why);
    for (; state->count < program->variable_count; state->count++) {
        const qx_program_variable *variable = &program->variables[state->count];
        qx_state_slot *slot = &state->slots[state->count];
        slot->described =
            (qx_variable){.name = variable->name, .id = variable->id, .tensor = variable->tensor};
        slot->assigned = variable->assigned;
        QX_TRY(qx_variable_store_join(state->store, graph, variable, &slot->stored, why));
    }
    return QX_OK;
}

void qx_state_free(qx_state *state)
{
    if (!state->store)
        return;
    qx_free(&state->store->context->allocator, state->slots);
    qx_variable_store_release(state->store);
}

void qx_state_bind(const qx_state *state, qx_address *externals)
{
    for (size_t i = 0; i < state->count; i++) {
        const qx_stored_variable *stored = state->slots[i].stored;
        externals[2 * i] = qx_variable_bank(state->store, stored, QX_CURRENT_BANK);
        externals[2 * i + 1] = qx_variable_bank(state->store, stored, QX_SPARE_BANK);
    }
}

void qx_state_commit(qx_state *state)
{
    if (!state->count)
        return;
    for (size_t i = 0; i < state->count; i++)
        state->slots[i].stored->written = state->slots[i].assigned;
    qx_variable_store_commit(state->store);
}

qx_status qx_state_reset(qx_state *state, qx_message *why)
{
    for (size_t i = 0; i < state->count; i++)
        QX_TRY(qx_variable_initialize(state->store, state->slots[i].stored, QX_SPARE_BANK, why));
    for (size_t i = 0; i < state->count; i++)
        state->slots[i].stored->written = true;
    qx_variable_store_commit(state->store);
    return QX_OK;
}

static qx_status check_buffer(const qx_state *state, size_t index, const void *data, size_t bytes,
                              qx_message *why)
{
    if (index >= state->count)
        return QX_FAIL(why, QX_INVALID, "variable %zu does not exist", index);
    size_t held = state->slots[index].stored->bytes * state->store->batch;
    if (bytes != held || (bytes && !data))
        return QX_FAIL(why, QX_INVALID, "variable %zu has %zu bytes, but the buffer has %zu", index,
                       held, data ? bytes : 0);
    return QX_OK;
}

qx_status qx_state_read(const qx_state *state, size_t index, void *data, size_t bytes,
                        qx_message *why)
{
    QX_TRY(check_buffer(state, index, data, bytes, why));
    return qx_variable_read(state->store, state->slots[index].stored, data, why);
}

qx_status qx_state_write(qx_state *state, size_t index, const void *data, size_t bytes,
                         qx_message *why)
{
    QX_TRY(check_buffer(state, index, data, bytes, why));
    QX_TRY(qx_variable_write_spare(state->store, state->slots[index].stored, data, why));
    state->slots[index].stored->written = true;
    qx_variable_store_commit(state->store);
    return QX_OK;
}
