/* The output of `inspect --json`. docs/command.md lists the keys. */
#include "common/json.h"
#include "inspect.h"

static void write_quantization(json_writer *json, const qx_tensor *tensor)
{
    if (!tensor->channel_scales) {
        if (tensor->scale != 0)
            json_write(json, "{ scale:%g zero_point:%d }", tensor->scale, tensor->zero_point);
        else
            json_write_null(json);
        return;
    }
    size_t count = tensor->shape.dims[tensor->channel_axis];
    const int32_t *zeros = tensor->channel_zero_points;
    json_write(json, "{ axis:%zu scales:[", tensor->channel_axis);
    for (size_t i = 0; i < count; i++)
        json_write(json, "%g", tensor->channel_scales[i]);
    json_write(json, "] zero_points:[");
    for (size_t i = 0; i < count; i++)
        json_write(json, "%d", zeros ? zeros[i] : tensor->zero_point);
    json_write(json, "] }");
}

/* An input or an output of the model. */
static void write_end(json_writer *json, const inspection *found, qx_tensor_id id)
{
    const qx_tensor_def *def = qx_graph_tensor(found->graph, id);
    const qx_tensor *tensor = inspection_tensor(found, id);
    json_write(json, "{ tensor:%d name:%s type:%s shape:", id, def->name,
               qx_type_name(tensor->type));
    json_write_shape(json, &tensor->shape);
    json_write(json, "free_axes:[");
    for (int axis = 0; axis < QX_MAX_RANK; axis++)
        if (def->free_axes >> axis & 1)
            json_write(json, "%d", axis);
    json_write(json, "] quantization:");
    write_quantization(json, tensor);
    json_write(json, "}");
}

static void write_signature(json_writer *json, const qx_signature *signature)
{
    json_write(json, "{ name:%s subgraph:%zu inputs:[", signature->name, signature->subgraph);
    for (size_t i = 0; i < signature->input_count; i++)
        json_write(json, "%s", signature->input_names[i]);
    json_write(json, "] outputs:[");
    for (size_t i = 0; i < signature->output_count; i++)
        json_write(json, "%s", signature->output_names[i]);
    json_write(json, "] }");
}

static void write_variables(json_writer *json, const qx_session *session)
{
    json_write(json, "[");
    for (size_t i = 0; i < qx_session_variable_count(session); i++) {
        const qx_variable *variable = qx_session_variable(session, i);
        json_write(json, "{ name:%s type:%s shape:", variable->name,
                   qx_type_name(variable->tensor.type));
        json_write_shape(json, &variable->tensor.shape);
        json_write(json, "}");
    }
    json_write(json, "]");
}

static void write_operator(json_writer *json, const inspection *found, size_t index)
{
    const qx_node_def *node = qx_graph_node(found->graph, index);
    json_write(json, "{ index:%zu op:%s inputs:[", index, node->op);
    for (size_t i = 0; i < node->input_count; i++)
        json_write(json, "%d", node->inputs[i]);
    json_write(json, "] outputs:[");
    for (size_t i = 0; i < node->output_count; i++)
        json_write(json, "%d", node->outputs[i]);
    json_write(json, "] macs:%g }",
               found->session ? (double)qx_session_node_macs(found->session, index) : NAN);
}

void inspection_print_json(const inspection *found)
{
    const qx_graph *graph = found->graph;
    const qx_session *session = found->session;
    size_t nodes = qx_graph_node_count(graph);
    json_writer *json = &(json_writer){.stream = stdout};
    json_write(json, "{ inputs:[");
    for (size_t i = 0; i < qx_graph_input_count(graph); i++)
        write_end(json, found, qx_graph_input(graph, i));
    json_write(json, "] outputs:[");
    for (size_t i = 0; i < qx_graph_output_count(graph); i++)
        write_end(json, found, qx_graph_output(graph, i));
    json_write(json, "] signatures:[");
    for (size_t i = 0; i < qx_graph_signature_count(graph); i++)
        write_signature(json, qx_graph_signature(graph, i));
    json_write(json, "] variables:");
    session ? write_variables(json, session) : json_write_null(json);
    json_write(json, "has_state:%c computes_in_float:%c operators:[", qx_graph_has_state(graph),
               qx_graph_computes_in_float(graph));
    for (size_t n = 0; n < nodes; n++)
        write_operator(json, found, n);
    json_write(json, "] unsupported:[");
    qx_message why;
    for (size_t n = 0; n < nodes; n++)
        if (qx_graph_check_node(graph, n, &why) != QX_OK)
            json_write(json, "{ index:%zu op:%s reason:%s }", n, qx_graph_node(graph, n)->op,
                       why.text);
    json_write(json, "] runnable:%c macs:%g arena_bytes:%g error:%s }\n", session != NULL,
               session ? (double)found->macs : NAN,
               session ? (double)qx_session_arena_bytes(session) : NAN, found->refusal);
}
