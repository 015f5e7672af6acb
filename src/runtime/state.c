#include "runtime/state.h"

static size_t count_chunks(const qx_state *state)
{
    return qx_div_up(state->batch, state->samples);
}

static qx_status describe(qx_state *state, qx_state_slot *slot, const qx_program_variable *from,
                          qx_message *why)
{
    *slot = (qx_state_slot){.variable = {from->name, from->id, from->tensor},
                            .initial = (uint8_t *)from->initial,
                            .bytes = qx_tensor_bytes(&from->tensor)};
    slot->chunk_bytes = qx_round_up(qx_size_mul(slot->bytes, state->samples), QX_DEVICE_ALIGNMENT);
    if (slot->initial)
        return QX_OK;
    slot->initial = qx_region_alloc(&state->region, slot->bytes, 1);
    if (!slot->initial)
        return QX_FAIL_MEMORY(why);
    memset(slot->initial, from->tensor.type == QX_INT8 ? (uint8_t)from->tensor.zero_point : 0,
           slot->bytes);
    return QX_OK;
}

qx_status qx_state_init(qx_state *state, const qx_executable *executable, size_t batch,
                        qx_message *why)
{
    const qx_program *program = &executable->program;
    const qx_device *device = executable->backend->device;
    if (!program->variable_count)
        return QX_OK;
    *state = (qx_state){.backend = executable->backend,
                        .region = {.allocator = program->memory.allocator},
                        .batch = batch,
                        .samples = device ? executable->samples : batch,
                        .count = program->variable_count};
    state->slots = qx_region_alloc(&state->region, state->count, sizeof *state->slots);
    if (!state->slots)
        return QX_FAIL_MEMORY(why);
    size_t bytes = 0;
    for (size_t i = 0; i < state->count; i++) {
        QX_TRY(describe(state, &state->slots[i], &program->variables[i], why));
        state->slots[i].offset = bytes;
        bytes = qx_size_add(bytes, qx_size_mul(state->slots[i].chunk_bytes, count_chunks(state)));
    }
    if (device)
        QX_TRY(device->allocate(state->backend, bytes, &state->memory, why));
    else
        state->memory = qx_alloc(state->region.allocator, bytes);
    if (!state->memory)
        return QX_FAIL(why, QX_NO_MEMORY, "out of memory for %zu bytes of state", bytes);
    return qx_state_reset(state, why);
}

void qx_state_free(qx_state *state)
{
    if (!state->backend)
        return;
    if (state->backend->device)
        state->backend->device->free(state->backend, state->memory);
    else
        qx_free(state->region.allocator, state->memory);
    qx_region_free(&state->region);
}

static qx_status copy(const qx_state *state, qx_address place, void *data, size_t bytes, bool write,
                      qx_message *why)
{
    const qx_device *device = state->backend->device;
    if (device)
        return write ? device->write(state->backend, place, data, bytes, why)
                     : device->read(state->backend, data, place, bytes, why);
    void *held = (uint8_t *)place.base + place.offset;
    memcpy(write ? held : data, write ? data : held, bytes);
    return QX_OK;
}

qx_status qx_state_reset(qx_state *state, qx_message *why)
{
    for (size_t i = 0; i < state->count; i++) {
        const qx_state_slot *slot = &state->slots[i];
        for (size_t n = 0; slot->bytes && n < count_chunks(state) * state->samples; n++) {
            qx_address place = qx_state_locate(state, i, n / state->samples);
            place.offset += n % state->samples * slot->bytes;
            QX_TRY(copy(state, place, slot->initial, slot->bytes, true, why));
        }
    }
    return QX_OK;
}

qx_status qx_state_transfer(const qx_state *state, size_t index, void *data, size_t bytes,
                            bool write, qx_message *why)
{
    if (index >= state->count)
        return QX_FAIL(why, QX_INVALID, "variable %zu does not exist", index);
    size_t each = state->slots[index].bytes;
    if (bytes != each * state->batch || (bytes && !data))
        return QX_FAIL(why, QX_INVALID, "variable %zu has %zu bytes, but the buffer has %zu", index,
                       each * state->batch, data ? bytes : 0);
    for (size_t chunk = 0; bytes && chunk < count_chunks(state); chunk++) {
        size_t first = qx_min(chunk * state->samples, state->batch - state->samples);
        QX_TRY(copy(state, qx_state_locate(state, index, chunk), (uint8_t *)data + first * each,
                    state->samples * each, write, why));
    }
    return QX_OK;
}
