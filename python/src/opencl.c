/* Running on a caller's OpenCL buffers. Handles of OpenCL pass as integers. */
#include "binding.h"

static PyObject *opencl_queue(PyObject *module, PyObject *capsule)
{
    (void)module;
    const handle *of = NULL;
    if (!read_handle(capsule, (void *)&of))
        return NULL;
    qx_opencl_queue queue = qx_opencl_context_queue(of->context);
    return queue ? PyLong_FromVoidPtr(queue)
                 : raise_status(QX_INVALID, "the back end is not opencl");
}

static PyObject *enqueue(PyObject *module, PyObject *args)
{
    (void)module;
    const handle *on = NULL;
    PyObject *given = NULL;
    if (!PyArg_ParseTuple(args, "O&O!", read_handle, &on, &PyTuple_Type, &given))
        return NULL;
    size_t count = on->input_count + on->output_count;
    qx_opencl_buffer *buffers = PyMem_Calloc(count, sizeof *buffers);
    if (!buffers)
        return PyErr_NoMemory();
    for (size_t i = 0; i < count && !PyErr_Occurred(); i++) {
        PyObject *memory = PyTuple_GetItem(given, (Py_ssize_t)i);
        buffers[i].memory = memory && memory != Py_None ? PyLong_AsVoidPtr(memory) : NULL;
    }
    PyObject *result = NULL;
    if (!PyErr_Occurred()) {
        const qx_opencl_buffer *outputs = buffers + on->input_count;
        PyThreadState *waiting = PyEval_SaveThread();
        qx_status status = on->op ? qx_opencl_enqueue_op(on->op, buffers, outputs)
                                  : qx_opencl_enqueue_session(on->session, buffers, outputs);
        PyEval_RestoreThread(waiting);
        result = result_of(on, status);
    }
    PyMem_Free(buffers);
    return result;
}

PyMethodDef opencl_functions[] = {
    {"opencl_queue", opencl_queue, METH_O, NULL}, {"enqueue", enqueue, METH_VARARGS, NULL}, {0}};
