/* Running sessions and operators. The caller keeps each to one thread at a time. Parsing a tuple of
 * arguments, or allocating, would cost as much as the smallest models do. */
#include "binding.h"

/* A session or an operator, with the arrays that it is to run on. */
typedef struct {
    PyObject *capsule;
    const handle *on;
    void **pointers; /* the inputs, then the outputs: `few`, unless there are too many */
    void *few[FEW_BUFFERS];
    borrowed arrays;
} bound_run;

/* An operator's arrays may have strides, or be None. It was configured for these very ones. */
static bool borrow_array(bound_run *run, PyObject *arrays, size_t index)
{
    const handle *on = run->on;
    bool is_input = index < on->input_count;
    PyObject *array = PyTuple_GetItem(arrays, (Py_ssize_t)index);
    run->pointers[index] = NULL;
    if (on->op && array == Py_None)
        return true;
    int flags = (on->op ? PyBUF_STRIDES : PyBUF_SIMPLE) | (is_input ? 0 : PyBUF_WRITABLE);
    const Py_buffer *view = array ? borrow(&run->arrays, array, flags) : NULL;
    if (!view)
        return false;
    run->pointers[index] = view->buf;
    if (on->op)
        return true;
    const qx_tensor *tensor = is_input ? qx_session_input(on->session, index)
                                       : qx_session_output(on->session, index - on->input_count);
    if ((size_t)view->len == on->batch * qx_tensor_bytes(tensor))
        return true;
    raise_status(QX_INVALID, "an array has changed its size");
    return false;
}

/* Takes the arguments (handle, arrays). Needs close_run() even if it fails. */
static bool open_run(bound_run *run, PyObject *const *args, Py_ssize_t given)
{
    /* The rest is large, and is filled as it is used. */
    run->capsule = NULL;
    run->pointers = run->few;
    run->arrays.count = 0;
    run->arrays.more = NULL;
    if (given != 2) {
        PyErr_SetString(PyExc_TypeError, "expected a handle and a tuple of arrays");
        return false;
    }
    if (!read_handle(args[0], (void *)&run->on))
        return false;
    run->capsule = Py_NewRef(args[0]);
    size_t count = run->on->input_count + run->on->output_count;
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

/* `seconds` is as for qx_session_profile(), or NULL. */
static PyObject *perform(const bound_run *run, double *seconds)
{
    const handle *on = run->on;
    if (!may_change(on))
        return NULL;
    const void **inputs = (const void **)run->pointers;
    void **outputs = run->pointers + on->input_count;
    PyThreadState *waiting = PyEval_SaveThread();
    qx_status status = on->op ? qx_op_run(on->op, inputs, outputs)
                              : qx_session_profile(on->session, inputs, outputs, seconds);
    PyEval_RestoreThread(waiting);
    return result_of(on, status);
}

static PyObject *run_once(PyObject *module, PyObject *const *args, Py_ssize_t given)
{
    (void)module;
    bound_run run;
    PyObject *result = open_run(&run, args, given) ? perform(&run, NULL) : NULL;
    close_run(&run);
    return result;
}

/* Takes a third argument: an array of float64, with an entry for each node. */
static PyObject *profile(PyObject *module, PyObject *const *args, Py_ssize_t given)
{
    (void)module;
    bound_run run;
    const Py_buffer *seconds =
        open_run(&run, args, given - 1) ? borrow(&run.arrays, args[2], PyBUF_WRITABLE) : NULL;
    PyObject *result = seconds ? perform(&run, seconds->buf) : NULL;
    close_run(&run);
    return result;
}

static PyObject *call_bound(PyObject *holder, PyObject *unused)
{
    (void)unused;
    return perform(PyCapsule_GetPointer(holder, NULL), NULL);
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

PyMethodDef run_functions[] = {FAST_FUNCTION("run", run_once),
                               FAST_FUNCTION("profile", profile),
                               FAST_FUNCTION("bind", bind_run),
                               {0}};
