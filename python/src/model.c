/* Loading a model, and describing its graph. */
#include "binding.h"

static PyObject *size_at(const void *sizes, size_t i)
{
    return PyLong_FromSize_t(((const size_t *)sizes)[i]);
}

PyObject *tuple_of_sizes(size_t count, const size_t *sizes)
{
    return tuple_of(count, size_at, sizes);
}

static PyObject *integer_at(const void *integers, size_t i)
{
    return PyLong_FromLong(((const int32_t *)integers)[i]);
}

static PyObject *float_at(const void *floats, size_t i)
{
    return PyFloat_FromDouble(((const float *)floats)[i]);
}

static PyObject *name_at(const void *names, size_t i)
{
    return text_of(((const char *const *)names)[i]);
}

static PyObject *zero_point_at(const void *of, size_t i)
{
    const qx_tensor *tensor = of;
    return PyLong_FromLong(tensor->channel_zero_points ? tensor->channel_zero_points[i]
                                                       : tensor->zero_point);
}

PyObject *describe_tensor(const qx_tensor *tensor)
{
    const float *scales = tensor->channel_scales;
    size_t count = scales ? tensor->shape.dims[tensor->channel_axis] : tensor->scale != 0;
    return Py_BuildValue("sNNNn", qx_type_name(tensor->type),
                         tuple_of_sizes(tensor->shape.rank, tensor->shape.dims),
                         tuple_of(count, float_at, scales ? scales : &tensor->scale),
                         tuple_of(count, zero_point_at, tensor), (Py_ssize_t)tensor->channel_axis);
}

static PyObject *tensor_at(const void *graph, size_t i)
{
    const qx_tensor_def *def = qx_graph_tensor(graph, (qx_tensor_id)i);
    return Py_BuildValue("NNI", text_of(def->name), describe_tensor(&def->tensor), def->free_axes);
}

static PyObject *node_at(const void *graph, size_t i)
{
    const qx_node_def *def = qx_graph_node(graph, i);
    return Py_BuildValue("NNN", text_of(def->op),
                         tuple_of(def->input_count, integer_at, def->inputs),
                         tuple_of(def->output_count, integer_at, def->outputs));
}

static PyObject *input_at(const void *graph, size_t i)
{
    return PyLong_FromLong(qx_graph_input(graph, i));
}

static PyObject *output_at(const void *graph, size_t i)
{
    return PyLong_FromLong(qx_graph_output(graph, i));
}

static PyObject *signature_at(const void *graph, size_t i)
{
    const qx_signature *s = qx_graph_signature(graph, i);
    return Py_BuildValue("NnNNNN", text_of(s->name), (Py_ssize_t)s->subgraph,
                         tuple_of(s->input_count, name_at, s->input_names),
                         tuple_of(s->input_count, integer_at, s->inputs),
                         tuple_of(s->output_count, name_at, s->output_names),
                         tuple_of(s->output_count, integer_at, s->outputs));
}

static PyObject *describe_model(PyObject *module, PyObject *capsule)
{
    (void)module;
    const handle *of = NULL;
    if (!read_handle(capsule, (void *)&of))
        return NULL;
    const qx_graph *graph = qx_model_graph(of->model);
    return Py_BuildValue("NNNNNNN", tuple_of(qx_graph_tensor_count(graph), tensor_at, graph),
                         tuple_of(qx_graph_node_count(graph), node_at, graph),
                         tuple_of(qx_graph_input_count(graph), input_at, graph),
                         tuple_of(qx_graph_output_count(graph), output_at, graph),
                         tuple_of(qx_graph_signature_count(graph), signature_at, graph),
                         PyBool_FromLong(qx_graph_has_state(graph)),
                         PyBool_FromLong(qx_graph_computes_in_float(graph)));
}

static PyObject *load_model(PyObject *module, PyObject *args)
{
    (void)module;
    const handle *from = NULL;
    const char *data = NULL, *signature = NULL;
    Py_ssize_t bytes = 0;
    if (!PyArg_ParseTuple(args, "O&y#z", read_handle, &from, &data, &bytes, &signature))
        return NULL;
    handle made = {.context = from->context};
    PyThreadState *waiting = PyEval_SaveThread();
    qx_status status =
        qx_model_load_signature_memory(made.context, data, (size_t)bytes, signature, &made.model);
    PyEval_RestoreThread(waiting);
    return status == QX_OK ? wrap_handle(made) : result_of(from, status);
}

static PyObject *read_constant(PyObject *module, PyObject *args)
{
    (void)module;
    const handle *of = NULL;
    int id = 0;
    if (!PyArg_ParseTuple(args, "O&i", read_handle, &of, &id))
        return NULL;
    const qx_tensor_def *def = qx_graph_tensor(qx_model_graph(of->model), id);
    return def && def->data ? PyByteArray_FromStringAndSize(def->data, (Py_ssize_t)def->data_bytes)
                            : Py_NewRef(Py_None);
}

PyMethodDef model_functions[] = {{"load_model", load_model, METH_VARARGS, NULL},
                                 {"describe_model", describe_model, METH_O, NULL},
                                 {"read_constant", read_constant, METH_VARARGS, NULL},
                                 {0}};
