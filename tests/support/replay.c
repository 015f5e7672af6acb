#include "support/replay.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void for_sampled_cases(char *const *packs, size_t count, size_t stride,
                       void (*test)(const stored_case *stored))
{
    static stored_case stored;
    size_t seen = 0;
    if (getenv("QEXACT_TEST_EVERY_CASE"))
        stride = 1;
    for (size_t i = 0; i < count; i++)
        for (pack_reader reader = pack_open(packs[i]); pack_next(&reader, &stored);)
            if (seen++ % stride == 0)
                test(&stored);
    CHECK(seen > 0);
}

/* Samples are `room` bytes apart, which is more than a bounded output needs. */
static void check_output(const stored_case *stored, const uint8_t *got, size_t room, span want,
                         size_t batch, uint64_t *digest)
{
    bool exact = stored->tolerance == 0 && stored->units == 0;
    for (size_t n = 0; n < batch && want.bytes; n++)
        if (!CHECK(!memcmp(got + n * room, exact ? want.data : got, want.bytes)))
            printf("  in %s\n", stored->name);
    for (size_t i = 0; i < want.bytes; i++)
        *digest = (*digest ^ got[i]) * 0x100000001b3U;
}

static qx_status run_step(qx_session *session, const stored_case *stored, size_t step, size_t batch,
                          uint64_t *digest)
{
    const tensor_list *answer = &stored->answers[0].outputs;
    guarded in[CASE_MAX_TENSORS] = {0}, out[CASE_MAX_TENSORS] = {0};
    const void *inputs[CASE_MAX_TENSORS] = {0};
    void *outputs[CASE_MAX_TENSORS] = {0};
    for (size_t i = 0; i < stored->inputs.count; i++) {
        span given = step_values(stored, &stored->inputs.at[i], step);
        in[i] = guarded_make(batch * given.bytes, GUARD_AFTER);
        for (size_t n = 0; n < batch && given.bytes; n++)
            memcpy(in[i].data + n * given.bytes, given.data, given.bytes);
        inputs[i] = in[i].data;
    }
    for (size_t i = 0; i < answer->count; i++) {
        out[i] = guarded_make(batch * qx_tensor_bytes(qx_session_output(session, i)), GUARD_AFTER);
        outputs[i] = out[i].data;
    }
    qx_status status = qx_session_run(session, inputs, outputs);
    for (size_t i = 0; status == QX_OK && i < answer->count; i++)
        check_output(stored, out[i].data, qx_tensor_bytes(qx_session_output(session, i)),
                     step_values(stored, &answer->at[i], step), batch, digest);
    for (size_t i = 0; i < CASE_MAX_TENSORS; i++) {
        guarded_free(in[i]);
        guarded_free(out[i]);
    }
    return status;
}

qx_status replay_model(qx_model *model, const stored_case *stored, size_t batch, uint64_t *digest)
{
    qx_shape shapes[CASE_MAX_TENSORS];
    const void *values[CASE_MAX_TENSORS];
    describe_inputs(stored, shapes, values);
    qx_session_options options = {sizeof options, shapes, .batch = batch, .input_values = values};
    while (!(stored->answers[0].references >> options.reference & 1))
        options.reference++;
    qx_session *session = NULL;
    qx_status status = qx_session_create(model, &options, &session);
    *digest = 0;
    for (size_t step = 0; status == QX_OK && step < stored->steps; step++)
        status = run_step(session, stored, step, batch, digest);
    qx_session_destroy(session);
    return status;
}

qx_status replay(qx_context *context, const stored_case *stored, size_t batch, uint64_t *digest)
{
    qx_model *model = NULL;
    qx_status status =
        qx_model_load_memory(context, stored->model.data, stored->model.bytes, &model);
    if (status == QX_OK)
        status = replay_model(model, stored, batch, digest);
    qx_model_destroy(model);
    return status;
}
