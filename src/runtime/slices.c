#include "runtime/slices.h"

enum {
    /* A slice's largest tensor. A few such are alive at once, and then fit a second-level cache. */
    SLICE_BYTES = 256 << 10,

    /* Each slice reads all the weights. So that large ones are not read for only a few rows, a
     * slice's tensor may also be this fraction of them, up to so many samples. */
    WEIGHTS_PER_SLICE_BYTE = 8,
    ENOUGH_ROWS = 256,

    /* Each thread's slice gets at most this fraction of its share of the memory limit. */
    LIMIT_PER_SLICE_BYTE = 32
};

/* An input has samples if its leading size is the caller's choice, and above 1. */
static bool has_samples(const qx_graph *graph, const qx_shape *shapes, size_t input)
{
    const qx_tensor_def *def = graph->tensors[graph->inputs.ids[input]];
    const qx_shape *shape = &shapes[input];
    return shape->rank && shape->rank == def->tensor.shape.rank && shape->dims[0] > 1 &&
           (def->free_axes & 1 || shape->dims[0] != def->tensor.shape.dims[0]);
}

/* The number of samples in each input that has them; 0 if there is none, or they disagree. */
static size_t count_samples(const qx_graph *graph, const qx_shape *shapes)
{
    size_t samples = 0;
    for (size_t i = 0; shapes && i < graph->inputs.count; i++) {
        if (!has_samples(graph, shapes, i))
            continue;
        if (samples && samples != shapes[i].dims[0])
            return 0;
        samples = shapes[i].dims[0];
    }
    return samples;
}

const qx_shape *qx_slices_shapes(qx_slices *slices, const qx_graph *graph, size_t samples)
{
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (slices->growth[graph->inputs.ids[i]].kind == QX_GROWTH_SAMPLES)
            slices->shapes[i].dims[0] = samples;
    return slices->shapes;
}

static size_t most_samples_in_slice(const qx_graph *graph, size_t sample_bytes)
{
    const qx_context *context = graph->context;
    size_t for_weights =
        qx_min(graph->constant_bytes / WEIGHTS_PER_SLICE_BYTE / sample_bytes, ENOUGH_ROWS);
    size_t room = context->budget.limit / context->backend->threads / LIMIT_PER_SLICE_BYTE;
    return qx_max(1, qx_min(qx_max(SLICE_BYTES / sample_bytes, for_weights), room / sample_bytes));
}

/* A length that divides the samples spares a second plan, and is worth being shorter by half. */
static size_t choose_length(size_t samples, size_t most)
{
    for (size_t length = most; length > most / 2; length--)
        if (samples % length == 0)
            return length;
    return most;
}

/* Describes the tensors of all the samples from those of one, and gives the size of one's largest.
 * 0 if a size would overflow. */
static size_t describe_tensors(qx_slices *slices, const qx_graph *graph, const qx_plan *one,
                               size_t samples)
{
    size_t largest = 1;
    for (size_t id = 0; id < graph->tensor_count; id++) {
        qx_tensor *tensor = &slices->tensors[id];
        *tensor = graph->tensors[id]->tensor; /* whose scales outlive the plan */
        tensor->shape = one->values[id].tensor.shape;
        if (slices->growth[id].kind != QX_GROWTH_SAMPLES)
            continue;
        largest = qx_max(largest, qx_tensor_bytes(tensor));
        tensor->shape.dims[0] = qx_size_mul(tensor->shape.dims[0], samples);
        if (qx_tensor_bytes(tensor) > PTRDIFF_MAX)
            return 0;
    }
    return largest;
}

/* Lowering all the samples would say the same, unless it first met the limit on a tensor's size. */
static qx_status fail_to_reshape(const qx_graph *graph, const qx_plan *one, size_t node,
                                 size_t samples, qx_message *why)
{
    const qx_node_def *def = graph->nodes[node];
    qx_shape all = one->values[def->inputs[0]].tensor.shape;
    all.dims[0] = qx_size_mul(all.dims[0], samples);
    return QX_FAIL(why, QX_INVALID, "operator %zu, %s: cannot reshape %s to %s", node, def->op,
                   qx_shape_text(&all).text,
                   qx_shape_text(&one->values[def->outputs[0]].tensor.shape).text);
}

