/* The buffers that a run takes or refuses, and what operators do with the allocator. That they keep
 * no pointer into a description is checked wherever they are configured: see lend(). */
#include "standalone/samples.h"
#include "support/heap.h"

#include <stdio.h>
#include <string.h>

enum { SLOT = 1024, PATTERN = 0x3C };

/* The buffers of a sample lie in one block, each in the middle of three slots. */
typedef struct {
    uint8_t *block;
    size_t bytes;
    uint8_t *at[MOST_FIELDS];
} buffers;

static buffers buffers_make(void)
{
    buffers made = {.bytes = 3 * SLOT * MOST_FIELDS};
    made.block = memset(scratch(made.bytes, 1), PATTERN, made.bytes);
    for (size_t i = 0; i < MOST_FIELDS; i++)
        made.at[i] = made.block + (3 * i + 1) * SLOT;
    return made;
}

/* Runs, and checks that qx_op_validate_buffers() foresaw the status. */
static qx_status run_on(qx_op *op, const sample *of, const buffers *given, qx_message *why)
{
    const void *inputs[MOST_FIELDS] = {0};
    void *outputs[MOST_FIELDS] = {0};
    for (size_t i = 0; i < field_count(of); i++) {
        if (i < of->inputs)
            inputs[i] = given->at[i];
        else
            outputs[i - of->inputs] = given->at[i];
    }
    qx_status status = qx_op_validate_buffers(op, inputs, outputs, why);
    CHECK_EQ(qx_op_run(op, inputs, outputs), status);
    return status;
}

/* `moved` is the buffer that is put at `to`. */
static bool run_takes(qx_op *op, const sample *of, buffers given, size_t moved, uint8_t *to)
{
    given.at[moved] = to;
    return run_on(op, of, &given, NULL) == QX_OK;
}

static void expect_refused_run(qx_context *context, qx_op *op, const sample *of, buffers given,
                               size_t moved, uint8_t *to)
{
    qx_message why = {""};
    given.at[moved] = to;
    memset(given.block, PATTERN, given.bytes);
    bool refused = CHECK_EQ(run_on(op, of, &given, &why), QX_INVALID) &&
                   CHECK_CONTAINS(why.text, of->fields[moved].name) &&
                   CHECK_CONTAINS(qx_context_error(context), why.text);
    size_t written = 0;
    for (size_t i = 0; i < given.bytes; i++)
        written += given.block[i] != PATTERN;
    if (!refused || !CHECK_EQ(written, 0))
        printf("  %s, moving %s\n", of->kind->name, of->fields[moved].name);
}

static void null_buffers_of(qx_context *context, sample of)
{
    qx_op *op = configured(context, of.kind, &of.desc);
    buffers given = buffers_make();
    for (size_t i = 0; i < field_count(&of); i++)
        expect_refused_run(context, op, &of, given, i, NULL);
    CHECK_EQ(run_on(NULL, &of, &given, NULL), QX_INVALID);
    CHECK_EQ(qx_op_run(op, NULL, (void *[]){given.at[0], given.at[1]}), QX_INVALID);
    CHECK_EQ(qx_op_run(op, (const void *[MOST_INPUTS]){given.at[0]}, NULL), QX_INVALID);
    qx_op_destroy(op);
    qx_op_destroy(NULL);
}

static void null_buffers_are_refused(qx_context *context)
{
    for_each_sample(context, null_buffers_of);
}

static void overlaps_of(qx_context *context, sample of)
{
    qx_op *op = configured(context, of.kind, &of.desc);
    buffers given = buffers_make();
    for (size_t out = of.inputs; out < field_count(&of); out++) {
        for (size_t other = 0; other < out; other++) {
            uint8_t *before = given.at[other] - qx_tensor_bytes(field_tensor(&of, out));
            uint8_t *after = given.at[other] + qx_tensor_bytes(field_tensor(&of, other));
            expect_refused_run(context, op, &of, given, out, before + 1);
            expect_refused_run(context, op, &of, given, out, after - 1);
            CHECK(run_takes(op, &of, given, out, before));
            CHECK(run_takes(op, &of, given, out, after));

            /* Of the samples, only the LSTM's states may be written in place. */
            if (of.fields[other].tensor == of.fields[out].tensor)
                CHECK(run_takes(op, &of, given, out, given.at[other]));
            else
                expect_refused_run(context, op, &of, given, out, given.at[other]);
        }
    }
    CHECK(of.inputs < 2 || run_takes(op, &of, given, 1, given.at[0]));
    qx_op_destroy(op);
}

static void outputs_may_touch_other_buffers_but_not_overlap(qx_context *context)
{
    for_each_sample(context, overlaps_of);
}

