#include "support/builder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

qx_context *make_context(size_t threads)
{
    return context_with((qx_context_options){.threads = threads});
}

qx_session *make_session(qx_context *context, qx_model *model, qx_session_options options)
{
    qx_session *session = NULL;
    options.struct_size = sizeof options;
    CHECK_OK(context, qx_session_create(model, &options, &session));
    return session;
}

qx_status run_one(qx_session *session, const void *input, void *output)
{
    return qx_session_run(session, &input, &output);
}

builder build_graph(qx_context *context)
{
    builder b = {.context = context};
    CHECK_OK(context, qx_graph_create(context, &b.graph));
    return b;
}

qx_tensor_id build_tensor(builder b, qx_tensor tensor, const void *data)
{
    qx_tensor_def def = {.struct_size = sizeof def,
                         .tensor = tensor,
                         .data = data,
                         .data_bytes = data ? qx_tensor_bytes(&tensor) : 0};
    qx_tensor_id id = QX_NO_TENSOR;
    CHECK_OK(b.context, qx_graph_add_tensor(b.graph, &def, &id));
    return id;
}

qx_tensor_id build_input(builder b, qx_tensor tensor)
{
    qx_tensor_id id = build_tensor(b, tensor, NULL);
    CHECK_OK(b.context, qx_graph_add_input(b.graph, id));
    return id;
}

qx_tensor_id build_variable(builder b, qx_tensor tensor)
{
    qx_tensor_def def = {sizeof def, "", tensor, .flags = QX_TENSOR_VARIABLE};
    qx_tensor_id id = 0;
    CHECK_OK(b.context, qx_graph_add_tensor(b.graph, &def, &id));
    return id;
}

void build_output(builder b, qx_tensor_id id)
{
    CHECK_OK(b.context, qx_graph_add_output(b.graph, id));
}

qx_tensor_id build_node(builder b, const char *op, const qx_tensor_id *inputs, size_t input_count,
                        qx_tensor output, const qx_option *options)
{
    qx_tensor_id id = build_tensor(b, output, NULL);
    qx_node_def def = {sizeof def, op, inputs, input_count, &id, 1, .options = options};
    while (options && options[def.option_count].name)
        def.option_count++;
    CHECK_OK(b.context, qx_graph_add_node(b.graph, &def));
    return id;
}

qx_model *build_model(builder b, qx_tensor_id output)
{
    qx_model *model = NULL;
    build_output(b, output);
    CHECK_OK(b.context, qx_model_create(b.graph, &model));
    qx_graph_destroy(b.graph);
    return model;
}

qx_status try_model(builder b)
{
    qx_model *model = (qx_model *)&b; /* a refusal must clear it */
    qx_status status = qx_model_create(b.graph, &model);
    if (status == QX_OK)
        qx_model_destroy(model);
    else
        CHECK(!model);
    qx_graph_destroy(b.graph);
    return status;
}

qx_status try_session(builder b, qx_reference reference, qx_session **session)
{
    qx_session_options options = {.struct_size = sizeof options, .reference = reference};
    qx_model *model = NULL;
    qx_status status = qx_model_create(b.graph, &model);
    if (status == QX_OK)
        status = qx_session_create(model, &options, session);
    qx_model_destroy(model);
    qx_graph_destroy(b.graph);
    return status;
}

void check_refused(builder b, qx_tensor_id output, qx_status status, const char *part)
{
    qx_session *session = NULL;
    build_output(b, output);
    CHECK_FAILS(b.context, try_session(b, QX_REFERENCE_TFLITE, &session), status, part);
    qx_session_destroy(session);
}

/* The values of a version 1 .npy file, which must have exactly `bytes` of them. */
static void read_values(const char *folder, const char *name, void *values, size_t bytes)
{
    enum { PREAMBLE = 10 }; /* whose last two bytes give the length of the header */
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    size_t size = 0;
    uint8_t *file = read_file(path, &size);
    if (size < PREAMBLE || size != PREAMBLE + file[8] + 256U * file[9] + bytes) {
        printf("%s does not hold %zu bytes of values\n", path, bytes);
        exit(1);
    }
    memcpy(values, file + size - bytes, bytes);
    free(file);
}

void read_digits(const char *folder, digit_data *digits)
{
    snprintf(digits->model_path, sizeof digits->model_path, "%s/model.tflite", folder);
    read_values(folder, "case0/input_0.npy", digits->image, sizeof digits->image);
    read_values(folder, "case0/output_0.npy", digits->scores, sizeof digits->scores);
    read_values(folder, "heldout/input_0.npy", digits->heldout_images,
                sizeof digits->heldout_images);
    read_values(folder, "heldout/output_0.npy", digits->heldout_scores,
                sizeof digits->heldout_scores);
}
