/* Describing arrays to the library, and converting floats by its rules. */
#include "binding.h"

#include <stdio.h>

qx_type type_named(const char *name)
{
    for (qx_type type = QX_INT8; type <= QX_INT2; type++)
        if (strcmp(qx_type_name(type), name) == 0)
            return type;
    return QX_OPAQUE;
}

/* Reads (type's name, shape). */
static bool read_array(PyObject *given, qx_array *array)
{
    const char *type = NULL;
    PyObject *shape = NULL;
    if (!PyArg_ParseTuple(given, "sO!", &type, &PyTuple_Type, &shape))
        return false;
    array->type = type_named(type);
    if (array->type == QX_OPAQUE) {
        qx_message why;
        snprintf(why.text, sizeof why.text, "an array is of type %s, which no model takes", type);
        raise_status(QX_INVALID, why.text);
        return false;
    }
    array->rank = (size_t)PyTuple_Size(shape); /* the library refuses one that is too high */
    for (size_t axis = 0; axis < array->rank && axis < QX_MAX_ARRAY_RANK; axis++)
        array->dims[axis] = PyLong_AsSize_t(PyTuple_GetItem(shape, (Py_ssize_t)axis));
    return !PyErr_Occurred();
}

qx_array *read_arrays_for(const qx_graph *graph, PyObject *given)
{
    size_t count = qx_graph_input_count(graph);
    qx_array *arrays = PyMem_Calloc(count, sizeof *arrays);
    if (!arrays)
        PyErr_NoMemory();
    for (size_t i = 0; arrays && i < count; i++) {
        PyObject *each = PyTuple_GetItem(given, (Py_ssize_t)i);
        if (!each || !read_array(each, &arrays[i])) {
            PyMem_Free(arrays);
            return NULL;
        }
    }
    return arrays;
}

/* Reads (type's name, scale, zero point, channel scales, channel zero points, axes after the
 * channels'). The two lists are None, or of float32 and int32. */
static bool read_quantization(borrowed *buffers, PyObject *given, qx_tensor *tensor)
{
    const char *type = NULL;
    PyObject *scales = NULL, *zero_points = NULL;
    Py_ssize_t later_axes = 0;
    if (!PyArg_ParseTuple(given, "sfiOOn", &type, &tensor->scale, &tensor->zero_point, &scales,
                          &zero_points, &later_axes))
        return false;
    tensor->type = type_named(type);
    if (scales == Py_None)
        return true;
    const Py_buffer *scale_view = borrow(buffers, scales, PyBUF_SIMPLE);
    const Py_buffer *zero_view = scale_view ? borrow(buffers, zero_points, PyBUF_SIMPLE) : NULL;
    if (!zero_view)
        return false;
    tensor->channel_scales = scale_view->buf;
    tensor->channel_zero_points = zero_view->buf;
    tensor->shape.rank = (size_t)later_axes + 1;
    for (size_t axis = 0; axis < QX_MAX_RANK; axis++)
        tensor->shape.dims[axis] = axis ? 1 : (size_t)scale_view->len / sizeof(float);
    return true;
}

static PyObject *convert_borrowed(borrowed *buffers, const qx_tensor *tensor, const qx_array *array,
                                  PyObject *values, PyObject *into)
{
    const Py_buffer *from = borrow(buffers, values, PyBUF_SIMPLE);
    const Py_buffer *to = from && into != Py_None ? borrow(buffers, into, PyBUF_WRITABLE) : NULL;
    if (PyErr_Occurred() || !from)
        return NULL;
    size_t clipped = 0;
    qx_message why;
    PyThreadState *waiting = PyEval_SaveThread();
    qx_status status =
        qx_array_convert(tensor, array, from->buf, to ? to->buf : NULL, &clipped, &why);
    PyEval_RestoreThread(waiting);
    return status == QX_OK ? PyLong_FromSize_t(clipped) : raise_status(status, why.text);
}

static PyObject *convert(PyObject *module, PyObject *args)
{
    (void)module;
    qx_array array = {0};
    qx_tensor tensor = {0};
    PyObject *described = NULL, *values = NULL, *quantization = NULL, *into = NULL;
    if (!PyArg_ParseTuple(args, "sO!OO!O", &array.name, &PyTuple_Type, &described, &values,
                          &PyTuple_Type, &quantization, &into))
        return NULL;
    borrowed buffers = {0};
    PyObject *clipped =
        read_array(described, &array) && read_quantization(&buffers, quantization, &tensor)
            ? convert_borrowed(&buffers, &tensor, &array, values, into)
            : NULL;
    give_back(&buffers);
    return clipped;
}

PyMethodDef input_functions[] = {{"convert", convert, METH_VARARGS, NULL}, {0}};
