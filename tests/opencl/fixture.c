#include "fixture.h"

#include "base/context.h"

#include <stdio.h>
#include <stdlib.h>

enum { CHANNELS = 7 };

qx_context *opencl_context(qx_context_options options)
{
    options.struct_size = sizeof options;
    options.backend = "opencl";
    qx_context *context = NULL;
    qx_message why;
    qx_status status = qx_context_create(&options, &context, &why);
    if (status != QX_OK) {
        printf("%s: %s\n", status == QX_UNSUPPORTED ? "skipped" : "failed", why.text);
        exit(status == QX_UNSUPPORTED ? 77 : 1);
    }
    return context;
}

qx_cl *runtime_of(const qx_context *context)
{
    return (qx_cl *)context->backend;
}

void shrink_device(qx_context *context)
{
    runtime_of(context)->device_calls.buffer_bytes = 1000;
}

static qx_status add_activation(qx_graph *graph, float scale, int32_t zero, qx_tensor_id *id)
{
    qx_tensor_def def = {
        .struct_size = sizeof def,
        .tensor = {QX_INT8, {4, {1, 5, 3, CHANNELS}}, .scale = scale, .zero_point = zero}};
    return qx_graph_add_tensor(graph, &def, id);
}

static qx_status add_node(qx_graph *graph, const char *op, qx_tensor_id first, qx_tensor_id second,
                          float scale, int32_t zero, qx_tensor_id *result)
{
    QX_TRY(add_activation(graph, scale, zero, result));
    return qx_graph_add_node(graph, &(qx_node_def){.struct_size = sizeof(qx_node_def),
                                                   .op = op,
                                                   .inputs = (qx_tensor_id[]){first, second},
                                                   .input_count = 2,
                                                   .outputs = result,
                                                   .output_count = 1});
}

qx_status fill_network(qx_graph *graph)
{
    int8_t values[CHANNELS * CHANNELS];
    rng random = {1};
    for (size_t i = 0; i < sizeof values; i++)
        values[i] = (int8_t)rng_range(&random, -127, 127);
    qx_tensor_def def = {.struct_size = sizeof def,
                         .tensor = {QX_INT8, {4, {CHANNELS, 1, 1, CHANNELS}}, .scale = 0.004F},
                         .data = values,
                         .data_bytes = sizeof values};
    qx_tensor_id weights = 0, x = 0, product = 0, a = 0, y = 0;
    QX_TRY(qx_graph_add_tensor(graph, &def, &weights));
    QX_TRY(add_activation(graph, 0.1F, 3, &x));
    QX_TRY(qx_graph_add_input(graph, x));
    QX_TRY(add_node(graph, "CONV_2D", x, weights, 0.13F, -9, &product));
    QX_TRY(add_node(graph, "ADD", product, x, 0.17F, 5, &a));
    QX_TRY(add_node(graph, "CONV_2D", a, weights, 0.11F, 20, &product));
    QX_TRY(add_node(graph, "ADD", a, product, 0.23F, -2, &y));
    return qx_graph_add_output(graph, y);
}

qx_status make_model(qx_context *context, graph_filler *fill, qx_model **model)
{
    qx_graph *graph = NULL;
    QX_TRY(qx_graph_create(context, &graph));
    qx_status status = fill(graph);
    if (status == QX_OK)
        status = qx_model_create(graph, model);
    qx_graph_destroy(graph);
    return status;
}

qx_session *network_session(qx_context *context, qx_model *model, size_t batch, uint64_t flags)
{
    qx_model *own = NULL;
    if (!model)
        CHECK_OK(context, make_model(context, fill_network, &own));
    qx_session_options options = {.struct_size = sizeof options, .batch = batch, .flags = flags};
    qx_session *session = NULL;
    CHECK_OK(context, qx_session_create(model ? model : own, &options, &session));
    qx_model_destroy(own);
    return session;
}

samples samples_make(size_t batch)
{
    size_t bytes = batch * SAMPLE_BYTES;
    samples set = {bytes, malloc(bytes), malloc(bytes)};
    if (!set.input || !set.expected)
        abort();
    rng random = {batch};
    for (size_t i = 0; i < bytes; i++)
        set.input[i] = (uint8_t)rng_next(&random);

    qx_context *cpu = context_with((qx_context_options){.backend = "portable", .threads = 1});
    qx_session *session = network_session(cpu, NULL, batch, 0);
    CHECK_OK(cpu, qx_session_run(session, (const void *[]){set.input}, (void *[]){set.expected}));
    qx_session_destroy(session);
    qx_context_destroy(cpu);
    return set;
}

void samples_free(samples set)
{
    free(set.input);
    free(set.expected);
}

qx_status run_and_check(qx_session *session, samples set)
{
    guarded in = guarded_copy(set.input, set.bytes, GUARD_AFTER);
    guarded out = guarded_make(set.bytes, GUARD_AFTER);
    qx_status status = qx_session_run(session, (const void *[]){in.data}, (void *[]){out.data});
    if (status == QX_OK)
        CHECK(!memcmp(out.data, set.expected, set.bytes));
    guarded_free(in);
    guarded_free(out);
    return status;
}
