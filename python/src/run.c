/* Running sessions. The caller keeps each to one thread at a time. Parsing a tuple of arguments, or
 * allocating, would cost as much as the smallest models do. */
#include "binding.h"

/* A session, with the arrays that it is to run on. */
typedef struct {
    PyObject *capsule;
    const handle *on;
    size_t input_count;
    void **pointers; /* the inputs, then the outputs: `few`, unless there are too many */
    void *few[FEW_BUFFERS];
    borrowed arrays;
} bound_run;

static bool borrow_array(bound_run *run, PyObject *arrays, size_t index)
{
    bool is_input = index < run->input_count;
    PyObject *array = PyTuple_GetItem(arrays, (Py_ssize_t)index);
    const Py_buffer *view =
        array ? borrow(&run->arrays, array, is_input ? PyBUF_SIMPLE : PyBUF_WRITABLE) : NULL;
    if (!view)
        return false;
    const qx_session *session = run->on->session;
    const qx_tensor *tensor = is_input ? qx_session_input(session, index)
                                       : qx_session_output(session, index - run->input_count);
    if ((size_t)view->len != run->on->batch * qx_tensor_bytes(tensor)) {
        raise_status(QX_INVALID, "an array has changed its size");
        return false;
    }
    run->pointers[index] = view->buf;
    return true;
}

/* Takes the arguments (session, arrays). Needs close_run() even if it fails. */
static bool open_run(bound_run *run, PyObject *const *args, Py_ssize_t given)
{
    /* The rest is large, and is filled as it is used. */
    run->capsule = NULL;
    run->pointers = run->few;
    run->arrays.count = 0;
    run->arrays.more = NULL;
    if (given != 2) {
        PyErr_SetString(PyExc_TypeError, "expected a session and a tuple of arrays");
        return false;
    }
    if (!read_handle(args[0], (void *)&run->on))
        return false;
    run->capsule = Py_NewRef(args[0]);
    const qx_graph *graph = qx_model_graph(run->on->model);
    run->input_count = qx_graph_input_count(graph);
    size_t count = run->input_count + qx_graph_output_count(graph);
    if (count > FEW_BUFFERS)
        run->pointers = (void **)PyMem_Calloc(count, sizeof(void *));
    if (!run->pointers) {
        PyErr_NoMemory();
        return false;
    }
    for (size_t i = 0; i < count; i++)
        if (!borrow_array(run, args[1], i))
            return false;
    return true;
}

static void close_run(bound_run *run)
{
    give_back(&run->arrays);
    if (run->pointers != run->few)
        PyMem_Free((void *)run->pointers);
    Py_XDECREF(run->capsule);
}

static PyObject *perform(const bound_run *run)
{
    PyThreadState *waiting = PyEval_SaveThread();
    qx_status status = qx_session_run(run->on->session, (const void **)run->pointers,
                                      run->pointers + run->input_count);
    PyEval_RestoreThread(waiting);
    return result_of(run->on, status);
}

static PyObject *run_once(PyObject *module, PyObject *const *args, Py_ssize_t given)
{
    (void)module;
    bound_run run;
    PyObject *result = open_run(&run, args, given) ? perform(&run) : NULL;
    close_run(&run);
    return result;
}

static PyObject *call_bound(PyObject *holder, PyObject *unused)
{
    (void)unused;
    return perform(PyCapsule_GetPointer(holder, NULL));
}

static void release_bound(PyObject *holder)
{
    bound_run *run = PyCapsule_GetPointer(holder, NULL);
    close_run(run);
    PyMem_Free(run);
}

/* Gives a function of no arguments, which keeps the arrays borrowed between its runs. */
static PyObject *bind_run(PyObject *module, PyObject *const *args, Py_ssize_t given)
{
    (void)module;
    static PyMethodDef bound = {"run", call_bound, METH_NOARGS, NULL};
    bound_run *run = PyMem_Calloc(1, sizeof *run);
    if (!run)
        return PyErr_NoMemory();
    PyObject *holder = PyCapsule_New(run, NULL, release_bound);
    if (!holder) {
        PyMem_Free(run);
        return NULL;
    }
    PyObject *function = open_run(run, args, given) ? PyCFunction_New(&bound, holder) : NULL;
    Py_DECREF(holder);
    return function;
}

PyMethodDef run_functions[] = {
    FAST_FUNCTION("run", run_once), FAST_FUNCTION("bind", bind_run), {0}};
