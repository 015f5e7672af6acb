/* Making sessions, and reading and writing what they hold. */
#include "binding.h"

static bool read_shape(PyObject *sizes, qx_shape *shape)
{
    Py_ssize_t rank = PyTuple_Size(sizes);
    if (rank > QX_MAX_RANK)
        raise_status(QX_UNSUPPORTED, "an input has too many axes");
    for (shape->rank = 0; !PyErr_Occurred() && (Py_ssize_t)shape->rank < rank; shape->rank++)
        shape->dims[shape->rank] = PyLong_AsSize_t(PyTuple_GetItem(sizes, (Py_ssize_t)shape->rank));
    return !PyErr_Occurred();
}

static bool read_shapes(PyObject *given, size_t count, qx_shape *shapes)
{
    for (size_t i = 0; i < count; i++) {
        PyObject *sizes = PyTuple_GetItem(given, (Py_ssize_t)i);
        if (!sizes || !read_shape(sizes, &shapes[i]))
            return false;
    }
    return true;
}

/* Reads a tuple that is empty, or has the bytes of each input that decides a shape and None for the
 * others. The caller frees the result with PyMem_Free(). NULL with an exception set if it fails. */
static const void **read_values(const qx_model *model, PyObject *given)
{
    size_t count = qx_graph_input_count(qx_model_graph(model));
    const void **values = (const void **)PyMem_Calloc(count, sizeof *values);
    if (!values)
        PyErr_NoMemory();
    for (size_t i = 0; values && i < count && (Py_ssize_t)i < PyTuple_Size(given); i++) {
        PyObject *each = PyTuple_GetItem(given, (Py_ssize_t)i);
        values[i] = PyBytes_Check(each) ? PyBytes_AsString(each) : NULL;
    }
    return values;
}

/* Makes a session for `arrays` and finds their layout or, if that is NULL, for the options. */
static PyObject *create_session(const handle *from, qx_session_options options, PyObject *values,
                                const qx_array *arrays, qx_layout *layout)
{
    const qx_graph *graph = qx_model_graph(from->model);
    handle made = {.context = from->context,
                   .model = from->model,
                   .cell = (qx_session **)PyMem_Calloc(1, sizeof *made.cell),
                   .input_count = qx_graph_input_count(graph),
                   .output_count = qx_graph_output_count(graph),
                   .file_owner = from->file_owner};
    if (!made.cell)
        return PyErr_NoMemory();
    options.input_values = read_values(from->model, values);
    if (!options.input_values) {
        PyMem_Free((void *)made.cell);
        return NULL;
    }
    options.struct_size = sizeof options;
    options.should_cancel = run_signal_handlers;
    options.cancel_user = (void *)made.cell;
    PyThreadState *waiting = PyEval_SaveThread();
    qx_status status = arrays ? qx_session_create_for_arrays(made.model, &options, arrays,
                                                             QX_PREFER_SINGLE, layout, made.cell)
                              : qx_session_create(made.model, &options, made.cell);
    PyEval_RestoreThread(waiting);
    PyMem_Free((void *)options.input_values);
    if (status != QX_OK) {
        PyMem_Free((void *)made.cell);
        return result_of(from, status);
    }
    made.session = *made.cell;
    made.batch = arrays ? layout->samples : options.batch;
    return wrap_handle(made);
}

static PyObject *make_session(PyObject *module, PyObject *args)
{
    (void)module;
    const handle *from = NULL;
    const handle *partner = NULL;
    PyObject *given = NULL, *values = NULL, *shared = NULL;
    Py_ssize_t batch = 0;
    int reference = 0;
    unsigned long long flags = 0;
    if (!PyArg_ParseTuple(args, "O&O!O!niKO", read_handle, &from, &PyTuple_Type, &given,
                          &PyTuple_Type, &values, &batch, &reference, &flags, &shared) ||
        (shared != Py_None && !(read_handle(shared, (void *)&partner) && may_change(partner))))
        return NULL;
    size_t count = qx_graph_input_count(qx_model_graph(from->model));
    qx_shape *shapes = PyMem_Calloc(count, sizeof *shapes);
    if (!shapes)
        return PyErr_NoMemory();
    qx_session_options options = {.input_shapes = shapes,
                                  .batch = batch > 1 ? (size_t)batch : 1,
                                  .flags = flags,
                                  .reference = (qx_reference)reference,
                                  .share_variables_with = partner ? partner->session : NULL};
    PyObject *session = read_shapes(given, count, shapes)
                            ? create_session(from, options, values, NULL, NULL)
                            : NULL;
    PyMem_Free(shapes);
    return session;
}

static PyObject *make_session_for_arrays(PyObject *module, PyObject *args)
{
    (void)module;
    const handle *from = NULL;
    PyObject *given = NULL, *values = NULL;
    int reference = 0;
    if (!PyArg_ParseTuple(args, "O&O!O!i", read_handle, &from, &PyTuple_Type, &given, &PyTuple_Type,
                          &values, &reference))
        return NULL;
    qx_array *arrays = read_arrays_for(qx_model_graph(from->model), given);
    qx_session_options options = {.reference = (qx_reference)reference};
    qx_layout layout = {0};
    PyObject *session = arrays ? create_session(from, options, values, arrays, &layout) : NULL;
    PyMem_Free(arrays);
    return session ? Py_BuildValue("N(in)", session, (int)layout.kind, (Py_ssize_t)layout.samples)
                   : NULL;
}

