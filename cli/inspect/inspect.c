/* qexact inspect */
#include "inspect.h"

#include "arguments.h"

const qx_tensor *inspection_tensor(const inspection *found, qx_tensor_id id)
{
    if (found->session)
        return qx_session_tensor(found->session, id);
    const qx_tensor_def *def = qx_graph_tensor(found->graph, id);
    return def ? &def->tensor : NULL;
}

static void describe(qx_context *context, qx_graph *graph, bool json)
{
    qx_model *model = NULL;
    qx_session *session = NULL;
    inspection found = {.graph = graph};
    if (qx_model_create(graph, &model) != QX_OK ||
        qx_session_create(model, NULL, &session) != QX_OK)
        found.refusal = qx_context_error(context);
    found.session = session;
    for (size_t n = 0; session && n < qx_graph_node_count(graph); n++)
        found.macs += qx_session_node_macs(session, n);

    (json ? inspection_print_json : inspection_print_text)(&found);
    qx_session_destroy(session);
    qx_model_destroy(model);
}

static exit_status inspect_model(const arguments *args)
{
    qx_context *context = NULL;
    qx_message why;
    if (qx_context_create(NULL, &context, &why) != QX_OK) {
        complain("%s", why.text);
        return STATUS_FAILED;
    }
    qx_graph *graph = NULL;
    qx_status status = qx_graph_read_signature_file(context, args->model, args->signature, &graph);
    if (status == QX_OK)
        describe(context, graph, args->json);
    else
        complain("%s", qx_context_error(context));
    qx_graph_destroy(graph);
    qx_context_destroy(context);
    return status == QX_OK ? STATUS_OK : STATUS_FAILED;
}

const command inspect_command = {
    .name = "inspect",
    .usage = " MODEL [OPTIONS]",
    .summary = "describe a model, and say whether it can run",
    .details = "Prints a .tflite model's inputs and outputs with their quantization, and its\n"
               "signatures, state and operators. If the model can run, it adds the\n"
               "multiply-accumulates (MACs) and the arena that one sample needs with the default\n"
               "back end and threads. If not, it says what is unsupported; the exit status is\n"
               "still 0.\n",
    .options = OPTION_JSON | OPTION_SIGNATURE,
    .files = A_MODEL,
    .execute = inspect_model,
};