static void in_place_needs_the_same_strides_and_address(qx_context *context)
{
    sample add = sample_of(&op_add), stage = sample_of(&op_stage);
    add.desc.binary.a = add.desc.binary.output;
    stage.desc.stage.output = stage.desc.stage.input;
    sample *samples[] = {&add, &stage};
    buffers given = buffers_make();
    for (size_t i = 0; i < COUNT(samples); i++) {
        sample *of = samples[i];
        qx_op *op = configured(context, of->kind, &of->desc);
        CHECK(run_takes(op, of, given, of->inputs, given.at[0]));
        expect_refused_run(context, op, of, given, of->inputs, given.at[0] + 4);
        qx_op_destroy(op);

        field_tensor(of, 0)->strides[0] = 1;
        field_tensor(of, 0)->strides[1] = 3;
        op = configured(context, of->kind, &of->desc);
        expect_refused_run(context, op, of, given, of->inputs, given.at[0]);
        qx_op_destroy(op);
    }
}

static void short_list_of(qx_context *context, sample of)
{
    of = with_constants(of);
    buffers given = buffers_make();
    size_t count = 0;
    while (count < of.inputs && !of.fields[count].data)
        count++;
    const void **inputs = scratch(count, sizeof *inputs);
    for (size_t i = 0; i < count; i++)
        inputs[i] = given.at[i];
    qx_op *op = configured(context, of.kind, &of.desc);
    void *outputs[] = {given.at[of.inputs], given.at[MOST_FIELDS - 1]};
    CHECK_EQ(qx_op_run(op, inputs, outputs), QX_OK);
    qx_op_destroy(op);
}

/* The list of inputs ends at a guard page. */
static void constants_need_no_entry(qx_context *context)
{
    for_each_sample(context, short_list_of);
}

static heap counted_heap;

static qx_context *counted_twin(const qx_context *context)
{
    qx_context_options options = heap_options(&counted_heap, qx_context_threads(context));
    options.backend = qx_context_backend(context)->name;
    return context_with(options);
}

static void fail_each_allocation(qx_context *context, sample of)
{
    qx_op *op = NULL;
    bool failed = true;
    for (size_t call = 0; failed && !op; call++) {
        heap_fail_call(&counted_heap, call);
        qx_status status = of.kind->configure(context, &of.desc, &op);
        failed = counted_heap.calls > call;
        if (!CHECK(failed || call > 0) || !CHECK_EQ(status, failed ? QX_NO_MEMORY : QX_OK) ||
            !CHECK_EQ(op != NULL, status == QX_OK) ||
            !CHECK(op || strstr(qx_context_error(context), "memory")))
            printf("  %s, failing allocation %zu\n", of.kind->name, call);
    }

    buffers given = buffers_make();
    counted_heap.calls = counted_heap.failures = 0;
    CHECK_EQ(run_on(op, &of, &given, NULL), QX_OK);
    if (!CHECK_EQ(counted_heap.calls, 0))
        printf("  %s allocates when it runs\n", of.kind->name);
    qx_op_destroy(op);
}

/* Strides that no kernel takes as they are, so that the operator needs copies. */
static sample with_gaps(sample of)
{
    for (size_t i = 0; i < field_count(&of); i++) {
        qx_tensor *tensor = field_tensor(&of, i);
        for (size_t axis = 0, stride = 2; axis < tensor->shape.rank; axis++) {
            tensor->strides[axis] = stride;
            stride *= tensor->shape.dims[axis];
        }
    }
    return of;
}

static void allocations_of(qx_context *context, sample of)
{
    fail_each_allocation(context, of);
    fail_each_allocation(context, with_constants(of));
    fail_each_allocation(context, with_constants(with_gaps(of)));
}

static void only_configure_allocates_and_it_never_leaks(qx_context *context)
{
    qx_context *counted = counted_twin(context);
    for_each_sample(counted, allocations_of);
    qx_context_destroy(counted);
    CHECK_EQ(counted_heap.live_blocks, 0);
}

static void an_operator_outlives_its_context(qx_context *context)
{
    qx_context *counted = counted_twin(context);
    sample of = sample_of(&op_sum);
    qx_op *op = configured(counted, of.kind, &of.desc);
    qx_context_destroy(counted);
    array x = ARRAY(of.desc.sum.input, 1, 2, 3, 4), want = ARRAY(of.desc.sum.output, 10);
    CHECK(run_gives(op, INPUTS(&x), &want));
    qx_op_destroy(op);
    CHECK_EQ(counted_heap.live_blocks, 0);
}

int main(void)
{
    RUN_AND_FREE(null_buffers_are_refused);
    RUN_AND_FREE(outputs_may_touch_other_buffers_but_not_overlap);
    RUN_AND_FREE(in_place_needs_the_same_strides_and_address);
    RUN_AND_FREE(constants_need_no_entry);
    RUN_AND_FREE(only_configure_allocates_and_it_never_leaks);
    RUN_AND_FREE(an_operator_outlives_its_context);
    return check_finish();
}