static PyObject *array_shape(PyObject *module, PyObject *args)
{
    (void)module;
    const handle *of = NULL;
    int id = 0, kind = 0;
    Py_ssize_t samples = 0;
    if (!PyArg_ParseTuple(args, "O&i(in)", read_handle, &of, &id, &kind, &samples))
        return NULL;
    const qx_tensor *tensor = qx_session_tensor(of->session, id);
    if (!tensor)
        return raise_status(QX_INVALID, "there is no such tensor");
    qx_layout layout = {.kind = (qx_layout_kind)kind, .samples = (size_t)samples};
    qx_array array = qx_layout_array(layout, tensor);
    return tuple_of_sizes(array.rank, array.dims);
}

static PyObject *is_bounded(PyObject *module, PyObject *args)
{
    (void)module;
    const handle *of = NULL;
    int id = 0;
    if (!PyArg_ParseTuple(args, "O&i", read_handle, &of, &id))
        return NULL;
    return PyBool_FromLong(qx_session_is_bounded(of->session, id));
}

static PyObject *result_shape(PyObject *module, PyObject *args)
{
    (void)module;
    const handle *of = NULL;
    int id = 0;
    Py_ssize_t sample = 0;
    if (!PyArg_ParseTuple(args, "O&in", read_handle, &of, &id, &sample))
        return NULL;
    qx_shape shape;
    qx_status status = qx_session_result_shape(of->session, id, (size_t)sample, &shape);
    return status == QX_OK ? tuple_of_sizes(shape.rank, shape.dims) : result_of(of, status);
}

static PyObject *variable_at(const void *session, size_t i)
{
    const qx_variable *variable = qx_session_variable(session, i);
    return Py_BuildValue("NiN", text_of(variable->name), (int)variable->id,
                         describe_tensor(&variable->tensor));
}

static PyObject *describe_variables(PyObject *module, PyObject *capsule)
{
    (void)module;
    const handle *of = NULL;
    return read_handle(capsule, (void *)&of)
               ? tuple_of(qx_session_variable_count(of->session), variable_at, of->session)
               : NULL;
}

typedef struct {
    const qx_session *session;
    size_t node;
} session_node;

static PyObject *note_at(const void *of, size_t i)
{
    const session_node *at = of;
    const qx_note *note = qx_session_note(at->session, at->node, i);
    return Py_BuildValue("ss", note->rule, note->text);
}

static PyObject *notes_at(const void *session, size_t node)
{
    size_t count = 0;
    while (qx_session_note(session, node, count))
        count++;
    return tuple_of(count, note_at, &(session_node){.session = session, .node = node});
}

static PyObject *work_at(const void *session, size_t node)
{
    return Py_BuildValue("zK", qx_session_node_kernel(session, node),
                         (unsigned long long)qx_session_node_macs(session, node));
}

static PyObject *for_each_node(PyObject *capsule,
                               PyObject *(*make)(const void *session, size_t node))
{
    const handle *of = NULL;
    return read_handle(capsule, (void *)&of)
               ? tuple_of(qx_graph_node_count(qx_model_graph(of->model)), make, of->session)
               : NULL;
}

static PyObject *describe_notes(PyObject *module, PyObject *capsule)
{
    (void)module;
    return for_each_node(capsule, notes_at);
}

static PyObject *describe_work(PyObject *module, PyObject *capsule)
{
    (void)module;
    return for_each_node(capsule, work_at);
}

typedef enum { READ_TENSOR, READ_VARIABLE, WRITE_VARIABLE } transfer_kind;

static PyObject *transfer(PyObject *args, transfer_kind kind)
{
    const handle *of = NULL;
    int index = 0;
    Py_buffer view;
    if (!PyArg_ParseTuple(args, kind == WRITE_VARIABLE ? "O&iy*" : "O&iw*", read_handle, &of,
                          &index, &view))
        return NULL;
    if (kind == WRITE_VARIABLE && !may_change(of)) {
        PyBuffer_Release(&view);
        return NULL;
    }
    size_t bytes = (size_t)view.len;
    qx_status status = kind == READ_TENSOR
                           ? qx_session_read_tensor(of->session, index, view.buf, bytes)
                       : kind == READ_VARIABLE
                           ? qx_session_read_variable(of->session, (size_t)index, view.buf, bytes)
                           : qx_session_write_variable(of->session, (size_t)index, view.buf, bytes);
    PyBuffer_Release(&view);
    return result_of(of, status);
}

static PyObject *read_tensor(PyObject *module, PyObject *args)
{
    (void)module;
    return transfer(args, READ_TENSOR);
}

static PyObject *read_variable(PyObject *module, PyObject *args)
{
    (void)module;
    return transfer(args, READ_VARIABLE);
}

static PyObject *write_variable(PyObject *module, PyObject *args)
{
    (void)module;
    return transfer(args, WRITE_VARIABLE);
}

static PyObject *reset(PyObject *module, PyObject *capsule)
{
    (void)module;
    const handle *of = NULL;
    return read_handle(capsule, (void *)&of) && may_change(of)
               ? result_of(of, qx_session_reset(of->session))
               : NULL;
}

PyMethodDef session_functions[] = {
    {"make_session", make_session, METH_VARARGS, NULL},
    {"make_session_for_arrays", make_session_for_arrays, METH_VARARGS, NULL},
    {"array_shape", array_shape, METH_VARARGS, NULL},
    {"is_bounded", is_bounded, METH_VARARGS, NULL},
    {"result_shape", result_shape, METH_VARARGS, NULL},
    {"describe_variables", describe_variables, METH_O, NULL},
    {"describe_notes", describe_notes, METH_O, NULL},
    {"describe_work", describe_work, METH_O, NULL},
    {"read_tensor", read_tensor, METH_VARARGS, NULL},
    {"read_variable", read_variable, METH_VARARGS, NULL},
    {"write_variable", write_variable, METH_VARARGS, NULL},
    {"reset", reset, METH_O, NULL},
    {0}};
