/* qexact inspect */
#include "inspect.h"

#include "runner/runner.h"

const qx_tensor *inspection_tensor(const inspection *found, qx_tensor_id id)
{
    if (found->session)
        return qx_session_tensor(found->session, id);
    const qx_tensor_def *def = qx_graph_tensor(found->graph, id);
    return def ? &def->tensor : NULL;
}

static exit_status inspect_model(const arguments *args)
{
    qx_context *context = open_context(args);
    qx_graph *graph;
    if (qx_graph_read_signature_file(context, args->model, args->signature, &graph) != QX_OK)
        die("%s", qx_context_error(context));
    qx_model *model = NULL;
    qx_session *session = NULL;
    qx_session_options options = {.struct_size = sizeof options, .reference = args->reference};
    bool runs = qx_model_create(graph, &model) == QX_OK &&
                qx_session_create(model, &options, &session) == QX_OK;
    inspection found = {.graph = graph, .session = session};
    found.refusal = runs ? NULL : qx_context_error(context);
    for (size_t n = 0; runs && n < qx_graph_node_count(graph); n++)
        found.macs += qx_session_node_macs(session, n);

    (args->json ? inspection_print_json : inspection_print_text)(&found);
    qx_session_destroy(session);
    qx_model_destroy(model);
    qx_graph_destroy(graph);
    qx_context_destroy(context);
    return STATUS_OK;
}

const command inspect_command = {
    .id = INSPECT,
    .name = "inspect",
    .usage = " MODEL [OPTIONS]",
    .summary = "describe a model, and say whether it can run",
    .details = "Prints a .tflite model's inputs and outputs with their quantization, and its\n"
               "signatures, state and operators. If the model can run, it adds the\n"
               "multiply-accumulates (MACs) and the arena that one sample needs with the default\n"
               "back end and threads. If not, it says what is unsupported; the exit status is\n"
               "still 0.\n",
    .execute = inspect_model,
};