static qx_status choose_from_one_sample(qx_slices *slices, const qx_graph *graph,
                                        const qx_plan *one, size_t samples, qx_message *why)
{
    size_t node = 0;
    switch (qx_prove_independence(graph, one, slices->growth, &node)) {
    case QX_SAMPLES_REJECTED:
        return fail_to_reshape(graph, one, node, samples, why);
    case QX_SAMPLES_DEPENDENT:
        return QX_OK;
    case QX_SAMPLES_INDEPENDENT:
        break;
    }
    size_t sample_bytes = describe_tensors(slices, graph, one, samples);
    size_t most = sample_bytes ? most_samples_in_slice(graph, sample_bytes) : samples;

    /* A device merges a batch's samples itself, but gives each its own part of every input. */
    bool on_device = qx_on_device(graph->context->backend);
    if (samples <= most || (on_device && slices->shares_input))
        return QX_OK;
    slices->length = on_device ? 1 : choose_length(samples, most);
    slices->count = samples / slices->length;
    slices->rest = samples % slices->length;
    return QX_OK;
}

qx_status qx_slices_choose(qx_slices *slices, const qx_graph *graph,
                           const qx_session_options *options, qx_message *why)
{
    size_t samples = count_samples(graph, options->input_shapes);
    if (!samples || options->batch > 1 || options->flags & QX_SESSION_KEEP_TENSORS ||
        qx_graph_has_state(graph))
        return QX_OK;
    const qx_allocator *allocator = &graph->context->allocator;
    slices->growth = qx_alloc_zeroed(allocator, graph->tensor_count, sizeof *slices->growth);
    slices->tensors = qx_alloc_zeroed(allocator, graph->tensor_count, sizeof *slices->tensors);
    slices->shapes = qx_alloc_zeroed(allocator, graph->inputs.count, sizeof *slices->shapes);
    if (!slices->growth || !slices->tensors || !slices->shapes)
        return QX_FAIL_MEMORY(why);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        slices->shapes[i] = options->input_shapes[i];
        if (has_samples(graph, options->input_shapes, i))
            slices->growth[graph->inputs.ids[i]] =
                (qx_growth){.kind = QX_GROWTH_SAMPLES, .blocks = 1};
        else
            slices->shares_input = true;
    }

    qx_plan_key key = {.input_shapes = qx_slices_shapes(slices, graph, 1),
                       .reference = options->reference,
                       .shapes_only = true};
    qx_plan *one = NULL;
    qx_status status = qx_plan_create(graph, &key, &one, why);
    if (status != QX_OK) /* a model that rejects one sample may still take these shapes */
        return status == QX_NO_MEMORY ? status : QX_OK;
    status = choose_from_one_sample(slices, graph, one, samples, why);
    qx_plan_destroy(one);
    return status;
}

void qx_slices_free(qx_slices *slices, const qx_allocator *allocator)
{
    qx_free(allocator, slices->growth);
    qx_free(allocator, slices->tensors);
    qx_free(allocator, slices->shapes);
}

/* Points the externals that hold samples at one of them. */
static void seek(const qx_slices *slices, const qx_graph *graph, qx_address *externals,
                 size_t sample)
{
    size_t inputs = graph->inputs.count, samples = slices->count * slices->length + slices->rest;
    for (size_t i = 0; i < inputs + graph->outputs.count; i++) {
        qx_tensor_id id = i < inputs ? graph->inputs.ids[i] : graph->outputs.ids[i - inputs];
        if (slices->growth[id].kind == QX_GROWTH_SAMPLES)
            externals[i].offset = qx_tensor_bytes(&slices->tensors[id]) / samples * sample;
    }
}

qx_status qx_slices_run(const qx_slices *slices, const qx_graph *graph, qx_batch batch,
                        qx_address *externals, qx_pool *pool, double *seconds, qx_message *why)
{
    batch.samples = qx_slices_batch(slices);
    batch.slice_length = slices->length;
    for (size_t done = 0; done < slices->count; done += batch.samples) {
        batch.slices_start = done * slices->length;
        seek(slices, graph, externals, batch.slices_start);
        QX_TRY(pool ? qx_batch_share(&batch, pool, why) : qx_batch_run(&batch, seconds, why));
    }
    if (!slices->rest)
        return QX_OK;
    batch.executable = &slices->rest_plan->executable;
    batch.samples = 1;
    batch.slice_length = slices->rest;
    batch.slices_start = slices->count * slices->length;
    seek(slices, graph, externals, batch.slices_start);
    return qx_batch_run(&batch, seconds, why);
}
